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
 * @param {(force: boolean) => Promise<void | (() => void)>} question.act may return what to do once the dialog has closed.
 *   It is called with force if the gateway has offered that, and the reader has agreed
 */
export function ask({ title, body, confirm, kind = "primary", act }) {
  const problem = h("div");
  const submit = h("button", `button ${kind}`, confirm);

  /** @param {SubmitEvent} event */
  function onsubmit(event) {
    event.preventDefault();
    return attempt(false);
  }

  /** @param {boolean} force */
  async function attempt(force) {
    try {
      await whileBusy(submit, async () => {
        replace(problem);
        const next = await act(force);
        if (!dialog.open) return;
        dialog.close();
        dialog.remove();
        next?.();
      });
    } catch (error) {
      if (dialog.open) replace(problem, refusalNotice(`${confirm} failed`, error, anyway(confirm, error, () => attempt(true))));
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

/**
 * Tells why an action failed. Of a change that was tried, that is each error with its fix.
 * @param {string} title @param {unknown} error @param {Node | false} offer
 */
function refusalNotice(title, error, offer) {
  const errors = (error instanceof Refusal && error.findings?.filter(({ level }) => level === "error")) || [];
  return notice("bad", title, errors.length ? findingList(errors) : prose(reasonOf(error)), offer);
}

/**
 * Offers to force a change that only a server which is down keeps from running.
 * @param {string} verb @param {unknown} error @param {() => unknown} force
 * @param {boolean} [always] also offers it for a server's other faults, which must not keep every edit of an instance from being saved
 */
export function anyway(verb, error, force, always) {
  if (!(error instanceof Refusal && error.canForce && error.findings)) return false;
  const down = error.findings.every((finding) => finding.level !== "error" || finding.down);
  const effect = down ? "Is the server down on purpose? The instance can wait for it." : "If you go on, what these errors affect will halt or wait until you have fixed them.";
  return (down || !!always) && h("div", "row anyway", h("p", "muted small", effect), button(`${verb} anyway`, force));
}
