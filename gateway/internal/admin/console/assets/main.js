// Signs in, and then hands the window to the shell.

import { Refusal } from "./api/http.js";
import * as api from "./api/routes.js";
import { forgetTabSignIn, forgetToken, markSignedIn, markSignedOut, session, storedToken, takeLinkedToken, wasSignedOut } from "./api/session.js";
import { h, replace } from "./lib/dom.js";
import { forgetDrafts } from "./lib/drafts.js";
import { signInPage } from "./pages/signin.js";
import { openShell } from "./shell.js";
import { button } from "./ui/controls.js";
import { empty, loading, reasonOf } from "./ui/messages.js";
import { applyTheme } from "./ui/theme.js";

let signedIn = new AbortController();

/** @param {string} token @param {Storage} [storage] where to keep a new token */
async function signIn(token, storage) {
  // Anything else could not be sent in a header.
  if (!/^[ -~]+$/.test(token)) throw new Refusal("unauthorized", "That is not a token.");
  session.token = token;
  session.me = await api.me();
  markSignedIn(storage);
  signedIn = new AbortController();
  session.onRefused = () => askForToken("The gateway no longer accepts your token.");
  openShell(signedIn.signal, signOut);
}

function closeShell() {
  signedIn.abort();
  session.onRefused = () => {};
}

function signOut() {
  markSignedOut();
  leaveIfSignedOut();
}

function leaveIfSignedOut() {
  if (!wasSignedOut()) return;
  closeShell();
  replace(document.body);
  forgetTab();
  // Reloading also forgets the rows that are in memory.
  location.reload();
}

function forgetTab() {
  forgetTabSignIn();
  forgetDrafts();
}

/** Drafts stay, so that the work goes on with a new token. @param {string} [problem] */
function askForToken(problem) {
  closeShell();
  forgetToken();
  signInPage(signIn, problem);
}

/** @param {string} token @param {Storage} [storage] */
async function start(token, storage) {
  if (!token) return askForToken();
  closeShell();
  replace(document.body, loading());
  try {
    await signIn(token, storage);
  } catch (error) {
    if (error instanceof Refusal && error.code === "unauthorized") return askForToken("The gateway does not accept that token.");
    replace(document.body, h("main", "", empty("alert", "The console cannot start", reasonOf(error), button("Try again", () => start(token, storage)))));
  }
}

function startFromLink() {
  const token = takeLinkedToken();
  if (token !== null) start(token, sessionStorage);
  return token !== null;
}

applyTheme();
addEventListener("hashchange", startFromLink);
addEventListener("storage", leaveIfSignedOut);
addEventListener("pageshow", leaveIfSignedOut);
if (wasSignedOut()) forgetTab();
if (!startFromLink()) start(storedToken());
