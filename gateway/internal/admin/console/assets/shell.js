// The sidebar, and the page beside it.

import { Monitor } from "./api/monitor.js";
import { session } from "./api/session.js";
import { h, replace, update } from "./lib/dom.js";
import { currentAddress, pageFor } from "./router.js";
import { readOnlyReason } from "./ui/controls.js";
import { icon } from "./ui/icons.js";
import { brand } from "./ui/layout.js";
import { notice, prose, reasonOf, toasts } from "./ui/messages.js";
import { stateDot } from "./ui/state.js";
import { themeSwitch } from "./ui/theme.js";

/** @param {AbortSignal} signal aborts at signing out @param {() => void} signOut */
export function openShell(signal, signOut) {
  const monitor = new Monitor(signal);
  const nav = h("nav", { "aria-label": "Main" });
  const outage = h("div");
  const page = h("div", "stack");
  const main = h("main", { tabindex: -1 }, h("div", "stack", outage, page));
  const menu = h("button", "button quiet menu push", icon("menu"), "Menu");
  menu.onclick = () => (menu.ariaExpanded = String(menu.ariaExpanded !== "true"));

  replace(document.body,
    h("button", { class: "button skip", onclick: () => main.focus() }, "Skip to the page"),
    h("div", "shell", h("aside", "sidebar", h("div", "", h("div", "row", brand(), menu), nav, footer(signOut))), main),
    toasts);

  monitor.watch(signal, () => {
    update(nav, links(monitor));
    update(outage, !!monitor.error && notice("bad", "These figures are not live", prose(`${reasonOf(monitor.error)} The console keeps trying.`)));
  });

  let visit = new AbortController();
  function showPage() {
    visit.abort();
    visit = new AbortController();
    const { title, content } = pageFor({ ...currentAddress(), monitor, signal: AbortSignal.any([signal, visit.signal]) });
    document.title = `${title} · Sluice`;
    document.querySelector("dialog")?.close();
    toasts.querySelector(".notice:not(.good)")?.remove();
    menu.ariaExpanded = "false";
    replace(page, content);
    update(nav, links(monitor));
  }
  showPage();
  addEventListener("hashchange", () => {
    const fromTab = document.activeElement?.closest(".tabs");
    showPage();
    scrollTo(0, 0);
    const tab = fromTab && page.querySelector(".tabs [aria-current]");
    (tab instanceof HTMLElement ? tab : main).focus({ preventScroll: true });
  }, { signal });
}

/** @param {Monitor} monitor */
function links(monitor) {
  const [section, name] = currentAddress().path;
  const here = section === "instances" ? `instances/${name}` : section === "preview" ? "plugins" : section;
  /** @param {string} path @param {Node} picture @param {string} label */
  const link = (path, picture, label) =>
    h("a", { class: "item", href: `#/${path}`, "data-key": path, title: label, "aria-current": path === here && "page" }, picture, h("span", "label", label));
  return [
    link("", icon("overview"), "Overview"),
    link("plugins", icon("plugin"), "Plugins"),
    link("logs", icon("lines"), "Logs"),
    h("h2", "", "Instances"),
    h("div", "", monitor.instances?.map(({ name, state }) => link(`instances/${name}`, stateDot(state), name))),
    link("new", icon("plus"), "New instance"),
  ];
}

/** @param {() => void} signOut */
function footer(signOut) {
  return h("footer", "",
    session.me.read_only && h("p", { class: "item", title: readOnlyReason }, icon("lock"), "Read-only"),
    themeSwitch(),
    h("button", { class: "item", onclick: signOut }, icon("signOut"), "Sign out"));
}
