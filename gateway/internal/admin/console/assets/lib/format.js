// Spells numbers and times for people.

const whole = new Intl.NumberFormat("en");
const threeDigits = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const relative = new Intl.RelativeTimeFormat("en");

/** What stands for a figure that is not known. */
export const unknown = "–";

/** @param {number} n */
export function count(n) {
  return whole.format(n);
}

/** @param {number} n @param {string} noun */
export function plural(n, noun) {
  return `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
}

/** @param {number | undefined} n */
export function approximate(n) {
  if (n === undefined) return unknown;
  return n < 100 ? whole.format(Math.round(n * 10) / 10) : compact.format(n);
}

/** @param {number | undefined} n */
export function bytes(n) {
  if (n === undefined) return unknown;
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(n, 1)) / 10), units.length - 1);
  return `${threeDigits.format(power ? n / 1024 ** power : Math.round(n))} ${units[power]}`;
}

/** @param {number | undefined} seconds */
export function duration(seconds) {
  if (seconds === undefined) return unknown;
  if (seconds <= 0) return "0 ms";
  /** @type {[number, string][]} */
  const units = [[86400, "d"], [3600, "h"], [60, "min"], [1, "s"], [1e-3, "ms"], [1e-6, "µs"]];
  const [size, unit] = units.find(([size]) => seconds >= size) ?? [1e-9, "ns"];
  return `${threeDigits.format(seconds / size)} ${unit}`;
}

/** @param {number} n @param {number} [width] */
const pad = (n, width = 2) => String(n).padStart(width, "0");

/** @param {string | number} time */
export function clock(time) {
  const t = new Date(time);
  return `${pad(t.getHours())}:${pad(t.getMinutes())}:${pad(t.getSeconds())}`;
}

/** @param {string | number} time */
export function exactClock(time) {
  return `${clock(time)}.${pad(new Date(time).getMilliseconds(), 3)}`;
}

/** @param {string | number} time */
export function dateAndClock(time) {
  const t = new Date(time);
  return `${t.getFullYear()}-${pad(t.getMonth() + 1)}-${pad(t.getDate())} ${clock(time)}`;
}

/** @param {string | number} time */
export function ago(time) {
  const seconds = (Date.now() - new Date(time).getTime()) / 1000;
  /** @type {[number, Intl.RelativeTimeFormatUnit][]} */
  const units = [[86400, "day"], [3600, "hour"], [60, "minute"]];
  const fit = units.find(([size]) => seconds >= size);
  return fit ? relative.format(-Math.floor(seconds / fit[0]), fit[1]) : "just now";
}

/** @param {string} digest */
export function shortDigest(digest) {
  return digest.slice(0, 12);
}

/** @param {string} text */
export function capitalised(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/**
 * Gives a local time, in any form that the console shows, the browser's offset, since the gateway may be in another zone.
 * A time of day means the last time that the clock showed it. Any other text is returned as it is.
 * @param {string} text
 */
export function withOffset(text) {
  const [, day, hours, rest] = /^(?:(\d{4}-\d\d-\d\d)(?:[T ]+|$))?(?:(\d\d?):(\d\d(?::\d\d(?:\.\d+)?)?))?$/i.exec(text) ?? [];
  if (!day && !hours) return text;
  const on = (/** @type {string} */ date) => `${date.slice(0, 10)}T${pad(Number(hours ?? 0))}:${rest ?? "00"}`;
  const now = new Date();
  let time = on(day ?? dateAndClock(now.getTime()));
  if (!day && new Date(time) > now) time = on(dateAndClock(now.setDate(now.getDate() - 1)));
  const minutesEast = -new Date(time).getTimezoneOffset();
  if (Number.isNaN(minutesEast)) return text;
  return `${time}${minutesEast < 0 ? "-" : "+"}${pad(Math.floor(Math.abs(minutesEast) / 60))}:${pad(Math.abs(minutesEast) % 60)}`;
}

/** Spells the times in a text of the gateway's as the console does. @param {string} text */
export function withLocalTimes(text) {
  return text.replace(/\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ/g, (time) => dateAndClock(time));
}
