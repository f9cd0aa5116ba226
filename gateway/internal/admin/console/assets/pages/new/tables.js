// The steps of the form that choose among a source's real tables and columns.

import { h, replace, update } from "../../lib/dom.js";
import { count, plural } from "../../lib/format.js";
import { tableName } from "../../ui/change.js";
import { button, field, textInput } from "../../ui/controls.js";
import { captures, sameTable } from "./answers.js";

/** @import { SourceTable } from "../../api/definitions.js" */
/** @import { TableName } from "../../api/types.js" */
/** @import { Answers, Mask } from "./answers.js" */

const mostShown = 200;
const methods = { redact: "Replace with ***", partial: "Keep the last 4 characters", hash: "Hash", null: "Replace with NULL" };

/** @param {Answers} answers @param {SourceTable[]} known @param {() => void} onEdit */
export function tablePicker(answers, known, onEdit) {
  // One that was picked on another server stays in sight, so that it can be unticked.
  const offered = [...answers.tables.filter((picked) => !known.some((table) => sameTable(table, picked))), ...known];
  const search = textInput({ type: "search", "aria-label": "Find a table", placeholder: "Find a table", oninput: draw });
  const list = h("div", { class: "table-list", role: "group", "aria-label": "Tables to capture" });
  const total = h("span", { class: "muted small push", role: "status" });
  const found = () => offered.filter((table) => tableName(table).toLowerCase().includes(search.value.trim().toLowerCase()));
  const picking = h("div", "stack tight",
    h("div", "row", search, button("Pick all found", () => pickAll(true)), button("Pick none", () => pickAll(false), { kind: "quiet" }), total), list);

  /** @param {TableName[]} tables @param {boolean} wanted */
  function pick(tables, wanted) {
    const keyOf = (/** @type {TableName} */ { schema, table }) => JSON.stringify([schema, table]);
    const meant = new Set(tables.map(keyOf));
    answers.tables = [...answers.tables.filter((table) => !meant.has(keyOf(table))), ...(wanted ? tables.map(({ schema, table }) => ({ schema, table })) : [])];
    showTotal();
    onEdit();
  }

  /** @param {boolean} wanted */
  function pickAll(wanted) {
    pick(wanted ? found() : offered, wanted);
    draw();
  }

  function showTotal() {
    update(total, `${count(answers.tables.length)} of ${plural(offered.length, "table")} picked`);
  }

  function draw() {
    const tables = found();
    picking.hidden = answers.allTables;
    showTotal();
    replace(list,
      tables.slice(0, mostShown).map((table) => {
        const box = h("input", { type: "checkbox", checked: answers.tables.some((picked) => sameTable(picked, table)) });
        box.onchange = () => pick([table], box.checked);
        return h("label", "choice", box, h("bdi", "", tableName(table)));
      }),
      tables.length > mostShown && h("p", "muted small", `${count(tables.length - mostShown)} more. Type a part of the name.`),
      !tables.length && h("p", "muted small", offered.length ? "No table has that name." : "The account can see no table."));
  }

  /** @param {boolean} all @param {string} label */
  function scope(all, label) {
    function onchange() {
      answers.allTables = all;
      draw();
      onEdit();
    }
    return h("label", "choice", h("input", { type: "radio", name: "scope", checked: answers.allTables === all, onchange }), label);
  }

  draw();
  return h("div", "stack tight", scope(true, "Every table, also those that are created later"), scope(false, "Only the tables that I pick"), picking);
}

/** A choice takes effect at once, so that no mask is left half made. @param {Answers} answers @param {SourceTable[]} known @param {() => void} onEdit */
export function maskPicker(answers, known, onEdit) {
  /** @type {SourceTable | undefined} */
  let open;
  const chooser = h("select");
  chooser.onchange = () => showColumns(known[Number(chooser.value)]);
  const [columns, summary] = [h("div", "columns"), h("ul", "masks")];
  const nameOf = (/** @type {Mask} */ mask) => `${tableName(mask)}.${mask.column}`;

  /** @param {Mask} mask has no method if the column is to be shown */
  function setMask(mask) {
    answers.masks = [...answers.masks.filter((other) => !sameTable(other, mask) || other.column !== mask.column), ...(mask.method ? [mask] : [])];
    showSummary();
    onEdit();
  }

  /** @param {SourceTable | undefined} table */
  function showColumns(table) {
    open = table;
    replace(columns, table?.columns.map(({ name, type }) => {
      const isKey = table.key.includes(name);
      const chosen = answers.masks.find((mask) => sameTable(mask, table) && mask.column === name)?.method;
      const method = h("select", "",
        h("option", { value: "" }, "Not masked"),
        Object.entries(methods).filter(([value]) => !isKey || value === "hash").map(([value, label]) => h("option", { value, selected: value === chosen }, label)));
      method.onchange = () => setMask({ schema: table.schema, table: table.table, column: name, method: method.value });
      return field(name, method, isKey ? `${type}, in the key` : type);
    }));
  }

  /** @param {Mask} mask */
  function remove(mask) {
    setMask({ ...mask, method: "" });
    showColumns(open);
    chooser.focus();
  }

  function showSummary() {
    replace(summary, answers.masks.filter((mask) => captures(answers, mask)).map((mask) =>
      h("li", "row", h("code", "", nameOf(mask)), h("span", "tag", mask.method), h("span", "push", button("Remove", () => remove(mask), { kind: "quiet", about: `the mask of ${nameOf(mask)}` })))));
  }

  /** Follows the choice of tables. */
  function refresh() {
    replace(chooser, h("option", { value: -1 }, "Choose a table"),
      known.map((table, value) => captures(answers, table) && h("option", { value, selected: table === open }, tableName(table))));
    showColumns(known[Number(chooser.value)]);
    showSummary();
  }

  refresh();
  return { element: h("div", "stack tight", h("div", "narrow", field("Columns of", chooser)), columns, summary), refresh };
}
