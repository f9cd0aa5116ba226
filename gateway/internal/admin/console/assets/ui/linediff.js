import { h } from "../lib/dom.js";
import { plural } from "../lib/format.js";

/** @import { Line } from "../lib/diff.js" */

const context = 3;
const tags = /** @type {const} */ ({ same: "span", removed: "del", added: "ins" });

/**
 * Shows the lines that differ among their neighbours, and counts the rest.
 * @param {Line[]} lines
 */
export function lineDiff(lines) {
  const box = h("div", "line-diff");
  let passed = 0;
  const countPassed = () => {
    if (passed) box.append(h("span", "passed", plural(passed, "unchanged line")));
    passed = 0;
  };
  lines.forEach((line, i) => {
    if (lines.slice(Math.max(0, i - context), i + context + 1).every(({ kind }) => kind === "same")) {
      passed++;
    } else {
      countPassed();
      box.append(h(tags[line.kind], "", line.text));
    }
  });
  countPassed();
  return box;
}
