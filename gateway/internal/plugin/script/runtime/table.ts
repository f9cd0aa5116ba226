// The call to bind: a table as the script reshapes it, and the plan that says so.
import type { Binding } from "./change";
import { engine } from "./engine";
import { lookup } from "./host";
import { type Field, Layout } from "./layout";
import { declaredType, Kind } from "./types";
import { encode } from "./values";
import { type Definition, type Reader, type Wire, writeList, writeName, writeValue } from "./wire";

const enum Flag {
  Process = 1,
  Shape = 2,
  Exposes = 4,
  Spares = 8,
  Splits = 16,
}

const enum Source {
  Carried,
  Replaced,
  Added,
  LookedUp,
  Converted,
}

type HiddenRead = ReturnType<Table["hiddenReads"]>[number];

/** A column, and what is to become of it. */
interface Planned {
  readonly came: Definition;
  /** Its index in the input, or -1. */
  readonly input: number;
  published: Definition;
  source: Source;
  dropped?: boolean;
  spare?: boolean;
  constant?: Wire;
  lookup?: { name: string; column: number; parameters: Planned[] };
  computedFrom: Planned[];
  hiddenReads: HiddenRead[];
}

const names = (columns: Planned[]) => columns.map((column) => column.came.name);

function define(name: string, type: unknown, nullableUnlessSaid: boolean): Definition {
  const { parsed, nullable = nullableUnlessSaid } = declaredType(name, type);
  return { name, type: parsed.text, parsed, nullable };
}

function callable<F>(f: F, what: string): F {
  if (typeof f !== "function") throw new TypeError(`${what} must be a function`);
  return f;
}

export class TablePlan implements Table {
  readonly origin: Name;
  readonly schema: string;
  readonly table: string;

  #columns: Planned[];
  #key: Planned[];
  #reads?: Planned[];
  #reshaped = false;
  #calls: { -readonly [K in "handle" | "prefetch" | "split"]?: Binding[K] } = {};

  constructor(r: Reader) {
    this.origin = r.name();
    ({ schema: this.schema, table: this.table } = r.name());
    this.#columns = r.list(() => r.column()).map((came, input) => ({ came, input, published: came, source: Source.Carried, computedFrom: [], hiddenReads: [] }));
    const column = () => this.#columns[r.u32()];
    this.#key = r.list(column);
    r.list(() => (column().computedFrom = r.list(column)));
    r.list(() => column().hiddenReads.push({ origin: r.name(), table: r.name(), column: r.str(), copied: r.u8() === 1 }));
    Object.freeze(this);
  }

  get columns() {
    return this.#columns.map((column) => this.#describe(column));
  }

  get key() {
    return names(this.#key);
  }

  #describe({ came: { name, type, nullable } }: Planned): Column {
    return Object.freeze({ name, type, nullable });
  }

  #find(name: string) {
    const folded = String(name).trim().toLowerCase();
    return this.#columns.find((column) => column.came.name.toLowerCase() === folded);
  }

  #require(name: string): Planned {
    const column = this.#find(name);
    if (!column) throw new Error(`there is no column ${name}`);
    return column;
  }

  #reshape(name: string): Planned {
    this.#reshaped = true;
    return this.#require(name);
  }

  column(name: string) {
    const column = this.#find(name);
    return column && this.#describe(column);
  }

  #append(came: Definition, rest: Pick<Planned, "source" | "constant" | "lookup">) {
    if (this.#find(came.name)) throw new Error(`the table already has a column ${came.name}, so it cannot be added: retype it, or choose another name`);
    this.#reshaped = true;
    this.#columns.push({ came, input: -1, published: came, computedFrom: [], hiddenReads: [], ...rest });
  }

  add(name: string, type: string, initial: unknown = null) {
    const column = define(String(name), type, true);
    this.#append(column, { source: Source.Added, constant: initial === null ? null : encode(column, initial) });
  }

  addLookedUp(name: string, query: string, from: string, parameters: readonly string[]) {
    const { columns } = lookup(query);
    const column = columns.findIndex((other) => other.name.toLowerCase() === String(from).toLowerCase());
    if (column < 0) throw new Error(`lookup ${query} has no column ${from}`);
    this.#append(
      { ...columns[column], name: String(name), nullable: true },
      { source: Source.LookedUp, lookup: { name: String(query), column, parameters: parameters.map((other) => this.#require(other)) } },
    );
  }

  drop(name: string) {
    this.#reshape(name).dropped = true;
  }

  rename(name: string, to: string) {
    const column = this.#reshape(name);
    column.published = { ...column.published, name: String(to) };
  }

  replace(name: string, type: string) {
    const column = this.#reshape(name);
    if (column.input < 0) throw new Error(`column ${name} is added, so give it its type there`);
    column.published = { ...define(column.came.name, type, column.came.nullable), name: column.published.name };
    column.source = Source.Replaced;
  }

  retype(name: string, type: string) {
    this.replace(name, type);
    this.#require(name).source = Source.Converted;
  }

  setKey(...key: string[]) {
    this.#reshaped = true;
    this.#key = key.map((name) => this.#require(name));
  }

  reads(...columns: string[]) {
    (this.#reads ??= []).push(...columns.map((name) => this.#require(name)));
  }

  spare(...columns: string[]) {
    for (const name of columns) this.#require(name).spare = true;
  }

  computedFrom(name: string) {
    return names(this.#require(name).computedFrom);
  }

  hiddenReads(name: string) {
    return this.#require(name).hiddenReads;
  }

  onChange(handle: Binding["handle"]) {
    this.#calls.handle = callable(handle, "what is given the changes");
  }

  prefetch(prepare: Binding["prefetch"]) {
    this.#calls.prefetch = callable(prepare, "what prefetch is given");
  }

  split(rows: Binding["split"]) {
    this.#calls.split = callable(rows, "split");
  }

  /** Writes the plan. It returns what makes the binding, which is not needed while Sluice only asks. */
  static write(t: TablePlan, into: Name, exposes?: boolean): () => Binding {
    const called = Object.keys(t.#calls).length > 0;
    const parameters = t.#columns.flatMap((column) => column.lookup?.parameters ?? []);
    const isRead = (column: Planned) => column.source !== Source.Carried || parameters.includes(column) || (called && (t.#reads?.includes(column) ?? true));
    const reads = t.#columns.filter((column) => column.input >= 0 && isRead(column));
    const spare = reads.filter((column) => column.spare || !called);
    const kept = t.#columns.filter((column) => !column.dropped);
    const reshaped = t.#reshaped || into.schema !== t.schema || into.table !== t.table;
    const writeInputs = (columns: Planned[]) => writeList(columns, (column) => engine.u32(column.input));

    const flag = (set: unknown, bit: Flag) => (set ? bit : 0);
    engine.u8(
      flag(called || reads.length, Flag.Process) | flag(reshaped, Flag.Shape) | flag(called && exposes, Flag.Exposes) |
        flag(spare.length, Flag.Spares) | flag(t.#calls.split, Flag.Splits),
    );
    writeInputs(reads);
    if (spare.length) writeInputs(spare);
    if (reshaped) {
      writeName(into);
      writeList(kept, ({ published, source, input, constant, lookup }) => {
        engine.text(published.name);
        engine.text(published.type);
        engine.u8(published.parsed.kind);
        engine.u8(Number(published.nullable));
        engine.u8(source);
        if (lookup) {
          engine.text(lookup.name);
          engine.u32(lookup.column);
          writeInputs(lookup.parameters);
        } else if (source === Source.Added) {
          writeValue(constant);
        } else {
          engine.u32(input);
        }
      });
      writeList(t.#key.some((column) => column.dropped) ? [] : t.#key, (column) => engine.u32(kept.indexOf(column)));
    }
    return () => ({ schema: t.schema, table: t.table, exposes, layout: layoutOf(t.#columns, reads, kept), ...t.#calls });
  }
}

function layoutOf(columns: Planned[], reads: Planned[], kept: Planned[]): Layout {
  const fields: Field[] = [];
  const refusals = new Map<string, string>();
  for (const column of columns) {
    const { came, published, input, constant } = column;
    const read = reads.indexOf(column);
    if (published.name !== came.name) refusals.set(published.name.toLowerCase(), `gets that name only after the script: call it ${came.name} here`);
    if (input >= 0 && read < 0) {
      refusals.set(came.name.toLowerCase(), "is not among those that the script reads: add it to `export const reads`");
      continue;
    }
    // MariaDB's JSON is text, and a script that calls it JSON wants it parsed.
    const arrives = came.parsed.kind === Kind.Text && published.parsed.kind === Kind.JSON ? published.parsed : came.parsed;
    fields.push({ ...published, name: came.name, arrives: input < 0 ? undefined : arrives, constant, read, out: kept.indexOf(column), retyped: column.source === Source.Converted });
  }
  return new Layout(fields, refusals);
}
