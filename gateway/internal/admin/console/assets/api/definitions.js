// The routes that create, change and delete an instance.

import { request } from "./http.js";
import { instance } from "./routes.js";

/** @import { Findings, TableColumn, TableName } from "./types.js" */
/** @typedef {{text: string, revision?: number}} Definition */
/** @typedef {{force?: boolean, old_stream?: "keep" | "delete"}} Consent what the reader has agreed to */
/** @typedef {TableName & {key: string[], columns: TableColumn[]}} SourceTable */

/** @type {(name: string) => Promise<Definition>} */
export const definition = (name) => request("GET", `${instance(name)}/definition`);

/** @type {(name: string, edit: Definition & Consent) => Promise<Definition>} */
export const define = (name, edit) => request("PUT", `${instance(name)}/definition`, { ...edit, time_zone: Intl.DateTimeFormat().resolvedOptions().timeZone });

/**
 * Adds to the lists and blocks of a definition, as with {sinks: {cache: {url}}} or {plugins: [{use}]}.
 * @type {(name: string, additions: object) => Promise<Definition>}
 */
export const addToDefinition = (name, additions) => request("POST", `${instance(name)}/definition/add`, { text: JSON.stringify(additions).replaceAll("${", "$$${") });

/** @type {(name: string, text: string) => Promise<Findings>} */
export const validate = (name, text) => request("POST", `${instance(name)}/validate`, { text });

/** @type {(name: string, text?: string) => Promise<Findings>} */
export const check = (name, text) => request("POST", `${instance(name)}/check`, { text });

/** @type {(name: string, text: string) => Promise<SourceTable[]>} */
export const sourceTables = (name, text) => request("POST", `${instance(name)}/source-tables`, { text });

/** @type {(name: string) => Promise<unknown>} */
export const deleteInstance = (name) => request("DELETE", instance(name));
