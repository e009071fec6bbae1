// Adds three films, scrolls a feed and likes its first item. The settings come from the environment.

import { readFileSync } from "node:fs";

import { Client, tls } from "palate-client";

const { env } = process;
const [ca, certificate, privateKey] = [env.PALATE_CA, env.PALATE_CERTIFICATE, env.PALATE_PRIVATE_KEY].map(
  (path) => (path ? readFileSync(path) : undefined),
);
const client = new Client(env.PALATE_ADDRESS, {
  key: env.PALATE_KEY,
  credentials: ca && tls({ ca, certificate, privateKey }),
});

try {
  const films = ["Alien", "Dune", "Solaris"].map((title) => ({ itemId: title, title, categories: ["example"] }));
  await client.upsertItems({ items: films });

  const userId = "typescript-example";
  const filter = { category: { oneOf: ["example"] } };
  let action = "like";
  for await (const { itemId, feedId, title, reason } of client.items({ userId, pageSize: 2, explain: true, filter })) {
    console.log(`${title}: ${reason?.text}`);
    await client.recordEvents({ events: [{ userId, itemId, action, feedId }] });
    action = "impression";
  }
} finally {
  client.close();
}
