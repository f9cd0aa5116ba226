// JSON in which no number is rounded, or written in another way than it was read.
import { engine } from "./engine";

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

/** The text of the numbers in each object or array that JavaScript would write otherwise, such as 1.0, which MySQL tells from 1. */
const spellings = new WeakMap<object, Map<string, string>>();

/** An integer that a number cannot hold becomes a bigint. */
export function parseJSON(text: string): any {
  const parsed = JSON.parse(text);
  if (engine.hasPlainNumbers(text)) return parsed;

  const tokens = text.match(/"[^"\\]*(?:\\.[^"\\]*)*"|[[\]{}]|[^\s,:"[\]{}]+/g)!;
  let next = 0;
  const value = (): any => {
    const token = tokens[next++];
    if (token !== "[" && token !== "{") return /^[-\d]/.test(token) ? parseNumber(token) : JSON.parse(token);
    const members: [string, unknown][] = [];
    const spelled = new Map<string, string>();
    while (tokens[next] !== "]" && tokens[next] !== "}") {
      const key = token === "[" ? String(members.length) : value();
      const written = tokens[next];
      const member = value();
      if (typeof member === "number" && String(member) !== written) spelled.set(key, written);
      members.push([key, member]);
    }
    next++;
    const container = token === "[" ? members.map(([, member]) => member) : Object.fromEntries(members);
    if (spelled.size > 0) spellings.set(container, spelled);
    return container;
  };
  return value();
}

let fingerprinting = false;

// Without this, JSON.stringify would throw on every row that has a BIGINT.
Object.defineProperty(BigInt.prototype, "toJSON", {
  value(this: bigint) {
    return fingerprinting ? { "\0bigint": String(this) } : String(this);
  },
  writable: true,
});

/** Gives text that changes when a parsed value does. It is much faster than `stringify`. */
export function fingerprint(value: object): string | undefined {
  fingerprinting = true;
  try {
    return JSON.stringify(value);
  } catch {
    return undefined; // `stringify` will say what is wrong
  } finally {
    fingerprinting = false;
  }
}

function refuse(value: unknown): string {
  const isObject = typeof value === "object" || typeof value === "function";
  const what = typeof value === "string" ? "half of a character" : isObject ? `such ${value!.constructor?.name}` : String(value);
  throw new TypeError(`JSON has no ${what}`);
}

/** `space` follows each comma and colon, as it does in what MySQL prints. What JSON cannot hold is an error, unless `describe` gives text for it. */
export function stringify(value: any, space: string, describe: (value: unknown) => string = refuse): string {
  if (typeof value === "bigint" || value instanceof LongNumber) return value.toString();
  if (typeof value?.toJSON === "function") value = value.toJSON() ?? value;
  if (value === null || typeof value === "boolean" || Number.isFinite(value)) return String(value);
  if (typeof value === "string" && value.isWellFormed()) return JSON.stringify(value);
  if (value instanceof Uint8Array) return `"${engine.base64(value)}"`;
  const isList = Array.isArray(value) || ArrayBuffer.isView(value);
  if (!isList && Object.prototype.toString.call(value) !== "[object Object]") return JSON.stringify(describe(value));

  const spelled = spellings.get(value);
  const write = (key: string | number, member: unknown) => {
    const written = spelled?.get(String(key));
    return written && Object.is(Number(written), member) ? written : stringify(member ?? null, space, describe);
  };
  if (isList) return `[${Array.from(value as unknown[], (item, i) => write(i, item)).join("," + space)}]`;
  const members = [];
  for (const [key, member] of Object.entries(value)) {
    if (member !== undefined) members.push(JSON.stringify(key) + ":" + space + write(key, member));
  }
  return `{${members.join("," + space)}}`;
}
