// Bursts and the bandits' posteriors over time.

import { call } from "./api.js";
import { chart } from "./chart.js";
import { fill, h } from "./dom.js";
import { number, percent } from "./format.js";
import { nameOf } from "./items.js";
import { empty, live, panel } from "./parts.js";

/** The mean, and about the middle 80%: a Beta's log-odds are close to normal. */
function belief({ time, alpha, beta }) {
  const middle = Math.log((alpha - 1 / 3) / (beta - 1 / 3)), reach = 1.28 * Math.sqrt(1 / (alpha - 1 / 3) + 1 / (beta - 1 / 3));
  const [low, high] = [middle - reach, middle + reach].map((odds) => 1 / (1 + Math.exp(-odds)));
  return { x: Date.parse(time), y: alpha / (alpha + beta), low, high };
}

function bursts(traffic, step) {
  const spans = [];
  traffic.forEach(({ x, bursting }, place) => {
    if (bursting && traffic[place - 1]?.bursting && x - traffic[place - 1].x <= 3 * step) spans.at(-1)[1] = x;
    else if (bursting) spans.push([x - step, x]);
  });
  return spans;
}

export function bandits(signal, hours) {
  const visits = chart("Bursts", 190);
  const charts = { trending: chart("The trending bandit", 230), discovery: chart("The discovery bandit", 230) };
  const about = "The click rates of its leading items: posterior means, and about the middle 80%";
  const layout = [
    panel("Bursts", `Visits a second against the calm rate${hours > 1 ? ", for up to a day" : ""}. In a burst, trending goes by the crowd's own clicks.`, visits),
    h("div.grid", panel("The trending bandit", about, charts.trending), panel("The discovery bandit", about, charts.discovery)),
  ];
  return live(signal, 5, async (body) => {
    const answer = await call("GetBanditHistory", { hours }), step = 1000 * answer.stepSeconds;
    const traffic = answer.traffic.map((sample) => ({ ...sample, x: Date.parse(sample.time) }));
    if (!traffic.length) return void fill(body, h("section.panel", empty("The bandits have no history yet", "The server takes a sample every five seconds.")));
    if (body.firstChild !== layout[0]) fill(body, layout);
    const end = traffic.at(-1).x, shared = { range: [Math.min(traffic[0].x, end - 6 * step), end], gap: 3 * step };
    const rates = (field) => traffic.filter((sample) => field in sample).map((sample) => ({ x: sample.x, y: sample[field] }));
    visits.draw({
      ...shared,
      format: number,
      shaded: bursts(traffic, step),
      shadedName: "A burst",
      series: [{ name: "Visits", points: rates("visitsPerSecond") }, { name: "The calm rate", points: rates("calmPerSecond"), dashed: true, faint: true }],
    });
    for (const [bandit, figure] of Object.entries(charts)) {
      figure.draw({ ...shared, format: percent, series: answer[bandit].map((arm) => ({ name: `${arm.item.unavailable ? "unavailable · " : ""}${nameOf(arm.item)}`, points: arm.posteriors.map(belief) })) });
    }
  });
}
