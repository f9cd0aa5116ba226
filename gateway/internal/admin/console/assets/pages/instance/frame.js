// What every page of an instance shares: its name, state, actions and tabs.

import * as api from "../../api/routes.js";
import { h, replace, update } from "../../lib/dom.js";
import { writeButton } from "../../ui/controls.js";
import { ask } from "../../ui/dialog.js";
import { empty, loading, prose, toast } from "../../ui/messages.js";
import { stateBadge, troublesBeside } from "../../ui/state.js";
import { logsCard } from "../logs.js";
import { consumersTab } from "./consumers.js";
import { definitionTab, leftDraft, whyNotEditable } from "./definition.js";
import { handoverButton } from "./handover.js";
import { lettersTab } from "./letters.js";
import { pipelineTab } from "./pipeline.js";
import { askToRewind } from "./rewind.js";
import { schemaTab } from "./schema.js";
import { sinksTab } from "./sinks.js";
import { snapshotsTab } from "./snapshots.js";
import { tailTab } from "./tail.js";
import { verifyTab } from "./verify.js";
import { viewsTab } from "./views.js";

/** @import { Instance } from "../../api/types.js" */
/** @import { Visit } from "../../router.js" */

/** @type {[path: string, title: string, draw: (visit: Visit, instance: Instance) => import("../../lib/dom.js").Child][]} */
const tabs = [
  ["", "Pipeline", pipelineTab],
  ["tail", "Live tail", tailTab],
  ["sinks", "Sinks", sinksTab],
  ["consumers", "Consumers", consumersTab],
  ["views", "Views", viewsTab],
  ["schema", "Schema", schemaTab],
  ["snapshots", "Snapshots", snapshotsTab],
  ["verify", "Verify", verifyTab],
  ["dead-letters", "Dead letters", lettersTab],
  ["logs", "Logs", (visit, { name }) => logsCard(visit, name)],
  ["definition", "Definition", definitionTab],
];

/** @param {Visit} visit */
export function instancePage(visit) {
  const { monitor, signal, path: [, name = "", tabPath] } = visit;
  const [chosen, title, draw] = tabs.find(([path]) => path === tabPath) ?? tabs[0];
  const [head, notices, body, absence] = [h("header", "page-head"), h("div", "stack tight"), h("div", "stack"), h("div")];
  const nav = h("nav", { class: "tabs", "aria-label": name },
    tabs.map(([path, title]) => h("a", { href: `#/instances/${name}/${path}`, "aria-current": path === chosen && "page" }, title)));
  const whole = h("div", "stack", head, notices, nav, body);

  // An instance that was just created may be missing from the last sample, and from the one that is on its way.
  let staleSamples = 2;
  if (!monitor.find(name)) monitor.refresh();
  monitor.watch(signal, () => {
    const instance = monitor.find(name);
    whole.hidden = !instance;
    const mayCome = staleSamples-- > 0 || !monitor.instances;
    update(absence, !instance && (mayCome ? loading() : [noSuchInstance(name), leftDraft(name)]));
    if (!instance) return;
    update(head, heading(instance), h("div", "row", actions(instance, monitor.refresh)));
    update(notices, troublesBeside(instance, chosen));
    if (!body.hasChildNodes()) replace(body, draw(visit, instance));
  });
  return { title: `${title} · ${name}`, content: [absence, whole] };
}

/** @param {string} name */
function noSuchInstance(name) {
  return empty("database", `No instance is named ${name}`, "It may have been deleted.", h("a", { class: "button", href: "#/" }, "Go to the overview"));
}

/** @param {Instance} instance */
function heading({ name, state, leader, standbys }) {
  return h("div", "",
    h("div", "row", h("h1", "", name), stateBadge(state)),
    h("p", "", leader ? `Led by ${leader}` : "No gateway leads it", standbys.length > 0 && `, with ${standbys.join(", ")} standing by`));
}

/** @param {Instance} instance @param {() => void} refresh */
function actions(instance, refresh) {
  const { name } = instance;
  const refusal = whyNotEditable(instance, "Set `paused`");
  async function resume() {
    await api.resume(name);
    toast("good", `Resumed ${name}`);
    refresh();
  }
  const askToPause = () => ask({
    title: `Pause ${name}?`,
    body: [prose("Sluice stops reading the binlog, and consumers can still read the stream. Nothing is missed if you resume before the server purges its binlog.")],
    confirm: "Pause",
    act: () => api.pause(name).then(refresh),
  });
  return [
    handoverButton(instance, refresh),
    writeButton("Rewind", () => askToRewind(instance), { icon: "history" }),
    instance.state === "paused"
      ? writeButton("Resume", resume, { icon: "play", kind: "primary", refusal })
      : writeButton("Pause", askToPause, { icon: "pause", refusal }),
  ];
}
