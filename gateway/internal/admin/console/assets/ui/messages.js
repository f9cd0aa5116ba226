// What a page says about itself: that it is loading, is empty, has failed or has done something.

import { h } from "../lib/dom.js";
import { icon } from "./icons.js";

/** @import { Child } from "../lib/dom.js" */
/** @import { IconName } from "./icons.js" */
/** @typedef {"good" | "warning" | "bad" | "busy" | "neutral"} Tone */

const toastLife = 6000;
const toneIcons = /** @type {const} */ ({ good: "check", warning: "alert", bad: "alert", busy: "info", neutral: "info" });

export const toasts = h("div", { class: "toasts", role: "status" });

/** @param {unknown} error */
export function reasonOf(error) {
  return error instanceof Error ? error.message : String(error);
}

/**
 * A paragraph in which whatever stands in backticks is code, as in the gateway's own messages.
 * @param {string} text
 */
export function prose(text) {
  return h("p", "", text.split(/`([^`\n]+)`/).map((part, i) => (i % 2 ? h("code", "", part) : part)));
}

/** @param {Tone} tone @param {string} title @param {Child[]} details */
export function notice(tone, title, ...details) {
  return h("div", { class: `notice ${tone}`, role: tone === "bad" ? "alert" : undefined },
    icon(toneIcons[tone]), h("div", "", h("strong", "", title), ...details));
}

/** @param {string} title @param {unknown} error */
export function failure(title, error) {
  return notice("bad", title, prose(reasonOf(error)));
}

/** @param {IconName} picture @param {string} title @param {string} advice @param {Child[]} next */
export function empty(picture, title, advice, ...next) {
  return h("div", "empty", icon(picture), h("h2", "", title), prose(advice), ...next);
}

export function loading(text = "Loading") {
  return h("p", { class: "loading", role: "status" }, `${text}…`);
}

/** @param {Tone} tone @param {string} text */
export function badge(tone, text) {
  return h("span", `badge ${tone}`, h("span", "dot"), text);
}

/**
 * Tells how an action ended. Only good news goes by itself.
 * @param {Tone} tone
 * @param {string} title
 * @param {string} [detail]
 */
export function toast(tone, title, detail) {
  const box = notice(tone, title, detail && prose(detail));
  box.append(h("button", { class: "button quiet", "aria-label": "Dismiss", onclick: () => box.remove() }, icon("close")));
  toasts.replaceChildren(box);
  if (tone === "good") setTimeout(() => box.remove(), toastLife);
}

/** @param {string} text a command line */
export function command(text) {
  const copy = () => navigator.clipboard.writeText(text).then(
    () => toast("good", "Copied"),
    (error) => toast("bad", "Could not copy", reasonOf(error)));
  // Only a secure context has a clipboard.
  return h("span", "command", h("code", "", text),
    h("button", { type: "button", class: "button quiet", "aria-label": "Copy the command", hidden: !isSecureContext, onclick: copy }, icon("copy")));
}
