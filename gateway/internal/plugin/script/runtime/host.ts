// What a script can ask of Sluice, as the global `sluice`.
import { engine } from "./engine";
import { parseJSON } from "./json";
import { Kind } from "./types";
import { decode } from "./values";
import { Reader, type Wire, writeList, writeValue } from "./wire";

export function match(pattern: string, name: string): boolean {
  const result = engine.match(String(pattern), String(name));
  if (result > 1) throw new SyntaxError(`the pattern ${pattern} is not valid RE2, or is too large`);
  return result === 1;
}

export function count(name: string, n: number | bigint = 1) {
  if (n < 0) throw new RangeError("a counter cannot go down");
  engine.count(String(name), BigInt(n));
}

export function token(value: string | number | bigint | boolean | null): string {
  if (value === null) return "%null";
  if (value === undefined) throw new TypeError("a subject needs a value that is absent: check the column's name, and set binlog_row_image=FULL");
  const escape = (character: string) => Array.from(new TextEncoder().encode(character), (byte) => "%" + byte.toString(16).toUpperCase().padStart(2, "0")).join("");
  return String(value).replace(/[.*>%\p{White_Space}\p{Cc}]/gu, escape) || "%";
}

function argument(value: unknown): [Kind, Wire] {
  if (value === null || typeof value === "string") return [Kind.Text, value];
  if (value instanceof Uint8Array) return [Kind.Bytes, value];
  if (typeof value === "bigint" || typeof value === "boolean" || Number.isSafeInteger(value)) {
    const n = BigInt(value as number);
    if (n < -(2n ** 63n) || n >= 2n ** 64n) return [Kind.Decimal, String(n)];
    return [n < 2n ** 63n ? Kind.Int : Kind.Uint, new Uint8Array(BigInt64Array.of(n).buffer)];
  }
  if (Number.isFinite(value)) return [Kind.Double, new Uint8Array(Float64Array.of(value as number).buffer)];
  throw new TypeError(`a lookup's parameter must be a string, a number, bytes or null, and one is ${value === undefined ? "absent" : "not"}`);
}

export function lookup(name: string, keys: readonly (readonly unknown[])[] = []) {
  const encoded = keys.map((key) => key.map(argument));
  const start = engine.size();
  engine.text(String(name));
  writeList(encoded, (key) =>
    writeList(key, ([kind, value]) => {
      engine.u8(kind);
      writeValue(value);
    }),
  );
  const r = new Reader(engine.lookup(start));
  const columns = r.list(() => r.column());
  const row = () => Object.fromEntries(r.row(columns.length).map((bytes, i) => [columns[i].name, bytes && decode(columns[i].parsed, bytes)]));
  return { columns, rows: keys.map(() => r.list(row)) };
}

/** gh-ost copies t to _t_gho, and retires it as _t_del or _t_20261225100000_del. pt-online-schema-change uses _t_new and _t_old, perhaps with more underscores. */
export function originals({ schema, table }: Name): Name[] {
  const names = [];
  let stem = /^(_.+?)_(?:(?:\d{14}_)?del|gho|new|old)$/is.exec(table)?.[1] ?? "";
  while (stem.length > 1 && stem[0] === "_") names.push({ schema, table: (stem = stem.slice(1)) });
  return names;
}

const given = parseJSON(engine.with);

const settings = new Proxy(given ?? {}, {
  get(all, key) {
    // Sluice is only checking the script, and knows this text.
    if (!given) throw "it needs its settings";
    // As for every plugin, a key may be written in any letter case.
    return all[key in all ? key : Object.keys(all).find((one) => one.toLowerCase() === String(key).toLowerCase())!];
  },
});

export const host: typeof sluice = { with: settings, match, count, token, lookup, originals };
