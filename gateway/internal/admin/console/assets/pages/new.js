// Creates an instance, from a form or from YAML.

import * as api from "../api/definitions.js";
import { session } from "../api/session.js";
import { h, replace } from "../lib/dom.js";
import { Draft } from "../lib/drafts.js";
import { writeButton, button, field, nameInput } from "../ui/controls.js";
import { ask } from "../ui/dialog.js";
import { Editor } from "../ui/editor.js";
import { findingList } from "../ui/findings.js";
import { pageHead } from "../ui/layout.js";
import { notice, prose, toast } from "../ui/messages.js";
import { saveDefinition } from "../ui/save.js";
import { definitionText, noAnswers } from "./new/answers.js";
import { instanceForm } from "./new/form.js";

const inFiles = "This gateway reads its instances from files only. Make a definition here, and save its YAML as `instances/NAME.yaml` beside " +
  "the gateway's configuration. To manage instances here, remove `definitions: files` from that configuration.";

/** @type {Draft<{answers: import("./new/answers.js").Answers, yaml?: string}>} yaml is set while that is shown in place of the form */
const draft = new Draft("new");

/** @param {import("../router.js").Visit} visit */
export function newInstancePage({ monitor, signal }) {
  const refusal = session.me.definitions === "files" && inFiles;
  const state = (!session.me.read_only && draft.read()) || { answers: noAnswers() };
  const { answers } = state;
  const problems = h("div");
  function keep() {
    replace(problems); // they are of what was there before
    if (!session.me.read_only) draft.keep(state);
  }
  const name = nameInput({ value: answers.name, placeholder: "shop", oninput() {
    answers.name = name.value;
    keep();
  } });
  const [body, view] = [h("div", "stack"), h("span")];

  /** @param {() => string} textNow @param {import("../ui/save.js").Saving["onRefused"]} onRefused */
  async function create(textNow, onRefused, force = false) {
    const [named, text] = [answers.name, textNow()];
    if (!name.reportValidity()) return;
    await saveDefinition(named, { text, revision: 0, old_stream: "ask", force }, { verb: "Create", force: () => create(textNow, onRefused, true), onRefused, onSaved() {
      draft.forget();
      toast("good", `Created ${named}`);
      monitor.watch(signal, () => monitor.find(named) && location.assign(`#/instances/${named}/${/^sinks:/m.test(text) ? "sinks" : ""}`));
      monitor.refresh();
    } });
  }

  /** No tables in a definition would mean all of them. */
  function formText() {
    if (!answers.allTables && !answers.tables.length) throw new Error("Pick at least one table, or choose every table.");
    return definitionText(answers);
  }

  function showForm() {
    const submit = () => {
      replace(problems);
      return create(formText, (findings, anyway) =>
        replace(problems, notice("bad", "Not created", findingList(findings.filter(({ level }) => level === "error")), anyway)));
    };
    const toYAML = () => switchTo(formText());
    replace(view, button("Edit as YAML", toYAML, { icon: "lines" }));
    replace(body, instanceForm(answers, keep), problems, h("div", "row", writeButton("Create", submit, { kind: "primary", refusal })));
  }

  /** @param {string} text */
  function showYAML(text) {
    const check = () => name.reportValidity() && editor.report(api.check(answers.name, editor.text));
    const submit = () => create(() => editor.text, (findings, anyway) => {
      editor.show(findings, anyway);
      toast("warning", "Not created", "Fix the errors under Checks first.");
    });
    /** @type {Editor} */
    const editor = new Editor({
      text,
      note: "Only `source.url` is required. The password is stored with the definition and never shown again.",
      actions: [writeButton("Check", check, { icon: "check" }), writeButton("Create", submit, { kind: "primary", refusal })],
      onEdit() {
        state.yaml = editor.text;
        keep();
      },
    });
    const toForm = () => editor.text === definitionText(answers) ? switchTo() : ask({
      title: "Go back to the form?",
      body: [prose("The form cannot show your edits of the YAML, so they are lost.")],
      confirm: "Discard my edits",
      kind: "danger",
      act: async () => () => switchTo(),
    });
    replace(view, button("Back to the form", toForm));
    replace(body, editor.element);
  }

  const show = () => (state.yaml === undefined ? showForm() : showYAML(state.yaml));

  /** @param {string} [yaml] */
  function switchTo(yaml) {
    state.yaml = yaml;
    keep();
    show();
    view.querySelector("button")?.focus();
  }

  show();
  return {
    title: "New instance",
    content: [
      pageHead("New instance", "An instance reads a server's changes into a stream, and can keep copies of its tables", view),
      refusal && notice("neutral", "Instances are files on this gateway", prose(refusal)),
      h("div", "narrow", field("Name", name, "Letters, digits, - and _. Its subjects begin with cdc.NAME.")),
      body,
    ],
  };
}
