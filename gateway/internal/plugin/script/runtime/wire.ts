// The encoding of docs/abi.md.
import { engine } from "./engine";
import { type Type, typeOf } from "./types";

/** A value as it is sent: text, other bytes, NULL, or undefined for absent. */
export type Wire = string | Uint8Array | null | undefined;

export const enum Edit {
  Drop = 1,
  Set,
  Route,
  Copy,
  Emit,
  Fail,
  Op,
  CopyAs,
  Row,
}

export interface Definition extends Column {
  readonly parsed: Type;
}

export class Reader {
  offset = 0;
  private readonly view: DataView;

  constructor(readonly buffer: ArrayBuffer) {
    this.view = new DataView(buffer);
  }

  u8() {
    return this.view.getUint8(this.offset++);
  }

  u32() {
    return this.view.getUint32((this.offset += 4) - 4, true);
  }

  i64() {
    return this.view.getBigInt64((this.offset += 8) - 8, true);
  }

  str() {
    const length = this.u32();
    return engine.decode(this.buffer, (this.offset += length) - length, length);
  }

  list<T>(one: () => T): T[] {
    return Array.from({ length: this.u32() }, one);
  }

  name(): Name {
    return Object.freeze({ schema: this.str(), table: this.str() });
  }

  column(): Definition {
    const name = this.str();
    const type = this.str();
    return { name, type, parsed: typeOf(type, this.u8()), nullable: this.u8() === 1 };
  }

  /** Returns the bytes of each value of a row. */
  row(width: number): (ArrayBuffer | null)[] {
    const first = this.offset;
    const words = Array.from({ length: width }, () => this.u32());
    return words.map((word) => {
      const start = this.offset;
      this.offset = first + (word & 0x3fffffff);
      return word >>> 30 ? null : this.buffer.slice(start, this.offset);
    });
  }
}

export function writeList<T>(list: readonly T[], one: (item: T) => void) {
  engine.u32(list.length);
  for (const item of list) one(item);
}

export function writeName(name: Name) {
  engine.text(name.schema);
  engine.text(name.table);
}

export function writeBytes(bytes: string | Uint8Array) {
  if (typeof bytes === "string") return engine.text(bytes);
  engine.u32(bytes.length);
  engine.raw(bytes);
}

export function writeValue(value: Wire) {
  engine.u8(value === null ? 1 : value === undefined ? 2 : 0);
  if (value !== null && value !== undefined) writeBytes(value);
}
