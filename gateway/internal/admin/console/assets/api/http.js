// Requests to the gateway that served the page.

import { parseJSON } from "../lib/json.js";
import { session } from "./session.js";

const readTimeout = 30_000;
/** Three of a stream's heartbeats. */
const longestSilence = 30_000;
const broken = "The connection to the gateway broke.";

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

/**
 * The gateway may have acted on a request whose answer was lost.
 * @param {string} method
 * @param {string} reason
 * @param {unknown} [cause]
 */
function unanswered(method, reason, cause) {
  return new Error(method === "GET" ? reason : `${reason} If you asked for a change, it may or may not have been made.`, { cause });
}

/** Explains an answer that is not the gateway's. @param {string} method @param {Response} response */
function proxyFailure(method, { status, type }) {
  if (status === 413) return new Error("A proxy refused the request as too large (status 413). Raise its limit, such as `client_max_body_size` in nginx.");
  if (status >= 500) return unanswered(method, `A proxy got no answer from the gateway (status ${status}).`);
  const answer = type === "opaqueredirect" ? "a redirect" : `status ${status}`;
  return new Error(`A proxy answered in the gateway's place, with ${answer}. Reload the page: you may have to sign in to the proxy.`);
}

/** @param {string} method @param {string} path @param {object | undefined} body @param {AbortSignal | undefined} signal */
async function send(method, path, body, signal) {
  const headers = new Headers({ Authorization: `Bearer ${session.token}` });
  if (body) headers.set("Content-Type", body instanceof Blob ? "application/octet-stream" : "application/json");
  // The API never redirects, and following a proxy's redirect would take the token along.
  const response = await fetch(`api/v1/${path}`, { method, headers, signal, cache: "no-store", redirect: "manual", body: body instanceof Blob ? body : JSON.stringify(body) })
    .catch((cause) => {
      throw unanswered(method, "The gateway does not answer.", cause);
    });
  if (response.ok && !response.headers.get("Content-Type")?.startsWith("text/html")) return response;
  const failure = await response.json().catch(() => undefined);
  if (typeof failure?.code !== "string") throw proxyFailure(method, response);
  if (failure.code === "unauthorized") session.onRefused();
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
  const text = await response.text().catch((cause) => {
    throw unanswered(method, broken, cause);
  });
  return /** @type {Reply} */ (parseJSON(text || "null"));
}

/**
 * Yields a stream's events up to the one of type done. Any other end is a failure, since a proxy may hide that it was cut.
 * @template {{type: string, message?: string}} Event
 * @param {"GET" | "POST"} method
 * @param {string} path
 * @param {object | undefined} body
 * @param {AbortSignal} signal
 * @returns {AsyncGenerator<Event>}
 */
export async function* events(method, path, body, signal) {
  // As with a request, only a read has a deadline for its answer to begin.
  const overdue = new AbortController();
  const timer = method === "GET" ? setTimeout(() => overdue.abort(), readTimeout) : undefined;
  const response = await send(method, path, body, AbortSignal.any([signal, overdue.signal])).finally(() => clearTimeout(timer));
  for await (const line of lines(/** @type {ReadableStream<BufferSource>} */ (response.body))) {
    const event = /** @type {Event} */ (parseJSON(line));
    if (event.type === "error") throw new Error(event.message);
    if (signal.aborted) return;
    yield event;
    if (event.type === "done") return;
  }
  throw new Error(broken);
}

/** @param {ReadableStream<BufferSource>} body */
async function* lines(body) {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  const close = () => reader.cancel().catch(() => {});
  try {
    for (let begun = ""; ; ) {
      const silence = setTimeout(close, longestSilence);
      const { value } = await reader.read().catch((cause) => {
        throw new Error(broken, { cause });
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
