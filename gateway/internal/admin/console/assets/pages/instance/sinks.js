// The copies that an instance keeps elsewhere: sinks of its tables, and relays of its messages.

import { addToDefinition } from "../../api/definitions.js";
import * as api from "../../api/delivery.js";
import { h, update } from "../../lib/dom.js";
import { approximate, capitalised, count, duration, plural, unknown } from "../../lib/format.js";
import { tableName } from "../../ui/change.js";
import { writeButton } from "../../ui/controls.js";
import { ask } from "../../ui/dialog.js";
import { card, figure, table } from "../../ui/layout.js";
import { empty, loading, notice, prose, toast } from "../../ui/messages.js";
import { sinkFields } from "../../ui/sink-fields.js";
import { stateBadge } from "../../ui/state.js";
import { capturedTables, tableChecklist } from "../../ui/table-choice.js";
import { whyNotEditable } from "./definition.js";
import { verifyButton } from "./verify.js";

/** @import { Instance, Relay, Sink } from "../../api/types.js" */
/** @import { Monitor } from "../../api/monitor.js" */

/** A sink with less lag than this many seconds counts as in step. */
const inStep = 2;

/** @param {import("../../router.js").Visit} visit @param {Instance} instance */
export function sinksTab({ monitor, signal }, { name }) {
  const box = h("div", "stack");
  monitor.watch(signal, () => {
    const instance = monitor.find(name);
    if (instance) update(box, sinksCard(instance, monitor), relaysCard(instance));
  });
  return box;
}

/** @param {Instance} instance @param {Monitor} monitor */
function sinksCard(instance, monitor) {
  const add = writeButton("Add sink", () => askForSink(instance, monitor.refresh), { icon: "plus", kind: "primary", refusal: whyNotEditable(instance, "Add it under `sinks`") });
  return card("Sinks", add, instance.sinks?.length ? h("ul", "sinks", instance.sinks.map((sink) => sinkView(instance, sink, monitor))) : noSinks(instance));
}

/** @param {Instance} instance */
function noSinks({ name, state, sources }) {
  if (state === "starting" || (state === "standby" && !sources.length)) return loading(`Starting ${name}`);
  if (!sources.length) return empty("sink", "No sink runs", "The sinks appear here once the instance's definition loads.");
  return empty("sink", "No sinks yet", "A sink keeps a cache, a search index or another database equal to your tables. It copies their rows, and then follows every change.");
}

/** @param {Instance} instance @param {Sink} sink @param {Monitor} monitor */
function sinkView(instance, sink, monitor) {
  const { name, url, state, warning, left_out = [], counters } = sink;
  const known = !!instance.leader;
  return h("li", { class: "stack tight", "data-key": name },
    h("header", "row",
      h("div", "", h("div", "row", h("h3", "", name), known && stateBadge(state)), h("code", "muted", url)),
      h("div", "row push", sinkActions(instance, sink, monitor.refresh))),
    h("div", "stack tight", known ? progressOf(instance, sink) : h("p", "muted", "It waits for a gateway to lead the instance.")),
    known && h("dl", "figures",
      figure("Lag", state === "starting" ? unknown : duration(sink.lag_seconds)),
      figure("Rows/s", approximate(sinkRate(monitor, instance.name, name))),
      figure("Tables", count(sink.tables)),
      figure("Rows copied", count(counters.copied)),
      figure("Changes", count(counters.changes)),
      figure("Errors", count(counters.errors), counters.errors > 0 && "bad"),
      figure("Refused rows", count(counters.refused), counters.refused > 0 && "warning")),
    counters.refused > 0 && h("p", "muted small", "The target refused some rows. With ", h("code", "", "on_error: dead_letter"), " they wait among the ",
      h("a", { href: `#/instances/${instance.name}/dead-letters` }, "dead letters"), "."),
    warning && notice("warning", "The connection is not well protected", prose(warning)),
    left_out.length > 0 && notice("warning", `${plural(left_out.length, "table")} left out`,
      h("ul", "left-out", left_out.map(({ table, reason }) => h("li", "", prose(`\`${tableName(table)}\`: ${reason}`))))));
}

/** The rows that a sink writes in a second. @param {Monitor} monitor @param {string} instance @param {string} name */
export function sinkRate(monitor, instance, name) {
  return monitor.rate(instance, ({ sinks }) => {
    const counters = sinks?.find((sink) => sink.name === name)?.counters;
    return counters && counters.changes + counters.copied;
  });
}

/** What a sink is doing, in words. @param {Instance} instance @param {Sink} sink */
function progressOf(instance, sink) {
  const { state, reason = "", delay, tables, tables_to_copy, lag_seconds } = sink;
  if (state === "halted") return notice("bad", "It has halted", prose(reason));
  if (state === "retrying") return notice("warning", "It is retrying", prose(reason));
  if (state === "paused") return h("p", "", "Nothing is written to the target until you resume the sink.");
  const obstacle = delay?.reason ?? sink.copy?.problem ?? reason;
  const waits = obstacle && notice("warning", delay ? `It has waited for ${duration(delay.seconds)}` : "It waits", prose(obstacle));
  // Every new sink waits a moment for its source, which is no cause for a warning.
  if (state === "starting") return [gauge("Getting ready to copy and follow"), obstacle && h("div", "muted small", prose(capitalised(obstacle)))];
  if (state === "copying" || tables_to_copy > 0) return [copyGauge(sink), waits];
  if (lag_seconds >= inStep) return [h("p", "", `Catching up. The oldest change that the target lacks came ${duration(lag_seconds)} ago.`), waits];
  if (instance.state !== "streaming") return h("p", "", `The target has all that the stream holds, but the instance is ${instance.state}.`);
  return [h("p", "", tables ? "In step. The tables are copied, and each change follows." : "No table reaches this sink yet."), waits];
}

/** @param {Sink} sink */
function copyGauge({ copy, tables, tables_to_copy }) {
  const done = `${count(Math.max(tables - tables_to_copy, 0))} of ${plural(tables, "table")} done`;
  if (!copy) return gauge(`Waiting to copy. ${done}`);
  const { table, rows, estimate, cause } = copy;
  // The estimate is the server's guess, which the copy may pass.
  const share = estimate > rows ? rows / estimate : undefined;
  const amount = share === undefined ? plural(rows, "row") : `${count(rows)} of about ${plural(estimate, "row")}`;
  return [gauge(["Copying ", h("bdi", "table-name", tableName(table)), `: ${amount}`], share), h("p", "muted small", `${done}. This one is copied because ${cause}.`)];
}

/** @param {import("../../lib/dom.js").Child} text @param {number} [share] */
function gauge(text, share) {
  return h("div", "gauge", h("span", "", text), h("progress", { value: share, "aria-label": "Progress" }));
}

/** @param {Instance} instance @param {Sink} sink @param {() => void} refresh */
function sinkActions(instance, { name, state }, refresh) {
  const about = `sink ${name}`;
  const refusal = !instance.leader && "No gateway leads the instance.";
  const comparable = state !== "paused" && state !== "halted" && state !== "retrying";
  const askToPause = () => ask({
    title: `Pause the sink ${name}?`,
    body: [prose("Its target gets no more writes, also after a restart. The stream does not wait for it: if changes are trimmed meanwhile, it copies its tables again.")],
    confirm: "Pause",
    act: () => api.pauseSink(instance.name, name).then(refresh),
  });
  return [
    verifyButton(instance.name, { sink: name }, { about, refusal: refusal || (!comparable && `The sink is ${state}, so it cannot be compared.`) }),
    writeButton("Recopy", () => askToRecopy(instance, name, refresh), { about, refusal, icon: "copy" }),
    state === "paused"
      ? writeButton("Resume", () => api.resumeSink(instance.name, name).then(refresh), { about, refusal, icon: "play", kind: "primary" })
      : writeButton("Pause", askToPause, { about, refusal, icon: "pause" }),
  ];
}

/** @param {Instance} instance @param {string} sink @param {() => void} onQueued */
async function askToRecopy(instance, sink, onQueued) {
  const tables = tableChecklist(await capturedTables(instance), "Tick none to copy all. Give a table that a plugin renames by its new name.");
  ask({
    title: `Copy the tables of ${sink} again?`,
    body: [prose("The target stays readable. The sink overwrites each row, and then deletes the rows that the source lacks."), tables.element],
    confirm: "Recopy",
    act: async () => {
      const queued = await api.recopy(instance.name, sink, tables.value());
      toast("good", `Queued ${plural(queued.tables, "table")} for ${sink}`);
      onQueued();
    },
  });
}

/** @param {Instance} instance @param {() => void} onAdded */
function askForSink({ name: instance, sinks = [] }, onAdded) {
  const fields = sinkFields({}, () => {});
  ask({
    title: `Add a sink to ${instance}`,
    body: [fields.element, h("p", "muted small", "It gets all of the instance's tables. To choose some, or to rename them, edit the definition.")],
    confirm: "Add sink",
    act: async (force) => {
      const { name, url, takeOver } = fields.value();
      if (!url || !name) throw new Error("Give the target's URL, as one of the examples shows it.");
      if (sinks.some((sink) => sink.name === name)) throw new Error(`${instance} already has a sink ${name}. Give this one another name.`);
      await addToDefinition(instance, { sinks: { [name]: { url, take_over: takeOver || undefined } } }, force);
      toast("good", `Added the sink ${name}`);
      onAdded();
    },
  });
}

/** @param {Instance} instance */
function relaysCard({ relays = [] }) {
  if (!relays.length) {
    return card("Relays", null, h("div", "padded muted", prose("None. To forward an output's messages, give it a `kafka`, `rocketmq`, `rabbitmq` or `webhook` block in the definition.")));
  }
  return card("Relays", null, table(relays, ({ consumer }) => consumer, [
    ["Target", ({ kind, address }) => [h("strong", "", kind), h("pre", "muted", address)]],
    ["Output", ({ output }) => output, "mono"],
    ["State", relayState],
    ["Lag", ({ lag_seconds }) => duration(lag_seconds), "number"],
    ["Sent", ({ messages }) => count(messages), "number"],
    ["Errors", ({ errors }) => count(errors), "number"],
  ]));
}

/** @param {Relay} relay */
function relayState({ state, reason, attempts }) {
  return [stateBadge(state), reason && h("div", "reason", prose(attempts ? `${reason} (${plural(attempts, "failure")} in a row)` : reason))];
}
