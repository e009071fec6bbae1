// The page as cards, which glide to their new places.

import { fill, h, svg } from "./dom.js";
import { score, words } from "./format.js";
import { nameOf, picture } from "./items.js";

const THUMB = "M2 8h3v7H2zM5 8l3-6c1.4 0 2 1 1.7 2.2L9.3 6H13c1 0 1.7.9 1.4 1.9l-1.5 5.8c-.2.8-.8 1.3-1.5 1.3H5";

export function reactions(item, actions, worded = false) {
  return [["like", "Like"], ["dislike", "Dislike"]].map(([action, word]) =>
    h(`button.${action}`, { "aria-label": `${word} ${nameOf(item)}`, title: `Pretend a ${action}`, onclick: () => actions.pretend(item, action) },
      svg("svg", { viewBox: "0 0 16 17", "aria-hidden": "true" }, svg("path", { d: THUMB })), worded && word));
}

function movement(from, to) {
  if (from === undefined) return h("span.move", { "data-tone": "new" }, "new");
  return from !== to && h("span.move", { "data-tone": from > to ? "up" : "down" }, `${from > to ? "▲" : "▼"} ${Math.abs(from - to)}`);
}

function card({ item, source, reason, score: value }, place, move, actions) {
  return h("li.card",
    h("div.cover", picture(item), h("span.slot", place + 1), move),
    h("div.body",
      h("span.muted.small.clipped", item.categories.join(" · ") || item.itemId),
      h("h3", { title: nameOf(item), dir: "auto" }, nameOf(item)),
      h("p.reason.small", reason.text),
      h("div.origin.small", h("span.badge", { title: "The source that proposed it" }, words(source)), h("span.muted", { title: "Its score" }, score(value))),
      h("div.buttons", reactions(item, actions), h("button.why", { "aria-label": `Why ${nameOf(item)}?`, onclick: () => actions.explain(item) }, "Why?"))));
}

export function feedCards(actions) {
  const list = h("ol.cards", { "aria-label": "The page" });
  let places = new Map();

  /** Returns how many items are new. If it `compares`, each card says how it has moved. */
  function show(entries, compares) {
    const earlier = places, boxes = [...list.children].map((old) => old.getBoundingClientRect());
    const buttons = () => [...list.querySelectorAll("button")], focused = buttons().indexOf(document.activeElement);
    places = new Map(entries.map((entry, place) => [entry.item.itemId, place]));
    const origins = entries.map((entry) => earlier.get(entry.item.itemId));
    fill(list, entries.map((entry, place) => card(entry, place, compares && movement(origins[place], place), actions)));
    buttons()[focused]?.focus({ preventScroll: true });
    if (compares && !matchMedia("(prefers-reduced-motion)").matches) {
      [...list.children].forEach((element, place) => {
        const from = boxes[origins[place]], to = element.getBoundingClientRect();
        const start = from ? { transform: `translate(${from.x - to.x}px, ${from.y - to.y}px)` } : { opacity: 0, transform: "scale(.92)" };
        element.animate([start, { opacity: 1, transform: "none" }], { duration: 550, easing: "cubic-bezier(.3, 0, .1, 1)" });
      });
    }
    return origins.filter((origin) => origin === undefined).length;
  }

  return { list, show };
}
