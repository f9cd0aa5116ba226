import * as api from "../../api/definitions.js";
import { Refusal } from "../../api/http.js";
import { session } from "../../api/session.js";
import { diffLines } from "../../lib/diff.js";
import { h, replace, update } from "../../lib/dom.js";
import { Draft } from "../../lib/drafts.js";
import { merge } from "../../lib/merge.js";
import { writeButton, button, field, textInput } from "../../ui/controls.js";
import { ask } from "../../ui/dialog.js";
import { Editor } from "../../ui/editor.js";
import { card } from "../../ui/layout.js";
import { lineDiff } from "../../ui/linediff.js";
import { failure, loading, notice, prose, toast } from "../../ui/messages.js";
import { saveDefinition } from "../../ui/save.js";

/** @import { Definition } from "../../api/definitions.js" */
/** @import { Instance } from "../../api/types.js" */
/** @import { Visit } from "../../router.js" */

/** @type {(name: string) => Draft<{text: string, base: Definition}>} an unsaved edit, and what it is an edit of */
const draftOf = (name) => new Draft(`definition.${name}`);

/**
 * Says where to make a change that the console cannot, if it cannot.
 * @param {Instance} instance
 * @param {string} change
 */
export function whyNotEditable({ defined_in, file }, change) {
  if (defined_in === "nats") return false;
  if (defined_in === "file") return `${change} in \`${file}\`, and the gateway follows at once.`;
  return "This instance comes from `--source`, so it changes only with the command that starts the gateway. An instance that you create here can be changed here.";
}

/** Shows the unsaved edit of an instance that is gone, so that it can be copied. @param {string} name */
export function leftDraft(name) {
  const kept = !session.me.read_only && draftOf(name).read();
  return kept && card("Your unsaved definition", null, h("pre", "padded", kept.text));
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
  const [draft, readOnly] = [draftOf(name), session.me.read_only || !!refusal];
  let { text, base } = (!readOnly && draft.read()) || { text: stored.text, base: stored };
  const [actions, conflict] = [h("div", "row"), h("div")];
  const editor = new Editor({ text, readOnly, actions, onEdit, note: "Secrets are shown as `***`. Leave that in place to keep one." });

  function onEdit() {
    text = editor.text;
    const edited = text !== base.text;
    if (edited) draft.keep({ text, base });
    else if (!readOnly) draft.forget();
    const unedited = refusal || (!edited && "Nothing is edited.");
    update(actions,
      h("span", { class: "badge warning", hidden: !edited }, "Not saved"),
      button("Discard", discard, { kind: "quiet", refusal: unedited }),
      writeButton("Check", () => editor.report(api.check(name, refusal ? undefined : text)), { icon: "check" }),
      writeButton("Save", () => save(false), { kind: "primary", refusal: unedited }));
  }

  function discard() {
    draft.forget();
    return reload();
  }

  /** @param {Definition} newest @param {string} edit */
  function rebase(newest, edit) {
    base = { text: newest.text, revision: newest.revision };
    editor.text = edit;
    replace(conflict);
    onEdit();
  }

  /** @param {boolean} force */
  async function save(force) {
    const sent = text;
    try {
      await saveDefinition(name, { text: sent, revision: base.revision, force }, {
        verb: "Save",
        force: () => save(true),
        onSaved(saved) {
          // What was typed meanwhile stays, as an edit of the new revision.
          rebase(saved, text === sent ? saved.text : text);
          if (saved.findings) editor.show(saved.findings);
          toast("good", `Saved ${name}`);
          monitor.refresh();
        },
        onRefused(findings, anyway) {
          editor.show(findings, anyway);
          toast("warning", "Not saved", "Fix the errors under Checks first.");
        },
      });
    } catch (error) {
      if (!(error instanceof Refusal && error.code === "conflict")) throw error;
      showConflict(await api.definition(name));
      conflict.scrollIntoView({ block: "nearest" });
    }
  }

  /** @param {Definition} newest */
  function showConflict(newest) {
    const theirs = newest.text;
    const difference = (/** @type {string} */ title, /** @type {string} */ edit) => h("div", "stack tight",
      h("h3", "", title), edit === base.text ? h("p", "muted", "Only a hidden value differs.") : lineDiff(diffLines(base.text.split("\n"), edit.split("\n"))));
    function mergeBoth() {
      const merged = merge(base.text, text, theirs);
      if (merged === undefined) throw new Error("Both changed the same line. Keep your text, and copy into it what you need of theirs.");
      rebase(newest, merged);
    }
    replace(conflict, card("Someone else has changed this definition",
      [button("Merge both", mergeBoth, { kind: "primary" }), button("Keep mine", () => rebase(newest, text)), button("Take theirs", discard)],
      h("div", { class: "padded halves conflict", role: "alert" }, difference("Their change", theirs), difference("Your change", text)),
      h("p", "padded muted small", "Your text is not saved. Choose how to go on, look at the result, and then save.")));
  }

  if (base.text === stored.text) rebase(stored, text);
  else showConflict(stored);
  onEdit();
  return [
    refusal && notice("neutral", "Read-only here", prose(refusal)),
    conflict,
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
      draftOf(name).forget();
      toast("good", `Deleted ${name}`);
      location.hash = "#/";
    },
  });
}
