import { Refusal } from "../api/http.js";
import { h, replace } from "../lib/dom.js";
import { button, whileBusy } from "./controls.js";
import { findingList } from "./findings.js";
import { notice, prose, reasonOf, toast } from "./messages.js";

/**
 * Asks before an action. The dialog stays open, with the reason, for as long as the action fails.
 * @param {object} question
 * @param {string} question.title
 * @param {import("../lib/dom.js").Leaf[]} question.body
 * @param {string} question.confirm names the action
 * @param {"primary" | "danger"} [question.kind]
 * @param {() => Promise<void | (() => void)>} question.act may return what to do once the dialog has closed
 */
export function ask({ title, body, confirm, kind = "primary", act }) {
  const problem = h("div");
  const submit = h("button", `button ${kind}`, confirm);

  /** @param {SubmitEvent} event */
  async function onsubmit(event) {
    event.preventDefault();
    try {
      await whileBusy(submit, async () => {
        replace(problem);
        const next = await act();
        if (!dialog.open) return;
        dialog.close();
        dialog.remove();
        next?.();
      });
    } catch (error) {
      if (dialog.open) replace(problem, refusalNotice(`${confirm} failed`, error));
      else toast("bad", `${confirm} failed`, reasonOf(error));
    }
  }

  /** @type {HTMLDialogElement} */
  const dialog = h("dialog", { "aria-labelledby": "dialog-title", onclose: () => dialog.remove() },
    h("form", { class: "stack", onsubmit },
      h("h2", { id: "dialog-title" }, title), body, problem,
      h("footer", "row", button("Cancel", () => dialog.close()), submit)));
  document.body.append(dialog);
  dialog.showModal();
}

/** Tells why an action failed. Of a change that was tried, that is each error with its fix. @param {string} title @param {unknown} error */
function refusalNotice(title, error) {
  const errors = (error instanceof Refusal && error.findings?.filter(({ level }) => level === "error")) || [];
  return notice("bad", title, errors.length ? findingList(errors) : prose(reasonOf(error)));
}
