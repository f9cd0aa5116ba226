// Runs a plugin beside the live chain, and shows each change that it would treat differently.

import * as api from "../api/routes.js";
import { h, replace, update } from "../lib/dom.js";
import { shortDigest } from "../lib/format.js";
import { writeButton, button, field, holdButton, textInput } from "../ui/controls.js";
import { entryView, tally } from "../ui/difference.js";
import { Feed } from "../ui/feed.js";
import { card, pageHead } from "../ui/layout.js";
import { badge, empty, failure, loading, notice, prose } from "../ui/messages.js";
import { stateBadge } from "../ui/state.js";
import { askToPromote, usersOf } from "./plugins.js";

/** @import { PreviewCounts, State } from "../api/types.js" */

/** The API's name for each place. */
const places = { replace: "In place of", before: "Before", after: "After", first: "First", last: "Last" };

/** @param {import("../router.js").Visit} visit */
export function previewPage({ monitor, signal, query }) {
  const [given, sha256] = [query.get("use") ?? "", query.get("sha256") ?? undefined];
  const instance = h("select", { required: true });
  const use = textInput({ required: true, value: given, readonly: !!sha256, placeholder: "mask, or store:NAME" });
  const output = textInput({ placeholder: "Its prefix, to join its own chain" });
  const place = h("select", { onchange: drawPlace }, Object.entries(places).map(([value, label]) => h("option", { value }, label)));
  const neighbour = textInput();
  const neighbourField = h("div");
  const settings = h("textarea", { rows: 2, spellcheck: "false", placeholder: "Those of the plugin that it replaces" });
  const [controls, promotion, status, remark] = [h("div", "row"), h("div"), h("div", "row"), h("div")];
  const form = h("form", "card padded preview-form",
    field("Instance", instance), field("Plugin", use, sha256 && `Version ${shortDigest(sha256)}`), field("Output", output),
    field("Place", place), neighbourField, field("Settings, as YAML", settings), controls);
  const feed = new Feed(entryView, draw);

  /** @type {{phase: "idle" | "starting" | "running" | "ended", counts?: PreviewCounts, plan?: string, state?: State, waiting?: string, problem?: unknown}} */
  let run = { phase: "idle" };
  let running = new AbortController();

  const atAnEnd = () => place.value === "first" || place.value === "last";

  function drawPlace() {
    neighbour.required = place.value !== "replace";
    neighbour.placeholder = neighbour.required ? "A plugin, such as mask or mask:2" : "The plugin with its name";
    replace(neighbourField, !atAnEnd() && field(place.selectedOptions[0]?.text ?? "", neighbour));
  }

  function draw() {
    const { phase, counts, plan, state, waiting, problem } = run;
    const active = phase === "starting" || phase === "running";
    update(controls, active ? button("Stop", () => running.abort(), { icon: "pause" }) : writeButton("Start the preview", () => void start(), { icon: "play", kind: "primary" }));
    update(status, h("span", { class: "muted small", role: "status" }, counts && tally(counts)),
      phase === "running" && state && (state === "streaming" ? badge("good", "live") : stateBadge(state)), phase !== "idle" && holdButton(feed));
    if (problem) update(remark, h("div", "padded", failure("The preview failed", problem)));
    else if (phase === "running" && waiting) update(remark, h("div", "padded", notice("warning", "The preview is not live", prose(`${waiting}.`))));
    else if (feed.element.hasChildNodes()) update(remark, plan && h("p", "padded muted small", plan));
    else if (phase === "starting") update(remark, loading("Compiling both chains"));
    else if (phase === "idle") update(remark, empty("eye", "Not started", "The plugin runs on a copy of the instance's changes, and nothing that it makes is published."));
    else if (phase === "ended" && !counts?.compared) update(remark, empty("eye", "Nothing was compared", "No change passed while the preview ran."));
    else update(remark, empty("check", phase === "running" ? "No differences so far" : "No differences", plan ?? ""));
  }

  async function start() {
    if (!form.reportValidity()) return;
    running = new AbortController();
    run = { phase: "starting" };
    feed.clear();
    const candidate = { use: use.value.trim(), sha256, output: output.value.trim(), [place.value]: atAnEnd() || neighbour.value.trim(), with: settings.value };
    try {
      for await (const { type, message, state, counts, difference } of api.preview(instance.value, candidate, AbortSignal.any([signal, running.signal]))) {
        if (type === "ready") run = { phase: "running", plan: message };
        if (type === "state") run = { ...run, state, waiting: message };
        run.counts = counts ?? run.counts;
        if (difference) feed.add(difference);
        else if (type === "log") feed.add(message ?? "");
        else draw();
      }
    } catch (error) {
      if (!running.signal.aborted) run.problem = error;
    }
    run.phase = "ended";
    draw();
  }

  monitor.watch(signal, () =>
    update(instance, monitor.instances?.map(({ name }) => h("option", { "data-key": name, selected: name === query.get("instance") }, name))));
  // Without this button, a candidate can still be promoted from the list.
  api.plugins().catch(() => []).then((plugins) => {
    const plugin = plugins.find(({ name, candidate }) => given === `store:${name}` && candidate?.sha256 === sha256);
    if (!plugin || !sha256) return;
    replace(promotion, writeButton("Promote", () => askToPromote(plugin.name, sha256, usersOf(plugin.name, monitor.instances), () => location.assign("#/plugins"))));
  });
  drawPlace();
  draw();
  return {
    title: "Preview",
    content: [pageHead("Preview", "What a plugin would change in live traffic", promotion), form, card(["Differences", h("span", "tag", "− live, + with the plugin")], status, remark, feed.element)],
  };
}
