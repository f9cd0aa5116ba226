// Writes a script, tries it on live traffic, and stores it as a plugin.

import { addToDefinition } from "../../api/definitions.js";
import { Refusal, withQuery } from "../../api/http.js";
import * as api from "../../api/scripts.js";
import { session } from "../../api/session.js";
import { h, replace, update } from "../../lib/dom.js";
import { Draft } from "../../lib/drafts.js";
import { shortDigest } from "../../lib/format.js";
import { CodeBox } from "../../ui/code.js";
import { button, field, nameInput, readOnlyReason } from "../../ui/controls.js";
import { ask } from "../../ui/dialog.js";
import { findingList } from "../../ui/findings.js";
import { card, pageHead } from "../../ui/layout.js";
import { command, empty, failure, loading, notice, prose, reasonOf, toast } from "../../ui/messages.js";
import { whyNotEditable } from "../instance/definition.js";
import { usersOf } from "../plugins.js";
import { saveScript } from "./save.js";
import { trialCard } from "./trial.js";

/** @import { Script } from "../../api/scripts.js" */
/** @import { Finding, Instance } from "../../api/types.js" */
/** @import { Visit } from "../../router.js" */
/** @typedef {{name: string, text: string, base?: string}} Edit base is the digest of the version that it began with */

const starter = String.raw`// The tables that the script takes. Without this, it takes all.
// export const tables = 'shop\\.user';

// The columns that it adds, renames or drops.
// export const columns = { add: { domain: 'varchar(255)' } };

// This is called for each changed row.
export default function (change: Change) {
  // change.rows has change.before and change.after.
  for (const row of change.rows) {
    if (row.email) row.email = row.email.toLowerCase();
  }
  // change.drop() leaves the change out.
  // The preview shows what console.log() prints.
}
`;

/** @param {Visit} visit */
export function scriptPage(visit) {
  const name = visit.query.get("name") ?? "";
  const title = name ? `Script ${name}` : "New script";
  const head = pageHead(title, "Try it on live traffic, then save it as a plugin", h("a", { class: "button", href: "#/plugins" }, "All plugins"));
  if (session.me.read_only) return { title, content: [head, h("div", "card", empty("lock", "Scripts are hidden", `A script may hold a secret. ${readOnlyReason}`))] };

  const box = h("div", "stack", loading());
  let shown = new AbortController();
  async function load() {
    shown.abort();
    shown = new AbortController();
    try {
      replace(box, editing({ ...visit, signal: AbortSignal.any([visit.signal, shown.signal]) }, name, name ? await api.script(name) : undefined, load));
    } catch (error) {
      replace(box, failure(`${name} cannot be opened`, error), !(error instanceof Refusal && error.code === "refused") && h("div", "", button("Try again", load)));
    }
  }
  load();
  return { title, content: [head, box] };
}

/**
 * @param {Visit} visit
 * @param {string} storedName is empty for a new script
 * @param {Script | undefined} stored
 * @param {() => Promise<void>} reload
 */
function editing(visit, storedName, stored, reload) {
  const { monitor, signal } = visit;
  const draft = draftOf(storedName);
  const refusal = !!stored?.imports && `It was pushed with other files: ${stored.imports.join(", ")}. It cannot be previewed or saved here, since they would be missing.`;
  const kept = refusal ? undefined : draft.read();
  let base = kept?.base ?? stored?.sha256;
  const name = nameInput({ value: kept?.name ?? storedName, placeholder: "tidy", oninput: onEdit });
  const code = new CodeBox({ label: "Script", text: kept?.text ?? stored?.text ?? starter, readOnly: !!refusal, onEdit });
  const [actions, problems, offer] = [h("div", "row"), h("div"), h("div")];
  const file = () => stored?.file ?? `${name.checkValidity() ? name.value : "untitled"}.ts`;
  const isEdited = () => (stored ? code.text !== stored.text : code.text !== starter || name.value !== "");
  const trial = trialCard(visit, { stored: storedName, current: () => ({ file: file(), text: code.text }), refusal, showErrors, onChoice: drawOffer });

  function onEdit() {
    if (isEdited()) {
      draft.keep({ name: name.value, text: code.text, base });
    } else {
      draft.forget();
      base = stored?.sha256;
    }
    const unedited = !isEdited() && "Nothing is edited.";
    update(actions,
      h("span", { class: "badge warning", hidden: !isEdited() }, "Not saved"),
      button("Discard", askToDiscard, { kind: "quiet", refusal: refusal || unedited }),
      button("Save", save, { kind: "primary", refusal: refusal || (!!stored && unedited) }));
    trial.redraw();
    drawOffer();
  }

  const askToDiscard = () => ask({
    title: "Discard your edits?",
    body: [prose(stored ? "The newest stored version takes their place." : "The starter takes their place.")],
    confirm: "Discard",
    kind: "danger",
    act: () => {
      draft.forget();
      return reload();
    },
  });

  /** Shows the errors that name a line of the script, and returns whether there are any. @param {unknown} [error] */
  function showErrors(error) {
    const findings = error ? errorsIn(file(), error) : [];
    code.markWrong(findings.map(({ line }) => line));
    replace(problems, findings.length > 0 && h("div", { role: "alert" }, findingList(findings, (line) => code.selectLine(line))));
    return findings.length > 0;
  }

  function save() {
    if (!stored && !name.reportValidity()) return;
    showErrors();
    const edit = { name: name.value, file: file(), text: code.text, base };
    return saveScript(edit, usersOf(edit.name, monitor.instances), showErrors, (sha256) => {
      toast("good", `Saved ${edit.name} as ${shortDigest(sha256)}`);
      // What was typed meanwhile stays, as an edit of the new version.
      draft.forget();
      if (code.text !== edit.text) draftOf(edit.name).keep({ name: edit.name, text: code.text, base: sha256 });
      if (signal.aborted) return;
      if (!stored) return location.replace(withQuery("#/plugins/script", { name: edit.name, instance: trial.instance()?.name }));
      [stored, base] = [{ ...stored, sha256, text: edit.text }, sha256];
      onEdit();
    });
  }

  function drawOffer() {
    const instance = trial.instance();
    update(offer, stored && !isEdited() && instance && !usersOf(storedName, [instance]).length && offerToAdd(storedName, instance, monitor.refresh));
  }

  onEdit();
  monitor.watch(signal, drawOffer);
  return [
    refusal && notice("neutral", "Read-only here", prose(`${refusal} Change the files, and push them again:`), command(`sluice plugin push ${file()} --name ${storedName}`)),
    offer,
    h("div", "script-editor",
      card(stored ? file() : "Script", actions, !stored && h("div", "padded script-name", field("Name", name)), problems, code.element,
        h("footer", "muted small", prose("TypeScript or JavaScript, without imports. Types are not checked. Your edits are kept until this tab closes."))),
      trial.element),
  ];
}

/** @param {string} name @returns {Draft<Edit>} */
function draftOf(name) {
  return new Draft(`script.${name}`);
}

/** The parts of a failure, if one of them names a line of the file. @param {string} file @param {unknown} error @returns {Finding[]} */
function errorsIn(file, error) {
  const findings = reasonOf(error).split("\n").map((what) =>
    /** @type {Finding} */ ({ part: "errors", level: "error", what, line: parseInt(what.split(`${file}:`).slice(1).find((rest) => /^\d/.test(rest)) ?? "") || undefined }));
  return findings.some(({ line }) => line) ? findings : [];
}

/** @param {string} name @param {Instance} instance @param {() => void} onAdded */
function offerToAdd(name, instance, onAdded) {
  const askToAdd = () => ask({
    title: `Add ${name} to ${instance.name}?`,
    body: [prose("It goes last in the instance's chain, where the preview runs it. From the next transaction on, every output and sink gets the rows as it leaves them, and sinks copy its tables again.")],
    confirm: "Add",
    act: async (force) => {
      await addToDefinition(instance.name, { plugins: [{ use: `store:${name}` }] }, force);
      toast("good", `Added ${name} to ${instance.name}`);
      onAdded();
    },
  });
  const elsewhere = whyNotEditable(instance, `Add \`use: store:${name}\` under \`plugins\``);
  return notice("busy", `${instance.name} does not run ${name} yet`, elsewhere ? prose(elsewhere) : button(`Add to ${instance.name}`, askToAdd, { icon: "plus", kind: "primary" }));
}
