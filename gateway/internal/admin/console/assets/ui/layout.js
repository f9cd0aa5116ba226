// The boxes that pages are made of.

import { h, update } from "../lib/dom.js";
import { poll } from "../lib/poll.js";
import { failure, loading } from "./messages.js";

/** @import { Child, Leaf } from "../lib/dom.js" */

const refreshPause = 1500;

export function brand() {
  return h("div", "brand", h("img", { src: "assets/logo.svg", alt: "", width: 28, height: 28 }), "Sluice");
}

/** @param {string} title @param {Child} description @param {Child[]} actions */
export function pageHead(title, description, ...actions) {
  return h("header", "page-head", h("div", "", h("h1", "", title), h("p", "", description)), h("div", "row", ...actions));
}

/** @param {Leaf | Leaf[]} title @param {Child} actions @param {Child[]} content */
export function card(title, actions, ...content) {
  return h("section", "card", h("header", "", h("h2", "", title), h("div", "row push", actions)), ...content);
}

/** One entry of a description list. @param {string} label @param {Child} value @param {string | false} [tone] */
export function figure(label, value, tone) {
  return h("div", "", h("dt", "", label), h("dd", tone ? `toned ${tone}` : "", value));
}

/**
 * @template T
 * @typedef {[heading: string, cell: (item: T) => Child, className?: string]} Column
 */

/**
 * @template T
 * @param {T[]} items
 * @param {(item: T) => string | number} keyOf
 * @param {Column<T>[]} columns
 */
export function table(items, keyOf, columns) {
  return h("div", "scrolls", h("table", "list",
    h("thead", "", h("tr", "", columns.map(([heading, , className]) => h("th", className, heading || h("span", "unseen", "Actions"))))),
    h("tbody", "", items.map((item) =>
      h("tr", { "data-key": keyOf(item) }, columns.map(([heading, cell, className]) => h("td", { class: className, "data-heading": heading }, cell(item))))))));
}

/**
 * A part of a page that loads again and again. When a load fails, what was last shown stays, under the reason.
 * @template T
 * @param {string} what
 * @param {AbortSignal} signal
 * @param {() => Promise<T>} load
 * @param {(data: T) => Child} draw
 */
export function liveRegion(what, signal, load, draw, pause = refreshPause) {
  const problem = h("div");
  const content = h("div", "stack", loading());
  let redraw = () => {};
  const refresh = poll(async () => {
    try {
      const data = await load();
      redraw = () => update(content, draw(data));
      redraw();
      update(problem);
    } catch (error) {
      content.querySelector(":scope > .loading")?.remove();
      update(problem, failure(`Could not load ${what}`, error));
    }
  }, pause, signal);
  return { element: h("div", "region", problem, content), refresh, redraw: () => redraw() };
}
