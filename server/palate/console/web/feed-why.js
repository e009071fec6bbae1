// Why the previewed page has an item, or why not.

import { call } from "./api.js";
import { fill, h } from "./dom.js";
import { reactions } from "./feed-cards.js";
import { counted, number, score, sum, whole, words } from "./format.js";
import { itemLine, nameOf } from "./items.js";
import { badge, loading, notice, table } from "./parts.js";

const FEATURES_SHOWN = 8;
const RULES = {
  hidden: "It is hidden or deleted",
  expired: "It has expired",
  unlisted: "Events name it, but it is not in the catalogue",
  own_post: "It is the user's own post",
  blocked_author: "A block or a mute stands between the user and its author",
  authors: "The feed leaves its author out",
  feed_filter: "It does not match the feed's filter",
  disliked: "The user has disliked it",
  engaged_hold_back: "The user has already engaged with it",
  seen_hold_back: "The user has lately seen it",
  served_hold_back: "The user was lately served it",
  draw: "This feed draws its items, and did not draw this one",
};

function verdict({ verdict, slot, rank, candidates, rules, reason }) {
  const standing = `${whole(rank)} among ${counted(candidates, "candidate")}`;
  const causes = rules.map((rule) => `${RULES[rule] ?? `The setting ${rule} keeps it off the page`}. `);
  const [title, tone, detail] = {
    VERDICT_SHOWN: [`Shown in slot ${slot}`, "good", `By score it ranks ${standing}. The viewer reads: “${reason?.text}”`],
    VERDICT_OUTRANKED: ["Outranked", "warn", `It ranks ${standing}, which is too low for this page.`],
    VERDICT_DROPPED: ["Dropped by a rule", "warn", [causes, `By score it would rank ${standing}.`]],
    VERDICT_NOT_PROPOSED: ["No source proposes it", "", `If one did, it would rank ${standing}.`],
  }[verdict];
  return h("div.verdict", { "data-tone": tone }, h("h3", title), h("p", detail));
}

function scoring({ features, base, secondPass, dislikePenalty, boosts }) {
  const rest = features.slice(FEATURES_SHOWN);
  const rows = [
    ...features.slice(0, FEATURES_SHOWN).map((one) => [words(one.name), "value" in one ? number(one.value) : "missing", one.contribution]),
    [`${rest.length} other features`, "", sum(rest.map((one) => one.contribution))],
    ["second pass", "", secondPass], ["dislike penalty", "", dislikePenalty], ["boosts", "", boosts],
  ].filter(([, , change]) => change);
  const largest = Math.max(...rows.map(([, , change]) => Math.abs(change)));
  const push = (change) => h("span.push", h(change > 0 ? "span.up" : "span.down", { style: { width: `${(50 * Math.abs(change)) / largest}%` } }));
  return table(["Feature", "Value", "", "Adds"], [
    ...rows.map(([name, value, change]) => [name, value, push(change), score(change)]),
    ["the mean score", "", "", score(base)],
  ]);
}

function account(answer) {
  const evidence = [
    ...answer.evidence.map((one) => `${one.attribute || "A review says"}: ${one.text}`),
    ...answer.ripples.map((one) => `${one.triples.join(" → ")} (${score(one.weight)})`),
  ];
  return [
    verdict(answer),
    answer.sources.length > 0 && h("div.badges", h("span.muted.small", "Proposed by"), answer.sources.map((name) => badge(words(name)))),
    h("h3", `What makes its score of ${score(answer.scoring.score)}`),
    scoring(answer.scoring),
    evidence.length > 0 && [h("h3", "Evidence"), h("ul", evidence.map((text) => h("li", text)))],
  ];
}

export async function explain(preview, item, actions, signal) {
  const body = h("div.stack", loading());
  const pretend = (...choice) => (dialog.close(), actions.pretend(...choice));
  const dialog = h("dialog", { "aria-label": `Why ${nameOf(item)}?`, onclose: () => dialog.remove(), onclick: (event) => event.target === dialog && dialog.close() },
    h("div.stack",
      h("div.who", itemLine(item, [item.itemId, ...item.categories].join(" · ")), h("button", { onclick: () => dialog.close() }, "Close")),
      body,
      h("div.buttons", reactions(item, { pretend }, true))));
  document.body.append(dialog);
  dialog.showModal();
  signal.addEventListener("abort", () => dialog.close());
  fill(body, await call("ExplainPreview", { preview, itemId: item.itemId }).then(
    (answer) => account(answer.explanation), (error) => notice(error.message)));
}
