// Plots of the last few minutes, drawn as SVG that stretches to its box.

import { h, svg, update } from "../lib/dom.js";
import { clock } from "../lib/format.js";

/** @typedef {{time: number, value: number | undefined}} Point A point without a value breaks the line. */
/** @typedef {{from: number, to: number, top: number}} Frame */

const shortestSpan = 10_000;

/**
 * @param {Point[]} points
 * @param {number} lowestTop keeps noise near zero from filling the plot
 * @returns {Frame}
 */
function frameOf(points, lowestTop) {
  const to = points.at(-1)?.time ?? Date.now();
  const highest = Math.max(lowestTop, ...points.map((p) => p.value ?? 0));
  const magnitude = 10 ** Math.floor(Math.log10(highest));
  const step = [1, 1.5, 2, 3, 4, 6, 8].find((step) => step * magnitude >= highest) ?? 10;
  return { from: Math.min(points[0]?.time ?? to, to - shortestSpan), to, top: step * magnitude };
}

/** @param {Frame} frame @param {number} time */
const percentAcross = (frame, time) => (((time - frame.from) / (frame.to - frame.from)) * 100).toFixed(2);

/** @param {Frame} frame @param {number} value */
const percentDown = (frame, value) => (100 - (value / frame.top) * 100).toFixed(2);

/** @param {Point[]} points @param {Frame} frame */
function curve(points, frame) {
  /** @type {[string, string][][]} */
  const runs = [[]];
  for (const { time, value } of points) {
    if (value === undefined) runs.push([]);
    else runs[runs.length - 1].push([percentAcross(frame, time), percentDown(frame, value)]);
  }
  return svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" },
    runs.filter((run) => run.length).map((run) => [
      svg("polygon", { class: "plot-area", points: `${run[0][0]},100 ${run.join(" ")} ${run[run.length - 1][0]},100` }),
      svg("polyline", { class: "plot-line", points: run.join(" ") }),
    ]));
}

/** @param {Point[]} points @param {number} lowestTop */
export function sparkline(points, lowestTop) {
  return svg("svg", { class: "sparkline", "aria-hidden": "true" }, curve(points, frameOf(points, lowestTop)));
}

/** A titled plot that shows its newest value, or the one under the pointer. */
export class Plot {
  /** @type {Point[]} */
  #points = [];
  /** @type {number | undefined} from 0 at the left edge to 1 at the right */
  #pointer;
  #options;

  /** @param {{title: string, kind: string, unit?: string, lowestTop: number, format: (value: number | undefined) => string}} options */
  constructor(options) {
    this.#options = options;
    this.element = h("figure", `card plot ${options.kind}`);
    this.#draw();
  }

  /** @param {Point[]} points */
  show(points) {
    this.#points = points;
    this.#draw();
  }

  /** @param {PointerEvent} event */
  #follow(event) {
    const box = /** @type {Element} */ (event.currentTarget).getBoundingClientRect();
    this.#pointer = event.type === "pointerleave" ? undefined : (event.clientX - box.left) / box.width;
    this.#draw();
  }

  /** @param {Frame} frame */
  #chosen(frame) {
    const time = frame.from + (this.#pointer ?? 1) * (frame.to - frame.from);
    return this.#points.toSorted((a, b) => Math.abs(a.time - time) - Math.abs(b.time - time)).at(0);
  }

  #draw() {
    const { title, unit, lowestTop, format } = this.#options;
    const frame = frameOf(this.#points, lowestTop);
    const chosen = this.#chosen(frame);
    const follow = (/** @type {PointerEvent} */ event) => this.#follow(event);
    update(this.element,
      h("figcaption", "",
        h("span", "plot-title", title),
        h("span", "plot-value", format(chosen?.value), unit && h("small", "", unit)),
        h("span", "plot-time", chosen && this.#pointer !== undefined && `at ${clock(chosen.time)}`)),
      h("div", { class: "plot-body", "aria-hidden": "true" },
        h("div", "plot-scale", [1, 0.5, 0].map((share) => h("span", "", format(frame.top * share)))),
        h("div", { class: "plot-canvas", onpointermove: follow, onpointerleave: follow },
          svg("svg", "",
            ["0", "50%", "100%"].map((y) => svg("line", { class: "plot-grid", x1: 0, x2: "100%", y1: y, y2: y })),
            curve(this.#points, frame),
            chosen?.value !== undefined &&
              svg("circle", { r: 3.5, cx: `${percentAcross(frame, chosen.time)}%`, cy: `${percentDown(frame, chosen.value)}%` }))),
        h("div", "plot-times", [frame.from, (frame.from + frame.to) / 2, frame.to].map((time) => h("span", "", clock(time))))));
  }
}
