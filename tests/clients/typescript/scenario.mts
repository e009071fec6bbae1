// The scenario that test_languages.py checks.

import assert from "node:assert";
import { readFileSync } from "node:fs";

import { Client, type ClientOptions, type ServiceError, stamp, status, tls } from "palate-client";

const { NAME: name = "", PALATE_ADDRESS: address, PALATE_FAULTS: relay, PALATE_KEY: key } = process.env;
const [ca, certificate, privateKey] = ["CA", "CERTIFICATE", "PRIVATE_KEY"].map((file) =>
  readFileSync(process.env[`PALATE_${file}`]!),
);
const mutual = tls({ ca, certificate, privateKey });
const timeoutMs = 200_000;
const say = (...words: unknown[]) => console.log(words.join(" "));

const code = (call: Promise<unknown>) => call.then(() => "OK").catch((error: ServiceError) => status[error.code]);
const clicks = (userId: string) => ({ events: [{ userId, itemId: "unknown", action: "click" }] });

async function connected(to: string | undefined, options: ClientOptions, use: (client: Client) => Promise<unknown>) {
  const client = new Client(to, options);
  await use(client).finally(() => client.close());
}

async function feeds(client: Client) {
  await client.upsertItems({ items: Array.from({ length: 7 }, (_, n) => ({ itemId: `${name}-${n}`, categories: [name] })) });
  const request = { userId: name, pageSize: 3, filter: { category: { equals: name } } };
  let number = 0;
  for await (const { items, feedId } of client.pages(request)) {
    say("page", feedId, ...items.map((item) => item.itemId));
    if (number++ === 0) {
      const like = { userId: name, itemId: items[0].itemId, action: "like", feedId };
      say("recorded", (await client.recordEvents({ events: [like] })).recorded);
    }
  }
  for await (const item of client.items(request)) say("item", item.feedId, item.itemId);
  await client.getFeed({ pageSize: 501 }).catch((error: ServiceError) => say("refused", status[error.code], error.details));
  for (const [label, events] of Object.entries({ unstamped: clicks("twice"), stamped: stamp(clicks("twice")) })) {
    for (let n = 0; n < 2; n++) say(label, (await client.recordEvents(events)).recorded);
  }
  for (let n = 0; n < 64; n++) say("worker", (await client.getStatus()).workerPid);
}

async function strangers() {
  for (const [label, options] of Object.entries({
    "no-key": { credentials: mutual },
    "no-certificate": { key, credentials: tls({ ca }) },
    "unknown-authority": { key, credentials: tls({ certificate, privateKey }) },
  })) {
    await connected(address, { ...options, timeoutMs }, async (client) => say(label, await code(client.getFeed())));
  }
  try {
    new Client(address, { key: "secret\nwords" });
  } catch (error) {
    say("bad-key", error);
  }
  const beyond = address!.replace("127.0.0.1", "0.0.0.0");
  new Client(address, { key }).close();
  new Client(beyond, { key, keyWithoutTls: true }).close();
  try {
    new Client(beyond, { key });
  } catch (error) {
    say("plain-key", error);
  }
}

async function faults(client: Client) {
  await client.getFeed({ userId: "client" });
  await client.getFeed({ userId: "call" }, { timeoutMs: 400_000 });
  await client.items({ userId: "lazy", pageSize: 1 }).next();
  say("refused-scroll", await code(client.items({ userId: "refused", pageSize: 501 }).next()));
  const reply = await client.recordEvents(clicks("lost"));
  say("lost", reply.recorded, reply.repeats);
  say("large", await code(client.getFeed({ userId: "large", excludeItemIds: Array(4000).fill("x".repeat(500)) })));
  say("huge", await code(client.getFeed({ userId: "huge", feed: "x".repeat(65 << 20) })));
  for (const userId of ["shed", "down"]) say(userId, await code(client.getFeed({ userId })));
  say("stalled", await code(client.getFeed({ userId: "stalled" }, { timeoutMs: 200 })));
  for (let n = 0; n < 40; n++) say("flood", await code(client.getFeed({ userId: "flood" })));

  await assert.rejects(client.getFeed({ userId: "stalled" }, { signal: AbortSignal.timeout(50) }), { name: "TimeoutError" });
  await assert.rejects(client.getFeed({}, { signal: AbortSignal.abort() }), { name: "AbortError" });
  // @ts-expect-error: the types know each field.
  () => client.getFeed({ user: "ann" });
}

await connected(address, { key: `${key}\n`, credentials: mutual, timeoutMs, connections: 32 }, feeds);
await strangers();
await connected(relay, { credentials: tls({ ca }) }, (client) => client.getFeed({ userId: "default" }));
await connected(relay, { credentials: tls({ ca }), timeoutMs, connections: 1 }, faults);
