// A chart in SVG that follows its width, and reads its values out under the pointer or the arrow keys.
//
// A spec has `series`, each with a name and points {x, y, low, high}, and optionally `dashed`,
// `faint` or `columns`; an x `axis`; a `format` for y; and optionally the `range` of x, the `gap`
// that breaks a line, `shaded` spans with their `shadedName`, and a line at `zero`.

import { fill, h, svg } from "./dom.js";
import { linear, timeAxis, valueTicks } from "./scales.js";

const TOP = 10, RIGHT = 16, BOTTOM = 24;

function runs(points, gap = Infinity) {
  const found = [];
  points.forEach((point, place) => {
    if (!place || point.x - points[place - 1].x > gap) found.push([]);
    found.at(-1).push(point);
  });
  return found;
}

const colour = (series, place) => (series.faint ? "faint" : `colour-${place % 6}`);

function marks(series, place, x, y, gap) {
  const trace = (points, field) => points.map((point) => `${x(point.x).toFixed(1)},${y(point[field]).toFixed(1)}`).join(" ");
  const width = Math.min(0.7 * (x(1) - x(0)), 40);
  const columns = () => series.points.map((point) => [
    svg("rect", { class: "column", x: x(point.x) - width / 2, y: y(point.y), width, height: y(0) - y(point.y), rx: 2 }),
    svg("line", { class: "whisker", x1: x(point.x), x2: x(point.x), y1: y(point.low), y2: y(point.high) }),
  ]);
  const lines = () => runs(series.points, gap).map((run) => {
    const [first, last] = [run[0], run.at(-1)];
    return [
      "low" in first && svg("polygon", { class: "band", points: `${trace(run, "high")} ${trace([...run].reverse(), "low")}` }),
      svg("polyline", { class: series.dashed ? "line dashed" : "line", points: trace(run, "y") }),
      first === last && svg("circle", { cx: x(last.x), cy: y(last.y), r: 2.5 }),
    ];
  });
  return svg("g", { class: colour(series, place) }, series.columns ? columns() : lines());
}

export function chart(label, height = 200) {
  const plot = h("div.plot", { tabindex: 0, role: "group", "aria-label": `${label}. The arrow keys read its values.`, style: { height: `${height}px` } });
  const legend = h("ul.legend"), readout = h("div.readout", { hidden: true, "aria-live": "polite" });
  const cursor = svg("line", { class: "cursor", y1: TOP, y2: height - BOTTOM, visibility: "hidden" });
  let spec, x, stops = [], pointed = null;

  function render() {
    const width = plot.clientWidth;
    if (!spec || !width) return;
    const points = spec.series.flatMap((series) => series.points), { axis = timeAxis } = spec;
    stops = [...new Set(points.map((point) => point.x))].sort((a, b) => a - b);
    const values = points.flatMap((point) => [point.y, point.low ?? 0, point.high ?? 0]);
    const ticks = valueTicks(Math.min(0, ...values), Math.max(0, ...values), height > 220 ? 5 : 4);
    const left = 14 + 6.5 * Math.max(...ticks.map((tick) => spec.format(tick).length));
    const [low, high] = spec.range ?? [stops[0] ?? 0, stops.at(-1) ?? 0];
    const y = linear(ticks[0], ticks.at(-1), height - BOTTOM, TOP);
    x = linear(low, high, left, width - RIGHT);
    fill(plot, svg("svg", { width, height, "aria-hidden": "true" },
      spec.shaded?.map(([from, to]) => {
        const start = Math.max(x(from), left);
        return svg("rect", { class: "shaded", x: start, y: TOP, width: Math.max(x(to) - start, 2), height: height - TOP - BOTTOM });
      }),
      ticks.map((tick) => [
        svg("line", { class: spec.zero && !tick ? "zero" : "rule", x1: left, x2: width - RIGHT, y1: y(tick), y2: y(tick) }),
        svg("text", { x: left - 8, y: y(tick) + 4, "text-anchor": "end" }, spec.format(tick)),
      ]),
      axis.ticks(low, high, Math.max((width - left) / 75, 2)).map(([value, text]) =>
        svg("text", { x: Math.min(x(value), width - 3.3 * text.length), y: height - 5, "text-anchor": "middle" }, text)),
      spec.series.map((series, place) => marks(series, place, x, y, spec.gap)),
      !points.length && svg("text", { x: (left + width) / 2, y: height / 2 - 22, "text-anchor": "middle" }, "Nothing to show yet"),
      cursor));
    point(pointed);
  }

  function point(value) {
    pointed = stops.includes(value) ? value : null;
    readout.hidden = pointed === null;
    cursor.setAttribute("visibility", readout.hidden ? "hidden" : "visible");
    if (readout.hidden) return;
    for (const end of ["x1", "x2"]) cursor.setAttribute(end, x(value));
    readout.classList.toggle("left", x(value) > plot.clientWidth / 2);
    fill(readout, h("strong", (spec.axis ?? timeAxis).name(value)), spec.series.map((series, place) => {
      const found = series.points.find((each) => each.x === value);
      return found && h("div", h(`span.swatch.${colour(series, place)}`), h("span.clipped", series.name), h("b", spec.format(found.y)),
        "low" in found && h("span.muted", `${spec.format(found.low)} to ${spec.format(found.high)}`));
    }));
  }

  plot.addEventListener("pointermove", (event) => {
    const distance = (value) => Math.abs(x(value) + plot.getBoundingClientRect().left - event.clientX);
    point(stops.reduce((best, value) => (distance(value) < distance(best) ? value : best), stops[0]));
  });
  plot.addEventListener("keydown", (event) => {
    const place = pointed === null ? stops.length : stops.indexOf(pointed);
    const next = { ArrowLeft: place - 1, ArrowRight: place + 1, Home: 0, End: stops.length }[event.key];
    if (next === undefined) return;
    event.preventDefault();
    point(stops[Math.min(Math.max(next, 0), stops.length - 1)]);
  });
  for (const name of ["pointerleave", "blur"]) plot.addEventListener(name, () => point(null));
  new ResizeObserver(render).observe(plot);

  const figure = h("figure.chart", plot, readout, legend);
  figure.draw = (next) => {
    spec = next;
    fill(legend,
      spec.series.map((series, place) => h("li", h(`span.swatch.${colour(series, place)}`), h("span.clipped", series.name))),
      spec.shadedName && h("li", h("span.swatch.shaded"), spec.shadedName));
    render();
    return figure;
  };
  return figure;
}
