// Numbers and times as words. 64-bit integers arrive as strings, and all of these take them.

const formatter = (options) => {
  const format = new Intl.NumberFormat("en", options);
  return (value) => (Number.isFinite(Number(value ?? NaN)) ? format.format(value).replace("-", "−") : "–");
};

export const whole = formatter({ maximumFractionDigits: 0 });
export const number = formatter({ maximumSignificantDigits: 3 });
export const percent = formatter({ style: "percent", maximumSignificantDigits: 3 });
export const share = formatter({ style: "percent", minimumFractionDigits: 1 });
export const signed = formatter({ maximumSignificantDigits: 3, signDisplay: "exceptZero" });
export const score = formatter({ minimumFractionDigits: 2, maximumFractionDigits: 2, signDisplay: "exceptZero" });

export const counted = (count, noun) => `${whole(count)} ${noun}${Number(count) === 1 ? "" : "s"}`;
export const words = (name) => name.replaceAll("_", " ");
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const sum = (values) => values.reduce((total, value) => total + Number(value), 0);

export function duration(seconds) {
  if (!Number.isFinite(seconds)) return "–";
  if (seconds === 0) return "0";
  if (seconds < 1e-3) return `${number(seconds * 1e6)} µs`;
  return seconds < 1 ? `${number(seconds * 1e3)} ms` : `${number(seconds)} s`;
}

export function span(seconds) {
  const units = [["year", 31_557_600], ["day", 86_400], ["hour", 3600], ["minute", 60]];
  const [unit, size] = units.find(([, size]) => seconds >= size) ?? ["second", 1];
  return counted(Math.max(Math.floor(seconds / size), 0), unit);
}

export function ago(time) {
  const seconds = (Date.now() - Date.parse(time)) / 1000;
  return seconds < 10 ? "just now" : `${span(seconds)} ago`;
}

export function moment(time, { date = true, clock = true, seconds = false } = {}) {
  return new Date(time).toLocaleString("en-GB", {
    ...(date && { day: "numeric", month: "short" }),
    ...(clock && { hour: "2-digit", minute: "2-digit" }),
    ...(seconds && { second: "2-digit" }),
  });
}
