// How an item is shown. Pictures are asked for in batches, and remembered for a while.

import { call } from "./api.js";
import { fill, h } from "./dom.js";

const BATCH = 25, KEPT_MILLISECONDS = 120_000;
const known = new Map();
let waiting = [];

async function fetchWaiting() {
  while (waiting.length) {
    const batch = waiting.slice(0, BATCH), itemIds = batch.map(([id]) => id);
    const answer = await call("GetThumbnails", { itemIds }).catch(() => itemIds.forEach((id) => known.delete(id)));
    for (const [id, resolve] of batch) resolve(answer?.thumbnails.find((one) => one.itemId === id)?.jpeg);
    waiting = waiting.slice(batch.length);
  }
}

function jpegOf(id) {
  if (!known.has(id)) {
    if (!waiting.length) queueMicrotask(fetchWaiting);
    known.set(id, new Promise((resolve) => waiting.push([id, resolve])));
    setTimeout(() => known.delete(id), KEPT_MILLISECONDS);
  }
  return known.get(id);
}

export const nameOf = (item) => item.title || item.itemId;

/** With no file, a tile with the item's initial, in a colour for its first category. */
export function picture(item) {
  const hue = [...(item.categories[0] ?? item.itemId)].reduce((hash, letter) => (hash * 31 + letter.codePointAt(0)) % 360, 7);
  const tile = h("span.picture", { "aria-hidden": "true" }, [...nameOf(item)][0]);
  tile.style.setProperty("--hue", hue);
  jpegOf(item.itemId).then((jpeg) => jpeg && fill(tile, h("img", { src: `data:image/jpeg;base64,${jpeg}`, alt: "" })));
  return tile;
}

export function itemLine(item, note = item.categories.join(" · ")) {
  const title = h("span.clipped", { title: nameOf(item) }, h("bdi", nameOf(item)));
  return h("span.item-line", picture(item), h("span.lines", title, h("span.muted.small.clipped", item.unavailable && "unavailable · ", note)));
}
