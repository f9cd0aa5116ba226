// Stores a script. It first asks if that would change a running instance, or replace someone else's work.

import { Refusal } from "../../api/http.js";
import * as api from "../../api/scripts.js";
import { diffLines } from "../../lib/diff.js";
import { shortDigest } from "../../lib/format.js";
import { ask } from "../../ui/dialog.js";
import { lineDiff } from "../../ui/linediff.js";
import { prose } from "../../ui/messages.js";

/**
 * @param {{name: string, file: string, text: string, base?: string}} edit base is the digest of the version that may be replaced
 * @param {string[]} users the instances that run the plugin
 * @param {(error: unknown) => boolean} showErrors shows a failure in the editor, if it belongs there
 * @param {(sha256: string) => void} onSaved
 */
export async function saveScript(edit, users, showErrors, onSaved) {
  const { name, file, text, base } = edit;
  const newest = await api.storedDigest(name);
  const replaces = newest && newest !== base;

  /** @param {boolean} force */
  async function push(force) {
    try {
      const { current = "" } = await api.push(name, file, text, { replaces: newest ?? "none", force });
      onSaved(current);
    } catch (error) {
      if (!showErrors(error)) throw error;
    }
  }

  if (!replaces && !users.length) return push(false);
  ask({
    title: !replaces ? `Save ${name}?` : base ? `Someone else has changed ${name}` : `A plugin is already named ${name}`,
    body: [
      ...(replaces ? await comparison(name, newest, text) : []),
      users.length > 0 && prose(`Your script takes over between two transactions in ${users.join(", ")}.`),
    ],
    confirm: replaces ? "Replace" : "Save",
    kind: replaces ? "danger" : "primary",
    act: push,
  });
}

/** @param {string} name @param {string} sha256 @param {string} text */
async function comparison(name, sha256, text) {
  const intro = `Saving replaces the version \`${shortDigest(sha256)}\``;
  try {
    const theirs = await api.script(name, sha256);
    return [prose(`${intro}. Its lines are marked −, and yours +.`), lineDiff(diffLines(theirs.text.split("\n"), text.split("\n")))];
  } catch (error) {
    if (error instanceof Refusal && error.code === "refused") return [prose(`${intro}, which is a WebAssembly module.`)];
    throw error;
  }
}
