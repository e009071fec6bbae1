// Who the page is for: traits, tastes and history.

import { h } from "./dom.js";
import { ago, counted, percent } from "./format.js";
import { itemLine, nameOf } from "./items.js";
import { badge } from "./parts.js";

const wide = matchMedia("(min-width: 861px)");
const opened = new Map();

function section(title, about, entries) {
  const open = opened.get(title) ?? wide.matches;
  return h("details", { open }, h("summary", { onclick: (event) => opened.set(title, !event.currentTarget.parentNode.open) }, title, h("span.muted.small", about)),
    entries.length ? h("ul.items", entries.map((entry) => h("li", entry))) : h("p.muted.small", "None yet. Like something."));
}

export function profile(preview, answer, user, actions) {
  const pretended = preview.events.length, real = Math.max(answer.historyLength - pretended, 0);
  const traits = user.traits.map((trait) =>
    badge(`${trait.name} ${trait.value}${trait.origin.endsWith("INFERRED") ? `, inferred (${percent(trait.probability)})` : ""}`));
  const events = answer.history.map((entry) => [
    itemLine(entry.item, entry.pretended ? h("span.pretended", `pretended ${entry.action}`) : `${entry.action} · ${ago(entry.time)}`),
    entry.pretended && h("button.quiet", { "aria-label": `Undo the ${entry.action} of ${nameOf(entry.item)}`, onclick: () => actions.undo(entry.item) }, "Undo"),
  ]);
  return h("section.panel.profile",
    h("div.who",
      h("div", h("h2.clipped", preview.userId || "A stranger"), h("p.muted.small", real ? counted(real, "event") : "No history", pretended > 0 && `, and ${pretended} pretended`)),
      pretended > 0 && h("button", { onclick: actions.reset }, "Reset")),
    traits.length > 0 && h("div.badges", traits),
    section("Short-term tastes", "the latest likes", answer.shortTermTastes.map((item) => itemLine(item))),
    section("Long-term tastes", "clusters of likes", answer.longTermTastes.map((item) => itemLine(item))),
    section("History", "latest first", events));
}
