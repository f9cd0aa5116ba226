// Samples the instances every second for the whole console, and turns their counters into rates.

import { poll } from "../lib/poll.js";
import * as api from "./routes.js";

/** @import { Instance } from "./types.js" */
/** @typedef {{time: number, byInstance: Map<string, {rate: number, lag: number | undefined}>}} Moment */

const samplePause = 1000;
/** Longer than the gateway waits for another that has died. */
const lateAfter = 5000;
/** A rate is the mean across this many samples. */
const rateSamples = 4;
const historySpan = 5 * 60_000;

export class Monitor {
  /** @type {Instance[] | undefined} undefined until the first reply */
  instances;
  /** @type {unknown} why the last sample failed, or that the next is late */
  error;

  /** @type {Map<string, Instance[]>} the newest samples under one leader and in one state */
  #recent = new Map();
  /** @type {Moment[]} */
  #history = [];
  #sampled = new EventTarget();

  /** @param {AbortSignal} signal */
  constructor(signal) {
    this.refresh = poll(() => this.#sample(), samplePause, signal);
  }

  /** Calls draw now and after each sample. @param {AbortSignal} signal @param {() => void} draw */
  watch(signal, draw) {
    this.#sampled.addEventListener("sample", draw, { signal });
    draw();
  }

  /** @param {string} name */
  find(name) {
    return this.instances?.find((instance) => instance.name === name);
  }

  /**
   * How much a counter grows in a second, if that is known.
   * @param {string} name
   * @param {(instance: Instance) => number | undefined} counter
   */
  rate(name, counter) {
    const samples = this.#recent.get(name) ?? [];
    if (samples.length < 2) return undefined;
    const [first, last] = [samples[0], samples[samples.length - 1]];
    const growth = (counter(last) ?? NaN) - (counter(first) ?? NaN);
    const seconds = (Date.parse(last.sampled) - Date.parse(first.sampled)) / 1000;
    return growth >= 0 && seconds > 0 ? growth / seconds : undefined;
  }

  /**
   * One instance's figure through time, or else all instances' summed rate or highest lag.
   * @param {"rate" | "lag"} figure
   * @param {string} [name]
   */
  series(figure, name) {
    return this.#history.map(({ time, byInstance }) => {
      const known = (name ? [byInstance.get(name)] : [...byInstance.values()]).flatMap((figures) => figures?.[figure] ?? []);
      if (!known.length) return { time, value: undefined };
      return { time, value: figure === "lag" ? Math.max(...known) : known.reduce((sum, rate) => sum + rate) };
    });
  }

  async #sample() {
    /** @type {Instance[]} */
    let instances = [];
    const late = setTimeout(() => {
      this.error ??= new Error("The gateway is slow to answer.");
      this.#sampled.dispatchEvent(new Event("sample"));
    }, lateAfter);
    try {
      this.instances = instances = await api.instances();
      this.error = undefined;
    } catch (error) {
      this.error = error;
    }
    clearTimeout(late);
    this.#recent = new Map(instances.map((now) => {
      // While a leader is silent, the counters are a standby's.
      const earlier = this.#recent.get(now.name)?.filter(({ leader, state }) => leader === now.leader && state === now.state) ?? [];
      return [now.name, [...earlier, now].slice(-rateSamples)];
    }));
    const time = Date.now();
    const byInstance = new Map(instances.map(({ name, rows_per_second, lag_seconds }) =>
      [name, { rate: this.rate(name, (sample) => sample.totals.rows_read) ?? rows_per_second, lag: lag_seconds }]));
    this.#history = [...this.#history.filter((moment) => time - moment.time < historySpan), { time, byInstance }];
    this.#sampled.dispatchEvent(new Event("sample"));
  }
}
