// The Bias view: where served slots go, and which of them are clicked.

import { call } from "./api.js";
import { bandits } from "./bias-bandits.js";
import { chart } from "./chart.js";
import { fill, h } from "./dom.js";
import { counted, number, percent, share, sum, whole, words } from "./format.js";
import { itemLine } from "./items.js";
import { bar, choice, empty, heading, notice, panel, report, stat, table } from "./parts.js";
import { numberAxis } from "./scales.js";

const PERIODS = [["1", "The last hour"], ["24", "The last day"], ["168", "The last week"], ["720", "The last 30 days"]];
const ENOUGH_SHOWN = 30; // for a rate to be worth drawing

/** With Wilson's 95% interval. */
function clickRate({ clicked, shown }) {
  const y = clicked / shown, spread = 1.96 ** 2 / shown;
  const middle = (y + spread / 2) / (1 + spread), reach = Math.sqrt(spread * y * (1 - y) + spread ** 2 / 4) / (1 + spread);
  return { y, low: Math.max(middle - reach, 0), high: middle + reach };
}

function sourceTable(sources) {
  const slots = sum(sources.map((source) => source.served));
  const isKnown = (source) => source.shown >= ENOUGH_SHOWN;
  const best = Math.max(...sources.filter(isKnown).map((source) => clickRate(source).y));
  return table(["Source", "Slots", "Shown", "", "CTR"], sources.map((source) => {
    const { y, low, high } = clickRate(source);
    const rate = h(isKnown(source) ? "span" : "span.muted", { title: `${percent(low)} to ${percent(high)}` }, share(y));
    return [words(source.name), share(source.served / slots), whole(source.shown), isKnown(source) && bar(y / best), rate];
  }));
}

function exposure(signal, hours) {
  const numbers = h("div.stats"), notes = h("div.stack"), leaders = h("ol.items.ranked"), sources = h("div");
  const spread = chart("Exposure over the catalogue", 290), positions = chart("CTR by position", 290), byPosition = h("div");
  const layout = [
    numbers, notes,
    h("div.grid",
      panel("Exposure over the catalogue", "The share that the top items take. The nearer the diagonal, the more even.", spread),
      panel("Most served", "Slots for each item", leaders),
      panel("CTR by position", "With 95% intervals. It mixes attention with the ranker's skill.", byPosition),
      panel("CTR by source", "Each item counts for the first source that proposed it", sources)),
  ];
  const curve = (name, values, more) => ({ name, points: values.map((y, x) => ({ x: x / 100, y: Math.min(y, 1) })), ...more });

  return report(signal, () => call("GetExposure", { hours }), (answer) => {
    const { exposureCurve, mostServed, servedItems, catalogueItems } = answer;
    if (!exposureCurve.length) return [h("section.panel", empty("Nothing was served in this period", "Exposure and CTR come from real pages, and previews do not count."))];
    const [slots, shown, clicked] = ["served", "shown", "clicked"].map((field) => sum(answer.sources.map((source) => source[field])));
    fill(numbers,
      stat("Pages served", whole(answer.pages), counted(slots, "slot")),
      stat("Catalogue served", share(servedItems / catalogueItems), `${whole(servedItems)} of ${counted(catalogueItems, "item")}`),
      stat("The top 1% of items", share(exposureCurve[1]), "of all slots"),
      stat("Gini of exposure", number(answer.gini), "0 is even, 1 is one item"),
      stat("CTR", share(clicked / shown), `${whole(clicked)} of ${whole(shown)} shown`));
    fill(notes,
      answer.truncated && notice(`this period has more pages than the ${whole(answer.pages)} that were read`, "warn"),
      !answer.hasImpressions && notice("few or no impressions were recorded, so every served item counts as shown", "warn"));
    spread.draw({
      axis: { ...numberAxis(percent), name: (x) => `The top ${percent(x)} of items` },
      format: percent,
      series: [
        curve("Slots served", exposureCurve),
        curve("All engagement so far", answer.engagementCurve),
        curve("Even", exposureCurve.map((_, x) => x / 100), { dashed: true, faint: true }),
      ],
    });
    fill(leaders, mostServed.map(({ item, slots }) => h("li", itemLine(item), bar(slots / mostServed[0].slots), h("span.count", whole(slots)))));
    const points = answer.positions.filter((one) => one.shown >= ENOUGH_SHOWN).map((one) => ({ x: Number(one.name), ...clickRate(one) }));
    const wanted = points.length ? positions : empty("Too few items have been shown", `A position needs ${ENOUGH_SHOWN}, on pages with a user.`);
    if (byPosition.firstChild !== wanted) fill(byPosition, wanted);
    positions.draw({
      axis: { ...numberAxis(whole, 2), name: (x) => `Position ${x}` },
      range: [0.4, (points.at(-1)?.x ?? 1) + 0.6],
      format: percent,
      series: [{ name: "Clicked, of those shown", columns: true, points }],
    });
    fill(sources, sourceTable(answer.sources));
    return layout;
  });
}

export function biasView(signal, query) {
  const first = PERIODS.find(([hours]) => hours === query.get("hours"))?.[0] ?? "1", body = h("div.stack");
  let period;
  function show(hours) {
    period?.abort();
    period = new AbortController();
    const both = AbortSignal.any([signal, period.signal]);
    history.replaceState(null, "", `#bias?hours=${hours}`);
    fill(body, exposure(both, Number(hours)), bandits(both, Math.min(hours, 24)));
  }
  show(first);
  return [heading("Bias", "What gets shown, what gets clicked, and what the bandits believe.", choice("Period", PERIODS, first, show)), body];
}
