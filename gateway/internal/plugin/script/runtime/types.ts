// Column types, as MySQL spells them.

export const enum Kind {
  Int = 1,
  Uint,
  Float,
  Double,
  Decimal,
  Text,
  Bytes,
  Date,
  Time,
  DateTime,
  Timestamp,
  JSON,
  Vector,
}

export interface Type {
  readonly text: string;
  readonly base: string;
  readonly kind: Kind;
  /** The numbers in parentheses. */
  readonly size?: number;
  readonly scale?: number;
  readonly unsigned: boolean;
  readonly labels: readonly string[];
}

const baseNames: [Kind, string][] = [
  [Kind.Int, "tinyint smallint mediumint int bigint"],
  [Kind.Uint, "bit year"],
  [Kind.Float, "float"],
  [Kind.Double, "double"],
  [Kind.Decimal, "decimal"],
  [Kind.Text, "char varchar tinytext text mediumtext longtext enum set"],
  [Kind.Bytes, "binary varbinary tinyblob blob mediumblob longblob"],
  [Kind.Date, "date"],
  [Kind.Time, "time"],
  [Kind.DateTime, "datetime"],
  [Kind.Timestamp, "timestamp"],
  [Kind.JSON, "json"],
  [Kind.Vector, "vector"],
];
const kinds = new Map(baseNames.flatMap(([kind, bases]) => bases.split(" ").map((base) => [base, kind])));

const labelEscapes: Record<string, string> = { "''": "'", "\\0": "\0", "\\n": "\n", "\\r": "\r" };

export function typeOf(text: string, kind: Kind): Type {
  const [, base = "", size, scale] = /^(\w*)(?:\((\d+)(?:,(\d+))?\))?/.exec(text)!;
  const quoted = base === "enum" || base === "set" ? (text.match(/'(?:[^'\\]|''|\\.)*'/gs) ?? []) : [];
  return {
    text,
    base,
    kind,
    size: size ? Number(size) : undefined,
    scale: scale ? Number(scale) : undefined,
    unsigned: kind === Kind.Uint || text.includes(" unsigned"),
    labels: quoted.map((label) => label.slice(1, -1).replace(/''|\\./gs, (escape) => labelEscapes[escape] ?? escape[1])),
  };
}

const aliases = new Map([
  ["integer", "int"],
  ["numeric", "decimal"],
]);

/** Reads a type that a script declares, and spells it as a server would. */
export function declaredType(column: string, declaration: unknown): { parsed: Type; nullable?: boolean } {
  const refuse = (fix: string) => new TypeError(`the type of column ${column}, ${String(declaration)}, is not valid: ${fix}`);
  const syntax = /^\s*(\w+)\s*(?:\((.*)\))?\s*(unsigned)?\s*(not\s+null|null)?\s*$/is;
  let [, base = "", inner = "", unsigned, nullness = ""] = syntax.exec(String(declaration).replace(/^\s*bool(ean)?\b/i, "tinyint(1)")) ?? [];
  base = aliases.get(base.toLowerCase()) ?? base.toLowerCase();
  const kind = kinds.get(base);
  if (!kind || (unsigned && kind > Kind.Decimal)) throw refuse("write it as in MySQL, such as varchar(255), int unsigned not null or json");

  const isList = base === "enum" || base === "set";
  inner = isList ? inner.trim() : inner.replace(/\s/g, "");
  if (kind === Kind.Decimal && !inner.includes(",")) inner = `${inner || 10},0`;
  if (/^(char|binary|bit)$/.test(base)) inner ||= "1";
  if (!inner && /^(var|enum|set|vector)/.test(base)) throw refuse(isList ? "list its labels" : `give its length, as in ${base}(255)`);
  if (inner && !(isList ? /^'.*'$/s : /^\d+(,\d+)?$/).test(inner)) throw refuse("check what is in the parentheses");

  const text = base + (inner && `(${inner})`) + (unsigned ? " unsigned" : "");
  const parsed = typeOf(text, unsigned && kind === Kind.Int ? Kind.Uint : kind);
  const largest = base === "bit" ? 64 : kind === Kind.Decimal ? 65 : kind >= Kind.Time && kind <= Kind.Timestamp ? 6 : Infinity;
  if (parsed.size! > largest || parsed.scale! > Math.min(parsed.size!, 30)) throw refuse("MySQL has no such precision");
  return { parsed, nullable: nullness ? !/^not/i.test(nullness) : undefined };
}

const integerBits: Record<string, number> = { tinyint: 8, smallint: 16, mediumint: 24, int: 32, year: 12 };

/** The width of an integer type. Over 53 bits, its values are bigint. */
export function bitsOf(type: Type): number {
  return type.base === "bit" ? (type.size ?? 1) : (integerBits[type.base] ?? 64);
}

export function rangeOf(type: Type): [min: bigint, max: bigint] {
  if (type.base === "year") return [1901n, 2155n];
  const values = 1n << BigInt(bitsOf(type));
  return type.unsigned ? [0n, values - 1n] : [-values / 2n, values / 2n - 1n];
}

const blobBytes: Record<string, number> = { tiny: 2 ** 8 - 1, "": 2 ** 16 - 1, medium: 2 ** 24 - 1 };

/** The length of the longest string: in characters for CHAR and VARCHAR, and otherwise in bytes. */
export function lengthOf(type: Type): number {
  return type.size ?? blobBytes[type.base.replace(/text|blob/, "")] ?? 2 ** 31 - 1;
}
