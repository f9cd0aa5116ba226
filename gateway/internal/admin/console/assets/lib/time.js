// Reads the times that people type.

/** Gives a local time the browser's offset, since the gateway may be in another zone. The gateway reads all else. @param {string} text */
export function pinned(text) {
  const local = /^(\d{4}-\d\d-\d\d)(?:[T ]+(\d\d?):(\d\d(?::\d\d(?:\.\d+)?)?))?$/i.exec(text);
  if (!local) return text;
  const time = `${local[1]}T${(local[2] ?? "0").padStart(2, "0")}:${local[3] ?? "00"}`;
  const minutesEast = -new Date(time).getTimezoneOffset();
  if (Number.isNaN(minutesEast)) return text;
  return time + (minutesEast < 0 ? "-" : "+") + new Date(Math.abs(minutesEast) * 60_000).toISOString().slice(11, 16);
}
