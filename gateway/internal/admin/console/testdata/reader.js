// What the tests do in a page. An action returns "" once it is done, or else what is in the way.

var reader = {
  /** @param {ParentNode} scope */
  controls(scope) {
    const all = /** @type {NodeListOf<HTMLElement>} */ (scope.querySelectorAll("a, button, input, select, textarea, summary"));
    return [...all].filter((control) => control.checkVisibility());
  },

  /** @param {HTMLElement & {labels?: NodeListOf<HTMLLabelElement>}} control */
  nameOf(control) {
    const label = control.ariaLabel ?? control.labels?.[0]?.innerText ?? control.innerText;
    return label.replace(/\s+/g, " ").trim();
  },

  /** Looks only in the dialog if one is open. @param {string} name */
  find(name) {
    return this.controls(document.querySelector("dialog[open]") ?? document)
      .find((control) => (control.tagName === "SUMMARY" ? this.nameOf(control).includes(name) : this.nameOf(control) === name));
  },

  /**
   * Finding and clicking are one step, so that a live page cannot shift between them.
   * @param {string} name
   * @param {boolean} whileDisabled
   */
  click(name, whileDisabled) {
    const control = this.find(name);
    if (!control) return "it is not there";
    if (control.ariaBusy || (control.ariaDisabled === "true") !== whileDisabled) return `busy: ${control.ariaBusy}, disabled: ${control.ariaDisabled}`;
    control.scrollIntoView({ block: "center" });
    const { x, y, width, height } = control.getBoundingClientRect();
    if (!control.contains(document.elementFromPoint(x + width / 2, y + height / 2))) return "it is covered";
    control.focus();
    return this.turning(() => control.click());
  },

  /** @param {string} path */
  visit(path) {
    return this.turning(() => (location.hash = path));
  },

  /** Waits for the page that an act may lead to. @param {() => void} act */
  async turning(act) {
    const before = location.href;
    act();
    if (location.href !== before) await new Promise((resolve) => addEventListener("hashchange", resolve, { once: true }));
    return "";
  },

  /** @param {string} name */
  selectAll(name) {
    const field = this.controls(document.querySelector("dialog[open]") ?? document)
      .find((control) => control.matches(":read-write") && this.nameOf(control) === name);
    if (!(field instanceof HTMLInputElement || field instanceof HTMLTextAreaElement)) return "it is not there, or read-only";
    field.focus();
    field.select();
    return "";
  },

  /** @param {string} name @param {string} choice */
  choose(name, choice) {
    const list = this.find(name);
    const option = list instanceof HTMLSelectElement && [...list.options].find(({ text }) => text === choice);
    if (!option) return "it is not there";
    option.selected = true;
    list.dispatchEvent(new Event("change"));
    return "";
  },

  /** @param {string} selector */
  text(selector) {
    const parts = /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll(selector));
    return [...parts].map((part) => part.innerText).join(" ").replace(/\s+/g, " ").trim();
  },

  /** @type {string[]} */
  texts: [],

  /** Keeps each text that the selected elements hold from now on, however briefly. @param {string} selector */
  remember(selector) {
    const texts = (this.texts = [this.text(selector)]);
    const look = () => this.text(selector) === texts.at(-1) || texts.push(this.text(selector));
    new MutationObserver(look).observe(document.body, { subtree: true, childList: true, characterData: true });
    return "";
  },

  /** One text on each line. */
  remembered() {
    return this.texts.join("\n");
  },

  /** What would make the page hard to use. */
  flaws() {
    const { scrollWidth, clientWidth } = document.documentElement;
    return [
      ...this.controls(document).map((control) => !this.nameOf(control) && `${control.outerHTML} has no name`),
      scrollWidth > clientWidth && `the page is ${scrollWidth} wide in a window of ${clientWidth}`,
      ...[...document.querySelectorAll("main :is(section, li)")].map((box) =>
        getComputedStyle(box).overflowY === "visible" && box.scrollHeight > box.clientHeight + 4 && `the content of "${box.className}" runs out of it`),
      document.querySelector(".loading") && "it is loading",
      /\b(undefined|NaN)\b|\[object |Could not load/.exec(document.body.innerText)?.[0],
    ].filter(Boolean).join("; ");
  },
};
