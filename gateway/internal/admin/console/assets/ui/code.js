// A box for YAML or a script, with line numbers.

import { h, update } from "../lib/dom.js";

const leastLines = 18;

export class CodeBox {
  #text;
  #numbers = h("div", { class: "numbers", "aria-hidden": "true" });
  /** @type {Set<number | undefined>} */
  #wrong = new Set();

  /** @param {{label: string, text: string, readOnly?: boolean, onEdit: () => void}} options */
  constructor({ label, text, readOnly = false, onEdit }) {
    const oninput = () => {
      this.#numberLines();
      onEdit();
    };
    this.#text = h("textarea", { "aria-label": label, readonly: readOnly, spellcheck: "false", autocapitalize: "off", wrap: "off", oninput });
    this.element = h("div", "editor", this.#numbers, this.#text);
    this.text = text;
  }

  get text() {
    return this.#text.value;
  }

  set text(text) {
    this.#text.value = text;
    this.markWrong([]);
  }

  /** @param {(number | undefined)[]} lines */
  markWrong(lines) {
    this.#wrong = new Set(lines);
    this.#numberLines();
  }

  /** @param {number} line */
  selectLine(line) {
    const lines = this.text.split("\n").slice(0, line);
    const end = lines.join("\n").length;
    this.#text.focus();
    this.#text.setSelectionRange(end - lines[lines.length - 1].length, end);
  }

  #numberLines() {
    const lines = this.text.split("\n");
    this.#text.rows = Math.max(lines.length + 1, leastLines);
    update(this.#numbers, lines.map((_, i) => h("span", this.#wrong.has(i + 1) ? "wrong" : "", i + 1)));
  }
}
