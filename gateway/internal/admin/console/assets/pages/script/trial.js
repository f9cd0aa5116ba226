// Runs the editor's text beside an instance's live chain, and shows what it prints and would change.

import * as api from "../../api/scripts.js";
import { h, update } from "../../lib/dom.js";
import { button, field, holdButton } from "../../ui/controls.js";
import { entryView, tally } from "../../ui/difference.js";
import { Feed } from "../../ui/feed.js";
import { card } from "../../ui/layout.js";
import { badge, empty, failure, loading, notice, prose } from "../../ui/messages.js";
import { stateBadge } from "../../ui/state.js";
import { usersOf } from "../plugins.js";

/** @import { PreviewCounts, State } from "../../api/types.js" */

/**
 * @typedef {object} Run
 * @property {AbortController} stop
 * @property {string} text the script that is tried
 * @property {"starting" | "running" | "ended" | "invalid"} phase
 * @property {string} [plan]
 * @property {{state: State, reason?: string}} [flow]
 * @property {PreviewCounts} [counts]
 * @property {unknown} [problem]
 */

/**
 * @param {import("../../router.js").Visit} visit
 * @param {object} editor
 * @param {string} editor.stored the name under which the script is stored, if it is
 * @param {() => {file: string, text: string}} editor.current
 * @param {string | false} editor.refusal why it cannot be previewed
 * @param {(error?: unknown) => boolean} editor.showErrors
 * @param {() => void} editor.onChoice is told when another instance is chosen
 */
export function trialCard({ monitor, signal, query }, { stored, current, refusal, showErrors, onChoice }) {
  const choice = h("select", { onchange });
  const instance = () => monitor.find(choice.value);
  const [controls, status, remark] = [h("div", "row"), h("div", "row"), h("div", "padded stack tight")];
  const feed = new Feed(entryView, draw);
  /** @type {Run | undefined} */
  let run;

  function onchange() {
    run?.stop.abort();
    run = undefined;
    feed.clear();
    onChoice();
  }

  function draw() {
    const active = run?.phase === "starting" || run?.phase === "running";
    const state = run?.phase === "running" && run.flow?.state;
    update(controls,
      button("Preview", () => void start(), { icon: "play", kind: "primary", refusal: refusal || (!instance() && "Create an instance first.") }),
      active && button("Stop", () => run?.stop.abort(), { icon: "pause" }));
    update(status, h("span", { class: "muted small", role: "status" }, run?.counts && tally(run.counts)),
      state && (state === "streaming" ? badge("good", "live") : stateBadge(state)), run?.plan && holdButton(feed));
    update(remark, run ? remarks(run) : empty("eye", "Not started", "Your text runs on a copy of the instance's changes. Nothing is saved, and nothing that it makes is published."));
  }

  /** @param {Run} run */
  function remarks({ text, phase, plan, flow, counts, problem }) {
    if (phase === "starting") return loading("Compiling");
    if (phase === "invalid") return empty("alert", "The script has errors", "They are listed above its text. Correct them, and preview again.");
    const held = phase === "running" && flow?.state !== "streaming" && flow?.reason;
    return [
      !!problem && failure("The preview failed", problem),
      held && notice("warning", "The preview is not live", prose(`${held}.`)),
      !problem && text !== current().text && notice("neutral", "This shows an earlier text", prose("Preview again to try your edits.")),
      plan && h("p", "muted small", plan),
      plan && !problem && !held && !feed.element.hasChildNodes() && empty("eye",
        phase === "running" ? "No differences so far" : counts?.compared ? "No differences" : "Nothing was compared",
        "Each row that your script would change appears here, with the lines that it prints."),
    ];
  }

  async function start() {
    run?.stop.abort();
    const { file, text } = current();
    /** @type {Run} */
    const own = (run = { stop: new AbortController(), text, phase: "starting" });
    showErrors();
    feed.clear();
    // Where the instance runs the stored script, the text takes its place. Elsewhere it goes where it would be added.
    const last = !usersOf(stored, monitor.instances).includes(choice.value);
    try {
      for await (const { type, message, state, counts, difference } of api.preview(choice.value, { use: file, script: text, last }, AbortSignal.any([signal, own.stop.signal]))) {
        if (type === "ready") Object.assign(own, { phase: "running", plan: message });
        if (state) own.flow = { state, reason: message };
        own.counts = counts ?? own.counts;
        if (difference) feed.add(difference);
        else if (type === "log") feed.add(message ?? "");
        else draw();
      }
    } catch (error) {
      if (!own.stop.signal.aborted) own.problem = error;
    }
    own.phase = own.problem && showErrors(own.problem) ? "invalid" : "ended";
    draw();
  }

  monitor.watch(signal, () => {
    const preferred = query.get("instance") ?? usersOf(stored, monitor.instances)[0];
    const first = !choice.length;
    update(choice, monitor.instances?.map(({ name }) => h("option", { "data-key": name }, name)));
    if (first && preferred && monitor.find(preferred)) choice.value = preferred;
    draw();
  });
  return { element: card("Preview", status, h("div", "padded fields", field("Instance", choice), controls), remark, feed.element), instance, redraw: draw };
}
