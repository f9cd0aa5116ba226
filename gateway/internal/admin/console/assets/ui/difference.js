// What the live chain and a candidate each make of one change.

import { h } from "../lib/dom.js";
import { count, plural } from "../lib/format.js";
import { opBadge, tableName } from "./change.js";

/** @import { Difference, PreviewCounts } from "../api/types.js" */

const longestLine = 10_000;

/** @param {Difference | string} entry a difference, or a line that the candidate printed */
export function entryView(entry) {
  return typeof entry === "string" ? h("li", "remark", h("span", "tag", "log"), " ", h("code", "", entry)) : differenceView(entry);
}

/** @param {PreviewCounts} counts */
export function tally({ compared, differing, missed }) {
  return `${count(differing)} of ${plural(compared, "change")} would differ${missed ? `; ${count(missed)} more passed unsampled` : ""}`;
}

/** @param {Difference} difference */
function differenceView({ op, table, txn, row, live, candidate }) {
  return h("li", "difference",
    h("header", "row", opBadge(op), h("bdi", "table-name", tableName(table)), h("code", "muted push", `row ${row} of ${txn}`)),
    h("div", "line-diff",
      live.map((line) => h("del", "", marked(line, candidate))),
      candidate.map((line) => h("ins", "", marked(line, live)))));
}

/**
 * Marks the fields of a message that the other side lacks, unless the two have nothing in common.
 * @param {string} line
 * @param {string[]} otherSide
 */
function marked(line, otherSide) {
  const [own, others] = [fields(line), new Set(otherSide.flatMap(fields))];
  const related = own.some((field) => others.has(field));
  return own.map((field) => (related && !others.has(field) ? h("mark", "", field) : field));
}

/** @param {string} line */
function fields(line) {
  return (line.length > longestLine ? `${line.slice(0, longestLine)}…` : line).split(/([{},]| (?=[{"]|key=))/);
}
