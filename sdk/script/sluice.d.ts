// The names that a Sluice script can use without an import. The manual is docs/scripts.md.

/** What happened to a row. A snapshot's row is one that already existed. */
type Op = "insert" | "update" | "delete" | "snapshot";

/** One changed row. It is valid only during the call that is given it. */
interface Change<T extends TableName = TableName> {
  /** Assigning it does what `setOp` does. */
  op: Op;
  readonly schema: string;
  readonly table: string;
  /** The row as it was. Only an update and a delete have it. */
  before?: Row<T>;
  /** The row as it is now. A delete does not have it. */
  after?: Row<T>;
  /** Those of `before` and `after` that the change has. */
  readonly rows: Row<T>[];
  readonly txn: Txn;

  /** Gives a column's value after the change or, where that is absent, before it. */
  latest<C extends keyof Row<T>>(column: C): Row<T>[C];
  /** Leaves the change out. Its copies and emitted messages still go. */
  drop(): void;
  /**
   * Publishes an insert, an update or a delete as another of the three. An image that it lacks is a copy of the other.
   * A snapshot's row stays one, or is left out if it is made a delete.
   */
  setOp(op: Op): void;
  /** Sends the change to this subject, which follows the output's prefix. Pass values through `sluice.token`. */
  route(subject: string): void;
  /** Sends the change to one more subject, if you wish as another operation. */
  copy(subject: string, op?: Op): void;
  /** Publishes a message: text or bytes as they are, and anything else as JSON. The empty subject is the change's own. */
  emit(subject: string, message: unknown): void;
  /** Runs a query that the instance declares under `lookups`, and gives its rows. */
  lookup(name: string, ...parameters: unknown[]): AnyRow[];
  /** Adds to a counter, as `sluice.count` does. */
  count(name: string, n?: number | bigint): void;
}

/** The transaction that a change belongs to. */
interface Txn {
  /** The GTID, or else the binlog file and offset. */
  readonly id: string;
  /** The instance's name, or the member's in a group. */
  readonly source: string;
  /** The commit time. It is also what `Date.now()` gives. */
  readonly time: Date;
  /** The commit time, in microseconds since 1970. */
  readonly micros: bigint;
}

/**
 * The type of `export const columns`. Write `satisfies Columns` after the value, so that the checker keeps its names.
 * A column's type is written as in MySQL, such as `varchar(255)` or `int unsigned not null`.
 */
interface Columns {
  add?: Record<string, string>;
  drop?: readonly string[];
  rename?: Record<string, string>;
  retype?: Record<string, string>;
  key?: readonly string[];
}

/** A table's name. A database has an empty `table`. */
interface Name {
  readonly schema: string;
  readonly table: string;
}

interface Column {
  readonly name: string;
  /** The type as MySQL spells it. */
  readonly type: string;
  readonly nullable: boolean;
}

/** One version of a table, as `export function bind` is given it. Its methods find a column by the name that it came with. */
interface Table extends Name {
  /** The table's name at the source. */
  readonly origin: Name;
  readonly columns: readonly Column[];
  readonly key: readonly string[];

  /** Finds a column in any letter case. */
  column(name: string): Column | undefined;
  /** Appends a column, which holds `initial` or NULL wherever it is not set. */
  add(name: string, type: string, initial?: unknown): void;
  /** Appends a column that is set only from the column `from` of a lookup, whose ? marks the columns in `parameters` fill. */
  addLookedUp(name: string, lookup: string, from: string, parameters: readonly string[]): void;
  /** Leaves a column out. Dropping a part of the key leaves the table with none. */
  drop(name: string): void;
  rename(name: string, to: string): void;
  /** Gives a column another type. A value that is not set is kept, and must fit. */
  retype(name: string, type: string): void;
  /** Does what `retype` does, but a change fails unless each value is set. So an original value cannot slip through. */
  replace(name: string, type: string): void;
  setKey(...names: string[]): void;
  /** Asks for only these columns' values. */
  reads(...names: string[]): void;
  /** Declares that the script does the right thing where these columns are absent. */
  spare(...names: string[]): void;
  /** Lists the columns from which the source or an earlier plugin may compute this one. */
  computedFrom(name: string): string[];
  /** Lists the columns that this column of a view reads, and that this script hides in their own tables. */
  hiddenReads(name: string): { origin: Name; table: Name; column: string; copied: boolean }[];
  /** Asks for the table's changes, in place of the default export. */
  onChange(handle: (change: Change) => unknown): void;
  /** Shows each batch to `prepare` first, so that one lookup can serve all its changes. */
  prefetch(prepare: (changes: Change[]) => unknown): void;
  /** Does what `export function split` does, for this table. */
  split(rows: (row: Row, change: Change) => Iterable<object> | null | undefined): void;
}

/** What a DDL statement did to one table or database, as `export function ddl` is given it. */
interface DDL {
  readonly kind: "create" | "alter" | "rename" | "truncate" | "drop" | "statement";
  readonly name: Name;
  readonly renamedFrom?: Name;
  /** `name` as the source knows it. */
  readonly origin: Name;
  readonly sql: string;
  /** Leaves the statement out of the stream. */
  drop(): void;
}

/** An element of `export const rules`: names that Sluice checks against the source before any row flows. */
interface Rule {
  /** The rule as the user wrote it. */
  text: string;
  kind?: "required" | "optional" | "choice" | "reveal";
  /** RE2 patterns for schema.table. Without any, the rule is about every table. */
  tables?: string | readonly string[];
  /** An RE2 pattern for the column. */
  column?: string;
  /** The script replaces or drops the columns that the rule matches. */
  hides?: boolean;
  /** It hides only a part of each value. */
  inPart?: boolean;
  /** Each table that the rule matches must have such a column. */
  inEachTable?: boolean;
}

declare const sluice: {
  /** The plugin's `with` block. */
  readonly with: Readonly<Record<string, any>>;
  /** Turns any value into one token of a subject. NULL becomes %null. */
  token(value: string | number | bigint | boolean | null): string;
  /** Runs a declared query once for each list of parameters, and gives the rows of each. With no keys it gives only the columns. */
  lookup(name: string, keys?: readonly (readonly unknown[])[]): { columns: Column[]; rows: AnyRow[][] };
  /** Adds `n`, or 1, to a counter. Its name is made of a-z, 0-9 and _. */
  count(name: string, n?: number | bigint): void;
  /** Tells whether an RE2 pattern matches all of a name, in any letter case. */
  match(pattern: string, name: string): boolean;
  /** Lists the tables that this one may be a shadow copy of, under gh-ost or pt-online-schema-change. */
  originals(name: Name): Name[];
};

/** Each line goes to the gateway's log, after its file and line. Keep row data out of it. */
declare const console: Record<"debug" | "log" | "info" | "warn" | "error", (...values: unknown[]) => void>;

/** Only UTF-8 is known. */
declare class TextEncoder {
  encode(text?: string): Uint8Array;
}

/** Only UTF-8 is known. */
declare class TextDecoder {
  decode(bytes?: ArrayBufferView | ArrayBuffer): string;
}

declare function btoa(binary: string): string;
declare function atob(base64: string): string;
