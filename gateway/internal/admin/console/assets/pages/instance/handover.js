// Passes an instance to another gateway.

import * as api from "../../api/delivery.js";
import { h } from "../../lib/dom.js";
import { writeButton, field } from "../../ui/controls.js";
import { ask } from "../../ui/dialog.js";
import { prose, toast } from "../../ui/messages.js";

/** @import { Instance } from "../../api/types.js" */

/** @param {Instance} instance @param {() => void} onDone */
export function handoverButton(instance, onDone) {
  const refusal = !instance.leader
    ? "No gateway leads this instance."
    : !instance.standbys.length && "No other gateway stands by for this instance. Start one that has the same instance and the same `nats.url`.";
  return writeButton("Hand over", () => askToHandOver(instance, onDone), { icon: "handover", refusal });
}

/** @param {Instance} instance @param {() => void} onDone */
function askToHandOver({ name, leader, standbys }, onDone) {
  const to = h("select", {}, standbys.length > 1 && h("option", { value: "" }, "The least loaded standby"), standbys.map((standby) => h("option", { value: standby }, standby)));
  ask({
    title: `Hand ${name} over?`,
    body: [prose(`\`${leader}\` stops, and the standby goes on from the same place, with the sinks and relays. Changes wait for a moment, and none is lost.`), field("To", to)],
    confirm: "Hand over",
    act: async () => {
      const { leader } = await api.handOver(name, to.value);
      toast("good", `${leader} now leads ${name}`);
      onDone();
    },
  });
}
