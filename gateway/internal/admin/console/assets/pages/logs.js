import * as api from "../api/routes.js";
import { h } from "../lib/dom.js";
import { dateAndClock } from "../lib/format.js";
import { textInput } from "../ui/controls.js";
import { liveRegion, pageHead } from "../ui/layout.js";
import { empty } from "../ui/messages.js";

/** @import { LogRecord } from "../api/types.js" */
/** @import { Visit } from "../router.js" */

const tones = { info: "neutral", warn: "warning", error: "bad" };

/** @param {Visit} visit */
export function logsPage(visit) {
  return { title: "Logs", content: [pageHead("Logs", "What every gateway has logged lately"), logsCard(visit)] };
}

/** @param {Visit} visit @param {string} [instance] */
export function logsCard({ signal }, instance) {
  const search = textInput({ type: "search", placeholder: "Search", "aria-label": "Search the logs", oninput: () => records.redraw() });
  /** @type {HTMLSelectElement} */
  const level = h("select", { "aria-label": "Level", onchange: () => records.refresh() },
    h("option", { value: "info" }, "Everything"), h("option", { value: "warn" }, "Warnings and errors"), h("option", { value: "error" }, "Errors"));

  /** @param {LogRecord[]} all */
  function draw(all) {
    const sought = search.value.trim().toLowerCase();
    const found = all.map((record) => recordView(record, instance)).filter((view) => view.textContent?.toLowerCase().includes(sought));
    if (found.length) return h("ol", "log", found.reverse());
    return empty("lines", "No records", all.length ? "None of the newest records matches the search." : "A healthy gateway logs little, and keeps its records only until it restarts.");
  }

  const records = liveRegion("the logs", signal, () => api.logs({ instance, level: level.value }), draw);
  return h("section", "card", h("header", "", search, level, h("span", "muted small push", "Newest first")), records.element);
}

/** @param {LogRecord} record @param {string | undefined} shownInstance */
function recordView({ time, gateway, level, message, instance, fields }, shownInstance) {
  const pairs = Object.entries({ instance: shownInstance ? undefined : instance, ...fields, gateway });
  return h("li", { "data-key": time + gateway },
    h("time", { datetime: time }, dateAndClock(time)),
    h("span", `level toned ${tones[level]}`, level),
    h("span", "", h("strong", "", message), " ", pairs.map(([name, value]) => value && h("span", "pair", h("span", "column", name), " ", value, " "))));
}
