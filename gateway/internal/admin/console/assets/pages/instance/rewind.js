// Moves the cursor in two steps: the gateway first says what would repeat or be missed.

import { Refusal } from "../../api/http.js";
import * as api from "../../api/routes.js";
import { h } from "../../lib/dom.js";
import { dateAndClock, withLocalTimes, withOffset } from "../../lib/format.js";
import { field, select, textInput } from "../../ui/controls.js";
import { ask } from "../../ui/dialog.js";
import { notice, prose, reasonOf, toast } from "../../ui/messages.js";

/** @import { Instance, Move } from "../../api/types.js" */

const moves = /** @type {const} */ ({
  stay: { tone: "neutral", effect: "Nothing changes", confirm: "Stay" },
  rewind: { tone: "warning", effect: "Changes will repeat", confirm: "Rewind" },
  skip: { tone: "bad", effect: "Changes will be missed", confirm: "Skip ahead" },
  jump: { tone: "bad", effect: "Changes may repeat or be missed", confirm: "Move the cursor" },
});

/** @param {Instance} instance */
export function askToRewind({ name, sources }) {
  const source = select(sources.map(({ name }) => name));
  const position = textInput({ required: true, class: "mono", placeholder: sources[0]?.position });
  const example = dateAndClock(Date.now() - 3600_000).slice(0, -3);
  ask({
    title: `Rewind ${name}`,
    body: [
      prose("Read the binlog again from an earlier place, or skip ahead. Nothing moves until you have seen what it would do."),
      sources.length > 1 && field("Source", source),
      field("Position", position, ["An age such as ", h("code", "", "5m"), ", your local time such as ", h("code", "", example.slice(11)), " or ", h("code", "", example), ", a file and offset, a GTID, ", h("code", "", "earliest"), " or ", h("code", "", "now"), "."]),
    ],
    confirm: "Review",
    act: async () => {
      const move = await describe(name, source.value, withOffset(position.value.trim()));
      return () => askToConfirm(name, move);
    },
  });
}

/** @param {string} name @param {string} source @param {string} to */
function describe(name, source, to) {
  return api.moveCursor(name, { source, to }).catch((error) => {
    throw new Error(withLocalTimes(reasonOf(error)), { cause: error });
  });
}

/** @param {Move} move */
function lookOf({ kind, undecodable, halts }) {
  const look = moves[kind];
  if (!undecodable) return look;
  return { tone: /** @type {const} */ ("bad"), effect: halts ? "The source will halt" : "Some rows will be skipped", confirm: `${look.confirm} anyway` };
}

/** @param {string} name @param {Move} move @param {string} [change] why the reader is asked a second time */
function askToConfirm(name, move, change) {
  const { source, kind, from, target, description } = move;
  const { tone, effect, confirm } = lookOf(move);
  ask({
    title: `Move the cursor of ${source}?`,
    body: [change && prose(change), notice(tone, effect, prose(withLocalTimes(description)))],
    confirm,
    kind: tone === "bad" ? "danger" : "primary",
    act: async () => {
      try {
        const made = await api.moveCursor(name, { source, to: target, confirmed: true, kind, from, force: true });
        toast("good", `${source} goes on from ${made.target}`);
        return undefined;
      } catch (error) {
        if (!(error instanceof Refusal && error.code === "conflict")) throw error;
        const now = await describe(name, source, target);
        return () => askToConfirm(name, now, "The cursor has moved meanwhile, so nothing was done. This is what the move would do now.");
      }
    },
  });
}
