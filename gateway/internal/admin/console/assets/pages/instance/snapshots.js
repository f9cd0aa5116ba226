import * as api from "../../api/routes.js";
import { h, replace } from "../../lib/dom.js";
import { count, duration, plural } from "../../lib/format.js";
import { tableName } from "../../ui/change.js";
import { writeButton, field, select, textInput } from "../../ui/controls.js";
import { ask } from "../../ui/dialog.js";
import { card, liveRegion, table } from "../../ui/layout.js";
import { badge, empty, prose, reasonOf, toast } from "../../ui/messages.js";

/** @import { Instance, Snapshot } from "../../api/types.js" */

const progressPause = 700;
const tones = /** @type {const} */ ({ waiting: "neutral", running: "busy", done: "good", failed: "bad", cancelled: "neutral" });

/** @param {Snapshot} snapshot */
const isUnfinished = ({ state }) => state === "running" || state === "waiting";

/** @param {import("../../router.js").Visit} visit @param {Instance} instance */
export function snapshotsTab({ signal, monitor }, { name }) {
  const sources = () => monitor.find(name)?.sources.map((source) => source.name) ?? [];

  /** @param {Snapshot[]} snapshots */
  function draw(snapshots) {
    if (!snapshots.length) return empty("camera", "No snapshots yet", "A snapshot publishes the rows that a table already holds, while its changes go on flowing. It takes no locks.");
    const rows = [...snapshots.filter(isUnfinished), ...snapshots.filter((snapshot) => !isUnfinished(snapshot)).reverse()];
    return table(rows, ({ id, source }) => `${source} ${id}`, [
      ["Table", (snapshot) => subjectOf(snapshot, sources().length > 1)],
      ["State", ({ state }) => badge(tones[state], state)],
      ["Progress", progressOf, "progress"],
      ["", (snapshot) => isUnfinished(snapshot) &&
        writeButton(snapshot.table ? "Cancel" : "Cancel all", () => cancel(name, snapshot).then(list.refresh), { about: snapshot.table && labelOf(snapshot) }), "actions"],
    ]);
  }

  const list = liveRegion("the snapshots", signal, () => api.snapshots(name), draw, progressPause);
  return card("Snapshots", writeButton("New snapshot", () => askForSnapshot(name, sources(), list.refresh), { icon: "camera", kind: "primary" }), list.element);
}

/** @param {Snapshot} snapshot */
function labelOf({ table, where }) {
  return [table && tableName(table), where].filter(Boolean).join(" where ");
}

/** @param {Snapshot} snapshot @param {boolean} inGroup */
function subjectOf({ source, table, more_tables = 0, where, cause }, inGroup) {
  return [
    h("strong", "", h("bdi", "", table ? tableName(table) : plural(more_tables, "more table"))),
    inGroup && h("span", "tag", source),
    cause && h("span", "tag", cause),
    where && h("pre", "muted", `WHERE ${where}`),
  ];
}

/** @param {Snapshot} snapshot */
function progressOf({ state, reason, rows, estimate, seconds_left }) {
  if (state === "waiting" && !reason) return h("span", "muted", "In the queue");
  if (state !== "running" || reason) return [plural(rows, "row"), reason && h("div", "muted small", prose(reason))];
  return h("div", "gauge",
    h("span", "", estimate ? `${count(rows)} of about ${plural(estimate, "row")}` : plural(rows, "row"), !!seconds_left && `, ${duration(seconds_left)} left`),
    h("progress", { value: estimate ? rows : undefined, max: estimate, "aria-label": "Rows read" }));
}

/** @param {string} name @param {Snapshot} snapshot */
function cancel(name, { source, id }) {
  return api.cancelSnapshots(name, id ? { source, ids: [id] } : { source, all: true });
}

/** @param {string} name @param {string[]} sources @param {() => void} onQueued */
async function askForSnapshot(name, sources, onQueued) {
  /** @type {import("../../api/types.js").TableName[]} */
  let tables = [];
  const source = select(sources, { onchange: () => listTables().catch((error) => toast("bad", "Could not load the tables", reasonOf(error))) });
  const choice = h("select", { required: true, onchange: showOptions });
  const where = textInput({ class: "mono", placeholder: "placed >= '2026-01-01'" });
  const rate = h("input", { type: "number", min: 1, placeholder: "As the instance says" });
  const options = h("div", "stack tight", field("Only rows where", where, "Optional. An SQL condition."), field("Most rows a second", rate));

  function showOptions() {
    options.hidden = choice.value === "all";
  }
  async function listTables() {
    replace(choice);
    const asked = source.value;
    const found = await api.tables(name, asked);
    if (asked !== source.value) return;
    tables = found;
    replace(choice, tables.map((table, i) => h("option", { value: i }, tableName(table))), h("option", { value: "all" }, "Every captured table"));
    showOptions();
  }

  await listTables();
  ask({
    title: "New snapshot",
    body: [sources.length > 1 && field("Source", source), field("Table", choice), options],
    confirm: "Start",
    act: async () => {
      const which = options.hidden ? { all: true } : { tables: [tables[Number(choice.value)]], where: where.value.trim(), rate: Number(rate.value) };
      await api.startSnapshots(name, { source: source.value, ...which });
      onQueued();
    },
  });
}
