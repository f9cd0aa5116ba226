import { Refusal } from "../api/http.js";
import { h, replace } from "../lib/dom.js";
import { field, textInput, whileBusy } from "../ui/controls.js";
import { brand } from "../ui/layout.js";
import { notice, prose, reasonOf } from "../ui/messages.js";

/**
 * @param {(token: string, storage: Storage) => Promise<void>} signIn
 * @param {string} [problem] why the reader is asked
 */
export function signInPage(signIn, problem) {
  const token = textInput({ type: "password", required: true, autocomplete: "current-password" });
  const remember = h("input", { type: "checkbox" });
  const submit = h("button", "button primary", "Sign in");
  const problems = h("div", "", problem && notice("bad", problem));

  /** @param {SubmitEvent} event */
  async function onsubmit(event) {
    event.preventDefault();
    try {
      await whileBusy(submit, () => signIn(token.value.trim(), remember.checked ? localStorage : sessionStorage));
    } catch (error) {
      const wrong = error instanceof Refusal && error.code === "unauthorized";
      replace(problems, notice("bad", wrong ? "The gateway does not accept that token." : reasonOf(error)));
      token.select();
    }
  }

  document.title = "Sign in · Sluice";
  replace(document.body, h("main", "sign-in",
    brand(),
    h("form", { class: "card stack", onsubmit },
      h("h1", "", "Sign in"), problems, field("Token", token),
      h("label", "choice small", remember, "Stay signed in on this browser"), submit),
    h("div", "muted small", prose("On the gateway's host, `sluice token` prints the token. It is also in the data directory, as `api-token`."))));
  token.focus();
}
