// The Experiments view: the verdict, and how each interval has narrowed.

import { call } from "./api.js";
import { chart } from "./chart.js";
import { fill, h } from "./dom.js";
import { capital, moment, number, percent, signed, sum, whole } from "./format.js";
import { badge, choice, empty, heading, live, notice, panel, report, stat, table } from "./parts.js";

const OUTCOMES = {
  BAD_SPLIT: ["The split is faulty", "bad"],
  TOO_EARLY: ["No verdict yet", ""],
  UNDECIDED: ["Undecided", ""],
  TRADE_OFF: ["A trade-off", "warn"],
  WINNER: ["There is a winner", "good"],
};

const changeOf = (metric) => (metric.isShare ? (value) => `${signed(100 * value)} pp` : signed);

function metricRows(metric, names) {
  const change = changeOf(metric);
  return metric.arms.map((arm, place) => {
    const last = arm.differences.at(-1), value = (metric.isShare ? percent : number)(arm.value);
    const start = [place ? "" : capital(metric.label), names[place], value];
    if (!last) return [...start, place ? "–" : h("span.muted", "control"), "", ""];
    const finding = last.low > 0 ? badge("▲ higher", "note") : last.high < 0 ? badge("▼ lower", "note") : badge("unclear");
    return [...start, change(last.estimate), `${change(last.low)} to ${change(last.high)}`, finding];
  });
}

function results(signal, experiment) {
  const names = experiment.arms.map((arm) => arm.name);
  const verdict = h("div.verdict"), numbers = h("div.stats"), notes = h("div.stack"), intervals = h("div.grid.lead"), metrics = h("div.metrics");
  const all = panel("All metrics", "Differences are adjusted for what users did before the start, so they need not equal the gaps between the values", metrics);
  const plots = new Map();

  function plot(metric, place) {
    if (!plots.has(metric.label)) {
      const figure = chart(capital(metric.label), place ? 170 : 260);
      const about = !place && `The metric that decides: the difference from ${names[0]}, with a 95% interval that holds however often you look`;
      plots.set(metric.label, { figure, frame: panel(capital(metric.label), about, figure) });
    }
    const { figure, frame } = plots.get(metric.label);
    const series = metric.arms.slice(1).map((arm, other) => ({
      name: `${names[other + 1]}, less ${names[0]}`,
      points: arm.differences.map(({ time, estimate, low, high }) => ({ x: Date.parse(time), y: estimate, low, high })),
    }));
    figure.draw({ series, format: changeOf(metric), zero: true });
    return series.some(({ points }) => points.length) && frame;
  }

  return report(signal, () => call("GetExperimentReport", { name: experiment.name }), (answer) => {
    const [title, tone] = OUTCOMES[answer.outcome.replace("EXPERIMENT_OUTCOME_", "")], users = sum(answer.users);
    fill(verdict, h("h2", title), h("p", answer.verdict)).dataset.tone = tone;
    fill(numbers,
      stat(`On the feed ${experiment.feed}`, experiment.stopTime ? "Stopped" : "Running",
        experiment.stopTime ? `${moment(experiment.startTime)} to ${moment(experiment.stopTime)}` : `since ${moment(experiment.startTime)}`),
      experiment.arms.map((arm, place) => stat(`Users in ${arm.name}${place ? "" : " (control)"}`, whole(answer.users[place]),
        `${users ? `${percent(answer.users[place] / users)}, against ` : ""}${percent(arm.share)} planned`)),
      experiment.promoted && stat("Promoted", experiment.promoted, "for everyone", "good"));
    fill(notes, answer.notes.map((note) => notice(note, "warn")));
    const frames = answer.metrics.map(plot).filter(Boolean);
    if (frames.length !== intervals.children.length) fill(intervals, frames);
    fill(metrics, table(["Metric", "Arm", "Value", "Difference", "95% interval", ""], answer.metrics.flatMap((metric) => metricRows(metric, names))));
    all.hidden = !answer.metrics.length;
    return [verdict, numbers, notes, intervals, all];
  });
}

export function experimentsView(signal, query) {
  const control = h("div");
  let listed, following, chosen = query.get("name");
  const region = live(signal, 10, async (body) => {
    const { experiments } = await call("ListExperiments");
    if (signal.aborted || listed === JSON.stringify(experiments)) return;
    listed = JSON.stringify(experiments);
    function show(name) {
      const experiment = experiments.find((one) => one.name === name) ?? experiments[0];
      following?.abort();
      following = new AbortController();
      chosen = experiment.name;
      history.replaceState(null, "", `#experiments?${new URLSearchParams({ name: chosen })}`);
      fill(body, results(AbortSignal.any([signal, following.signal]), experiment));
    }
    if (!experiments.length) {
      const command = h("code", "palate experiment start NAME --feeds home OTHER --data DIR");
      return void fill(body, h("section.panel", empty("No experiment has been started", "Compare two feeds on live users with ", command)));
    }
    show(chosen);
    fill(control, choice("Experiment", experiments.map((one) => [one.name, `${one.name}${one.stopTime ? " (stopped)" : ""}`]), chosen, show));
  });
  return [heading("Experiments", "Feeds and bundles, compared on live users.", control), region];
}
