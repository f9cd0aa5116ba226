// What the engine's C layer, in ../engine/c, gives the runtime.

export interface Engine {
  /** The settings, as JSON. */
  readonly with: string;

  /** Calls a function of the script, runs the promises that it leaves, and throws if one was rejected. */
  call<A extends unknown[], R>(f: (...args: A) => R, ...args: A): R;

  log(level: number, line: string): void;
  count(name: string, n: bigint): void;
  match(pattern: string, name: string): number;
  /** Takes the end of the reply, from `start`, as a lookup's request. */
  lookup(start: number): ArrayBuffer;

  decode(bytes: ArrayBufferLike, start: number, length: number): string;
  encode(text: string): ArrayBuffer;
  base64(bytes: Uint8Array): string;
  /** Tells whether JSON.parse and JSON.stringify keep the text of each number. The JSON must be valid. */
  hasPlainNumbers(json: string): boolean;

  // These append to the reply. `text` puts the length first.
  u8(n: number): void;
  u32(n: number): void;
  raw(bytes: Uint8Array): void;
  text(text: string): void;
  size(): number;
  truncate(size: number): void;

  /** `columns` has the fields of a Column in row.c for each column, back to back. */
  layout(hooks: Hooks, width: number, count: number, columns: (string | number)[]): number;
  /** Tells whether a column was assigned to, or made by `Hooks.read`. */
  holds(row: AnyRow, column: number): boolean;
  /** Compares some bytes with those of a value that was present. */
  arrivedAs(row: AnyRow, column: number, bytes: Uint8Array): boolean;

  readonly changePrototype: object;
  /** Lists the changes of the batch at hand, which cannot be edited. */
  changes(layout: number, op: Op): Change[];
  /** Opens each change in turn, and gives it to `handle`. */
  run(layout: number, op: Op, handle: ((change: Change) => unknown) | undefined, alwaysFinish: boolean): void;
  /** Returns the change at hand. */
  open(): Change | undefined;
  /** Begins an edit of it in the reply. */
  edit(tag: number): void;
  /** Asks for a call to `finish` for it. */
  defer(): void;

  // The runtime sets these, and a function for each request.
  assign(change: Change, name: string | symbol, value: unknown): void;
  /** Is also called if the script's function has returned an object. */
  finish(returned: unknown): void;
  fail(thrown: unknown): void;
}

/** What a read of a row has found. */
export const enum Read {
  Found,
  Absent,
  Unknown,
}

/** What a row asks for where C has no answer. */
export interface Hooks {
  /** Finds a column that is not spelled as the table has it. It returns -1, or throws if one is `required`. */
  find(name: string | symbol, required: boolean): number;
  read(row: AnyRow, column: number, bytes: ArrayBuffer): unknown;
  /** Gives the value of a column that is absent or added. */
  missing(row: AnyRow, column: number): unknown;
  /** Writes the edit, and returns what the column now reads as. */
  write(row: AnyRow, column: number, value: unknown, lastRead: Read): unknown;
}

declare const __engine: Engine;
export const engine = __engine;
