// What a script's exports ask for. Dropping a column hides it, as it does in the stock plugin `columns`.
import { engine } from "./engine";
import { checkSettings, type Exports } from "./exports";
import { match, originals } from "./host";

const same = (a: string, b: string) => a.trim().toLowerCase() === b.trim().toLowerCase();
export const lists = (list: readonly string[], name: string) => list.some((other) => same(other, name));
const literal = (name: string) => name.trim().replace(/[\\.+*?()|[\]{}^$]/g, "\\$&");
const qualified = (name: Name) => `${name.schema}.${name.table}`;

export class Script {
  readonly rules: Rule[];
  readonly withholdsSQL: boolean;
  private readonly tables: string[];
  private readonly dropped: readonly string[];

  /** `own` has the keys of `with` that are Sluice's. */
  constructor(
    private readonly exports: Exports,
    own: { tables?: string | string[]; optional?: string[]; reveal?: string[] },
  ) {
    checkSettings(own);
    const { optional = [], reveal = [] } = own;
    const { drop = [], rename = {}, retype = {} } = exports.columns ?? {};
    this.tables = [own.tables ?? exports.tables ?? []].flat();
    this.dropped = drop;
    this.withholdsSQL = drop.length > 0 || !!exports.withholdSQL;

    // A column's name can be checked only once one of its tables is there.
    const later = this.tables.filter((pattern) => lists(optional, pattern));
    const kind = later.length > 0 && later.length === this.tables.length ? "optional" : "required";
    const about = (name: string): Rule => ({ text: name, kind, tables: this.tables, column: literal(name) });
    const awaited = later.length > 0 ? drop.filter((name) => !lists(optional, name)) : [];
    const rules: Rule[] = [
      ...this.tables.map((pattern) => ({ text: pattern, tables: pattern })),
      ...drop.map((name) => ({ ...about(name), hides: true })),
      ...awaited.map((name): Rule => ({ ...about(name), kind: "optional", tables: later, hides: true, inEachTable: true })),
      ...[...Object.keys(rename), ...Object.keys(retype), ...(exports.reads ?? [])].map(about),
      ...(exports.rules ?? []),
    ];
    const stray = optional.find((text) => !rules.some((rule) => same(rule.text, text)));
    if (stray) throw new Error(`with.optional lists ${stray}, which is not among the script's tables and columns: spell it in the same way`);
    for (const pattern of rules.flatMap((rule) => [rule.tables ?? [], rule.column ?? []].flat())) match(pattern, "");
    this.rules = [
      ...rules.map((rule): Rule => (rule.kind !== "reveal" && lists(optional, rule.text) ? { ...rule, kind: "optional" } : rule)),
      ...reveal.map((name): Rule => ({ text: name, kind: "reveal", column: literal(name) })),
    ];
  }

  private matches(name: Name): boolean {
    return name.table !== "" && (this.tables.length === 0 || this.tables.some((pattern) => match(pattern, qualified(name))));
  }

  /** A script that hides also takes a table by its name at the source, and takes its shadow copies. */
  private selects(name: Name, origin = name): boolean {
    const aliases = this.withholdsSQL ? [name, origin].flatMap((one) => [one, ...originals(one)]) : [name];
    return aliases.some((alias) => this.matches(alias));
  }

  /** The name under which a table or a database is published. */
  into(name: Name): Name {
    const { into } = this.exports;
    if (typeof into === "string") {
      const [, schema, table] = /^([^.]+)\.(.*)$/s.exec(into)!;
      return this.matches(name) ? { schema, table } : name;
    }
    if (!into || name.schema === "" || (this.tables.length > 0 && !this.matches(name))) return name;
    const { schema, table } = engine.call(into, name) ?? {};
    if (typeof schema !== "string" || typeof table !== "string") throw new TypeError("into must return { schema, table }");
    return { schema, table };
  }

  bind(t: Table) {
    const selected = this.selects(t, t.origin);
    const has = (name: string) => t.column(name) !== undefined;
    const { columns = {}, reads, split, bind, default: handle } = this.exports;
    if (selected) {
      for (const [name, to] of Object.entries(columns.rename ?? {})) if (has(name)) t.rename(name, to);
      for (const [name, type] of Object.entries(columns.retype ?? {})) if (has(name)) t.retype(name, type);
      for (const [name, type] of Object.entries(columns.add ?? {})) t.add(name, type);
      if (columns.key) t.setKey(...columns.key);
      if (reads) t.reads(...reads.filter(has));
      if (handle) t.onChange(handle);
      if (split) t.split(split);
    }
    if (this.dropped.length > 0) this.drop(t, selected);
    if (selected && bind) engine.call(bind, t);
  }

  /** What is computed from a dropped column goes with it, also in a view that the script does not take. */
  private drop(t: Table, selected: boolean) {
    for (const { name } of t.columns) {
      const isListed = (other: string) => selected && lists(this.dropped, other);
      if (!isListed(name) && !t.computedFrom(name).some(isListed) && t.hiddenReads(name).length === 0) continue;
      if (t.key.includes(name)) {
        const [why, fix] = isListed(name) ? ["cannot be dropped", "give another key in `export const columns`"] : ["comes from a dropped column", "list it under with.reveal to publish it"];
        throw new Error(`column ${name} is part of the key, and ${why}: ${fix}`);
      }
      t.drop(name);
    }
  }

  ddl(statement: DDL) {
    const { name, origin, renamedFrom } = statement;
    const selected = this.selects(name, origin);
    if (this.withholdsSQL && renamedFrom && this.selects(renamedFrom) && !selected && name.table) {
      throw new Error(`${qualified(renamedFrom)} was renamed to ${qualified(name)}, where its columns would not be hidden: add the new name to the script's tables`);
    }
    if (this.exports.ddl && (selected || this.tables.length === 0)) engine.call(this.exports.ddl, statement);
  }
}
