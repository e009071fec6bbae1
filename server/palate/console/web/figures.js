// The server's counts, read every two seconds whichever view is open, and what follows from them.

import { call, repeat } from "./api.js";
import { sum } from "./format.js";

export const PERIOD_SECONDS = 2;
const KEPT = 300;

export const readings = [];
export const watch = Object.assign(new EventTarget(), { error: null });

export function followFigures(signal) {
  repeat(signal, PERIOD_SECONDS, async () => {
    try {
      const reading = await call("GetFigures");
      if (reading.startTime !== readings[0]?.startTime) readings.length = 0; // it counts from 0 again
      readings.push({ ...reading, time: Date.parse(reading.time) });
      readings.splice(0, readings.length - KEPT);
      watch.error = null;
    } catch (error) {
      watch.error = error;
    }
    watch.dispatchEvent(new Event("change"));
  });
}

/** The counts of one histogram for all the calls that pass a test, less those of an earlier reading. */
export function histogram(reading, passes, earlier = { calls: [] }) {
  const total = ({ calls }, place) => sum(calls.filter(passes).map((call) => call.latency.counts[place]));
  return [...reading.boundSeconds, Infinity].map((_, place) => total(reading, place) - total(earlier, place));
}

/** In seconds. Within a bucket, times are taken to be spread evenly. */
export function quantile(counts, bounds, level) {
  let left = level * sum(counts);
  for (const [place, count] of counts.map(Number).entries()) {
    const low = bounds[place - 1] ?? 0;
    if (count && left <= count) return low + (((bounds[place] ?? low) - low) * left) / count;
    left -= count;
  }
  return NaN;
}
