// This plugin uses every part of the script SDK. The same plugin in ../go must give the same output.
// It throws text where a case expects an error, since an Error would also name its line.

export const settings = { public: ["withhold", "numbers", "nested", "tables", "subject", "hide"], secret: ["text"] };

const { withhold, text, numbers, nested, tables = [], subject, hide } = sluice.with;

export const withholdSQL = withhold;

export const rules: Rule[] = hide && [
  { text: `hide ${hide}`, tables, column: hide, hides: true, inEachTable: true },
  { text: "shown", kind: "reveal", column: "shown" },
];

export const into = (name: Name): Name => (name.schema === "old" ? { ...name, schema: "new" } : name);

const qualified = (name?: Name) => [name?.schema, name?.table].filter(Boolean).join(".");
const selected = (name: Name) => tables.length === 0 || [tables].flat().some((pattern) => sluice.match(pattern, qualified(name)));

export function ddl(d: DDL) {
  if (d.kind === "truncate") d.drop();
  else if (d.name.table === "forbidden") throw [d.kind, qualified(d.name), qualified(d.renamedFrom), qualified(d.origin), d.sql].join("|");
}

const byTable: Record<string, (t: Table) => void> = {
  values,
  edits,
  shape,
  split: splitTags,
  keyless: (t) => t.drop("id"),
  missing: (t) => plainly(() => t.drop("nothing")),
  context,
  lookup,
  settings: (t) => t.add("seen", "text not null", [text, numbers.length, numbers[1], nested.half].join("|")),
};

export function bind(t: Table) {
  if (subject && selected(t)) return route(t);
  if (hide && [t, ...sluice.originals(t)].some(selected)) {
    for (const { name } of t.columns) if (name === hide || t.computedFrom(name).includes(hide)) t.drop(name);
  }
  byTable[t.table]?.(t);
}

function plainly(action: () => void, reason?: string) {
  try {
    action();
  } catch (error) {
    throw reason ?? (error as Error).message;
  }
}

function route(t: Table) {
  const fill = (field: (name: string) => string) => (subject as string).replace(/\{\s*(.*?)\s*\}/g, (_, name) => field(name));
  fill((name) => {
    if (name.startsWith("row.") && !t.column(name.slice(4))) throw `a subject needs the column ${name.slice(4)}, which the table lacks`;
    return name;
  });
  t.onChange((c) => {
    const field = (name: string) => {
      const value = name.startsWith("row.") ? c.latest(name.slice(4)) : { schema: c.schema, table: c.table, op: c.op, source: c.txn.source }[name];
      if (value === undefined) throw `a subject needs the column ${name.slice(4)}, which the binlog left out: set binlog_row_image=FULL`;
      return sluice.token(value);
    };
    c.route(fill(field));
  });
}

/** Changes each value in a way that needs its type. */
function values(t: Table) {
  t.onChange((c) => {
    for (const row of c.rows) {
      for (const [name, value] of Object.entries(row)) row[name] = changed(value, t.column(name)!.type);
    }
  });
}

function changed(value: any, type: string): unknown {
  if (typeof value === "bigint") return type.includes("unsigned") ? value - 1n : value + 1n;
  if (typeof value === "number") return value * 2;
  if (typeof value === "string") return value.replaceAll("1", "2");
  if (value instanceof Uint8Array) return Uint8Array.of(0xff, ...value);
  if (value instanceof Float32Array) return value.subarray(1);
  return value && JSON.parse(JSON.stringify(value).replaceAll("1", "2"));
}

function edits(t: Table) {
  t.onChange((c) => {
    const note = c.latest("NOTE") ?? "";
    const after = c.after ?? {};
    const was = after.note ?? "";
    c.count("changes");
    const verbs: Record<string, () => unknown> = {
      drop: () => c.drop(),
      route: () => c.route("routed." + sluice.token(note)),
      copy: () => c.copy("copied"),
      insert: () => c.setOp("insert"),
      update: () => c.setOp("update"),
      delete: () => (c.op = "delete"),
      retract: () => c.copy("retracted", "delete"),
      emit: () => c.emit("", note),
      binary: () => c.emit("binary", Uint8Array.of(0xff, 0)),
      set: () => (after.note = "was " + was),
      null: () => (after.note = null),
      misfit: () => plainly(() => (after.note = 1), "column note is text, and was set to another kind of value"),
      stray: () => c.route("a.>"),
      log: () => console.warn(note),
      fail() {
        throw note;
      },
    };
    for (const verb of (c.latest("action") ?? "").split(" ")) verbs[verb]?.();
  });
}

function shape(t: Table) {
  t.drop("secret");
  t.rename("name", "length");
  t.replace("name", "int");
  t.reads("name");
  t.spare("name");
  t.add("shard", "int unsigned not null", 7);
  t.add("initial", "text");
  t.setKey("shard", "id");
  t.onChange((c) => {
    for (const row of c.rows) {
      const { name } = row;
      row.initial = null;
      if (name && name !== "unset") Object.assign(row, { name: new TextEncoder().encode(name).length, initial: name[0] });
    }
  });
}

/** Makes a row of each word of tags, and does what edits does. */
function splitTags(t: Table) {
  edits(t);
  t.reads("note", "action", "tags");
  for (const name of ["tags", "action", "id"]) t.drop(name);
  t.add("tag", "text not null");
  t.add("place", "int not null", 0);
  if (t.key.length > 0) t.setKey("shop", "tag");
  t.split(function* (row) {
    for (const [i, tag] of ((row.tags as string | null)?.split(" ") ?? []).entries()) {
      if (tag === "fail") throw "a bad tag";
      yield tag === "unset" ? {} : tag === "same" ? { tag } : { tag, place: i + 1 };
    }
  });
}

function context(t: Table) {
  const table = [qualified(t.origin), t.columns.map((column) => column.name), t.key].join("|");
  t.reads();
  t.onChange((c) => c.emit("context", [table, c.op, c.txn.source, c.txn.id, c.txn.micros].join("|")));
}

function lookup(t: Table) {
  const { name } = sluice.lookup("customer").columns[1];
  t.addLookedUp(name, "customer", name, ["id", "region"]);
  let found: AnyRow[][];
  t.prefetch((changes) => {
    found = sluice.lookup("customer", changes.map((c) => [c.latest("id"), c.latest("region")])).rows;
    sluice.count("lookups");
  });
  t.onChange((c) => {
    c.after![name] = found.shift()!.at(-1)?.[name] ?? null;
  });
}
