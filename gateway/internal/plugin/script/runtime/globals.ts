// The globals that QuickJS lacks, and that scripts and packages expect.
import { engine } from "./engine";
import { host } from "./host";
import { stringify } from "./json";
import { peek } from "./layout";

/** Sluice finds the file and line in the stack after the zero byte. */
export function withStack(text: string, stack = ""): string {
  const enough = 4096;
  return `${text}\0${String(stack).slice(0, enough)}`;
}

const describe = (value: unknown) => (value instanceof Map || value instanceof Set ? `${value.constructor.name} ${show([...value])}` : String(value));

export function show(value: unknown): string {
  if (value instanceof Error) return value.name === "Error" ? value.message : String(value);
  try {
    return typeof value === "object" ? peek(() => stringify(value, "", describe)) : String(value);
  } catch {
    return Object.prototype.toString.call(value); // it may hold itself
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

function btoa(binary: string): string {
  if (/[^\0-\xff]/.test(binary)) throw new TypeError("btoa takes only characters below 256: pass the text through TextEncoder first");
  return engine.base64(Uint8Array.from(binary, (character) => character.charCodeAt(0)));
}

function atob(base64: string): string {
  let binary = "";
  let bits = 0;
  let size = 0;
  for (const digit of base64.replace(/\s/g, "").replace(/=+$/, "")) {
    const n = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/".indexOf(digit);
    if (n < 0) throw new TypeError("atob was given text that is not base64");
    bits = (bits << 6) | n;
    if ((size += 6) >= 8) binary += String.fromCharCode((bits >> (size -= 8)) & 0xff);
  }
  return binary;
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
