// An instance's YAML beside what the gateway finds in it.

import { h, replace, update } from "../lib/dom.js";
import { capitalised, plural } from "../lib/format.js";
import { icon } from "./icons.js";
import { card } from "./layout.js";
import { empty, loading, prose } from "./messages.js";

/** @import { Finding, Findings } from "../api/types.js" */

const leastLines = 18;
const looks = /** @type {const} */ ({ ok: ["good", "check"], warning: ["warning", "alert"], error: ["bad", "close"] });

export class Editor {
  #text = h("textarea", { "aria-label": "Definition", spellcheck: "false", autocapitalize: "off", wrap: "off", oninput: () => this.#edited() });
  #numbers = h("div", { class: "numbers", "aria-hidden": "true" });
  #results = h("div", { "aria-live": "polite" });
  #verdict = h("span");
  /** @type {Finding[]} */
  #findings = [];
  #onEdit;

  /**
   * @param {object} options
   * @param {string} options.text
   * @param {boolean} [options.readOnly]
   * @param {import("../lib/dom.js").Child} options.actions
   * @param {string} options.note
   * @param {() => void} options.onEdit
   */
  constructor({ text, readOnly = false, actions, note, onEdit }) {
    this.#text.readOnly = readOnly;
    this.#onEdit = onEdit;
    this.text = text;
    this.element = h("div", "with-findings",
      card("Definition", actions, h("div", "editor", this.#numbers, this.#text), h("footer", "muted small", prose(note))),
      card("Checks", this.#verdict, this.#results));
  }

  get text() {
    return this.#text.value;
  }

  set text(text) {
    this.#text.value = text;
    this.#clearFindings();
    this.#numberLines();
  }

  /**
   * Shows the findings once they come, and returns whether none is an error.
   * @param {Promise<Findings>} coming
   */
  async report(coming) {
    replace(this.#verdict);
    replace(this.#results, loading("Checking"));
    const { ok, findings } = await coming.catch((error) => {
      this.#clearFindings();
      throw error;
    });
    this.#findings = findings;
    this.#numberLines();
    const [errors, warnings] = ["error", "warning"].map((level) => findings.filter((finding) => finding.level === level).length);
    replace(this.#verdict, h("span", `badge ${errors ? "bad" : warnings ? "warning" : "good"}`,
      errors ? plural(errors, "error") : warnings ? plural(warnings, "warning") : "All passed"));
    replace(this.#results, h("div", "findings", [...Map.groupBy(findings, ({ part }) => part)].map(([part, those]) =>
      [h("h3", "", capitalised(part)), h("ul", "", those.map((finding) => this.#findingView(finding)))])));
    return ok;
  }

  #clearFindings() {
    this.#findings = [];
    replace(this.#verdict);
    replace(this.#results, empty("check", "Not checked yet", "Check reads the definition, loads its plugins, and tests the server's login, grants and binlog settings."));
  }

  #edited() {
    this.#numberLines();
    this.#onEdit();
  }

  #numberLines() {
    const lines = this.text.split("\n");
    const wrong = new Set(this.#findings.map(({ line }) => line));
    this.#text.rows = Math.max(lines.length + 1, leastLines);
    update(this.#numbers, lines.map((_, i) => h("span", wrong.has(i + 1) ? "wrong" : "", i + 1)));
  }

  /** @param {Finding} finding */
  #findingView({ level, what, fix, line }) {
    const [tone, picture] = looks[level];
    return h("li", "",
      h("span", { class: `toned ${tone}`, role: "img", "aria-label": level }, icon(picture)),
      h("div", "", prose(what), fix && h("pre", "", fix), line && h("button", { class: "link", onclick: () => this.#selectLine(line) }, `Go to line ${line}`)));
  }

  /** @param {number} line */
  #selectLine(line) {
    const lines = this.text.split("\n").slice(0, line);
    const end = lines.join("\n").length;
    this.#text.focus();
    this.#text.setSelectionRange(end - lines[lines.length - 1].length, end);
  }
}
