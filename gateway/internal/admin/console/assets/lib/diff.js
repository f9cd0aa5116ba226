/** @typedef {{kind: "same" | "removed" | "added", text: string}} Line */

/**
 * Compares two texts line by line, by their longest common subsequence.
 * @param {string[]} before
 * @param {string[]} after
 * @returns {Line[]}
 */
export function diffLines(before, after) {
  // Most edits are small, and the search takes the product of the lengths that are left.
  const shorter = Math.min(before.length, after.length);
  let [head, tail] = [0, 0];
  while (head < shorter && before[head] === after[head]) head++;
  while (head + tail < shorter && before.at(-1 - tail) === after.at(-1 - tail)) tail++;
  const same = (/** @type {string} */ text) => /** @type {Line} */ ({ kind: "same", text });
  return [
    ...before.slice(0, head).map(same),
    ...search(before.slice(head, before.length - tail), after.slice(head, after.length - tail)),
    ...before.slice(before.length - tail).map(same),
  ];
}

/** @param {string[]} before @param {string[]} after */
function search(before, after) {
  // common(i, j) is the length of that subsequence for before[i:] and after[j:].
  const width = after.length + 1;
  const lengths = new Uint16Array((before.length + 1) * width);
  const common = (/** @type {number} */ i, /** @type {number} */ j) => lengths[i * width + j];
  for (let i = before.length - 1; i >= 0; i--) {
    for (let j = after.length - 1; j >= 0; j--) {
      lengths[i * width + j] = before[i] === after[j] ? common(i + 1, j + 1) + 1 : Math.max(common(i + 1, j), common(i, j + 1));
    }
  }

  /** @type {Line[]} */
  const lines = [];
  for (let i = 0, j = 0; i < before.length || j < after.length; ) {
    if (before[i] === after[j]) {
      lines.push({ kind: "same", text: before[i++] });
      j++;
    } else if (j === after.length || (i < before.length && common(i + 1, j) >= common(i, j + 1))) {
      lines.push({ kind: "removed", text: before[i++] });
    } else {
      lines.push({ kind: "added", text: after[j++] });
    }
  }
  return lines;
}
