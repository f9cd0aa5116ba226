// The types of rows. Any column is accepted until `sluice plugin types` has written tables.d.ts.

/** A row whose columns are not known in advance. */
type AnyRow = Record<string, any>;

/** A table's name, as schema.table. */
type TableName = [keyof Sluice.Tables] extends [never] ? string : keyof Sluice.Tables;

/**
 * One image of a change, with a property for each column. Without a table's name it has the columns of every table.
 * A column that the binlog did not carry is `undefined`, although its type does not say so.
 */
type Row<T extends TableName = TableName> = [keyof Sluice.Tables] extends [never]
  ? AnyRow
  : Sluice.Merged<Sluice.Tables[T & keyof Sluice.Tables]>;

/** For the columns of views, and those that `bind` or an earlier plugin adds: `declare global { interface AddedColumns { age: number } }`. */
interface AddedColumns {}

declare namespace Sluice {
  /** The columns of each table, by its name. */
  interface Tables {}

  /** What each script beside these declarations exports, by its file's name. */
  interface Scripts {}

  type Merged<R> = {
    [C in KeysOf<R> | Declared | keyof AddedColumns]: C extends keyof AddedColumns ? AddedColumns[C] : C extends Declared ? any : Agreed<ValueOf<R, C>>;
  };

  /** The columns that `export const columns` adds or retypes. Their types are only text to the checker. */
  type Declared = { [File in keyof Scripts]: DeclaredBy<Scripts[File]> }[keyof Scripts];

  /** A file that is gone, or that exports nothing, has the type `any`, and so has every key. */
  type DeclaredBy<Script> = string extends keyof Script ? never : KeysOf<ValueOf<ValueOf<Script, "columns">, "add" | "retype">>;

  /** Where tables disagree on a column's type, only its name is checked. */
  type Agreed<V> = [V] extends [string | null] ? V
    : [V] extends [number | null] ? V
    : [V] extends [bigint | null] ? V
    : [V] extends [Uint8Array | null] ? V
    : [V] extends [Float32Array | null] ? V
    : any;

  type KeysOf<Each> = Each extends unknown ? keyof Each : never;

  type ValueOf<Each, Key> = Each extends unknown ? Each[Key & keyof Each] : never;
}
