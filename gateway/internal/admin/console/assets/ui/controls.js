// Buttons and fields.

import { session } from "../api/session.js";
import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { icon } from "./icons.js";
import { reasonOf, toast } from "./messages.js";

/** @import { Attributes, Child } from "../lib/dom.js" */
/** @import { IconName } from "./icons.js" */

/**
 * @typedef {object} Look
 * @property {IconName} [icon]
 * @property {"primary" | "danger" | "quiet"} [kind]
 * @property {string} [about] tells apart, for a screen reader, the buttons of one name in a list
 * @property {string | false} [refusal] why the button cannot be used
 */

export const readOnlyReason = "You signed in with the read-only token. Sign in with the full token to make changes.";

/**
 * A button that shows its work, and reports a failure. One that cannot be used can still be reached, and says why.
 * @param {string} label
 * @param {() => unknown} act
 * @param {Look} [look]
 */
export function button(label, act, { icon: picture, kind, about, refusal } = {}) {
  /** @param {MouseEvent} event */
  async function onclick(event) {
    if (refusal) return toast("neutral", `${label} is not available`, refusal);
    try {
      await whileBusy(/** @type {Element} */ (event.currentTarget), act);
    } catch (error) {
      toast("bad", `${label} failed`, reasonOf(error));
    }
  }
  return h("button",
    { type: "button", class: `button ${kind ?? ""}`, onclick, title: refusal, "aria-disabled": refusal && "true", "aria-label": about && `${label} ${about}` },
    picture && icon(picture), label);
}

/**
 * A button for what only the full token may do.
 * @param {string} label
 * @param {() => unknown} act
 * @param {Look} [look]
 */
export function writeButton(label, act, look) {
  return button(label, act, { ...look, refusal: session.me.read_only ? readOnlyReason : look?.refusal });
}

/**
 * Does nothing if the control's last work has not ended.
 * @param {Element} control
 * @param {() => unknown} work
 */
export async function whileBusy(control, work) {
  if (control.hasAttribute("aria-busy")) return;
  control.setAttribute("aria-busy", "true");
  try {
    await work();
  } finally {
    control.removeAttribute("aria-busy");
  }
}

let fields = 0;

/** @param {string} label @param {HTMLElement} control @param {Child} [hint] */
export function field(label, control, hint) {
  control.id = `field-${++fields}`;
  if (hint) control.setAttribute("aria-describedby", `${control.id}-hint`);
  return h("div", "field", h("label", { for: control.id }, label), control, hint && h("p", { id: `${control.id}-hint` }, hint));
}

/** @param {Attributes} [attributes] */
export function textInput(attributes) {
  return h("input", { type: "text", autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...attributes });
}

/** For the name of an instance or a plugin. @param {Attributes} [attributes] */
export function nameInput(attributes) {
  return textInput({ required: true, pattern: "[A-Za-z0-9_\\-]{1,64}", title: "Up to 64 letters, digits, - and _", ...attributes });
}

/** @param {string[]} choices @param {Attributes} [attributes] */
export function select(choices, attributes) {
  return h("select", attributes, choices.map((choice) => h("option", { value: choice }, choice)));
}

/** @param {{held: boolean, unseen: number}} feed */
export function holdButton(feed) {
  const toggle = () => (feed.held = !feed.held);
  if (!feed.held) return button("Hold", toggle, { icon: "pause" });
  return button(feed.unseen ? `Follow (${count(feed.unseen)} new)` : "Follow", toggle, { icon: "play", kind: "primary" });
}
