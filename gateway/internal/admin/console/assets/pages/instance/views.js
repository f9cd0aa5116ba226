// The queries whose rows an instance keeps current.

import { h, update } from "../../lib/dom.js";
import { count, duration } from "../../lib/format.js";
import { tableName } from "../../ui/change.js";
import { card, table } from "../../ui/layout.js";
import { empty, prose } from "../../ui/messages.js";
import { stateBadge } from "../../ui/state.js";
import { verifyButton } from "./verify.js";

/** @import { Instance } from "../../api/types.js" */

/** @param {import("../../router.js").Visit} visit @param {Instance} instance */
export function viewsTab({ monitor, signal }, { name }) {
  const list = h("div");
  monitor.watch(signal, () => {
    const instance = monitor.find(name);
    if (instance) update(list, viewTable(instance));
  });
  return card("Views", h("a", { class: "button", href: `#/instances/${name}/definition` }, "Open the definition"), list);
}

/** @param {Instance} instance */
function viewTable({ name: instance, state, sources }) {
  const views = sources.flatMap(({ name: source, views = [] }) => views.map((view) => ({ ...view, source, name: tableName(view.name) })));
  if (!views.length) {
    return empty("view", state === "streaming" ? "No views yet" : `No view runs while the instance is ${state}`,
      "A view is a query, such as a join, whose rows Sluice keeps current and publishes as a table. Add one under `views` in the definition.");
  }
  const inGroup = sources.length > 1;
  return table(views, ({ source, name }) => `${source} ${name}`, [
    ["View", ({ name, source }) => [h("strong", "", h("bdi", "", name)), inGroup && h("span", "tag", source)], "whole-row"],
    ["State", ({ state, reason }) => [stateBadge(state), reason && h("div", "reason", prose(reason))]],
    ["Lag", ({ lag_seconds }) => duration(lag_seconds), "number"],
    ["Rows waiting", ({ waiting }) => count(waiting), "number"],
    ["Rows refreshed", ({ rows }) => count(rows), "number"],
    ["", ({ name, source, state }) => verifyButton(instance, { table: name, source },
      { about: inGroup ? `${name} of ${source}` : name, refusal: state === "stopped" && "The view is stopped." }), "actions"],
  ]);
}
