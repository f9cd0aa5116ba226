// The durable consumers of an instance's stream.

import * as api from "../../api/delivery.js";
import { h } from "../../lib/dom.js";
import { count, dateAndClock, duration, plural, withOffset } from "../../lib/format.js";
import { writeButton, field, nameInput, textInput } from "../../ui/controls.js";
import { ask } from "../../ui/dialog.js";
import { card, liveRegion, table } from "../../ui/layout.js";
import { empty, prose, toast } from "../../ui/messages.js";
import { capturedTables, tableChecklist } from "../../ui/table-choice.js";

/** @import { Consumer, Instance, PlacedConsumer } from "../../api/types.js" */

const subjectsShown = 4;
const beginnings = { oldest: "The oldest message", snapshot: "The rows that the tables hold now", since: "What was stored since a time" };

/** @param {import("../../router.js").Visit} visit @param {Instance} opened */
export function consumersTab({ monitor, signal }, opened) {
  const { name } = opened;
  const instance = () => monitor.find(name) ?? opened;

  /** @param {Consumer} consumer */
  function actions(consumer) {
    const about = consumer.name;
    if (api.ownConsumers(instance()).has(about)) return h("a", { href: `#/instances/${name}/sinks` }, `See the ${consumer.kind}`);
    return [
      consumer.kind === "nats" && writeButton("Replay", () => askToReplay(name, about, list.refresh), { about }),
      writeButton("Remove", () => askToRemove(name, consumer, list.refresh), { about }),
    ];
  }

  const list = liveRegion("the consumers", signal, () => api.consumers(name), (consumers) => {
    if (!consumers.length) return empty("consumer", "No consumers yet", "A consumer keeps a program's place in the stream, which holds every change until the program has acknowledged it.");
    return table(consumers, (consumer) => consumer.name, [
      ["Consumer", describe, "whole-row"],
      ["Lag", ({ lag_seconds }) => duration(lag_seconds), "number"],
      ["Backlog", (consumer) => h("span", consumer.name === instance().blocked_by ? "toned bad" : "", count(consumer.backlog)), "number"],
      ["Unacknowledged", ({ unacknowledged }) => count(unacknowledged), "number"],
      ["Redelivered", ({ redelivered }) => count(redelivered), "number"],
      ["", actions, "actions"],
    ]);
  });
  return card("Consumers", writeButton("Add consumer", () => askForConsumer(instance(), list.refresh), { icon: "plus", kind: "primary" }), list.element);
}

/** @param {Consumer} consumer */
function describe({ name, kind, team, subjects = [], incomplete }) {
  const more = subjects.length > subjectsShown ? [`and ${count(subjects.length - subjectsShown)} more`] : [];
  return [
    h("strong", "", h("bdi", "", name)),
    kind !== "nats" && h("span", "tag", kind),
    team && h("span", "tag", `team ${team}`),
    h("pre", "muted", [...subjects.slice(0, subjectsShown), ...more].join("\n") || "every subject"),
    incomplete && kind === "nats" && h("p", "toned warning small", "It was created after changes had been trimmed, and without a snapshot."),
  ];
}

function sinceField() {
  const input = textInput({ required: true, class: "mono", placeholder: "2h" });
  const example = dateAndClock(Date.now() - 3600_000).slice(0, -3);
  const element = field("Since", input, ["An age such as ", h("code", "", "2h"), ", or your local time such as ", h("code", "", example), "."]);
  return { input, element, value: () => withOffset(input.value.trim()) };
}

/** @param {string} title @param {PlacedConsumer} placed @param {string} [detail] */
function tellPlaced(title, { trimmed_before }, detail) {
  if (!trimmed_before) return toast("good", title, detail);
  toast("warning", title, `The stream reaches back only to ${dateAndClock(trimmed_before)}, so it begins there. For earlier rows, add a consumer that begins with the tables' rows.`);
}

/** @param {Instance} instance @param {() => void} onAdded */
async function askForConsumer(instance, onAdded) {
  const [name, team, subjects, since] = [nameInput(), textInput(), textInput({ class: "mono" }), sinceField()];
  const tables = tableChecklist(await capturedTables(instance), "Tick none to read all. A name such as shop.* also takes the tables that are made later.");
  const output = h("select", {}, instance.outputs.map(({ prefix }) => h("option", { selected: prefix === `cdc.${instance.name}` }, prefix)));
  const begin = h("select", { onchange: showSince }, Object.entries(beginnings).map(([value, label]) => h("option", { value }, label)));

  function showSince() {
    since.element.hidden = since.input.disabled = begin.value !== "since";
  }

  showSince();
  ask({
    title: `Add a consumer to ${instance.name}`,
    body: [
      field("Name", name), output.length > 1 && field("Output", output), tables.element, field("Begin with", begin), since.element,
      h("details", "", h("summary", "", "Team and subjects"), h("div", "stack tight",
        field("Team", team, "The login that owns it. The default is the one with the consumer's name, if there is one."),
        field("Subjects", subjects, "Filters to read in place of the tables' own subjects, with spaces between them."))),
    ],
    confirm: "Add consumer",
    act: async () => {
      const placed = await api.addConsumer(instance.name, {
        name: name.value, output: output.value, tables: tables.value(), team: team.value.trim(), subjects: subjects.value.split(/[\s,]+/).filter(Boolean),
        snapshot: begin.value === "snapshot", since: since.input.disabled ? undefined : since.value(),
      });
      tellPlaced(`Added the consumer ${name.value}`, placed, placed.snapshots && `A snapshot of ${plural(placed.snapshots.length, "table")} is queued for it alone.`);
      onAdded();
    },
  });
}

/** @param {string} instance @param {string} name @param {() => void} onMoved */
function askToReplay(instance, name, onMoved) {
  const since = sinceField();
  ask({
    title: `Replay to ${name}`,
    body: [prose("It gets again what the stream has stored since this time. No other consumer is affected."), since.element],
    confirm: "Replay",
    act: async () => {
      const placed = await api.replayConsumer(instance, name, since.value());
      if (placed.unmoved) toast("neutral", `${name} stays where it is`, "It has yet to read earlier messages.");
      else tellPlaced(`Moved ${name} back`, placed, `It has ${plural(placed.consumer.backlog, "message")} to read.`);
      onMoved();
    },
  });
}

/** @param {string} instance @param {Consumer} consumer @param {() => void} onRemoved */
function askToRemove(instance, { name, backlog }, onRemoved) {
  ask({
    title: `Remove ${name}?`,
    body: [prose(`Its position is lost, and programs that read it fail.${backlog ? ` The stream no longer keeps the ${plural(backlog, "message")} that it has yet to acknowledge.` : ""}`)],
    confirm: "Remove",
    kind: "danger",
    act: async () => {
      await api.removeConsumer(instance, name);
      toast("good", `Removed ${name}`);
      onRemoved();
    },
  });
}
