/**
 * Parses JSON. An integer that a double cannot hold becomes a bigint, and so keeps every digit.
 * @param {string} text
 * @returns {unknown}
 */
export function parseJSON(text) {
  return JSON.parse(text, keepDigits);
}

/** @param {string} _key @param {unknown} value @param {{source: string}} [context] */
function keepDigits(_key, value, context) {
  if (typeof value !== "number" || !Number.isInteger(value) || Number.isSafeInteger(value)) return value;
  if (!context) throw new Error("This browser would round a large number. Use a newer one.");
  return /^-?\d+$/.test(context.source) ? BigInt(context.source) : value;
}

/**
 * Writes what parseJSON read.
 * @param {unknown} value
 * @param {number} [indent]
 */
export function formatJSON(value, indent) {
  const { rawJSON } = /** @type {JSON & {rawJSON(text: string): unknown}} */ (JSON);
  return JSON.stringify(value, (_key, v) => (typeof v === "bigint" ? rawJSON(String(v)) : v), indent);
}
