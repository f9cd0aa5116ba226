// JSON in which no number is rounded.

/** A fraction with more digits than a number has. It computes as the nearest number, and is written as it was read. */
class LongNumber extends Number {
  constructor(private readonly digits: string) {
    super(digits);
  }

  override toString() {
    return this.digits;
  }
}

const significant = (number: string) => number.replace(/e.*|\D/gi, "").replace(/^0+|0+$/g, "");

function parseNumber(text: string): unknown {
  const n = Number(text);
  if (/^-?\d+$/.test(text)) return Number.isSafeInteger(n) ? n : BigInt(text);
  return significant(text) === significant(String(n)) ? n : new LongNumber(text);
}

/** An integer that a number cannot hold becomes a bigint. */
export function parseJSON(text: string): any {
  const parsed = JSON.parse(text);
  if (!/[\d.]{16}|\d[eE][+-]?\d{3}/.test(text)) return parsed;

  const tokens = text.match(/"[^"\\]*(?:\\.[^"\\]*)*"|[[\]{}]|[^\s,:"[\]{}]+/g)!;
  let next = 0;
  const until = <T>(end: string, one: () => T) => {
    const items = [];
    while (tokens[next] !== end) items.push(one());
    next++;
    return items;
  };
  const value = (): any => {
    const token = tokens[next++];
    if (token === "[") return until("]", value);
    if (token === "{") return Object.fromEntries(until("}", () => [value(), value()]));
    return /^[-\d]/.test(token) ? parseNumber(token) : JSON.parse(token);
  };
  return value();
}

/** `space` follows each comma and colon, as it does in what MySQL prints. What JSON cannot hold is an error. */
export function stringify(value: any, space: string): string {
  if (typeof value === "bigint" || value instanceof LongNumber) return value.toString();
  if (typeof value?.toJSON === "function") value = value.toJSON();
  if (value === null || typeof value === "string" || typeof value === "boolean" || Number.isFinite(value)) return JSON.stringify(value);
  if (value instanceof Uint8Array) return `"${btoa(Array.from(value, (byte) => String.fromCharCode(byte)).join(""))}"`;
  if (Array.isArray(value) || ArrayBuffer.isView(value)) {
    return `[${Array.from(value as unknown[], (item) => stringify(item ?? null, space)).join("," + space)}]`;
  }
  if (typeof value !== "object" || Symbol.toStringTag in value) {
    throw new TypeError(`JSON has no ${typeof value === "number" ? value : (value?.[Symbol.toStringTag] ?? typeof value)}`);
  }
  const members = [];
  for (const key of Object.keys(value)) {
    const member = value[key];
    if (member !== undefined) members.push(JSON.stringify(key) + ":" + space + stringify(member, space));
  }
  return `{${members.join("," + space)}}`;
}
