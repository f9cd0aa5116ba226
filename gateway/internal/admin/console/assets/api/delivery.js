// The routes of what reads an instance's stream, and of checking that it is right.

import { events, request } from "./http.js";
import { instance } from "./routes.js";

/** @import { Consumer, Instance, NewConsumer, PlacedConsumer, Sink, TableName, Verification, VerifyEvent } from "./types.js" */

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

/** @type {(name: string) => Promise<Consumer[]>} */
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

/** The consumers that keep the positions of an instance's sinks and relays. @param {Instance} instance */
export function ownConsumers({ sinks = [], relays = [] }) {
  return new Set([...sinks.map(({ name }) => `sluice_sink_${name}`), ...relays.map((relay) => relay.consumer)]);
}
