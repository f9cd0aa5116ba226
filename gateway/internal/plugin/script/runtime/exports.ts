// What a script may export, checked.

export interface Exports {
  default?: (change: Change) => unknown;
  tables?: string | readonly string[];
  columns?: Columns;
  into?: string | ((name: Name) => Name);
  split?: (row: Row, change: Change) => Iterable<object> | null | undefined;
  reads?: readonly string[];
  exposes?: boolean;
  settings?: { public?: readonly string[]; secret?: readonly string[] };
  rules?: readonly Rule[];
  withholdSQL?: boolean;
  bind?: (table: Table) => unknown;
  ddl?: (statement: DDL) => unknown;
}

/** A test, and the words for what passes it. It may also throw. */
type Check = [passes: (value: any, path: string) => boolean, what: string];

const isText = (value: unknown) => typeof value === "string";
const isList = (value: unknown) => Array.isArray(value) && value.every(isText);
const isObject = (value: unknown): value is object => typeof value === "object" && value !== null && !Array.isArray(value);

const text: Check = [isText, "a string"];
const flag: Check = [(value) => typeof value === "boolean", "true or false"];
const callable: Check = [(value) => typeof value === "function" && !/^class\b/.test(String(value)), "a function"];
const list: Check = [isList, "a list of strings"];
const patterns: Check = [(value) => isText(value) || (isList(value) && value.length > 0), "a pattern in a string, such as 'shop\\\\.user', or a list of one or more"];
const mapping: Check = [(value) => isObject(value) && Object.values(value).every(isText), "an object whose values are strings"];

function requireKeys(object: object, checks: Record<string, Check>, prefix: string): true {
  for (const [key, value] of Object.entries(object)) {
    if (!Object.hasOwn(checks, key)) throw new TypeError(`${prefix}${key} is not known: use ${Object.keys(checks).join(", ")}`);
    if (value !== undefined && !checks[key][0](value, prefix + key)) throw new TypeError(`${prefix}${key} must be ${checks[key][1]}`);
  }
  return true;
}

const object = (checks: Record<string, Check>): Check => [(value, path) => isObject(value) && requireKeys(value, checks, path + "."), "an object"];

export const ruleKinds = ["required", "optional", "choice", "reveal"];

const rule = object({
  text,
  kind: [(value) => ruleKinds.includes(value), ruleKinds.join(", ")],
  tables: [(value) => isText(value) || isList(value), patterns[1]],
  column: text,
  hides: flag,
  inPart: flag,
  inEachTable: flag,
});

const checks: Record<keyof Exports, Check> = {
  default: callable,
  tables: patterns,
  columns: object({ add: mapping, drop: list, rename: mapping, retype: mapping, key: list }),
  into: [(value) => typeof value === "function" || (isText(value) && /^[^.]+\../s.test(value)), "a name such as 'shop.book_tag', or a function"],
  split: callable,
  reads: list,
  exposes: flag,
  settings: object({ public: list, secret: list }),
  rules: [(value, path) => Array.isArray(value) && value.every((one) => rule[0](one, path) && isText(one.text)), "a list of rules, each with a text"],
  withholdSQL: flag,
  bind: callable,
  ddl: callable,
};

/** A misspelt name is refused, since the script would otherwise do less than it seems to. Other functions may be exported for tests. */
export function checkExports(module: { default?: unknown }): Exports {
  // The exports of CommonJS come as one default.
  const all = isObject(module.default) ? { ...module, default: undefined, ...module.default } : module;
  const script = Object.fromEntries(Object.entries(all).filter(([name, value]) => Object.hasOwn(checks, name) || typeof value !== "function"));
  requireKeys(script, checks, "the export ");
  if (!["default", "columns", "into", "split", "bind", "ddl"].some((name) => script[name])) {
    throw new TypeError("the script does nothing: write `export default function (change) { ... }`");
  }
  return script;
}

/** The keys of `with` that are Sluice's own. */
export function checkSettings(own: object) {
  requireKeys(own, { code: text, tables: patterns, optional: list, reveal: list }, "with.");
}
