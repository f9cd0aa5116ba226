// A column's values in JavaScript, and back. A value that the column cannot hold exactly is refused.
import { engine } from "./engine";
import { parseJSON, stringify } from "./json";
import { bitsOf, Kind, lengthOf, rangeOf, type Type } from "./types";
import type { Definition, Wire } from "./wire";

export function decode(type: Type, bytes: ArrayBufferLike): unknown {
  switch (type.kind) {
    case Kind.Int:
    case Kind.Uint: {
      const [n] = type.kind === Kind.Int ? new BigInt64Array(bytes) : new BigUint64Array(bytes);
      return bitsOf(type) > 53 ? n : Number(n);
    }
    case Kind.Float:
      return shortest(new Float32Array(bytes)[0]);
    case Kind.Double:
      return new Float64Array(bytes)[0];
    case Kind.Bytes:
      return new Uint8Array(bytes);
    case Kind.Vector:
      return new Float32Array(bytes);
  }
  const text = engine.decode(bytes, 0, bytes.byteLength);
  return type.kind === Kind.JSON ? parseJSON(text) : text;
}

/** Gives a FLOAT as SELECT prints it: 0.1, not 0.10000000149. */
function shortest(float: number): number {
  for (let digits = 1; digits <= 9; digits++) {
    const n = Number(float.toPrecision(digits));
    if (Math.fround(n) === float) return n;
  }
  return float;
}

/** Says what a value should have been. */
class Unfit {
  constructor(readonly need: string) {}
}

function need(holds: unknown, what: string): asserts holds {
  if (!holds) throw new Unfit(what);
}

export function encode(column: Definition, value: unknown): Wire {
  try {
    if (value === null && column.nullable) return null;
    need(value !== undefined && (value !== null || column.parsed.kind === Kind.JSON), "a value, since it is NOT NULL");
    return encoders[column.parsed.kind](value, column.parsed);
  } catch (cause) {
    const why = cause instanceof Unfit ? `it needs ${cause.need}` : (cause as Error).message;
    throw new TypeError(`column ${column.name} is ${column.type.slice(0, 64)}, and cannot hold this ${describe(value)}: ${why}`);
  }
}

/** Gives a value in the form that its column's new type takes, where that loses nothing. */
export function convert(value: unknown, from: Type, to: Type): unknown {
  if (value === null) return value;
  if (to.kind === Kind.Text && from.kind <= Kind.Double) return String(value);
  if (to.kind === Kind.Text && from.kind === Kind.JSON && typeof value !== "string") return stringify(value, " ");
  return to.kind <= Kind.Uint && typeof value === "string" && /^-?\d+$/.test(value) ? BigInt(value) : value;
}

function describe(value: unknown): string {
  if (value === null || value === undefined) return String(value);
  return typeof value === "object" ? (value.constructor?.name ?? "object") : typeof value;
}

const bytesOf = (view: ArrayBufferView) => new Uint8Array(view.buffer, view.byteOffset, view.byteLength);

const encoders: Record<Kind, (value: unknown, type: Type) => string | Uint8Array> = {
  [Kind.Int]: integer,
  [Kind.Uint]: integer,
  [Kind.Float]: (value, type) => bytesOf(Float32Array.of(float(real(value, type)))),
  [Kind.Double]: (value, type) => bytesOf(Float64Array.of(real(value, type))),
  [Kind.Decimal]: decimal,
  [Kind.Text]: text,
  [Kind.Bytes]: binary,
  [Kind.Date]: (value) => {
    need(typeof value === "string" && isDate(value), "a date such as '2026-12-25'");
    return value;
  },
  [Kind.Time]: (value, type) => {
    const parts = typeof value === "string" && /^(-?(\d{2,3}):[0-5]\d:[0-5]\d)(?:\.(\d+))?$/.exec(value);
    need(parts && Number(parts[2]) <= 838, "a time such as '10:00:00'");
    return parts[1] + fraction(parts[3], type.size ?? 0);
  },
  [Kind.DateTime]: (value, type) => instant(value, type, " ", ""),
  [Kind.Timestamp]: (value, type) => instant(value, type, "T", "Z"),
  [Kind.JSON]: (value) => stringify(value, " "),
  [Kind.Vector]: (value, type) => {
    const size = type.size ?? Infinity;
    need((value instanceof Float32Array || Array.isArray(value)) && value.length <= size, `a Float32Array of at most ${size} numbers`);
    return bytesOf(Float32Array.from(value, (n) => float(real(n, type))));
  },
};

function integer(value: unknown, type: Type): Uint8Array {
  need(typeof value === "bigint" || typeof value === "boolean" || Number.isInteger(value), "a whole number");
  need(typeof value !== "number" || Number.isSafeInteger(value), "a bigint, since a number above 2^53 is not exact");
  const n = BigInt(value as number);
  const [min, max] = rangeOf(type);
  need((n >= min && n <= max) || n === 0n, `a number from ${min} to ${max}`);
  return bytesOf(BigInt64Array.of(n));
}

function real(value: unknown, type: Type): number {
  const n = typeof value === "bigint" && Number(value) == (value as unknown) ? Number(value) : value;
  need(typeof n === "number" && Number.isFinite(n), "a finite number");
  need(n >= 0 || !type.unsigned, "a number that is not negative");
  if (type.scale !== undefined) {
    const fits = Math.abs(n) < 10 ** (type.size! - type.scale) && Number(n.toFixed(type.scale)) === n;
    need(fits, `at most ${type.size} digits, of which ${type.scale} are after the point: round it yourself`);
  }
  return n;
}

function float(n: number): number {
  const rounded = Math.fround(n);
  need(rounded === n || shortest(rounded) === n, "a number of about 7 digits: round it yourself, with Math.fround");
  return rounded;
}

/** Pads the digits after the point, and refuses those that would be lost. */
function fraction(digits = "", scale: number): string {
  need(!/[1-9]/.test(digits.slice(scale)), `at most ${scale} digits after the point: round it yourself`);
  return scale ? "." + digits.slice(0, scale).padEnd(scale, "0") : "";
}

function decimal(value: unknown, type: Type): string {
  const isExact = typeof value === "string" || typeof value === "bigint" || (typeof value === "number" && Math.abs(value) <= Number.MAX_SAFE_INTEGER);
  const parts = isExact && /^(-?)0*(\d+)(?:\.(\d+))?$/.exec(String(value));
  need(parts, "digits in a string, such as '-12.50'");
  const [, minus, whole, digits = ""] = parts;
  // A type that `plugin test` has guessed has no size.
  const scale = type.size === undefined ? digits.length : (type.scale ?? 0);
  const room = (type.size ?? Infinity) - scale;
  need(whole === "0" || whole.length <= room, `at most ${room} digits before the point`);
  const sign = /[1-9]/.test(whole + digits) ? minus : "";
  need(!sign || !type.unsigned, "a number that is not negative");
  return sign + whole + fraction(digits, scale);
}

function text(value: unknown, type: Type): string {
  need(typeof value === "string", "a string");
  need(value.isWellFormed(), "whole characters, and the string has half of one");
  const { base, labels } = type;
  if (base === "enum") {
    need(value === "" || labels.includes(value), "one of its labels");
  } else if (base === "set") {
    const members = value ? value.split(",") : [];
    need(members.every((member) => labels.includes(member)), "its labels, joined by commas");
    return labels.filter((label) => members.includes(label)).join(",");
  } else if (base.endsWith("char")) {
    need(value.length <= lengthOf(type) || [...value].length <= lengthOf(type), `at most ${lengthOf(type)} characters`);
  } else {
    need(engine.encode(value).byteLength <= lengthOf(type), `at most ${lengthOf(type)} bytes`);
  }
  return value;
}

function binary(value: unknown, type: Type): Uint8Array {
  need(value instanceof Uint8Array, "a Uint8Array");
  need(value.length <= lengthOf(type), `at most ${lengthOf(type)} bytes`);
  if (type.base !== "binary") return value;
  const padded = new Uint8Array(lengthOf(type));
  padded.set(value);
  return padded;
}

/** MySQL also has dates with a month or a day of zero. */
function isDate(text: string): boolean {
  const [, year, month, day] = /^(\d{4})-(\d\d)-(\d\d)$/.exec(text)?.map(Number) ?? [];
  return month <= 12 && day <= (month ? new Date(Date.UTC(2000 + (year % 400), month, 0)).getUTCDate() : 31);
}

/** A Date, like text that ends in Z, is taken in UTC. */
function instant(value: unknown, type: Type, between: string, zone: string): string {
  const written = value instanceof Date ? value.toISOString() : value;
  const parts = typeof written === "string" && /^(\S{10})[T ]((?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d)(?:\.(\d+))?Z?$/.exec(written);
  need(parts && isDate(parts[1]), `a Date, or text such as '2026-12-25${between}10:00:00${zone}'`);
  need(!(value instanceof Date) || value.getTime() % 1000 === 0 || type.size! >= 3, `a time without milliseconds: call setMilliseconds(0), or make it ${type.base}(3)`);
  const hasRange = type.kind === Kind.Timestamp && parts[1] + parts[2] !== "0000-00-0000:00:00";
  need(!hasRange || (parts[1] >= "1970" && parts[1] < "2106-02-08" && !parts[1].includes("-00")), "a real time from 1970 to 2106");
  return parts[1] + between + parts[2] + fraction(parts[3], type.size ?? 0) + zone;
}
