// The routes of what reads an instance's stream, and of checking that it is right.

import { events, request } from "./http.js";
import { instance } from "./routes.js";

/** @import { Consumer, Instance, TableName } from "./types.js" */

/**
 * @typedef {object} Sink
 * @property {string} name
 * @property {string} url
 * @property {string} output
 * @property {"starting" | "copying" | "following" | "paused" | "retrying" | "halted"} state
 * @property {string} [reason]
 * @property {string} [warning]
 * @property {number} lag_seconds
 * @property {number} tables
 * @property {number} tables_to_copy
 * @property {{table: TableName, cause: string, rows: number, estimate: number, problem?: string}} [copy]
 * @property {{table?: TableName, reason: string, seconds: number}} [delay]
 * @property {{table: TableName, reason: string}[]} [left_out]
 * @property {{changes: number, copied: number, errors: number, refused: number}} counters
 */

/**
 * @typedef {object} Relay
 * @property {string} kind
 * @property {string} output
 * @property {string} address
 * @property {string} consumer
 * @property {"starting" | "following" | "retrying"} state
 * @property {string} [reason]
 * @property {number} [attempts]
 * @property {number} lag_seconds
 * @property {number} messages
 * @property {number} errors
 */

/** @typedef {Instance & {sinks?: Sink[], relays?: Relay[]}} Delivering */

/** @typedef {Consumer & {kind: "nats" | "sink" | "relay" | "canal", team?: string, subjects?: string[], incomplete?: boolean}} ListedConsumer */
/** @typedef {{name: string, tables?: TableName[], subjects?: string[], output?: string, team?: string, snapshot?: boolean, since?: string}} NewConsumer */
/** @typedef {{consumer: ListedConsumer, trimmed_before?: string, unmoved?: boolean, snapshots?: string[]}} PlacedConsumer */

/** @typedef {{table: TableName, source?: string, output?: string, sink?: string, repair?: boolean}} Verification */

/**
 * @typedef {object} Report
 * @property {TableName} table
 * @property {string} output
 * @property {string} [sink]
 * @property {boolean} [repaired]
 * @property {string} position
 * @property {number} rows
 * @property {number} differing
 * @property {number} [unseen]
 * @property {string[]} [notes]
 * @property {{key: string, kind: "missing" | "extra" | "different", columns?: string[]}[]} [differences]
 */

/** @typedef {{type: string, message?: string, source_rows?: number, stream_rows?: number, repair?: string, report?: Report}} VerifyEvent */

/** @param {string} name @param {string} which */
const sink = (name, which) => `${instance(name)}/sinks/${encodeURIComponent(which)}`;

/** @param {string} name @param {string} which */
const consumer = (name, which) => `${instance(name)}/consumers/${encodeURIComponent(which)}`;

/** @type {(name: string, which: string) => Promise<Sink>} */
export const pauseSink = (name, which) => request("POST", `${sink(name, which)}/pause`);

/** @type {(name: string, which: string) => Promise<Sink>} */
export const resumeSink = (name, which) => request("POST", `${sink(name, which)}/resume`);

/** @type {(name: string, which: string, tables: TableName[]) => Promise<{tables: number}>} */
export const recopy = (name, which, tables) => request("POST", `${sink(name, which)}/recopy`, { tables });

/** @type {(name: string) => Promise<ListedConsumer[]>} */
export const consumers = (name) => request("GET", `${instance(name)}/consumers`);

/** @type {(name: string, order: NewConsumer) => Promise<PlacedConsumer>} */
export const addConsumer = (name, order) => request("POST", `${instance(name)}/consumers`, order);

/** @type {(name: string, which: string, since: string) => Promise<PlacedConsumer>} */
export const replayConsumer = (name, which, since) => request("POST", `${consumer(name, which)}/replay`, { since });

/** @type {(name: string, which: string) => Promise<unknown>} */
export const removeConsumer = (name, which) => request("DELETE", consumer(name, which));

/** @type {(name: string, order: Verification, signal: AbortSignal) => AsyncGenerator<VerifyEvent>} */
export const verify = (name, order, signal) => events("POST", `${instance(name)}/verify`, order, signal);

/** @type {(name: string, to: string) => Promise<{leader: string}>} */
export const handOver = (name, to) => request("POST", `${instance(name)}/handover`, { to });

/** The consumers that keep the positions of an instance's sinks and relays. @param {Delivering} instance */
export function ownConsumers({ sinks = [], relays = [] }) {
  return new Set([...sinks.map(({ name }) => `sluice_sink_${name}`), ...relays.map((relay) => relay.consumer)]);
}
