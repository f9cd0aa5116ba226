// An instance's YAML beside what the gateway finds in it.

import { h, replace } from "../lib/dom.js";
import { CodeBox } from "./code.js";
import { findingList, verdict } from "./findings.js";
import { card } from "./layout.js";
import { empty, loading, prose } from "./messages.js";

/** @import { Finding, Findings } from "../api/types.js" */

export class Editor {
  #code;
  #results = h("div", { "aria-live": "polite" });
  #verdict = h("span");
  #offer = h("div");

  /**
   * @param {object} options
   * @param {string} options.text
   * @param {boolean} [options.readOnly]
   * @param {import("../lib/dom.js").Child} options.actions
   * @param {string} options.note
   * @param {() => void} options.onEdit
   */
  constructor({ text, readOnly, actions, note, onEdit }) {
    this.#code = new CodeBox({ label: "Definition", text, readOnly, onEdit: () => {
      replace(this.#offer);
      onEdit();
    } });
    this.#clearFindings();
    this.element = h("div", "with-findings",
      card("Definition", actions, this.#code.element, h("footer", "muted small", prose(note))),
      card("Checks", this.#verdict, this.#results, this.#offer));
  }

  get text() {
    return this.#code.text;
  }

  set text(text) {
    this.#code.text = text;
    this.#clearFindings();
  }

  /** Shows the findings once they come. @param {Promise<Findings>} coming */
  async report(coming) {
    this.#clearFindings();
    replace(this.#results, loading("Checking"));
    const { findings } = await coming.catch((error) => {
      this.#clearFindings();
      throw error;
    });
    this.show(findings);
  }

  /** @param {Finding[]} findings @param {Node | false} [offer] is about the text as it is now, and goes at the next edit */
  show(findings, offer) {
    this.#code.markWrong(findings.map(({ line }) => line));
    replace(this.#verdict, verdict(findings));
    replace(this.#offer, offer);
    replace(this.#results, findingList(findings, (line) => this.#code.selectLine(line)));
  }

  #clearFindings() {
    replace(this.#offer);
    replace(this.#verdict);
    replace(this.#results, empty("check", "Not checked yet", "Check reads the definition, loads its plugins, and tests the server's login, grants and binlog settings."));
  }
}
