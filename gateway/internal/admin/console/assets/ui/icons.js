import { svg } from "../lib/dom.js";

// Strokes on a grid of 16 by 16.
const paths = {
  alert: "M8 2 1.5 13.5h13zM8 6.5v3.2M8 11.6v.1",
  camera: "M2 5h2.8L6 3h4l1.2 2H14v8H2zM8 6.8a2 2 0 1 0 0 4 2 2 0 0 0 0-4",
  check: "m3 8.5 3.3 3.3L13 4.5",
  chevron: "m6 3.5 4.5 4.5L6 12.5",
  close: "m4 4 8 8M12 4l-8 8",
  code: "M5 4.5 1.5 8 5 11.5M11 4.5 14.5 8 11 11.5M9.2 3 6.8 13",
  consumer: "M2 3h12v8H2zM5.5 14h5M8 11v3",
  copy: "M5.5 5.5h8v8h-8zM10.5 3V2.5h-8v8H3",
  database: "M2.5 4c0-2.7 11-2.7 11 0s-11 2.7-11 0v8c0 2.7 11 2.7 11 0V4M2.5 8c0 2.7 11 2.7 11 0",
  eye: "M1.5 8C4.5 2 11.5 2 14.5 8c-3 6-10 6-13 0M8 6.2a1.8 1.8 0 1 0 0 3.6 1.8 1.8 0 0 0 0-3.6",
  handover: "M2.5 5h11m-3-3 3 3-3 3M13.5 11h-11m3-3-3 3 3 3",
  history: "M2.3 6A6 6 0 1 1 2.2 9.5M2 2.5V6h3.5M8 5v3.3l2.2 1.2",
  info: "M8 1.8a6.2 6.2 0 1 0 0 12.4A6.2 6.2 0 0 0 8 1.8M8 7.5V11M8 5v.1",
  letter: "M2 3.5h12v9H2zm0 .5 6 5 6-5",
  lines: "M2.5 4h11M2.5 8h11M2.5 12h7",
  lock: "M3.5 7h9v6.5h-9zM5.5 7V5a2.5 2.5 0 0 1 5 0v2",
  menu: "M2.5 4h11M2.5 8h11M2.5 12h11",
  output: "m8 2 6 3-6 3-6-3zM2 8l6 3 6-3M2 11l6 3 6-3",
  overview: "M2.5 2.5h4.2v4.2H2.5zM9.3 2.5h4.2v4.2H9.3zM2.5 9.3h4.2v4.2H2.5zM9.3 9.3h4.2v4.2H9.3z",
  pause: "M5.5 3v10M10.5 3v10",
  play: "M4.5 2.8v10.4L13 8z",
  plugin: "M6 1.8V5M10 1.8V5M3.5 5h9v2.5a4.5 4 0 0 1-9 0zM8 11.5v2.8",
  plus: "M8 3v10M3 8h10",
  pulse: "M1.5 8h3l2-5 3 10 2-5h3",
  signOut: "M6.5 2.5h-4v11h4M6.5 8H14m-3-3 3 3-3 3",
  sink: "M8 2v7.5M4.8 6.5 8 9.7l3.2-3.2M2.5 10v3.5h11V10",
  theme: "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2v12M8 5.5l2.8-2.8M8 9l4.8-4.6M8 12.5l5.9-5.6",
  upload: "M8 10.5v-8M4.8 5.5 8 2.3l3.2 3.2M2.5 10v3.5h11V10",
  view: "M6 4a4 4 0 1 0 0 8 4 4 0 0 0 0-8M10 4a4 4 0 1 0 0 8 4 4 0 0 0 0-8",
};

/** @typedef {keyof typeof paths} IconName */

/** @param {IconName} name */
export function icon(name) {
  return svg("svg", { class: "icon", viewBox: "0 0 16 16", "aria-hidden": "true" }, svg("path", { d: paths[name] }));
}
