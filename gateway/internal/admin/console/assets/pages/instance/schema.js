// The schema history, as a timeline of what each statement changed.

import * as api from "../../api/routes.js";
import { diffLines } from "../../lib/diff.js";
import { h } from "../../lib/dom.js";
import { dateAndClock } from "../../lib/format.js";
import { opBadge, tableName } from "../../ui/change.js";
import { select, textInput } from "../../ui/controls.js";
import { card } from "../../ui/layout.js";
import { lineDiff } from "../../ui/linediff.js";
import { empty, notice, prose } from "../../ui/messages.js";
import { SwitchedRegion } from "../../ui/switched.js";

/** @import { Instance, SchemaChange, Table, TableName } from "../../api/types.js" */

const tablesPause = 10_000;
const mostTables = 200;
const mostChanges = 100;

/** @param {import("../../router.js").Visit} visit @param {Instance} instance */
export function schemaTab({ signal }, { name, sources }) {
  /** @type {number | undefined} */
  let newest;
  const source = select(sources.map(({ name }) => name), { "aria-label": "Source", hidden: sources.length < 2, onchange: switchSource });
  const search = textInput({ type: "search", placeholder: "Find a table", "aria-label": "Find a table", oninput: () => tables.redraw() });
  const title = h("bdi");
  const [tables, history] = [new SwitchedRegion("the tables", signal), new SwitchedRegion("the history", signal)];

  /** @param {TableName} [table] */
  function choose(table) {
    const filter = { source: source.value, ...table };
    title.textContent = table ? tableName(table) : "All tables";
    tables.redraw();
    history.show(() => api.schemaHistory(name, filter), (changes) => {
      // A new statement may have made or dropped a table.
      if (newest !== changes.at(-1)?.entry) tables.refresh();
      newest = changes.at(-1)?.entry;
      return timeline(changes);
    });
  }

  function switchSource() {
    const { value } = source;
    tables.show(() => api.tables(name, value), choices, tablesPause);
    choose();
  }

  /** @param {string} label @param {TableName} [table] */
  const choice = (label, table) =>
    h("button", { class: "item", title: label, onclick: () => choose(table), "aria-current": label === title.textContent && "true" }, h("bdi", "label", label));

  /** @param {TableName[]} all */
  function choices(all) {
    const found = all.filter((table) => tableName(table).toLowerCase().includes(search.value.trim().toLowerCase()));
    return h("div", "choices",
      choice("All tables"),
      found.slice(0, mostTables).map((table) => choice(tableName(table), table)),
      found.length > mostTables && h("p", "item", "Search to see the rest"),
      !found.length && h("p", "item", all.length ? "No table matches" : "No table is captured"));
  }

  switchSource();
  return h("div", "with-picker", h("div", "card picker", source, search, tables.element), card(title, h("span", "muted small", "Newest first"), history.element));
}

/** @param {SchemaChange[]} changes */
function timeline(changes) {
  if (!changes.length) {
    return empty("history", "No table has changed yet", "Each `CREATE`, `ALTER`, `RENAME` and `DROP` appears here with what it changed. Choose a table to see its columns.");
  }
  return [
    h("ol", "timeline", changes.slice(-mostChanges).reverse().map(changeView)),
    changes.length > mostChanges && h("div", "padded muted", prose(`These are the newest ${mostChanges}. \`sluice schema history\` lists all of a table's.`)),
  ];
}

/** @param {SchemaChange} change */
function changeView({ entry, position, time, sql, note, kind, table, renamed_from, before, after }) {
  const lines = diffLines(describe(kind === "baseline" ? after : before), describe(kind === "truncate" ? before : after));
  const differs = lines.some((line) => line.kind !== "same");
  return h("li", { "data-key": `${entry} ${tableName(table)}` },
    h("header", "row",
      opBadge(kind),
      h("h3", "", renamed_from && [h("bdi", "", tableName(renamed_from)), " → "], h("bdi", "", tableName(table))),
      h("span", "muted small push", time && `${dateAndClock(time)} · `, h("code", "", position))),
    sql && h("pre", "sql", sql),
    note && h("p", "muted", `The definition was ${note}.`),
    after?.unknown && notice("warning", "The definition is not known from here on", prose(after.unknown)),
    kind === "baseline" ? h("div", "line-diff", lines.map(({ text }) => h("span", "", text))) : differs && lineDiff(lines));
}

/**
 * A line for each column and each index.
 * @param {Table} [table]
 */
function describe({ columns = [], indexes = [] } = {}) {
  return [
    ...columns.map(({ name, type, charset, nullable }) => [name, type, charset, !nullable && "NOT NULL"]),
    ...indexes.map(({ name, unique, columns }) => [
      name === "PRIMARY" ? "PRIMARY KEY" : `${unique ? "UNIQUE " : ""}KEY ${name}`,
      `(${columns.map((column) => column || "an expression").join(", ")})`,
    ]),
  ].map((words) => words.filter(Boolean).join(" "));
}
