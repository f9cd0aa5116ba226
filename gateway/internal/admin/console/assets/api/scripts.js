// The routes that read, try and store the text of a script.

import { Refusal, events, request, withQuery } from "./http.js";
import { instance, plugin } from "./routes.js";

/** @import { Plugin, PreviewEvent } from "./types.js" */
/** @typedef {{sha256: string, file: string, text: string, imports?: string[]}} Script */

/** @type {(name: string, sha256?: string) => Promise<Script>} */
export const script = (name, sha256) => request("GET", withQuery(`${plugin(name)}/script`, { sha256 }));

/** The digest of a plugin's current version, or else of its candidate. There is none if no plugin has the name. @param {string} name */
export async function storedDigest(name) {
  try {
    /** @type {Plugin} */
    const { current, candidate } = await request("GET", plugin(name));
    return current ?? candidate?.sha256;
  } catch (error) {
    if (error instanceof Refusal && error.code === "not_found") return undefined;
    throw error;
  }
}

/** @type {(name: string, file: string, text: string, terms: {replaces: string, force: boolean}) => Promise<Plugin>} */
export const push = (name, file, text, terms) => request("PUT", withQuery(plugin(name), { file, ...terms }), new Blob([text]));

/** @type {(name: string, candidate: {use: string, script: string, last: boolean}, signal: AbortSignal) => AsyncGenerator<PreviewEvent>} */
export const preview = (name, candidate, signal) => events("POST", `${instance(name)}/preview`, candidate, signal);
