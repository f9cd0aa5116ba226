// Shows the payload of a message that a plugin emitted. JSON is not parsed, so every digit stays as it was.

import { h } from "../lib/dom.js";

/** @import { Emit } from "../api/types.js" */

const briefText = 300;
const fullText = 10_000;

/** Characters that would not be seen, or would reorder the text around them. */
const unseen = /(?![\n\t])[\p{Cc}\p{Bidi_Control}]/gu;

/** @param {Emit} emit */
export function payloadSummary(emit) {
  return h("bdi", "", excerpt(emit, briefText));
}

/** @param {Emit} emit */
export function payloadView(emit) {
  return h("pre", "", excerpt(emit, fullText));
}

/** @param {Emit} emit @param {number} longest */
function excerpt({ message, base64 }, longest) {
  const text = base64 ? hexadecimal(base64, longest) : message;
  if (!text) return h("span", "special", "empty");
  return [
    base64 && [h("span", "special", "binary"), " "],
    text.slice(0, longest).replace(unseen, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`),
    text.length > longest && h("span", "special", "…"),
  ];
}

/** Reads only as much as gives more than the longest text. @param {string} base64 @param {number} longest */
function hexadecimal(base64, longest) {
  return Array.from(atob(base64.slice(0, 4 * Math.ceil(longest / 4))), (c) => c.charCodeAt(0).toString(16).padStart(2, "0")).join(" ");
}
