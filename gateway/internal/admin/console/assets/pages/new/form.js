// The steps from a server's address to a sink, which need no YAML.

import * as api from "../../api/definitions.js";
import { session } from "../../api/session.js";
import { h, replace } from "../../lib/dom.js";
import { field, textInput, writeButton } from "../../ui/controls.js";
import { findingList, verdict } from "../../ui/findings.js";
import { card } from "../../ui/layout.js";
import { failure, loading, prose } from "../../ui/messages.js";
import { sinkFields } from "../../ui/sink-fields.js";
import { sourceText } from "./answers.js";
import { maskPicker, tablePicker } from "./tables.js";

/** @import { Answers } from "./answers.js" */

/** Stands for the instance's name in a check that is made before it has one. */
const unnamed = "new-instance";

/** @param {number} number @param {string} title @param {import("../../lib/dom.js").Child} note @param {Node[]} content */
function step(number, title, note, ...content) {
  return card([h("span", { class: "step-number", "aria-hidden": "true" }, number), title], note, h("div", "padded stack tight", content));
}

/** @param {Answers} answers is changed in place @param {() => void} onEdit */
export function instanceForm(answers, onEdit) {
  const [outcome, findings, tables, masks] = [h("span"), h("div", { "aria-live": "polite" }), h("div"), h("div")];
  let attempt = 0;

  function disconnect() {
    attempt++;
    replace(outcome);
    replace(findings);
    for (const box of [tables, masks]) replace(box, h("p", "muted", "Connect to the source to choose from its tables."));
  }

  async function connect() {
    disconnect();
    const [own, text] = [attempt, sourceText(answers)];
    const name = /^[\w-]{1,64}$/.test(answers.name) ? answers.name : unnamed;
    replace(findings, loading("Checking"));
    try {
      const found = await api.check(name, text);
      // The checks say why a source that has failed them cannot be read.
      const known = await api.sourceTables(name, text).catch((error) => (found.ok ? Promise.reject(error) : undefined));
      if (own !== attempt) return;
      replace(outcome, verdict(found.findings));
      replace(findings, findingList(found.findings.filter(({ part, level }) => part !== "configuration" || level !== "ok")));
      if (known) showTables(known);
    } catch (error) {
      if (own === attempt) replace(findings, failure("Could not check the source", error));
    }
  }

  /** @param {api.SourceTable[]} known */
  function showTables(known) {
    const picker = maskPicker(answers, known, onEdit);
    replace(masks, picker.element);
    replace(tables, tablePicker(answers, known, () => {
      picker.refresh();
      onEdit();
    }));
    answers.connected = true;
    onEdit();
  }

  /** @param {"address" | "user" | "password"} key @param {import("../../lib/dom.js").Attributes} attributes */
  function sourceInput(key, attributes) {
    const input = textInput({ ...attributes, onkeydown: (event) => event.key !== "Enter" || connectButton.click(), oninput() {
      Object.assign(answers, { [key]: input.value, connected: false });
      disconnect();
      onEdit();
    } });
    input.value = answers[key];
    return input;
  }

  const connectButton = writeButton("Connect", connect, { icon: "database" });
  const snapshot = h("input", { type: "checkbox", checked: answers.snapshot, onchange() {
    answers.snapshot = snapshot.checked;
    onEdit();
  } });
  const sink = sinkFields(answers.sink, () => {
    answers.sink = sink.value();
    onEdit();
  });

  if (answers.connected) connect();
  else disconnect();
  return h("div", "stack",
    step(1, "Source", outcome,
      h("div", "fields",
        field("Address", sourceInput("address", { placeholder: "127.0.0.1:3306" })),
        field("User", sourceInput("user", { placeholder: "cdc" })),
        field("Password", sourceInput("password", { type: "password", autocomplete: "new-password" })),
        connectButton),
      h("p", "muted small", "This is a MySQL or MariaDB server, as the gateway reaches it. Connect tests its login, grants and binlog settings, and changes nothing."),
      findings),
    step(2, "Tables", null, tables,
      h("label", "choice", snapshot, "Also put the rows that exist now into the stream. A sink gets them either way.")),
    step(3, "Masks", h("span", "muted small", "Optional"), ...(session.me.inherits_plugins
      ? [prose("This gateway gives every instance the plugins of its `defaults` block. Masks of your own would replace those, so write the whole list in the YAML.")]
      : [h("p", "muted small", "A masked value reaches neither the stream nor a sink."), masks])),
    step(4, "Sink", h("span", "muted small", "Optional"), sink.element));
}
