// What the live chain and a candidate each make of one change.

import { h } from "../lib/dom.js";
import { opBadge, tableName } from "./change.js";

const longestLine = 10_000;

/** @param {import("../api/types.js").Difference} difference */
export function differenceView({ op, table, txn, row, live, candidate }) {
  return h("li", "difference",
    h("header", "row", opBadge(op), h("bdi", "table-name", tableName(table)), h("code", "muted push", `row ${row} of ${txn}`)),
    h("div", "line-diff",
      live.map((line, i) => h("del", "", marked(line, candidate[i] ?? line))),
      candidate.map((line, i) => h("ins", "", marked(line, live[i] ?? line)))));
}

/**
 * Marks the fields of a message that its counterpart lacks.
 * @param {string} line
 * @param {string} counterpart
 */
function marked(line, counterpart) {
  const others = new Set(fields(counterpart));
  return fields(line).map((field) => (others.has(field) ? field : h("mark", "", field)));
}

/** @param {string} line */
function fields(line) {
  return (line.length > longestLine ? `${line.slice(0, longestLine)}…` : line).split(/([{},]| (?=[{"]|key=))/);
}
