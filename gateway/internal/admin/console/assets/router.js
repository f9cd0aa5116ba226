// Which page an address names. Addresses are fragments, so the gateway serves one page and no path can clash with the API.

import { h } from "./lib/dom.js";
import { instancePage } from "./pages/instance/frame.js";
import { logsPage } from "./pages/logs.js";
import { newInstancePage } from "./pages/new.js";
import { overviewPage } from "./pages/overview.js";
import { pluginsPage } from "./pages/plugins.js";
import { previewPage } from "./pages/preview.js";
import { scriptPage } from "./pages/script/editor.js";
import { empty } from "./ui/messages.js";

/**
 * @typedef {object} Visit
 * @property {string[]} path
 * @property {URLSearchParams} query
 * @property {AbortSignal} signal aborts when the reader leaves the page
 * @property {import("./api/monitor.js").Monitor} monitor
 */
/** @typedef {{title: string, content: import("./lib/dom.js").Leaf[]}} Page */

/** @type {Map<string, (visit: Visit) => Page>} */
const pages = new Map([
  ["", overviewPage],
  ["instances", instancePage],
  ["new", newInstancePage],
  ["plugins", (visit) => (visit.path[1] === "script" ? scriptPage(visit) : pluginsPage(visit))],
  ["preview", previewPage],
  ["logs", logsPage],
]);

export function currentAddress() {
  const [path, query] = location.hash.replace(/^#\/?/, "").split("?", 2);
  return { path: path.split("/"), query: new URLSearchParams(query) };
}

/** @param {Visit} visit @returns {Page} */
export function pageFor(visit) {
  return pages.get(visit.path[0])?.(visit) ?? {
    title: "No such page",
    content: [empty("info", "No such page", "The address may be mistyped.", h("a", { class: "button", href: "#/" }, "Go to the overview"))],
  };
}
