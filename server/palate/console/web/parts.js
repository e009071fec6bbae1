// What the views are laid out with.

import { repeat } from "./api.js";
import { fill, h } from "./dom.js";
import { ago, capital } from "./format.js";

export const heading = (title, about, ...controls) =>
  h("div.heading", h("div", h("h1", title), h("p.muted", about)), h("div.controls", controls));

export const panel = (title, about, ...body) =>
  h("section.panel", h("h2", title), about && h("p.muted.small", about), body);

export const stat = (label, value, note, tone = "") =>
  h("div.stat", { "data-tone": tone }, h("span.muted.small", label), h("strong", value), h("span.muted.small", note));

export const badge = (text, tone = "") => h("span.badge", { "data-tone": tone }, text);
export const loading = (text = "Loading") => h("p.state.muted", { role: "status" }, h("span.spinner"), text);
export const empty = (title, ...hint) => h("div.state", h("strong", title), h("p.muted", hint));

/** Words between backticks are shown as code. */
export function notice(text, tone = "bad") {
  const parts = capital(text).split("`").map((part, place) => (place % 2 ? h("code", part) : part));
  return h("p.notice", { role: tone === "bad" ? "alert" : "note", "data-tone": tone }, parts);
}

export function table(columns, rows) {
  const head = h("tr", columns.map((name) => h("th", { scope: "col" }, name)));
  const body = rows.map(([first, ...rest]) => h("tr", h("th", { scope: "row" }, first), rest.map((cell) => h("td", cell))));
  return h("div.scrolls", h("table", h("thead", head), h("tbody", body)));
}

export const bar = (fraction) => h("span.bar", h("span", { style: { width: `${100 * fraction || 0}%` } }));

export function choice(label, options, chosen, onChoose) {
  const entries = options.map(([value, text]) => h("option", { value, selected: value === chosen }, text));
  return h("label.field", h("span", label), h("select", { onchange: (event) => onChoose(event.target.value) }, entries));
}

/** A region that `step` keeps up to date. What it last showed stays, under any error. */
export function live(signal, seconds, step) {
  const alert = h("div"), body = h("div.stack", loading());
  repeat(signal, seconds, async () => {
    try {
      const pause = await step(body);
      fill(alert);
      return pause;
    } catch (error) {
      if (alert.textContent !== notice(error.message).textContent) fill(alert, notice(error.message));
      body.querySelector(":scope > [role=status]")?.remove();
      return 3;
    }
  });
  return h("div.stack", alert, body);
}

/** A live region for a report that the server makes in the background. */
export function report(signal, ask, draw) {
  const age = h("p.muted.small.age");
  let drawn;
  return live(signal, 10, async (body) => {
    const answer = await ask();
    const { computeTime, computing, problem } = answer.freshness;
    if (computeTime && computeTime !== drawn) {
      drawn = computeTime;
      const parts = draw(answer);
      if (parts[0] !== body.firstChild) fill(body, parts, age); // or a chart would lose the focus
    }
    if (problem) throw new Error(problem);
    if (computeTime) fill(age, `Computed ${ago(computeTime)}.`, computing && " Updating…");
    else fill(body, loading("Reading the logs"));
    return computing ? 1 : 10;
  });
}
