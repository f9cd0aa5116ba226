import { h } from "../lib/dom.js";
import { icon } from "./icons.js";

const storageKey = "sluice.theme";
const themes = ["system", "light", "dark"];

const current = () => localStorage.getItem(storageKey) ?? "system";

export function applyTheme() {
  document.documentElement.dataset.theme = current();
}

export function themeSwitch() {
  const label = h("span", "label", `Theme: ${current()}`);
  const next = () => {
    localStorage.setItem(storageKey, themes[(themes.indexOf(current()) + 1) % themes.length]);
    label.textContent = `Theme: ${current()}`;
    applyTheme();
  };
  return h("button", { class: "item", onclick: next }, icon("theme"), label);
}
