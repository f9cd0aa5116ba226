// The routes that create, change and delete an instance.

import { request } from "./http.js";
import { instance } from "./routes.js";

/** @import { Finding, Findings, TableColumn, TableName } from "./types.js" */
/** @typedef {{text: string, revision?: number, findings?: Finding[]}} Definition */
/** @typedef {{force?: boolean, old_stream?: "keep" | "delete" | "ask"}} Consent what the reader has agreed to */
/** @typedef {TableName & {key: string[], columns: TableColumn[]}} SourceTable */

/** A text box has only line feeds, and would seem to have changed any other line end. @param {Definition} stored */
const withLineFeeds = (stored) => ({ ...stored, text: stored.text.replaceAll(/\r\n?/g, "\n") });

/** @type {(name: string) => Promise<Definition>} */
export const definition = (name) => request("GET", `${instance(name)}/definition`).then(withLineFeeds);

/** @type {(name: string, edit: Definition & Consent) => Promise<Definition>} */
export const define = (name, edit) => request("PUT", `${instance(name)}/definition`, { ...edit, time_zone: Intl.DateTimeFormat().resolvedOptions().timeZone });

/**
 * Adds to the lists and blocks of a definition, as with {sinks: {cache: {url}}} or {plugins: [{use}]}.
 * @type {(name: string, additions: object, force: boolean) => Promise<Definition>}
 */
export const addToDefinition = (name, additions, force) =>
  request("POST", `${instance(name)}/definition/add`, { text: JSON.stringify(additions).replaceAll("${", () => "$${"), force });

/** @type {(name: string, text?: string) => Promise<Findings>} */
export const check = (name, text) => request("POST", `${instance(name)}/check`, { text });

/** @type {(name: string, text: string) => Promise<SourceTable[]>} */
export const sourceTables = (name, text) => request("POST", `${instance(name)}/source-tables`, { text });

/** @type {(name: string) => Promise<unknown>} */
export const deleteInstance = (name) => request("DELETE", instance(name));
