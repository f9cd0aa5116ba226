// Compares a table with what the stream adds up to, or with a sink's target, and repairs what differs.

import * as api from "../../api/delivery.js";
import { withQuery } from "../../api/http.js";
import { h, replace, update } from "../../lib/dom.js";
import { count, plural } from "../../lib/format.js";
import { tableName } from "../../ui/change.js";
import { writeButton, button, field, select, textInput } from "../../ui/controls.js";
import { ask } from "../../ui/dialog.js";
import { card, table } from "../../ui/layout.js";
import { badge, empty, failure, notice, prose } from "../../ui/messages.js";
import { capturedTables, parseTable } from "../../ui/table-choice.js";

/** @import { Instance, Report, Verification, VerifyEvent } from "../../api/types.js" */

const kinds = /** @type {const} */ ({ missing: "bad", extra: "warning", different: "warning" });

/**
 * Leads to the Verify tab, with some choices made.
 * @param {string} instance
 * @param {{table?: string, sink?: string, source?: string}} choices
 * @param {import("../../ui/controls.js").Look} look
 */
export function verifyButton(instance, choices, look) {
  return writeButton("Verify", () => location.assign(withQuery(`#/instances/${instance}/verify`, choices)), { icon: "check", ...look });
}

/** @param {import("../../router.js").Visit} visit @param {Instance} instance */
export function verifyTab(visit, { name }) {
  const choices = choiceFields(visit, name);
  const [controls, result] = [h("div", "row"), h("div")];
  const form = h("form", { class: "card padded fields", onsubmit: (event) => event.preventDefault() }, choices.fields, controls);
  // Enter in a field does what the button does.
  form.onkeydown = ({ key, target }) => void (key === "Enter" && target instanceof HTMLInputElement && !running && controls.querySelector("button")?.click());
  /** @type {AbortController | undefined} */
  let running;

  function drawControls() {
    update(controls, running
      ? button("Stop", () => running?.abort(), { icon: "pause" })
      : writeButton("Compare", () => void (form.reportValidity() && compare(choices.value())), { icon: "check", kind: "primary" }));
  }

  /** @param {Verification} order */
  async function compare(order) {
    const { signal } = (running = new AbortController());
    drawControls();
    update(result, progressView(order, { type: "progress" }));
    try {
      for await (const event of api.verify(name, order, AbortSignal.any([visit.signal, signal]))) {
        if (event.type === "progress") update(result, progressView(order, event));
        else if (event.report) replace(result, reportView(name, order, event.report, event.repair, () => askToRepair(order)));
      }
      signal.throwIfAborted();
    } catch (error) {
      replace(result, signal.aborted ? empty("pause", "Stopped", "The comparison has no result.") : h("div", "padded", failure("The comparison failed", error)));
    }
    running = undefined;
    drawControls();
  }

  /** @param {Verification} order */
  const askToRepair = (order) => ask({
    title: `Repair ${tableName(order.table)}?`,
    body: [prose(order.sink
      ? `The table is compared again. What differs is written to the target of \`${order.sink}\`, and rows that the source lacks are deleted there.`
      : "The table is compared again, and a snapshot publishes the rows that differ, or the whole table if that is needed. Every consumer of the table gets it.")],
    confirm: "Repair",
    act: async () => () => {
      compare({ ...order, repair: true });
      controls.querySelector("button")?.focus();
    },
  });

  drawControls();
  replace(result, empty("check", "Nothing compared yet", "Verify reads a whole table and compares every row, while writes go on. It changes nothing unless you then choose Repair."));
  return [form, card("Result", null, result)];
}

/** @param {import("../../router.js").Visit} visit @param {string} name */
function choiceFields({ monitor, signal, query }, name) {
  const instance = /** @type {Instance} */ (monitor.find(name));
  const suggestions = h("datalist", { id: "known-tables" });
  const named = textInput({ required: true, list: suggestions.id, value: query.get("table") ?? "", pattern: "\\s*[^.\\s][^.]*\\..*\\S.*", title: "DATABASE.TABLE", placeholder: "DATABASE.TABLE" });
  const [against, source] = [h("select", { onchange: drawSource }), select([])];
  const sourceField = field("Source", source);
  /** @type {Map<string, import("../../api/types.js").TableName>} */
  let known = new Map();
  // Without suggestions, a name can still be typed.
  capturedTables(instance).then((tables) => replace(suggestions, [...(known = tables).keys()].map((value) => h("option", { value }))), () => {});

  /** @returns {{sink?: string, output?: string}} */
  const chosen = () => JSON.parse(against.value);

  // A sink's table has the rows of all sources.
  function drawSource() {
    sourceField.hidden = source.length < 2 || !!chosen().sink;
  }

  monitor.watch(signal, () => {
    /** @type {Instance} */
    const { outputs, sources, sinks = [] } = monitor.find(name) ?? instance;
    const prefixes = outputs.filter(({ format }) => format === "json").map(({ prefix }) => prefix);
    /** @param {string} label @param {{sink?: string, output?: string}} choice */
    const option = (label, choice) => h("option", { "data-key": label, value: JSON.stringify(choice), selected: choice.sink === query.get("sink") }, label);
    update(against,
      option("The stream", {}),
      prefixes.length > 1 && prefixes.map((output) => option(`The output ${output}`, { output })),
      sinks.map((sink) => option(`The sink ${sink.name}`, { sink: sink.name })));
    update(source, sources.map(({ name }) => h("option", { "data-key": name, selected: name === query.get("source") }, name)));
    drawSource();
  });

  /** @returns {Verification} */
  function value() {
    const table = /** @type {Verification["table"]} */ (parseTable(named.value.trim(), known));
    return { table, ...chosen(), source: sourceField.hidden ? undefined : source.value };
  }
  return { fields: [field("Table", named), field("Compare with", against), sourceField, suggestions], value };
}

/** @param {Verification} order @param {VerifyEvent} event */
function progressView({ table, sink }, { source_rows = 0, stream_rows = 0 }) {
  const text = sink ? `Compared ${plural(source_rows, "row")}`
    : source_rows ? `Read ${plural(source_rows, "row")} of the table and ${count(stream_rows)} of the stream`
    : "Waiting for the stream to catch up with the source";
  return h("div", "padded gauge", h("span", "", h("bdi", "table-name", tableName(table)), `: ${text}`), h("progress", { "aria-label": "Progress" }));
}

/**
 * @param {string} instance
 * @param {Verification} order
 * @param {Report} report
 * @param {string | undefined} snapshot the ID of the one that repairs the stream
 * @param {() => void} repair
 */
function reportView(instance, order, report, snapshot, repair) {
  const { table: name, sink, output, position, rows, differing, unseen = 0, repaired, notes = [], differences = [] } = report;
  const compared = prose(`${plural(rows, "row")} of \`${tableName(name)}\` compared with ${sink ? `the sink \`${sink}\`` : `the output \`${output}\``}, at \`${position}\`.`);
  const found = [differing > 0 && `${plural(differing, "row")} ${differing === 1 ? "differs" : "differ"}`, unseen > 0 && `${plural(unseen, "row")} cannot be judged`].filter(Boolean).join(", and ");

  function verdict() {
    if (!found) return notice("good", "All rows match", compared);
    if (repaired) return notice("good", `Repaired ${plural(differing, "row")}`, compared);
    if (snapshot) return notice("busy", `${found}. A snapshot is queued to repair that`, compared, h("a", { href: `#/instances/${instance}/snapshots` }, "Follow the snapshot"));
    if (order.repair) return notice("bad", `${found} after the repair`, compared, prose("The target refuses these rows, or computes a column itself."));
    return notice("warning", found, compared, writeButton("Repair", repair, { kind: "primary" }));
  }

  return [
    h("div", { class: "padded stack tight", role: "status" }, verdict(), notes.map((note) => h("div", "muted small", prose(`Note: ${note}`)))),
    differences.length > 0 && table(differences, ({ key }) => key, [
      ["Key", ({ key }) => h("pre", "", key)],
      ["Difference", ({ kind }) => badge(kinds[kind], kind)],
      ["Detail", ({ kind, columns = [] }) => (kind === "different" ? columns.join(", ") : `Only in the ${kind === "missing" ? "source" : sink ? "target" : "stream"}`)],
    ]),
    differing > differences.length && h("p", "padded muted", `And ${count(differing - differences.length)} more.`),
  ];
}
