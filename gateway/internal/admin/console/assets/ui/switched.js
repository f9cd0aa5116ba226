import { h } from "../lib/dom.js";
import { liveRegion } from "./layout.js";

/** A live region whose subject the reader chooses. Nothing of the last subject stays, even if the next is slow to load or fails. */
export class SwitchedRegion {
  element = h("div");
  refresh = () => {};
  redraw = () => {};
  #shown = new AbortController();
  #what;
  #signal;

  /** @param {string} what @param {AbortSignal} signal */
  constructor(what, signal) {
    this.#what = what;
    this.#signal = signal;
  }

  /**
   * @template T
   * @param {() => Promise<T>} load
   * @param {(data: T) => import("../lib/dom.js").Child} draw
   * @param {number} [pause]
   */
  show(load, draw, pause) {
    this.#shown.abort();
    this.#shown = new AbortController();
    const region = liveRegion(this.#what, AbortSignal.any([this.#signal, this.#shown.signal]), load, draw, pause);
    this.element.replaceWith(region.element);
    Object.assign(this, region);
  }
}
