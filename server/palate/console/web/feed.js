// The Feed view: one user's next page, and how it moves with pretended likes and dislikes.

import { call, turns } from "./api.js";
import { fill, h } from "./dom.js";
import { feedCards } from "./feed-cards.js";
import { profile } from "./feed-profile.js";
import { explain } from "./feed-why.js";
import { ago, counted } from "./format.js";
import { itemLine } from "./items.js";
import { choice, empty, heading, loading, notice } from "./parts.js";
import { picker } from "./picker.js";

const PAGE_SIZE = 20;

export function feedView(signal, query) {
  const preview = { userId: query.get("user") ?? "", feed: query.get("feed") ?? "home", pageSize: PAGE_SIZE, events: [] };
  const alert = h("div"), side = h("aside.stack"), page = h("div.page", loading()), feeds = h("div");
  const summary = h("p.muted.small", { role: "status" }), nextTurn = turns();
  const actions = {
    pretend: (item, action) => change({ events: [...without(item), { itemId: item.itemId, action }] }),
    undo: (item) => change({ events: without(item) }),
    reset: () => change({ events: [] }),
    explain: (item) => explain(preview, item, actions, signal),
  };
  const without = (item) => preview.events.filter((event) => event.itemId !== item.itemId);
  const cards = feedCards(actions);

  async function change(changes) {
    const isLatest = nextTurn(), compares = "events" in changes && !("userId" in changes);
    Object.assign(preview, changes);
    const kept = Object.entries({ user: preview.userId, feed: preview.feed === "home" ? "" : preview.feed });
    history.replaceState(null, "", `#feed?${new URLSearchParams(kept.filter(([, value]) => value))}`.replace(/\?$/, ""));
    page.setAttribute("aria-busy", true);
    try {
      const [answer, user] = await Promise.all([
        call("PreviewFeed", { preview }),
        preview.userId ? call("GetUser", { userId: preview.userId }) : { traits: [] },
      ]);
      if (isLatest()) show(answer, user, compares);
    } catch (error) {
      if (!isLatest()) return;
      const retried = error.code === "INVALID_ARGUMENT" ? { userId: preview.userId, feed: "home", events: [] } : {};
      fill(alert, notice(error.message), h("button", { onclick: () => change(retried) }, "Try again"));
      for (const region of [page, side, summary, feeds]) fill(region);
    }
    if (isLatest()) page.removeAttribute("aria-busy");
  }

  function show(answer, user, compares) {
    fill(alert);
    fill(side, profile(preview, answer, user, actions));
    if (!feeds.firstChild) fill(feeds, choice("Feed", answer.feeds.map((name) => [name, name]), preview.feed, (feed) => change({ feed })));
    if (!answer.items.length) fill(page, empty("This feed has nothing for this user", "The catalogue may be empty, or the feed's rules leave nothing."));
    else if (page.firstChild !== cards.list) fill(page, cards.list);
    const entered = cards.show(answer.items, compares);
    fill(summary,
      compares ? `${entered} of ${counted(answer.items.length, "item")} came onto the page.` : "Like or dislike an item, and watch the page move.",
      answer.experiment && ` This user is in the arm ${answer.arm} of the experiment ${answer.experiment}.`);
  }

  function pickUser(userId) {
    users.input.value = userId;
    change({ userId, events: [] });
  }

  const users = picker({
    label: "User",
    placeholder: "A stranger. Type a user id…",
    onPick: pickUser,
    onText: pickUser,
    search: async (text) => (await call("ListActiveUsers", { query: text === preview.userId ? "" : text })).users.map((user) =>
      [user.userId, [h("span.clipped", user.userId), h("span.muted.small", `${counted(user.historyLength, "event")}, ${ago(user.lastEventTime)}`)]]),
  });
  const items = picker({
    label: "Why is an item there, or not?",
    placeholder: "Search titles and ids…",
    onPick: actions.explain,
    search: async (query) => (await call("SearchItems", { query })).items.map((item) => [item, itemLine(item)]),
  });
  users.input.value = preview.userId;
  change({});
  return [
    heading("Feed", "The page that a user would get now. Nothing that you do here is recorded."),
    h("div.toolbar", users, h("button", { onclick: () => pickUser("") }, "Be a stranger"), feeds, items),
    alert,
    h("div.feed", side, h("div.stack", summary, page)),
  ];
}
