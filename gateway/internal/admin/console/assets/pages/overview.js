import * as api from "../api/routes.js";
import { h, update } from "../lib/dom.js";
import { ago, approximate, count, dateAndClock, duration, plural, unknown } from "../lib/format.js";
import { icon } from "../ui/icons.js";
import { card, liveRegion, pageHead, table } from "../ui/layout.js";
import { badge, empty, loading } from "../ui/messages.js";
import { sparkline } from "../ui/plot.js";
import { lowestTops, ratePlots, stateBadge, troubles } from "../ui/state.js";

/** @import { Monitor } from "../api/monitor.js" */
/** @import { Gateway, Instance } from "../api/types.js" */

const gatewayPause = 5000;

/** @param {import("../router.js").Visit} visit */
export function overviewPage(visit) {
  const { monitor, signal } = visit;
  const summary = h("span");
  const notices = h("div", "stack tight");
  const list = h("div");
  monitor.watch(signal, () => {
    const { instances } = monitor;
    update(summary, summarise(instances));
    update(notices, instances?.map(troubles));
    update(list, instances ? instanceTable(instances, monitor) : loading());
  });
  return {
    title: "Overview",
    content: [
      pageHead("Overview", summary, newInstanceLink()),
      notices,
      ratePlots(visit),
      card("Instances", null, list),
      card("Gateways", null, liveRegion("the gateways", signal, api.gateways, gatewayTable, gatewayPause).element),
    ],
  };
}

function newInstanceLink() {
  return h("a", { class: "button", href: "#/new" }, icon("plus"), "New instance");
}

/** @param {Instance[] | undefined} instances */
function summarise(instances) {
  if (!instances?.length) return instances ? "No instances" : "Loading…";
  const states = [...Map.groupBy(instances, ({ state }) => state)].map(([state, those]) => `${those.length} ${state}`);
  return `${plural(instances.length, "instance")}: ${states.join(", ")}`;
}

/** @param {Instance[]} instances @param {Monitor} monitor */
function instanceTable(instances, monitor) {
  if (!instances.length) {
    return empty("database", "No instances yet", "An instance reads one MySQL or MariaDB server's binlog, and stores the changes in a stream.", newInstanceLink());
  }
  /** @param {"rate" | "lag"} figure @param {(value: number | undefined) => string} format */
  const trend = (figure, format) => (/** @type {Instance} */ { name }) => {
    const points = monitor.series(figure, name);
    return h("div", `trend ${figure}`, sparkline(points, lowestTops[figure]), h("span", "", format(points.at(-1)?.value)));
  };
  return table(instances, ({ name }) => name, [
    ["Name", ({ name }) => h("a", { class: "name", href: `#/instances/${name}` }, name)],
    ["State", ({ state }) => stateBadge(state)],
    ["Leader", ({ leader }) => leader ?? unknown],
    ["Position", ({ sources }) => (sources.length > 1 ? plural(sources.length, "source") : (sources[0]?.position ?? unknown)), "mono"],
    ["Rows/s", trend("rate", approximate), "number"],
    ["Lag", trend("lag", duration), "number"],
    ["Backlog", ({ consumers }) => (consumers.length ? count(Math.max(...consumers.map(({ backlog }) => backlog))) : unknown), "number"],
  ]);
}

/** @param {Gateway[]} gateways */
function gatewayTable(gateways) {
  return table(gateways, ({ name }) => name, [
    ["Name", ({ name }) => h("strong", "", name)],
    ["State", ({ answers }) => (answers ? badge("good", "up") : badge("bad", "silent"))],
    ["Leads", ({ leads }) => leads.join(", ") || unknown],
    ["Stands by for", ({ stands_by }) => stands_by.join(", ") || unknown],
    ["Version", ({ version }) => version ?? unknown, "mono"],
    ["Started", ({ started }) => (started ? h("time", { datetime: started, title: dateAndClock(started) }, ago(started)) : unknown), "nowrap"],
  ]);
}
