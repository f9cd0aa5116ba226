// An instance's changes, and the messages that its plugins emit, as they are stored.

import * as api from "../../api/routes.js";
import { Refusal } from "../../api/http.js";
import { h, update } from "../../lib/dom.js";
import { bytes, dateAndClock, exactClock } from "../../lib/format.js";
import { sleep } from "../../lib/poll.js";
import { opBadge, rowSummary, rowTable, tableName } from "../../ui/change.js";
import { button, holdButton, textInput } from "../../ui/controls.js";
import { Feed } from "../../ui/feed.js";
import { icon } from "../../ui/icons.js";
import { badge, empty, failure, reasonOf } from "../../ui/messages.js";
import { payloadSummary, payloadView } from "../../ui/payload.js";

/** @import { Emit, Instance, Message, Row } from "../../api/types.js" */
/** @import { Child } from "../../lib/dom.js" */
/** @typedef {{subject?: string, routed?: boolean, replay?: string, message: Message, row?: Row}} Change */
/** @typedef {{subject?: string, replay?: string, emit: Emit}} Emitted */
/** @typedef {Change | Emitted | string} Entry a string is a remark between the others */

const typingPause = 300;
const retryPause = 2000;

/** @param {import("../../router.js").Visit} visit @param {Instance} instance */
export function tailTab({ signal, query }, { name }) {
  const filter = textInput({
    type: "search", value: query.get("table") ?? "", "aria-label": "Table", placeholder: "Table, such as shop.book or shop.order_*", oninput: () => restart(typingPause),
  });
  const fromStart = h("input", { type: "checkbox", onchange: () => restart(0) });
  const [controls, remark] = [h("div", "row push"), h("div")];
  const feed = new Feed(entryView, draw);
  let live = false;
  /** @type {unknown} */
  let problem;
  let following = new AbortController();

  function draw() {
    const state = live ? badge("good", "live") : problem ? badge("bad", "not connected") : badge("busy", "connecting");
    update(controls, h("span", { role: "status" }, state), holdButton(feed), button("Clear", () => feed.clear()));
    update(remark, problem ? h("div", "padded", failure("Cannot follow the changes", problem)) : !feed.element.hasChildNodes() && waiting(filter.value.trim()));
  }

  /** @param {number} pause */
  async function restart(pause) {
    following.abort();
    following = new AbortController();
    const until = AbortSignal.any([signal, following.signal]);
    [live, problem] = [false, undefined];
    feed.clear();
    await sleep(pause, until);
    for (let first = true; !until.aborted; first = false) {
      const ended = await follow(first && fromStart.checked, until).catch((error) => error);
      if (until.aborted) return;
      if (live) feed.add(`${reasonOf(ended)} Changes may be missing here.`);
      [live, problem] = [false, ended];
      draw();
      if (ended instanceof Refusal && ended.code === "invalid") return;
      await sleep(retryPause, until);
    }
  }

  /** @param {boolean} from_start @param {AbortSignal} until */
  async function follow(from_start, until) {
    for await (const { type, subject, change, routed, replay, emit, message } of api.tail(name, { table: filter.value.trim(), from_start }, until)) {
      if (type === "ready") {
        [live, problem] = [true, undefined];
        draw();
      } else if (change) {
        for (const row of change.rows ?? [undefined]) feed.add({ subject, routed, replay, message: change, row });
      } else if (emit) {
        feed.add({ subject, replay, emit });
      } else if (type === "notice" && message) {
        feed.add(message);
      }
    }
  }

  restart(0);
  return h("section", "card", h("header", "", filter, h("label", "choice small", fromStart, "From the oldest kept"), controls), remark, feed.element);
}

/** @param {string} filter */
function waiting(filter) {
  return empty("pulse", "Waiting for changes", `Each change${filter && ` to \`${filter}\``} appears here as it is stored. Open one to compare before and after.`);
}

/** @param {Entry} entry */
function entryView(entry) {
  if (typeof entry === "string") return h("li", "remark", entry);
  return "emit" in entry ? emitView(entry) : changeView(entry);
}

/** @param {Change} change */
function changeView({ subject, routed, replay, message, row }) {
  const key = message.key ?? [];
  return expandable(message.ts, message.op, tableName(message),
    [repeatMark(replay), routed && [h("bdi", "tag", `→ ${subject}`), " "], row ? rowSummary(row, key) : (message.sql ?? message.phase), message.cause && h("span", "tag", message.cause)],
    () => [
      row ? rowTable(row, key) : h("pre", "", message.sql ?? message.phase),
      h("p", "muted small", `Committed ${dateAndClock(message.ts)}`, message.txn && [" in ", h("code", "", message.txn.id)],
        " and stored on ", h("code", "", subject), message.format && ` as ${message.format}`)]);
}

/** @param {Emitted} emitted */
function emitView({ subject, replay, emit }) {
  // The subject tells one event from another by its end, which the column of names would cut off.
  return expandable(emit.ts, "emit", "", [repeatMark(replay), h("bdi", "tag", `→ ${subject}`), " ", payloadSummary(emit)],
    () => [payloadView(emit), h("p", "muted small", `A plugin's message of ${bytes(emit.size)}, stored ${dateAndClock(emit.ts)} on `, h("code", "", subject))]);
}

/** @param {string | undefined} replay */
function repeatMark(replay) {
  return replay && [h("span", { class: "tag warning", title: `It has the header Sluice-Replay: ${replay}, so it may have been stored before` }, `repeat: ${replay}`), " "];
}

/** @param {string} time @param {string} op @param {string} name @param {Child[]} values @param {() => Child[]} opened */
function expandable(time, op, name, values, opened) {
  const details = h("details", "",
    h("summary", "", icon("chevron"), h("time", { datetime: time }, exactClock(time)), opBadge(op), h("bdi", "table-name", name), h("span", "values", ...values)));
  details.addEventListener("toggle", () => details.append(h("div", "opened", ...opened())), { once: true });
  return h("li", "", details);
}
