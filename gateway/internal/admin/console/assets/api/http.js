// Requests to the gateway that served the page.

import { parseJSON } from "../lib/json.js";
import { session } from "./session.js";

const readTimeout = 30_000;
/** Three of a stream's heartbeats. */
const longestSilence = 30_000;

/** The gateway's answer that a request failed. */
export class Refusal extends Error {
  /**
   * @param {string} code
   * @param {string} message
   * @param {{findings?: import("./types.js").Finding[], can_force?: boolean}} [details] of a change that was tried and cannot run
   */
  constructor(code, message, { findings, can_force } = {}) {
    super(message);
    this.code = code;
    this.findings = findings;
    this.canForce = !!can_force;
  }
}

/** @param {string} path @param {Record<string, string | number | boolean | undefined>} parameters the empty ones are left out */
export function withQuery(path, parameters) {
  const query = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value).map(([name, value]) => [name, String(value)]));
  return query.size ? `${path}?${query}` : path;
}

/** @param {string} method @param {string} path @param {object | undefined} body @param {AbortSignal | undefined} signal */
async function send(method, path, body, signal) {
  const headers = new Headers({ Authorization: `Bearer ${session.token}` });
  if (body) headers.set("Content-Type", body instanceof Blob ? "application/octet-stream" : "application/json");
  const response = await fetch(`api/v1/${path}`, { method, headers, signal, cache: "no-store", body: body instanceof Blob ? body : JSON.stringify(body) })
    .catch((cause) => {
      throw new Error("The gateway does not answer.", { cause });
    });
  if (response.ok) return response;
  if (response.status === 401) session.onRefused();
  // A proxy's own failure is not JSON.
  const failure = await response.json().catch(() => ({ code: "unavailable", message: `The gateway answered with status ${response.status}.` }));
  throw new Refusal(failure.code, failure.message, failure);
}

/**
 * A write has no deadline here: it may compile a module or read through a binlog, and the gateway bounds it.
 * @template Reply
 * @param {"GET" | "POST" | "PUT" | "DELETE"} method
 * @param {string} path
 * @param {object} [body]
 * @returns {Promise<Reply>}
 */
export async function request(method, path, body) {
  const response = await send(method, path, body, method === "GET" ? AbortSignal.timeout(readTimeout) : undefined);
  return /** @type {Reply} */ (parseJSON((await response.text()) || "null"));
}

/**
 * Yields a stream's events until it ends, and throws its failure.
 * @template {{type: string, message?: string}} Event
 * @param {"GET" | "POST"} method
 * @param {string} path
 * @param {object | undefined} body
 * @param {AbortSignal} signal
 * @returns {AsyncGenerator<Event>}
 */
export async function* events(method, path, body, signal) {
  const response = await send(method, path, body, signal);
  for await (const line of lines(/** @type {ReadableStream<BufferSource>} */ (response.body))) {
    const event = /** @type {Event} */ (parseJSON(line));
    if (event.type === "error") throw new Error(event.message);
    if (signal.aborted) return;
    yield event;
  }
}

/** @param {ReadableStream<BufferSource>} body */
async function* lines(body) {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  const close = () => reader.cancel().catch(() => {});
  try {
    for (let begun = ""; ; ) {
      const silence = setTimeout(close, longestSilence);
      const { value } = await reader.read().catch((cause) => {
        throw new Error("The connection to the gateway broke.", { cause });
      }).finally(() => clearTimeout(silence));
      if (value === undefined) return;
      const parts = value.split("\n");
      parts[0] = begun + parts[0];
      begun = parts.pop() ?? "";
      yield* parts;
    }
  } finally {
    close();
  }
}
