// How the rows of one table are read and assigned to.
import { engine, type Hooks, Read } from "./engine";
import { fingerprint } from "./json";
import { bitsOf, Kind, lengthOf, rangeOf, type Type } from "./types";
import { convert, decode, encode } from "./values";
import { type Definition, Edit, type Wire, writeList, writeValue } from "./wire";

/** A property of a row. It has the name that the column came with, and the type that it is published with. */
export interface Field extends Definition {
  /** The type that it is read as. An added column has none. */
  readonly arrives?: Type;
  /** The value of an added column until it is assigned to. */
  readonly constant: Wire;
  /** Its place in the rows that are sent and in the output, or -1. */
  readonly read: number;
  readonly out: number;
  /** A retyped column's values are written even if the script leaves them alone. */
  readonly retyped: boolean;
}

/** What must be done for the change at hand once the script's function has returned. */
export const pending: (() => void)[] = [];

let peeking = false;

/** Reads rows on the runtime's behalf. An absent column met in this way is not one that the script's results depend on. */
export function peek<T>(read: () => T): T {
  const was = peeking;
  peeking = true;
  try {
    return read();
  } finally {
    peeking = was;
  }
}

const staysJSON = (field: Field) => field.arrives?.kind === Kind.JSON && field.parsed.kind === Kind.JSON;
const imageOf = (row: AnyRow) => (row === engine.open()?.before ? 0 : 1);
const isCurrent = (row: AnyRow) => engine.open()?.rows.includes(row);

// The ways in which row.c deals with a value by itself.
const enum Plain {
  No,
  Text,
  Number,
  Signed,
  Unsigned,
}

function plainRead(type?: Type): Plain {
  if (type?.kind === Kind.Int || type?.kind === Kind.Uint) {
    return bitsOf(type) <= 53 ? Plain.Number : type.kind === Kind.Int ? Plain.Signed : Plain.Unsigned;
  }
  return type && type.kind >= Kind.Decimal && type.kind <= Kind.Timestamp && type.kind !== Kind.Bytes ? Plain.Text : Plain.No;
}

function plainWrite({ parsed, out }: Field): [Plain, min: number, max: number] {
  if (out >= 0 && /(char|text)$/.test(parsed.base)) return [Plain.Text, 0, lengthOf(parsed)];
  if (out < 0 || plainRead(parsed) !== Plain.Number) return [Plain.No, 0, 0];
  const [min, max] = rangeOf(parsed).map(Number);
  return [Plain.Number, min, Math.min(max, 2 ** 31 - 1)];
}

export class Layout implements Hooks {
  readonly handle: number;
  private readonly byName: Map<string, number>;
  private readonly retyped: number[];
  /** The rows in which the script has met an absent column. */
  private readonly incomplete = new WeakSet<AnyRow>();

  /** `refusals` says why some other names, in lower case, cannot be used. */
  constructor(
    private readonly fields: Field[],
    private readonly refusals: Map<string, string>,
  ) {
    this.byName = new Map(fields.map((field, i) => [field.name.toLowerCase(), i]));
    this.retyped = [...fields.keys()].filter((i) => fields[i].retyped && fields[i].out >= 0);
    const columns = fields.flatMap((field) => [field.name, field.read, field.out, plainRead(field.arrives), ...plainWrite(field)]);
    this.handle = engine.layout(this, fields.filter((field) => field.read >= 0).length, fields.length, columns);
  }

  get retypes() {
    return this.retyped.length > 0;
  }

  find(name: string | symbol, required: boolean): number {
    const folded = String(name).toLowerCase();
    const found = this.byName.get(folded);
    if (found !== undefined) return found;
    if (this.refusals.has(folded)) throw new TypeError(`column ${String(name)} ${this.refusals.get(folded)}`);
    if (required) throw new TypeError(`there is no column ${String(name)}: correct the name, or list it under add in \`export const columns\``);
    return -1;
  }

  read(row: AnyRow, i: number, bytes: ArrayBuffer): unknown {
    const field = this.fields[i];
    const value = decode(field.arrives!, bytes);
    if (field.retyped && staysJSON(field) && isCurrent(row)) this.set(row, field, new Uint8Array(bytes));
    // A new type is otherwise for what the script assigns, and `carry` writes the rest.
    if (field.parsed === field.arrives || staysJSON(field)) this.watch(row, i, value, true);
    return value;
  }

  missing(row: AnyRow, i: number): unknown {
    const { name, arrives, parsed, constant } = this.fields[i];
    if (constant === null) return null;
    if (constant !== undefined) {
      const value = decode(parsed, typeof constant === "string" ? engine.encode(constant) : constant.slice().buffer);
      // Each row has its own copy, which the script may change in place.
      return typeof value === "object" && isCurrent(row) ? (row[name] = value) : value;
    }
    if (arrives && !peeking && isCurrent(row) && !this.incomplete.has(row)) {
      // What is added may depend on the absent column. NULL would replace the value that a consumer has.
      this.incomplete.add(row);
      this.fields.forEach((field, j) => field.constant !== null || engine.holds(row, j) || this.set(row, field, undefined));
    }
    return undefined;
  }

  write(row: AnyRow, i: number, value: unknown, lastRead: Read): unknown {
    const field = this.fields[i];
    // A JSON null that is assigned to itself must not become NULL.
    if (field.out < 0 || (value === null && staysJSON(field) && peek(() => row[field.name]) === null)) return value;
    const wire = this.encode(row, field, value, lastRead);
    this.set(row, field, wire);
    if (wire === null || wire === undefined) return wire;
    if (typeof wire === "string" && field.parsed.kind !== Kind.JSON) return wire;
    if (field.parsed.kind <= Kind.Double) return decode(field.parsed, (wire as Uint8Array).buffer);
    this.watch(row, i, value, false);
    return value;
  }

  /** undefined is NULL, unless it may have come of an absent column. */
  private encode(row: AnyRow, field: Field, value: unknown, lastRead = Read.Found): Wire {
    if (value !== undefined) return encode(field, value);
    if (lastRead === Read.Unknown && field.arrives) {
      throw new TypeError(`column ${field.name} is given the value of a column that the table lacks: correct that name, or write ?? null after it`);
    }
    const isAbsent = lastRead === Read.Absent || this.incomplete.has(row) || (field.arrives && peek(() => row[field.name]) === undefined);
    return isAbsent ? undefined : encode(field, null);
  }

  private set(row: AnyRow, field: Field, wire: Wire) {
    if (field.out < 0) return;
    engine.edit(Edit.Set);
    engine.u8(imageOf(row));
    engine.u32(field.out);
    writeValue(wire);
  }

  /** An object may be changed in place, so it is written once the script has returned. One that is the same keeps its bytes. */
  private watch(row: AnyRow, i: number, value: unknown, arrived: boolean) {
    const field = this.fields[i];
    if (typeof value !== "object" || value === null || field.out < 0 || !isCurrent(row)) return;
    const was = arrived && field.parsed.kind === Kind.JSON && fingerprint(value);
    engine.defer();
    pending.push(() => {
      if (row[field.name] !== value || (was && fingerprint(value) === was)) return;
      const wire = encode(field, value)!;
      if (!arrived || typeof wire === "string" || !engine.arrivedAs(row, i, wire)) this.set(row, field, wire);
    });
  }

  /** Gives the values that the retyped columns have unless something else is said. Reading JSON has already written it. */
  private carried(row: AnyRow): Map<number, unknown> {
    const values = new Map<number, unknown>();
    for (const i of this.retyped) {
      const field = this.fields[i];
      const value = peek(() => row[field.name]);
      if (value !== undefined && !staysJSON(field)) values.set(i, convert(value, field.arrives!, field.parsed));
    }
    return values;
  }

  /** Writes the values of the retyped columns in their new types. */
  carry(row: AnyRow) {
    for (const [i, value] of this.carried(row)) this.set(row, this.fields[i], encode(this.fields[i], value));
  }

  /** Does what `change.after = {...}` says. */
  assign(row: AnyRow, values: AnyRow) {
    const given = new Set(Object.keys(values).map((name) => this.find(name, true)));
    const lost = this.fields.find((field, i) => !given.has(i) && field.arrives && field.out >= 0 && row[field.name] !== undefined);
    if (lost) throw new TypeError(`the new row lacks column ${lost.name}: give it a value, or list it under drop in \`export const columns\``);
    for (const [name, value] of Object.entries(values)) {
      if (row[name] !== value) row[name] = value;
    }
  }

  /** Lists one of the rows that an image is split into. It is like the image, but for `values`. */
  addRow(row: AnyRow, values: AnyRow) {
    const cells = this.carried(row);
    for (const [name, value] of Object.entries(values)) {
      const i = this.find(name, true);
      const { out, parsed, arrives } = this.fields[i];
      // An object may have been changed in place for this one row.
      const isSame = parsed === arrives && row[name] === value && (typeof value !== "object" || value === null);
      if (out >= 0 && !isSame) cells.set(i, value);
    }
    const encoded = Array.from(cells, ([i, value]) => [this.fields[i].out, this.encode(row, this.fields[i], value)] as const);
    engine.edit(Edit.Row);
    engine.u8(imageOf(row));
    writeList(encoded, ([out, wire]) => {
      engine.u32(out);
      writeValue(wire);
    });
  }
}
