// An instance as the steps that a change passes, each with its rate, cost and errors.

import { ownConsumers } from "../../api/delivery.js";
import { h, update } from "../../lib/dom.js";
import { approximate, bytes, count, duration, plural, shortDigest, unknown } from "../../lib/format.js";
import { tableName } from "../../ui/change.js";
import { icon } from "../../ui/icons.js";
import { card, figure } from "../../ui/layout.js";
import { empty } from "../../ui/messages.js";
import { ratePlots, stateDot } from "../../ui/state.js";
import { sinkRate } from "./sinks.js";

/** @import { Consumer, Counters, Instance, PluginStep, Source } from "../../api/types.js" */
/** @import { Monitor } from "../../api/monitor.js" */
/** @import { Child } from "../../lib/dom.js" */
/** @typedef {(sample: Instance) => {counters: Counters} | undefined} Locate finds one step in any sample */
/** @typedef {(cost: "time" | "bytes", locate: Locate) => Node[]} Measure gives a step's figures */

const nearlyFull = 0.9;
const keysNamed = 5;
const keyStates = ["failed", "reading", "waiting", "followed", "logged"];

/** @param {import("../../router.js").Visit} visit @param {Instance} instance */
export function pipelineTab(visit, { name }) {
  const { monitor, signal } = visit;
  const [steps, totals] = [h("div"), h("div", "halves")];
  monitor.watch(signal, () => {
    const instance = monitor.find(name);
    if (!instance) return;
    update(steps, instance.sources.length ? pipeline(instance, monitor) : notLoaded());
    update(totals, instance.sources.length > 0 && [cursorCard(instance), streamCard(instance), ...instance.sources.map((source) => cascadesCard(source, instance.sources.length > 1))]);
  });
  return [ratePlots(visit, name), steps, totals];
}

function notLoaded() {
  return h("div", "card", empty("pulse", "No pipeline yet", "The steps appear here once the instance's definition loads."));
}

/** @param {Monitor} monitor @param {Instance} instance @returns {Measure} */
function measurer(monitor, instance) {
  return (cost, locate) => {
    const { rows = 0, seconds = 0, errors = 0 } = locate(instance)?.counters ?? {};
    const rate = (/** @type {keyof Counters} */ counter) => monitor.rate(instance.name, (sample) => locate(sample)?.counters[counter]);
    return [
      figure("Rows/s", approximate(rate("rows"))),
      cost === "time" ? figure("Time/row", rows ? duration(seconds / rows) : unknown) : figure("Data/s", bytes(rate("bytes"))),
      errorFigure(errors),
    ];
  };
}

/** @param {Instance} instance @param {Monitor} monitor */
function pipeline(instance, monitor) {
  const { state, sources, plugins, outputs, consumers, blocked_by } = instance;
  const [measure, own] = [measurer(monitor, instance), ownConsumers(instance)];
  return h("ol", { class: `pipeline ${state}`, "aria-label": "Pipeline" },
    stage("database", sources.length > 1 ? "Sources" : "Source", "", sources.map((source, i) =>
      step([source.name, stateDot(source.state)], source.address, measure("bytes", (sample) => sample.sources[i])))),
    stage("plugin", "Plugins", outputs.some((output) => output.plugins.length) ? "Only the outputs' own." : "None. Changes pass as they are.", plugins.map((plugin, i) =>
      pluginStep(plugin, measure("time", (sample) => sample.plugins[i])))),
    stage("output", "Outputs", "None.", outputs.map((output, o) =>
      h("div", "branch",
        output.plugins.map((plugin, i) => pluginStep(plugin, measure("time", (sample) => sample.outputs[o]?.plugins[i]))),
        step(output.prefix, output.format, measure("bytes", (sample) => sample.outputs[o]))))),
    stage("consumer", "Sinks and consumers", "No sink, relay or durable consumer reads the stream yet.", [
      ...deliverySteps(instance, monitor),
      ...consumers.filter(({ name }) => !own.has(name)).map((consumer) => consumerStep(consumer, consumer.name === blocked_by)),
    ]));
}

/** @param {Instance} instance @param {Monitor} monitor */
function deliverySteps({ name, sinks = [], relays = [] }, monitor) {
  const link = (/** @type {string} */ text) => h("a", { href: `#/instances/${name}/sinks` }, text);
  return [
    ...sinks.map((sink) => step([link(sink.name), stateDot(sink.state)], sink.url, [
      figure("Rows/s", approximate(sinkRate(monitor, name, sink.name))),
      sink.tables_to_copy ? figure("To copy", plural(sink.tables_to_copy, "table")) : figure("Lag", duration(sink.lag_seconds)),
      errorFigure(sink.counters.errors),
    ])),
    ...relays.map((relay, i) => step([link(`${relay.kind} of ${relay.output}`), stateDot(relay.state)], relay.address, [
      figure("Messages/s", approximate(monitor.rate(name, (sample) => sample.relays?.[i]?.messages))),
      figure("Lag", duration(relay.lag_seconds)),
      errorFigure(relay.errors),
    ])),
  ];
}

/** @param {number} errors */
function errorFigure(errors) {
  return figure("Errors", approximate(errors), errors > 0 && "bad");
}

/** @param {import("../../ui/icons.js").IconName} picture @param {string} title @param {string} whenEmpty @param {Node[]} steps */
function stage(picture, title, whenEmpty, steps) {
  return h("li", "stage", h("h2", "", icon(picture), title), h("div", "steps", steps.length ? steps : h("p", "vacant", whenEmpty)));
}

/** @param {Child} title @param {Child} detail @param {Node[]} figures */
function step(title, detail, figures) {
  return h("article", "card step", h("h3", "", title), h("p", "", detail), h("dl", "", figures));
}

/** @param {PluginStep} plugin @param {Node[]} figures */
function pluginStep({ name, kind, sha256, on_error }, figures) {
  const title = kind === "store" ? h("a", { href: "#/plugins" }, name) : name;
  return step([title, on_error !== "halt" && h("span", { class: "tag", title: "on_error" }, on_error)], sha256 ? shortDigest(sha256) : "stock plugin", figures);
}

/** @param {Consumer} consumer @param {boolean} blocks */
function consumerStep({ name, output, backlog, unacknowledged, redelivered, lag_seconds }, blocks) {
  return step(name, output ?? "all outputs", [
    figure("Lag", duration(lag_seconds)), figure("Backlog", approximate(backlog), blocks && "bad"),
    figure("Unacknowledged", approximate(unacknowledged)), figure("Redelivered", approximate(redelivered)),
  ]);
}

/** @param {Instance} instance */
function cursorCard({ sources, totals, stream }) {
  return card("Binlog", null, h("dl", "facts",
    sources.map(({ name, position, gtids }) => [
      figure(sources.length > 1 ? name : "Position", h("code", "", position ?? unknown)),
      gtids && figure("GTIDs", h("code", "", gtids)),
    ]),
    figure("Read", stream ? `${plural(totals.rows_read, "row")} in ${plural(totals.transactions, "transaction")}` : unknown),
    totals.skipped_rows > 0 && figure("Skipped", plural(totals.skipped_rows, "row"), "warning")));
}

/** @param {Instance} instance */
function streamCard({ stream }) {
  return stream && card("Stream", null, h("dl", "facts",
    figure("Name", h("code", "", stream.name)),
    figure("Messages", count(stream.messages)),
    figure("Size", h("div", "gauge",
      `${bytes(stream.bytes)} of ${bytes(stream.max_bytes)}`,
      h("progress", { class: stream.bytes > nearlyFull * stream.max_bytes && "warning", value: stream.bytes, max: stream.max_bytes, "aria-label": "Size" })))));
}

/** @param {Source} source @param {boolean} inGroup */
function cascadesCard({ name, cascades }, inGroup) {
  if (!cascades) return undefined;
  const inState = (/** @type {string} */ state) => cascades.keys.filter((key) => key.state === state);
  return card(inGroup ? `Cascades of ${name}` : "Cascades", null, h("dl", "facts",
    figure("Foreign keys", keyStates.filter((state) => inState(state).length).map((state) => `${count(inState(state).length)} ${state}`).join(", ")),
    figure("Index", bytes(cascades.index_bytes)),
    figure("Worked out", plural(cascades.rows, "row")),
    cascades.misses > 0 && figure("Missed", plural(cascades.misses, "time"), "warning"),
    inState("failed").slice(0, keysNamed).map((key) => figure("Failed", `${tableName(key.table)}: ${key.reason}`, "bad")),
    inState("reading").slice(0, keysNamed).map(({ table, rows = 0, estimate = 0 }) =>
      figure("Reading", `${tableName(table)}: ${estimate > rows ? `${count(rows)} of about ${plural(estimate, "row")}` : plural(rows, "row")}`))));
}
