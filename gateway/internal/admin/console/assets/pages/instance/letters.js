import * as api from "../../api/routes.js";
import { h, update } from "../../lib/dom.js";
import { dateAndClock, plural } from "../../lib/format.js";
import { opBadge, rowTable, tableName } from "../../ui/change.js";
import { writeButton, button } from "../../ui/controls.js";
import { ask } from "../../ui/dialog.js";
import { card, liveRegion, table } from "../../ui/layout.js";
import { empty, notice, prose, toast } from "../../ui/messages.js";

/** @import { DeadLetter, Instance } from "../../api/types.js" */

const order = "A replay publishes the row as it is now in the database.";

/** @param {import("../../router.js").Visit} visit @param {Instance} instance */
export function lettersTab({ signal }, { name }) {
  const actions = h("div", "row");
  let from = 0;

  /** @param {number} id */
  function turnTo(id) {
    from = id;
    list.refresh();
  }

  /** @param {{ids?: number[], all?: boolean}} which */
  async function replay(which) {
    const { replayed, failed } = await api.replay(name, which);
    list.refresh();
    if (failed.length) throw new Error(`Replayed ${replayed} of ${replayed + failed.length}. Letter ${failed[0].id} stays: ${failed[0].reason}`);
    toast("good", `Replayed ${plural(replayed, "letter")}`);
  }

  const askToReplayAll = () => ask({
    title: "Replay every dead letter?",
    body: [prose(`Each is published through the current plugins, and one that fails again stays. ${order}`)],
    confirm: "Replay all",
    act: () => replay({ all: true }),
  });

  const askToDiscardAll = () => ask({
    title: "Discard every dead letter?",
    body: [prose("Their changes are never published.")],
    confirm: "Discard all",
    act: async () => {
      const { discarded } = await api.discard(name, { all: true });
      list.refresh();
      toast("good", `Discarded ${plural(discarded, "letter")}`);
    },
  });

  /** @param {DeadLetter} letter */
  async function open({ id }) {
    const { plugin, sink, reason, change } = await api.deadLetter(name, id);
    ask({
      title: `Dead letter ${id}`,
      body: [
        notice("warning", sink ? `The target of ${sink} refused it` : `${plugin} failed`, h("p", "", reason)),
        h("div", "scrolls", change?.rows?.map((row) => rowTable(row, change.key ?? []))),
        h("p", "muted small", `This is the row ${sink ? "as the plugins left it" : "before any plugin"}. ${order}`),
      ],
      confirm: "Replay",
      act: () => replay({ ids: [id] }),
    });
  }

  const list = liveRegion("the dead letters", signal, () => api.deadLetters(name, from), ({ letters, next }) => {
    const refusal = !letters.length && !from && "No letter waits.";
    update(actions,
      from > 0 && button("Oldest", () => turnTo(0)),
      next && button("Newer", () => turnTo(next)),
      writeButton("Discard all", askToDiscardAll, { refusal }),
      writeButton("Replay all", askToReplayAll, { icon: "play", refusal }));
    if (!letters.length) return empty("letter", "No dead letters", "When a plugin or a sink with `on_error: dead_letter` fails on a row, the row waits here to be replayed.");
    return table(letters, ({ id }) => id, [
      ["ID", ({ id }) => id, "mono"],
      ["Committed", ({ committed }) => dateAndClock(committed), "nowrap"],
      ["Change", ({ op, table }) => [opBadge(op), " ", h("bdi", "table-name", tableName(table))]],
      ["Failed in", ({ plugin, sink }) => (sink ? `sink ${sink}` : plugin)],
      ["Reason", ({ reason }) => h("span", reason ? "clamped" : "muted", reason ?? "Hidden from the read-only token")],
      ["", (letter) => writeButton("Open", () => open(letter), { about: `letter ${letter.id}` }), "actions"],
    ]);
  });
  return card("Dead letters", actions, list.element);
}
