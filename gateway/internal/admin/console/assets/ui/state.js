// How an instance is doing, as every page shows it.

import { h } from "../lib/dom.js";
import { approximate, dateAndClock, duration } from "../lib/format.js";
import { tableName } from "./change.js";
import { badge, command, notice, prose } from "./messages.js";
import { Plot } from "./plot.js";

/** @import { Instance, Sink, State as InstanceState, View } from "../api/types.js" */
/** @typedef {InstanceState | Sink["state"] | View["state"]} State */

/** @type {Record<State, import("./messages.js").Tone>} */
const tones = {
  streaming: "good", standby: "neutral", paused: "neutral", stalled: "warning", starting: "busy", retrying: "warning", halted: "bad",
  following: "good", copying: "busy", current: "good", refreshing: "busy", snapshotting: "busy", stopped: "bad",
};

/** Below these, a plot of rate or lag does not zoom in any further. */
export const lowestTops = { rate: 4, lag: 0.02 };

/** @param {State} state */
export function stateBadge(state) {
  return badge(tones[state], state);
}

/** @param {State} state */
export function stateDot(state) {
  return h("span", { class: `dot ${tones[state]}`, role: "img", title: state, "aria-label": state });
}

/**
 * A notice for each thing that needs an operator, with the way out.
 * @param {Instance} instance
 */
export function troubles(instance) {
  return troublesBeside(instance);
}

/** @param {Instance} instance @param {string} [tab] the open one, which tells of its own troubles */
export function troublesBeside(instance, tab) {
  return [...readingTroubles(instance), ...(tab === "sinks" ? [] : sinkTroubles(instance)), ...(tab === "views" ? [] : viewTroubles(instance))];
}

/** @param {Instance} instance */
function sinkTroubles({ name, sinks = [], relays = [] }) {
  const link = () => h("a", { href: `#/instances/${name}/sinks` }, "See the sinks and relays");
  /** @param {string} subject @param {{state: State, reason?: string}} status */
  const trouble = (subject, { state, reason = "" }) =>
    (state === "halted" || state === "retrying") && notice(tones[state], `${subject} of ${name} ${state === "halted" ? "has halted" : "is retrying"}`, prose(reason), link());
  return [...sinks.map((sink) => trouble(`The sink ${sink.name}`, sink)), ...relays.map((relay) => trouble(`A ${relay.kind} relay`, relay))];
}

/** @param {Instance} instance */
function viewTroubles({ name, sources }) {
  return sources.flatMap(({ name: source, views = [] }) => views.map((view) =>
    view.state === "stopped" && notice("bad", `The view ${tableName(view.name)} of ${name} has stopped${sources.length > 1 ? ` on ${source}` : ""}`,
      prose(view.reason ?? ""), h("a", { href: `#/instances/${name}/views` }, "See the views"))));
}

/** @param {Instance} instance */
function readingTroubles({ name, state, reason, mend, refused, blocked_by, slow_lookup, sources, stream, expired_consumers = [] }) {
  const afflicted = sources.filter((source) => source.state === state);
  const subject = sources.length > 1 && afflicted.length === 1 ? `Source ${afflicted[0].name} of ${name}` : name;
  return [
    state === "halted" && notice("bad", `${subject} has halted`, prose(reason ?? ""), mend && command(mend)),
    state === "retrying" && notice("warning", `${subject} is retrying`, prose(reason ?? "")),
    state === "stalled" && !blocked_by && notice("warning", `${subject} has stalled`, prose(reason ?? "")),
    state !== "stalled" && slow_lookup && notice("warning", `A lookup of ${name} is slow`, prose(`Every output waits for \`${slow_lookup}\`.`)),
    ...sources.flatMap(({ replica }) => [replica?.stopped, replica?.left_out]).map((problem) =>
      problem && problem !== reason && notice("warning", `A replica that ${name} reads misses changes`, prose(problem))),
    refused && notice("warning", `The newest definition of ${name} is not in force`, prose(refused)),
    blocked_by && notice("warning", `The stream of ${name} is full`,
      prose(`Reading waits for the consumer \`${blocked_by}\`. Let it catch up, delete it, or raise \`stream.max_bytes\`.`)),
    stream?.unread_before && notice("warning", `Changes of ${name} were trimmed unread`,
      prose(`No durable consumer had acknowledged some changes from before ${dateAndClock(stream.unread_before)}. A snapshot makes up for them.`)),
    ...expired_consumers.map((consumer) => notice("warning", `A consumer of ${name} is gone`,
      prose(`\`${consumer.name}\` had an inactivity limit. The stream no longer keeps its changes.`))),
  ];
}

/**
 * Live plots of one instance's rate and lag, or without a name those of all.
 * @param {import("../router.js").Visit} visit
 * @param {string} [name]
 */
export function ratePlots({ monitor, signal }, name) {
  const rate = new Plot({ title: "Rate", kind: "rate", unit: "rows/s", lowestTop: lowestTops.rate, format: approximate });
  const lag = new Plot({ title: name ? "Lag" : "Highest lag", kind: "lag", lowestTop: lowestTops.lag, format: duration });
  monitor.watch(signal, () => {
    rate.show(monitor.series("rate", name));
    lag.show(monitor.series("lag", name));
  });
  return h("div", "halves", rate.element, lag.element);
}
