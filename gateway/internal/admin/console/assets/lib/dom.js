// Builds elements. A string is only ever a text node, so no value can become markup.

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | readonly (Leaf | readonly (Leaf | readonly Leaf[])[])[]} Child */
/** @typedef {{[Type in keyof HTMLElementEventMap as `on${Type}`]?: (event: HTMLElementEventMap[Type]) => unknown}} Handlers */
/** @typedef {Handlers & Record<string, string | number | boolean | undefined | ((event: never) => unknown)>} Attributes */

// These attributes follow from what the reader did, so a refresh leaves them.
const setByUse = ["open", "aria-busy"];

/** @type {WeakMap<Element, [string, unknown][]>} */
const handlers = new WeakMap();

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes | string} [attributes] or only the class
 * @param {Child[]} children
 */
export function h(tag, attributes, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes | string} [attributes] or only the class
 * @param {Child[]} children
 */
export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes | string | undefined} attributes
 * @param {Child[]} children
 */
function fill(element, attributes, children) {
  const entries = Object.entries(typeof attributes === "string" ? { class: attributes || undefined } : (attributes ?? {}));
  for (const [name, value] of entries) {
    if (typeof value !== "function" && value !== undefined && value !== false) {
      element.setAttribute(name, value === true ? "" : String(value));
    }
  }
  setHandlers(element, entries.filter(([, value]) => typeof value === "function"));
  element.append(...toNodes(children));
  return element;
}

/** @param {Element} element @param {[string, unknown][]} named */
function setHandlers(element, named) {
  for (const [name] of handlers.get(element) ?? []) Reflect.set(element, name, null);
  for (const [name, handler] of named) Reflect.set(element, name, handler);
  handlers.set(element, named);
}

/** @param {Child[]} children */
function toNodes(children) {
  return children
    .flat(3)
    .filter((child) => child !== false && child !== null && child !== undefined && child !== "")
    .map((child) => (child instanceof Node ? child : document.createTextNode(String(child))));
}

/** @param {Element} parent @param {Child[]} children */
export function replace(parent, ...children) {
  parent.replaceChildren(...toNodes(children));
}

/**
 * Gives parent the look of new children by changing only what differs, so that focus, selection and
 * scrolling outlast a refresh. The children are used up: keep no reference to them.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function update(parent, ...children) {
  updateChildren(parent, toNodes(children));
}

/**
 * Children are matched by their data-key, or else by their place. So a focused button stays with its row when a list shifts.
 * @param {Element} parent
 * @param {Node[]} wanted
 */
function updateChildren(parent, wanted) {
  const present = [...parent.childNodes];
  const places = new Map(present.map((node, place) => [keyOf(node), place]));
  let next = 0;
  for (const node of wanted) {
    const key = keyOf(node);
    const place = key === null ? next : (places.get(key) ?? -1);
    if (place >= next && present[place] && keyOf(present[place]) === key) {
      present.slice(next, place).forEach((gone) => gone.remove());
      updateNode(present[place], node);
      next = place + 1;
    } else {
      parent.insertBefore(node, present[next] ?? null);
    }
  }
  present.slice(next).forEach((gone) => gone.remove());
}

/** @param {Node} node */
function keyOf(node) {
  return node instanceof Element ? node.getAttribute("data-key") : null;
}

/** @param {ChildNode} present @param {Node} wanted */
function updateNode(present, wanted) {
  if (present instanceof Text && wanted instanceof Text) {
    if (present.data !== wanted.data) present.data = wanted.data;
  } else if (present instanceof Element && wanted instanceof Element && present.tagName === wanted.tagName) {
    for (const name of present.getAttributeNames()) {
      if (!wanted.hasAttribute(name) && !setByUse.includes(name)) present.removeAttribute(name);
    }
    for (const { name, value } of wanted.attributes) {
      if (present.getAttribute(name) !== value) present.setAttribute(name, value);
    }
    setHandlers(present, handlers.get(wanted) ?? []);
    updateChildren(present, [...wanted.childNodes]);
  } else {
    present.replaceWith(wanted);
  }
}
