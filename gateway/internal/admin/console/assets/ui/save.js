// Stores a definition, and asks what the gateway needs to know first.

import { define } from "../api/definitions.js";
import { Refusal } from "../api/http.js";
import { h } from "../lib/dom.js";
import { anyway, ask } from "./dialog.js";
import { prose } from "./messages.js";

/** @import { Consent, Definition } from "../api/definitions.js" */

/**
 * @typedef {object} Saving
 * @property {"Create" | "Save"} verb
 * @property {() => unknown} force saves what is typed by then, with force
 * @property {(stored: Definition) => void} onSaved
 * @property {(findings: import("../api/types.js").Finding[], anyway: Node | false) => void} onRefused anyway offers to save it all the same
 */

/** @param {string} name @param {Definition & Consent} edit @param {Saving} saving */
export async function saveDefinition(name, edit, saving) {
  (await attempt(name, edit, saving))();
}

/**
 * Returns what to do next, so that a dialog can close first.
 * @param {string} name @param {Definition & Consent} edit @param {Saving} saving
 * @returns {Promise<() => void>}
 */
async function attempt(name, edit, saving) {
  try {
    const stored = await define(name, edit);
    return () => saving.onSaved(stored);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    if (error.code === "old_stream") return () => askAboutStream(name, edit, saving, error);
    const { findings } = error;
    if (!findings) throw error;
    return () => saving.onRefused(findings, anyway(saving.verb, error, saving.force, edit.revision !== 0));
  }
}

/** @param {string} name @param {Definition & Consent} edit @param {Saving} saving @param {Refusal} refusal */
function askAboutStream(name, edit, saving, { message, canForce }) {
  /** @type {Consent} */
  let consent = {};
  /** @param {Consent} meaning @param {string} label @param {string} detail */
  const choice = (meaning, label, detail) => h("div", "option",
    h("label", "choice", h("input", { type: "radio", name: "stream", required: true, onchange: () => (consent = meaning) }), label), prose(detail));
  ask({
    title: `${name} has a stream already`,
    body: [
      // The lines after the first are for the command line.
      prose(message.split("\n")[0]),
      choice({ old_stream: "keep" }, "Go on from the old stream",
        "Its messages and consumers stay. A source that cannot go on from the old cursor begins at `source.start`, and what came before that is missed."),
      canForce && choice({ force: true }, "Leave the cursor where it is", "The instance waits, or halts, until the server has all that was read."),
      edit.revision === 0 && choice({ old_stream: "delete" }, "Begin anew", "The old stream is deleted for good, with its messages, consumers, dead letters and schema history."),
    ],
    confirm: saving.verb,
    act: () => attempt(name, { ...edit, ...consent }, saving),
  });
}
