// The call to process: each change of a batch goes to the script's function.
import { engine } from "./engine";
import { show, withStack } from "./globals";
import { count, lookup } from "./host";
import { stringify } from "./json";
import { current, edit, type Layout } from "./layout";
import { Edit, type Reader, writeBytes } from "./wire";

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
let txn: Txn;
let open: Change | undefined;

class RowChange implements Change {
  declare op: Op;
  declare before?: AnyRow;
  declare after?: AnyRow;

  constructor(op: Op, before?: AnyRow, after?: AnyRow) {
    this.op = op;
    this.before = before;
    this.after = after;
  }

  get schema() {
    return binding.schema;
  }

  get table() {
    return binding.table;
  }

  get txn() {
    return txn;
  }

  get rows() {
    const { before, after } = this;
    return before && after ? [before, after] : [(before ?? after)!];
  }

  latest(column: string) {
    const value = this.after?.[column];
    return value === undefined ? this.before?.[column] : value;
  }

  drop() {
    requireOpen(this);
    edit(Edit.Drop);
  }

  setOp(op: Op) {
    requireOpen(this);
    opNumber(op);
    this.op = op;
  }

  route(subject: string) {
    send(this, Edit.Route, subject);
  }

  copy(subject: string, op?: Op) {
    const number = op === undefined ? 0 : opNumber(op);
    send(this, number ? Edit.CopyAs : Edit.Copy, subject);
    if (number) engine.u8(number);
  }

  emit(subject: string, message: unknown) {
    const bytes = message instanceof Uint8Array ? message : typeof message === "string" ? message.toWellFormed() : stringify(message, "");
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

function requireOpen(change: Change) {
  if (change !== open) throw new TypeError("only the change at hand can be edited");
}

function send(change: Change, tag: Edit, subject: string) {
  requireOpen(change);
  if (typeof subject !== "string") throw new TypeError("a subject must be a string");
  if (binding.exposes === undefined) {
    throw new TypeError("Sluice did not see that this script routes, copies or emits: add `export const exposes = true` to it");
  }
  edit(tag);
  engine.text(subject);
}

export function describeError(thrown: unknown): string {
  return withStack(show(thrown), thrown instanceof Error ? thrown.stack : "");
}

export function process(r: Reader, bindings: Binding[]) {
  binding = bindings[r.u32()];
  const op = ops[r.u8()] as Op;
  const micros = r.i64();
  const source = r.str();
  txn = Object.freeze({
    source,
    id: r.str(),
    micros,
    get time() {
      return new Date(Number(micros / 1000n));
    },
  });
  const size = r.u32();
  const hasBefore = op === "update" || op === "delete";
  const hasAfter = op !== "delete";
  const { handle, prefetch, layout } = binding;
  const rows = layout.handle;
  const { row, call } = engine;
  const alwaysFinish = layout.retypes || binding.split !== undefined;

  if (prefetch) {
    engine.seek(r.buffer, r.offset);
    const next = () => new RowChange(op, hasBefore ? row(rows, -1, 0) : undefined, hasAfter ? row(rows, -1, 1) : undefined);
    call(prefetch, Array.from({ length: size }, next));
  }
  engine.seek(r.buffer, r.offset);
  for (let number = 0; number < size; number++) {
    const before = (current.before = hasBefore ? row(rows, number, 0) : undefined);
    const after = (current.after = hasAfter ? row(rows, number, 1) : undefined);
    const change = (open = new RowChange(op, before, after));
    current.number = number;
    try {
      const result = handle && call(handle, change);
      if (alwaysFinish || current.pending || typeof result === "object" || change.op !== op || change.before !== before || change.after !== after) {
        finish(change, op, result);
      }
    } catch (thrown) {
      const reason = describeError(thrown);
      current.pending = undefined;
      edit(Edit.Fail);
      engine.text(reason);
    }
  }
  open = current.before = current.after = undefined;
}

/** Turns what was assigned to the change itself into edits, and makes those that had to wait. */
function finish(change: Change, op: Op, result: any) {
  const { layout, split } = binding;
  if (result && result !== change && typeof result === "object" && "op" in result && ("before" in result || "after" in result)) {
    throw new TypeError("the function returned a copy of the change, which edits nothing: assign to change.before and change.after");
  }
  if (change.op !== op) {
    const number = opNumber(change.op);
    edit(Edit.Op);
    engine.u8(number);
  }
  for (const image of ["before", "after"] as const) {
    const row = current[image];
    const assigned = change[image];
    if (assigned !== row && !(row && assigned)) {
      throw new TypeError(`change.${image} cannot be ${row ? "removed" : "given"}: call change.setOp or change.drop`);
    }
    if (!row) continue;
    if (assigned !== row) layout.assign(row, assigned!);
    change[image] = row;
    if (!split) layout.carry(row);
  }
  for (const row of split ? change.rows : []) {
    for (const values of engine.call(split!, row, change) ?? []) {
      if (typeof values !== "object" || values === null) throw new TypeError("split must return a list of objects, such as [{ tag: 'new' }]");
      layout.addRow(row, values);
    }
  }
  for (const write of current.pending ?? []) write();
  current.pending = undefined;
}
