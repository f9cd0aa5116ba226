import { h } from "../lib/dom.js";

const longest = 200;
const drawPause = 150;

/**
 * A list of the newest entries, newest first. However fast they come, only those that will be seen are drawn.
 * @template Entry
 */
export class Feed {
  element = h("ol", "feed");
  /** How many entries have come since the list was last drawn. */
  unseen = 0;
  #held = false;
  /** @type {Entry[]} */
  #waiting = [];
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #timer;
  #draw;
  #onChange;

  /** @param {(entry: Entry) => HTMLLIElement} draw @param {() => void} onChange is told when the list or its counts have changed */
  constructor(draw, onChange) {
    this.#draw = draw;
    this.#onChange = onChange;
    // What the reader is looking into must not move away.
    this.element.addEventListener("focusin", () => (this.held = true));
    this.element.addEventListener("click", () => (this.held = true));
  }

  get held() {
    return this.#held;
  }

  set held(held) {
    this.#held = held;
    this.#flush();
  }

  /** @param {Entry} entry */
  add(entry) {
    this.unseen++;
    if (this.#waiting.push(entry) > longest) this.#waiting.shift();
    this.#timer ??= setTimeout(() => {
      this.#timer = undefined;
      this.#flush();
    }, drawPause);
  }

  clear() {
    this.#waiting = [];
    this.element.replaceChildren();
    this.held = false;
  }

  #flush() {
    if (!this.#held) {
      this.element.prepend(...this.#waiting.splice(0).map(this.#draw).reverse());
      while (this.element.childElementCount > longest) this.element.lastElementChild?.remove();
      this.unseen = 0;
    }
    this.#onChange();
  }
}
