// A function for each route of the API that the console uses.

import { events, request, withQuery } from "./http.js";

/** @import * as T from "./types.js" */

/** @param {string} name */
export const instance = (name) => `instances/${encodeURIComponent(name)}`;

/** @param {string} name */
export const plugin = (name) => `plugins/${encodeURIComponent(name)}`;

/** @type {() => Promise<T.Me>} */
export const me = () => request("GET", "me");

/** @type {() => Promise<T.Gateway[]>} */
export const gateways = () => request("GET", "gateways");

/** @type {(filter: {instance?: string, level: string}) => Promise<T.LogRecord[]>} */
export const logs = (filter) => request("GET", withQuery("logs", filter));

/** @type {() => Promise<T.Instance[]>} */
export const instances = () => request("GET", "instances");

/** @type {(name: string) => Promise<unknown>} */
export const pause = (name) => request("POST", `${instance(name)}/pause`);

/** @type {(name: string) => Promise<unknown>} */
export const resume = (name) => request("POST", `${instance(name)}/resume`);

/** @type {(name: string, move: {source?: string, to: string, confirmed?: boolean, kind?: string, from?: string, force?: boolean}) => Promise<T.Move>} */
export const moveCursor = (name, move) => request("POST", `${instance(name)}/cursor`, move);

/** @type {(name: string, filter: {table: string, from_start: boolean}, signal: AbortSignal) => AsyncGenerator<T.TailEvent>} */
export const tail = (name, filter, signal) => events("GET", withQuery(`${instance(name)}/tail`, filter), undefined, signal);

/** @type {(name: string, source?: string) => Promise<T.TableName[]>} */
export const tables = (name, source) => request("GET", withQuery(`${instance(name)}/tables`, { source }));

/** @type {(name: string, filter: {source?: string, schema?: string, table?: string}) => Promise<T.SchemaChange[]>} */
export const schemaHistory = (name, filter) => request("GET", withQuery(`${instance(name)}/schema/history`, filter));

/** @type {(name: string) => Promise<T.Snapshot[]>} */
export const snapshots = (name) => request("GET", `${instance(name)}/snapshots`);

/** @type {(name: string, order: {source?: string, tables?: T.TableName[], all?: boolean, where?: string, rate?: number}) => Promise<unknown>} */
export const startSnapshots = (name, order) => request("POST", `${instance(name)}/snapshots`, order);

/** @type {(name: string, which: {source: string, ids?: string[], all?: boolean}) => Promise<unknown>} */
export const cancelSnapshots = (name, which) => request("POST", `${instance(name)}/snapshots/cancel`, which);

/** @type {(name: string, from: number) => Promise<{letters: T.DeadLetter[], next?: number}>} */
export const deadLetters = (name, from) => request("GET", withQuery(`${instance(name)}/dead-letters`, { from }));

/** @type {(name: string, id: number) => Promise<T.DeadLetter>} */
export const deadLetter = (name, id) => request("GET", `${instance(name)}/dead-letters/${id}`);

/** @type {(name: string, which: {ids?: number[], all?: boolean}) => Promise<{replayed: number, failed: {id: number, reason: string}[]}>} */
export const replay = (name, which) => request("POST", `${instance(name)}/dead-letters/replay`, which);

/** @type {(name: string, which: {ids?: number[], all?: boolean}) => Promise<{discarded: number}>} */
export const discard = (name, which) => request("POST", `${instance(name)}/dead-letters/discard`, which);

/** @type {() => Promise<T.Plugin[]>} */
export const plugins = () => request("GET", "plugins");

/** @type {(name: string, module: File) => Promise<T.Plugin>} */
export const uploadCandidate = (name, module) => request("PUT", withQuery(`${plugin(name)}/candidate`, { file: module.name }), module);

/** @type {(name: string, sha256: string, force: boolean) => Promise<T.Plugin>} */
export const promote = (name, sha256, force) => request("POST", `${plugin(name)}/promote`, { sha256, force });

/** @type {(name: string, to: string, force: boolean) => Promise<T.Plugin>} */
export const rollBack = (name, to, force) => request("POST", `${plugin(name)}/rollback`, { to, force });

/** @type {(name: string, candidate: {use: string, sha256?: string, replace?: string, with?: string}, signal: AbortSignal) => AsyncGenerator<T.PreviewEvent>} */
export const preview = (name, candidate, signal) => events("POST", `${instance(name)}/preview`, candidate, signal);
