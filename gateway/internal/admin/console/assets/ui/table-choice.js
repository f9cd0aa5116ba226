// Fields that name tables. Any name may be typed, since a plugin may publish a table under another.

import * as api from "../api/routes.js";
import { h, replace } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { tableName } from "./change.js";
import { field, textInput } from "./controls.js";

/** @import { Instance, TableName } from "../api/types.js" */

const mostShown = 100;

/** The tables and views of all sources, by their names. @param {Instance} instance */
export async function capturedTables({ name, sources }) {
  const tables = await Promise.all(sources.map((source) => api.tables(name, source.name)));
  const views = sources.flatMap((source) => source.views ?? []).map((view) => view.name);
  return new Map([...tables.flat(), ...views].map((table) => [tableName(table), table]));
}

/**
 * @param {string} text
 * @param {Map<string, TableName>} known tells where a name with several dots divides
 * @returns {TableName | undefined}
 */
export function parseTable(text, known) {
  const parts = /^([^.]+)\.(.+)$/.exec(text);
  return known.get(text) ?? (parts ? { schema: parts[1], table: parts[2] } : undefined);
}

/** A list in which any number of tables are ticked. @param {Map<string, TableName>} known @param {string} hint */
export function tableChecklist(known, hint) {
  /** @type {Map<string, TableName>} */
  const chosen = new Map();
  const search = textInput({ placeholder: "Find a table, or type DATABASE.TABLE", oninput: draw });
  const list = h("div", { class: "checklist", role: "group", "aria-label": "Tables to choose from" });

  /** @param {[string, TableName]} entry */
  function choice([name, table]) {
    const onchange = () => chosen.delete(name) || chosen.set(name, table);
    return h("label", "choice", h("input", { type: "checkbox", checked: chosen.has(name), onchange }), h("bdi", "", name));
  }

  function draw() {
    const text = search.value.trim();
    const found = [...known].filter(([name]) => name.toLowerCase().includes(text.toLowerCase()));
    const offered = new Map([...chosen, ...found.slice(0, mostShown)]);
    const typed = parseTable(text, known);
    if (typed) offered.set(text, typed);
    replace(list, [...offered].map(choice),
      found.length > mostShown && h("p", "muted small", `${count(found.length - mostShown)} more. Type a part of the name.`),
      !offered.size && h("p", "muted small", "No table has that name."));
  }

  // No tick stands for all tables, which someone who typed a name does not mean.
  function value() {
    if (!chosen.size && search.value.trim()) throw new Error("No table is ticked. Tick some, or clear the field Tables to take all.");
    return [...chosen.values()];
  }

  draw();
  return { element: h("div", "stack tight", field("Tables", search, hint), list), value };
}
