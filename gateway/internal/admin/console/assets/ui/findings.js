// What the gateway's checks found, each with its fix.

import { h } from "../lib/dom.js";
import { capitalised, plural } from "../lib/format.js";
import { icon } from "./icons.js";
import { prose } from "./messages.js";

/** @import { Finding } from "../api/types.js" */

const looks = /** @type {const} */ ({ ok: ["good", "check"], warning: ["warning", "alert"], error: ["bad", "close"] });

/** @param {Finding[]} findings */
export function verdict(findings) {
  const [errors, warnings] = ["error", "warning"].map((level) => findings.filter((finding) => finding.level === level).length);
  return h("span", `badge ${errors ? "bad" : warnings ? "warning" : "good"}`, errors ? plural(errors, "error") : warnings ? plural(warnings, "warning") : "All passed");
}

/** @param {Finding[]} findings @param {(line: number) => void} [goTo] shows a line of the definition */
export function findingList(findings, goTo) {
  /** @param {Finding} finding */
  function item({ level, what, fix, line }) {
    const [tone, picture] = looks[level];
    return h("li", "",
      h("span", { class: `toned ${tone}`, role: "img", "aria-label": level }, icon(picture)),
      h("div", "", prose(what), fix && h("pre", "", fix), line && goTo && h("button", { type: "button", class: "link", onclick: () => goTo(line) }, `Go to line ${line}`)));
  }
  return h("div", "findings", [...Map.groupBy(findings, ({ part }) => part)].map(([part, those]) => [h("h3", "", capitalised(part)), h("ul", "", those.map(item))]));
}
