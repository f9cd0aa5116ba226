// The globals that QuickJS lacks, and that scripts and packages expect.
import { engine } from "./engine";
import { host } from "./host";
import { stringify } from "./json";

/** Sluice finds the file and line in the stack after the zero byte. */
export function withStack(text: string, stack = ""): string {
  const enough = 4096;
  return `${text}\0${String(stack).slice(0, enough)}`;
}

export function show(value: unknown): string {
  if (value instanceof Error) return value.name === "Error" ? value.message : String(value);
  try {
    return typeof value === "object" ? stringify(value, "") : String(value);
  } catch {
    return Object.prototype.toString.call(value);
  }
}

const logAt =
  (level: number) =>
  (...values: unknown[]) =>
    engine.log(level, withStack(values.map(show).join(" "), new Error().stack));

class TextEncoder {
  encode(text = "") {
    return new Uint8Array(engine.encode(String(text).toWellFormed()));
  }
}

class TextDecoder {
  constructor(label = "utf-8") {
    if (!/^utf-?8$/i.test(label)) throw new RangeError(`TextDecoder knows only UTF-8, not ${label}`);
  }

  decode(bytes: ArrayBufferView | ArrayBuffer = new ArrayBuffer(0)) {
    const view = ArrayBuffer.isView(bytes) ? bytes : new Uint8Array(bytes);
    return engine.decode(view.buffer, view.byteOffset, view.byteLength).toWellFormed();
  }
}

const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

/** Cuts the bits of some numbers anew, from groups of one size to groups of another. */
function regroup(numbers: number[], from: number, to: number): number[] {
  const groups = [];
  let bits = 0;
  let size = 0;
  for (const n of numbers) {
    if (n < 0 || n >= 1 << from) throw new TypeError("the text has a character that is not valid in it");
    bits = (bits << from) | n;
    for (size += from; size >= to; ) groups.push((bits >> (size -= to)) & ((1 << to) - 1));
  }
  return size && from > to ? [...groups, (bits << (to - size)) & ((1 << to) - 1)] : groups;
}

function btoa(binary: string): string {
  const digits = regroup(Array.from(binary, (character) => character.charCodeAt(0)), 8, 6).map((n) => alphabet[n]);
  return digits.join("") + "=".repeat(-digits.length & 3);
}

function atob(base64: string): string {
  const digits = Array.from(base64.replace(/\s/g, "").replace(/=+$/, ""), (digit) => alphabet.indexOf(digit));
  return regroup(digits, 6, 8).map((n) => String.fromCharCode(n)).join("");
}

Object.assign(globalThis, {
  self: globalThis,
  sluice: host,
  console: { debug: logAt(0), log: logAt(1), info: logAt(1), warn: logAt(2), error: logAt(3) },
  TextEncoder,
  TextDecoder,
  btoa,
  atob,
});

// Without this, JSON.stringify would throw on every row that has a BIGINT.
Object.defineProperty(BigInt.prototype, "toJSON", {
  value(this: bigint) {
    return String(this);
  },
  writable: true,
});
