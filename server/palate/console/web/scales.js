// Where a chart's values go, and the round numbers along its axes.

import { moment } from "./format.js";

const TIME_STEPS = [5, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 10_800, 21_600, 43_200, 86_400];

export const linear = (low, high, from, to) => (value) => from + ((value - low) / (high - low || 1)) * (to - from);

function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * [1, 2, 2.5, 5, 10].find((factor) => factor * power >= least * 0.999);
}

function multiples(step, low, high) {
  const first = Math.ceil(low / step - 1e-9), last = Math.floor(high / step + 1e-9);
  return Array.from({ length: last - first + 1 }, (_, place) => (first + place) * step || 0);
}

/** They reach to both ends, or beyond. */
export function valueTicks(low, high, count) {
  if (high === low) return valueTicks(low, low + 1, count);
  const step = roundStep((high - low) / count);
  return multiples(step, Math.floor(low / step + 1e-9) * step, Math.ceil(high / step - 1e-9) * step);
}

export function numberAxis(format, least = 0) {
  return {
    name: format,
    ticks: (low, high, count) =>
      multiples(Math.max(roundStep((high - low || 1) / count), least), low, high).map((value) => [value, format(value)]),
  };
}

export const timeAxis = {
  name: (time) => moment(time, { seconds: true }),
  ticks(low, high, count) {
    const least = (high - low) / count / 1000, offset = new Date(high).getTimezoneOffset() * 60_000;
    const step = TIME_STEPS.find((step) => step >= least) ?? Math.ceil(least / 86_400) * 86_400;
    return multiples(step * 1000, low - offset, high - offset).map((local) => {
      const date = local % 86_400_000 === 0;
      return [local + offset, moment(local + offset, { date, clock: !date, seconds: step < 60 && !date })];
    });
  },
};
