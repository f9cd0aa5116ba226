import { diffLines } from "./diff.js";

/** For each line of base and for its end: the lines that an edit puts before it, and whether the edit keeps it. @param {string[]} base @param {string[]} edited */
function changes(base, edited) {
  const slots = [{ added: /** @type {string[]} */ ([]), kept: true }];
  for (const { kind, text } of diffLines(base, edited)) {
    const slot = slots[slots.length - 1];
    if (kind === "added") {
      slot.added.push(text);
    } else {
      slot.kept = kind === "same";
      slots.push({ added: [], kept: true });
    }
  }
  return slots;
}

/**
 * Applies two edits of one text. It returns undefined if both change the same line, each in its own way.
 * @param {string} base @param {string} mine @param {string} theirs
 */
export function merge(base, mine, theirs) {
  const lines = base.split("\n");
  const [a, b] = [mine, theirs].map((edited) => changes(lines, edited.split("\n")));
  const merged = [];
  for (let i = 0; i <= lines.length; i++) {
    const alike = a[i].added.join("\n") === b[i].added.join("\n");
    // What replaces a line comes after it.
    if (i > 0 && !a[i - 1].kept && !b[i - 1].kept && !alike) return undefined;
    const added = alike ? a[i].added : i > 0 && !a[i - 1].kept ? [...a[i].added, ...b[i].added] : [...b[i].added, ...a[i].added];
    merged.push(...added, ...(i < lines.length && a[i].kept && b[i].kept ? [lines[i]] : []));
  }
  return merged.join("\n");
}
