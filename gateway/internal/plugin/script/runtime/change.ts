// The call to process: each change of a batch goes to the script's function.
import { engine } from "./engine";
import { show, withStack } from "./globals";
import { count, lookup } from "./host";
import { stringify } from "./json";
import { type Layout, peek, pending } from "./layout";
import { Edit, Reader, writeBytes } from "./wire";

/** What is kept of a table after bind. */
export interface Binding extends Name {
  readonly layout: Layout;
  readonly handle?: (change: Change) => unknown;
  readonly prefetch?: (changes: Change[]) => unknown;
  readonly split?: (row: Row, change: Change) => Iterable<object> | null | undefined;
  /** It is undefined if the script neither says nor shows whether it puts values into subjects and messages. */
  readonly exposes?: boolean;
}

const ops: unknown[] = [undefined, "insert", "update", "delete", "snapshot"];

function opNumber(op: unknown): number {
  if (ops.indexOf(op) < 1) throw new TypeError(`there is no operation ${show(op)}: use 'insert', 'update' or 'delete'`);
  return ops.indexOf(op);
}

let binding: Binding;
let request: ArrayBuffer;
let txn: Txn | undefined;
// What the script has done with the change at hand. Each is set together with a call to `defer`, so that it is cleared again.
let dropped = false;
let copied = false;

/** The methods of every change. The engine gives each its own op, before, after and rows. */
class Methods implements Change {
  declare op: Op;
  declare before?: AnyRow;
  declare after?: AnyRow;
  declare rows: AnyRow[];

  get schema() {
    return binding.schema;
  }

  get table() {
    return binding.table;
  }

  get txn() {
    return (txn ??= readTxn());
  }

  latest(column: string) {
    const value = this.after?.[column];
    return value === undefined ? this.before?.[column] : value;
  }

  drop() {
    requireOpen(this);
    engine.edit(Edit.Drop);
    engine.defer();
    dropped = true;
  }

  setOp(op: Op) {
    this.op = op;
  }

  route(subject: string) {
    send(this, Edit.Route, subject);
  }

  copy(subject: string, op?: Op) {
    const number = op === undefined ? 0 : opNumber(op);
    send(this, number ? Edit.CopyAs : Edit.Copy, subject);
    if (number) engine.u8(number);
    engine.defer();
    copied = true;
  }

  emit(subject: string, message: unknown) {
    if (message === undefined) throw new TypeError("emit needs a subject, and then a message");
    const bytes = message instanceof Uint8Array ? message : typeof message === "string" ? message.toWellFormed() : peek(() => stringify(message, ""));
    send(this, Edit.Emit, subject);
    writeBytes(bytes);
  }

  lookup(name: string, ...parameters: unknown[]) {
    return lookup(name, [parameters]).rows[0];
  }

  count(name: string, n?: number | bigint) {
    count(name, n);
  }

  toJSON() {
    return { op: this.op, schema: this.schema, table: this.table, before: this.before, after: this.after };
  }
}

Object.defineProperties(engine.changePrototype, Object.getOwnPropertyDescriptors(Methods.prototype));

// While one iterator lives, QuickJS need not make the shape of another for each `for (const row of change.rows)`.
Object.assign(engine, { iterator: [].values() });

function requireOpen(change: Change) {
  if (change !== engine.open()) throw new TypeError("only the change at hand can be edited");
}

function send(change: Change, tag: Edit, subject: string) {
  requireOpen(change);
  if (typeof subject !== "string") throw new TypeError("a subject must be a string");
  if (binding.exposes === undefined) {
    throw new TypeError("Sluice did not see that this script routes, copies or emits: add `export const exposes = true` to it");
  }
  engine.edit(tag);
  engine.text(subject);
}

export function describeError(thrown: unknown): string {
  return withStack(show(thrown), thrown instanceof Error ? thrown.stack : "");
}

function readTxn(): Txn {
  const r = new Reader(request);
  r.offset = 5;
  const micros = r.i64();
  return Object.freeze({
    source: r.str(),
    id: r.str(),
    micros,
    get time() {
      return new Date(Number(micros / 1000n));
    },
  });
}

export function process(next: ArrayBuffer, bound: Binding, op: number) {
  request = next;
  binding = bound;
  txn = undefined;
  const { handle, prefetch, split, layout } = bound;
  if (prefetch) engine.call(prefetch, engine.changes(layout.handle, ops[op] as Op));
  engine.run(layout.handle, ops[op] as Op, handle, layout.retypes || split !== undefined);
}

engine.assign = (change, name, value) => {
  requireOpen(change);
  if (name === "op") {
    const number = opNumber(value);
    engine.edit(Edit.Op);
    return engine.u8(number);
  }
  if (name !== "before" && name !== "after") {
    throw new TypeError(`change.${String(name)} cannot be assigned to: a column is under change.before and change.after`);
  }
  const row = change[name];
  if (row && value) return peek(() => binding.layout.assign(row, value));
  if (row || value) throw new TypeError(`change.${name} cannot be ${row ? "removed" : "given"}: call change.setOp or change.drop`);
};

function forget() {
  pending.length = 0;
  dropped = copied = false;
}

function checkReturned(returned: object) {
  if (returned !== engine.open() && "op" in returned && ("before" in returned || "after" in returned)) {
    throw new TypeError("the function returned a copy of the change, which edits nothing: assign to change.before and change.after");
  }
  if (/Generator]$/.test(Object.prototype.toString.call(returned))) {
    throw new TypeError("the function is a generator, so it does not run: to make several rows, export split");
  }
}

engine.finish = (returned) => {
  if (typeof returned === "object" && returned) checkReturned(returned);
  if (dropped && !copied) return forget();
  const change = engine.open()!;
  const { layout, split } = binding;
  for (const row of change.rows) {
    if (!split) layout.carry(row);
    for (const values of (split && engine.call(split, row, change)) ?? []) {
      if (typeof values !== "object" || values === null) throw new TypeError("split must return a list of objects, such as [{ tag: 'new' }]");
      peek(() => layout.addRow(row, values));
    }
  }
  for (const write of pending) write();
  forget();
};

engine.fail = (thrown) => {
  const reason = describeError(thrown);
  forget();
  engine.edit(Edit.Fail);
  engine.text(reason);
};
