// Shows the rows of a json message, with the difference between before and after.

import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { formatJSON } from "../lib/json.js";

/** @import { Row, TableName } from "../api/types.js" */

const briefValue = 60;
const fullValue = 10_000;
const briefColumns = 12;

/** @param {Row["after"]} image @param {string} column */
const cell = (image, column) => (image && Object.hasOwn(image, column) ? image[column] : undefined);

/** @param {Row} row */
const columnsOf = (row) => [...new Set([...Object.keys(row.after ?? {}), ...Object.keys(row.before ?? {})])];

/** @param {Row} row @param {string} column */
function hasChanged({ before, after }, column) {
  const value = cell(after, column);
  return before !== undefined && value !== undefined && formatJSON(cell(before, column)) !== formatJSON(value);
}

/** @param {unknown} value @param {number} longest */
function valueView(value, longest = fullValue) {
  if (value === undefined) return h("span", { class: "special", title: "The binlog did not carry this value" }, "?");
  if (value === null) return h("span", "special", "NULL");
  if (value === "") return h("span", "special", "empty");
  const text = typeof value === "string" ? value : formatJSON(value);
  if (text.length <= longest) return h("bdi", "", text);
  const rest = longest === fullValue ? `… and ${count(text.length - longest)} more characters` : "…";
  return h("bdi", "", text.slice(0, longest), h("span", "special", rest));
}

/**
 * One line: of an update its key and what changed, and of any other row its values.
 * @param {Row} row
 * @param {string[]} key
 */
export function rowSummary(row, key) {
  const isUpdate = row.before && row.after;
  const columns = columnsOf(row).filter((column) => !isUpdate || key.includes(column) || hasChanged(row, column));
  return columns.slice(0, briefColumns).map((column) =>
    h("span", "pair", h("bdi", "column", column), " ",
      hasChanged(row, column)
        ? [h("del", "", valueView(cell(row.before, column), briefValue)), " → ", h("ins", "", valueView(cell(row.after, column), briefValue))]
        : valueView(cell(Object.hasOwn(row.after ?? {}, column) ? row.after : row.before, column), briefValue),
      " "));
}

/** @param {Row} row @param {string[]} key */
export function rowTable(row, key) {
  return h("table", "images",
    h("thead", "", h("tr", "", h("th", "", "Column"), row.before && h("th", "", "Before"), row.after && h("th", "", "After"))),
    h("tbody", "", columnsOf(row).map((column) => {
      const changed = hasChanged(row, column);
      return h("tr", "",
        h("th", { scope: "row" }, h("bdi", "", column), key.includes(column) && h("span", "tag", "key")),
        row.before && h("td", "", h(changed ? "del" : "span", "", valueView(cell(row.before, column)))),
        row.after && h("td", "", h(changed ? "ins" : "span", "", valueView(cell(row.after, column)))));
    })));
}

/** @param {string} op */
export function opBadge(op) {
  return h("span", { class: "op", "data-op": op }, op);
}

/** @param {TableName} name of a database if it has no table */
export function tableName({ schema, table }) {
  return table ? `${schema}.${table}` : schema;
}
