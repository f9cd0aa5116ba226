import { Refusal } from "../../api/http.js";
import * as api from "../../api/definitions.js";
import { session } from "../../api/session.js";
import { h, replace, update } from "../../lib/dom.js";
import { writeButton, button, field, textInput } from "../../ui/controls.js";
import { ask } from "../../ui/dialog.js";
import { Editor } from "../../ui/editor.js";
import { failure, loading, notice, prose, toast } from "../../ui/messages.js";

/** @import { Definition } from "../../api/definitions.js" */
/** @import { Instance } from "../../api/types.js" */
/** @import { Visit } from "../../router.js" */

/** @type {Map<string, Definition>} unsaved edits by instance, which outlast a look at another page */
const drafts = new Map();

/**
 * Says where to make a change that the console cannot, if it cannot.
 * @param {Instance} instance
 * @param {string} change
 */
export function whyNotEditable({ defined_in, file }, change) {
  if (defined_in === "nats") return false;
  const where = defined_in === "file" ? `${change} in \`${file}\`, and the gateway follows at once.` : "This instance comes from `--source`.";
  return `${where} To manage instances here, set \`definitions: nats\` in the gateway's configuration.`;
}

/** @param {Visit} visit @param {Instance} instance */
export function definitionTab(visit, instance) {
  const box = h("div", "stack", loading());
  const load = () => api.definition(instance.name).then(
    (stored) => replace(box, editing(visit, instance, stored, load)),
    (error) => replace(box, failure("Could not load the definition", error), h("div", "", button("Try again", load))));
  load();
  return box;
}

/**
 * @param {Visit} visit
 * @param {Instance} instance
 * @param {Definition} stored
 * @param {() => Promise<void>} reload
 * @returns {import("../../lib/dom.js").Leaf[]}
 */
function editing({ monitor }, instance, stored, reload) {
  const { name } = instance;
  const refusal = whyNotEditable(instance, "Edit the definition");
  const actions = h("div", "row");
  const editor = new Editor({
    text: drafts.get(name)?.text ?? stored.text,
    readOnly: session.me.read_only || !!refusal,
    actions,
    note: "Secrets are shown as `***`. Leave that in place to keep one.",
    onEdit,
  });

  function onEdit() {
    if (editor.text === stored.text) drafts.delete(name);
    else drafts.set(name, { text: editor.text, revision: (drafts.get(name) ?? stored).revision });
    const draft = drafts.get(name);
    update(actions,
      h("span", { class: "badge warning", hidden: !draft }, "Not saved"),
      button("Discard", discard, { kind: "quiet", refusal: refusal || (!draft && "Nothing is edited.") }),
      writeButton("Check", () => editor.report(api.check(name, draft?.text)), { icon: "check" }),
      writeButton("Save", save, { kind: "primary", refusal: refusal || (!draft && "Nothing is edited.") }));
  }

  function discard() {
    drafts.delete(name);
    return reload();
  }

  async function save() {
    const draft = /** @type {Definition} */ (drafts.get(name));
    if (!(await editor.report(api.validate(name, draft.text)))) return toast("warning", "Not saved", "Fix the errors under Checks first.");
    stored = await api.define(name, draft).catch((error) => {
      throw error instanceof Refusal && error.code === "conflict" ? new Error(`${error.message}. Copy your edits first: Discard loads the newest.`) : error;
    });
    // What was typed meanwhile stays, as an edit of the new revision.
    if (editor.text === draft.text) editor.text = stored.text;
    drafts.delete(name);
    onEdit();
    toast("good", `Saved ${name}`);
    monitor.refresh();
  }

  onEdit();
  return [
    refusal && notice("neutral", "Read-only here", prose(refusal)),
    editor.element,
    !refusal && h("section", "card padded row",
      h("div", "", h("h2", "", "Delete this instance"), h("p", "muted", "It stops, and its definition is forgotten. Its stream and cursor are kept.")),
      h("div", "push", writeButton("Delete", () => askToDelete(name)))),
  ];
}

/** @param {string} name */
function askToDelete(name) {
  const typed = textInput({ required: true });
  ask({
    title: `Delete ${name}?`,
    body: [prose("No more changes are read. Consumers can still read what the stream holds."), field(`Type ${name} to confirm`, typed)],
    confirm: "Delete",
    kind: "danger",
    act: async () => {
      if (typed.value.trim() !== name) throw new Error(`That is not ${name}.`);
      await api.deleteInstance(name);
      drafts.delete(name);
      toast("good", `Deleted ${name}`);
      location.hash = "#/";
    },
  });
}
