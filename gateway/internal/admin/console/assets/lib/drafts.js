// Unsaved edits. They may hold a password, so they last only as long as the tab, and end at signing out.

import { scope } from "../api/session.js";

const prefix = `${scope}.draft.`;

/** @template T */
export class Draft {
  #key;

  /** @param {string} name tells it from the other drafts */
  constructor(name) {
    this.#key = prefix + name;
  }

  /** @returns {T | undefined} */
  read() {
    return JSON.parse(sessionStorage.getItem(this.#key) ?? "null") ?? undefined;
  }

  /** @param {T} value */
  keep(value) {
    sessionStorage.setItem(this.#key, JSON.stringify(value));
  }

  forget() {
    sessionStorage.removeItem(this.#key);
  }
}

export function forgetDrafts() {
  for (const key of Object.keys(sessionStorage)) if (key.startsWith(prefix)) sessionStorage.removeItem(key);
}
