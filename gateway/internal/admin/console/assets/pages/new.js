import * as api from "../api/definitions.js";
import { session } from "../api/session.js";
import { h } from "../lib/dom.js";
import { writeButton, field, nameInput } from "../ui/controls.js";
import { Editor } from "../ui/editor.js";
import { pageHead } from "../ui/layout.js";
import { notice, prose, toast } from "../ui/messages.js";

const starter = `source:
  url: mysql://cdc:PASSWORD@127.0.0.1:3306
  start: now    # or snapshot, to begin with the rows that exist

# Without this, every table is captured.
# tables:
#   include: ['shop\\..*']

# plugins:
#   - use: mask
#     with:
#       columns: { 'shop.user.email': redact }
`;

const inFiles = "This gateway reads its instances from files. Check a definition here, then save it as `instances/NAME.yaml` beside " +
  "the gateway's configuration. To manage instances here, set `definitions: nats` in that configuration.";

/** What was typed outlasts a look at another page. */
let draft = { name: "", text: starter };

/** @param {import("../router.js").Visit} visit */
export function newInstancePage({ monitor, signal }) {
  const refusal = session.me.definitions === "files" && inFiles;
  const name = nameInput({ value: draft.name, placeholder: "shop", oninput: onEdit });
  const editor = new Editor({
    text: draft.text,
    note: "Only `source.url` is required. The password is stored with the definition and never shown again.",
    actions: [writeButton("Check", check, { icon: "check" }), writeButton("Create", create, { kind: "primary", refusal })],
    onEdit,
  });

  function onEdit() {
    draft = { name: name.value, text: editor.text };
  }

  async function check() {
    if (name.reportValidity()) await editor.report(api.check(draft.name, draft.text));
  }

  async function create() {
    const { name: named, text } = draft;
    if (!name.reportValidity()) return;
    if (!(await editor.report(api.validate(named, text)))) return toast("warning", "Not created", "Fix the errors under Checks first.");
    await api.define(named, { text, revision: 0 });
    draft = { name: "", text: starter };
    toast("good", `Created ${named}`);
    monitor.watch(signal, () => monitor.find(named) && location.assign(`#/instances/${named}`));
    monitor.refresh();
  }

  return {
    title: "New instance",
    content: [
      pageHead("New instance", "An instance reads a server's binlog into a stream of its own"),
      refusal && notice("neutral", "Instances are files on this gateway", prose(refusal)),
      h("div", "narrow", field("Name", name, "Letters, digits, - and _. Its subjects begin with cdc.NAME.")),
      editor.element,
    ],
  };
}
