// The Health view: traffic, latency and ingest lag.

import { chart } from "./chart.js";
import { fill, h } from "./dom.js";
import { histogram, PERIOD_SECONDS, quantile, readings, watch } from "./figures.js";
import { capital, counted, duration, number, span, sum, whole } from "./format.js";
import { bundles } from "./health-bundles.js";
import { bar, empty, heading, loading, notice, panel, stat, table } from "./parts.js";

const RECENT = 10; // readings
const isFeed = (call) => call.code === "OK" && ["GetFeed", "GetRows"].includes(call.method);
const FLOWS = {
  Reads: (call) => call.code === "OK" && !call.writes,
  Writes: (call) => call.code === "OK" && call.writes,
  "Refused or failed": (call) => call.code !== "OK",
};

const rate = (now, then, passes) => (1000 * sum(histogram(now, passes, then))) / (now.time - then.time);
const latency = (now, then, level) => quantile(histogram(now, isFeed, then), now.boundSeconds, level);

function series(name, valueOf) {
  const points = readings.slice(1).map((now, place) => ({ x: now.time, y: valueOf(now, readings[place]) }));
  return { name, points: points.filter((point) => Number.isFinite(point.y)) };
}

function stats(now) {
  const then = readings.at(-RECENT - 1) ?? readings[0], failed = sum(histogram(now, FLOWS["Refused or failed"]));
  const lately = now === then ? "measuring…" : `over ${span((now.time - then.time) / 1000)}`;
  const since = latency(now, then, 0.5) ? then : undefined, [median, p99] = [0.5, 0.99].map((level) => latency(now, since, level));
  const lag = Math.max(now.ingestLagSeconds, now.topics?.seconds ?? 0);
  const waiting = Number(now.waitingRecords) + Number(now.topics?.records ?? 0);
  return [
    stat("Calls a second", number(rate(now, then, () => true)), lately),
    stat("Feed latency, p99", duration(p99), median ? `median ${duration(median)}, ${since ? "lately" : "since the start"}` : "no feeds yet"),
    stat("Ingest lag", lag ? duration(lag) : "None", `${counted(waiting, "record")} waiting`, lag > 2 ? "warn" : ""),
    stat("Refused or failed", whole(failed), `${whole(now.shedCalls)} shed, ${whole(now.degradedFeeds)} degraded`, failed ? "warn" : ""),
    stat("Up for", span((now.time - Date.parse(now.startTime)) / 1000), `${counted(now.workers, "worker")}, ${counted(now.restarts, "restart")}`, Number(now.restarts) ? "warn" : ""),
  ];
}

const percentiles = (counts, bounds) => [0.5, 0.99].map((level) => duration(quantile(counts, bounds, level)));

function stages({ stages, boundSeconds }) {
  const means = stages.map(({ latency }) => latency.totalSeconds / sum(latency.counts));
  if (!means.some(Boolean)) return empty("No feed has been served yet", "Previews are not counted.");
  return table(["Stage", "", "Mean", "Median", "p99"], stages.map(({ stage, latency }, place) =>
    [capital(stage), bar(means[place] / Math.max(...means.filter(Boolean))), duration(means[place]), ...percentiles(latency.counts, boundSeconds)]));
}

function calls({ calls, boundSeconds }) {
  if (!calls.length) return empty("No calls yet", "Try ", h("code", "palate feed USER"), ".");
  return table(["Method", "Status", "Calls", "Median", "p99"], calls.map(({ method, code, latency }) =>
    [method, code, whole(sum(latency.counts)), ...percentiles(latency.counts, boundSeconds)]));
}

export function healthView(signal) {
  const alert = h("div.stack"), body = h("div.stack", loading()), numbers = h("div.stats"), byStage = h("div"), byMethod = h("div");
  const [traffic, speed, lag] = ["Traffic", "Feed latency", "Ingest lag"].map((label) => chart(label, 170));
  const layout = [
    numbers,
    h("div.grid.thirds",
      panel("Traffic", "Calls a second, since this tab was opened", traffic),
      panel("Feed latency", "From a call's arrival to its reply", speed),
      panel("Ingest lag", "The oldest record that is not in effect", lag)),
    h("div.grid",
      panel("Latency by stage", "Of each feed since the server started, waits for a core included", byStage),
      panel("Calls", "Since the server started", byMethod)),
  ];

  function draw() {
    const now = readings.at(-1), problem = watch.error?.message ?? (now?.storeUp === false ? "the server cannot read its log" : "");
    if (alert.dataset.problem !== problem) fill(alert, problem && notice(problem)).dataset.problem = problem;
    if (!now) return watch.error && fill(body);
    if (body.firstChild !== numbers) fill(body, layout);
    const shared = { range: [Math.min(readings[0].time, now.time - 30_000), now.time], gap: 5000 * PERIOD_SECONDS };
    fill(numbers, stats(now));
    traffic.draw({ ...shared, format: number, series: Object.entries(FLOWS).map(([name, passes]) => series(name, (...pair) => rate(...pair, passes))) });
    speed.draw({ ...shared, format: duration, series: [["Median", 0.5], ["p99", 0.99]].map(([name, level]) => series(name, (...pair) => latency(...pair, level))) });
    lag.draw({ ...shared, format: duration, series: [series("The log", (one) => one.ingestLagSeconds), ...(now.topics ? [series("Topics", (one) => one.topics?.seconds)] : [])] });
    fill(byStage, stages(now));
    fill(byMethod, calls(now));
  }

  watch.addEventListener("change", draw, { signal });
  draw();
  return [heading("Health", "This server's traffic, speed and models."), alert, body, bundles(signal)];
}
