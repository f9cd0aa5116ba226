// The token lives in the browser's storage and never in a cookie, so no other site can make a request with it.

/** Consoles under two paths of one site share its storage, and must not send each other's tokens. */
export const scope = `sluice${location.pathname.slice(1)}`;

const tokenKey = `${scope}.token`;
/**
 * All tabs share one mark, from the first signing in until signing out, and each keeps a copy. So a tab can tell
 * that it was signed out even if it was asleep, or on another site, at that time.
 */
const markKey = `${scope}.signed-in`;

export const session = {
  token: "",
  /** @type {import("./types.js").Me} */
  me: { read_only: true, gateway: "", version: "", definitions: "files" },
  /** Is told when the gateway no longer accepts the token. */
  onRefused: () => {},
};

export function storedToken() {
  return sessionStorage.getItem(tokenKey) ?? localStorage.getItem(tokenKey) ?? "";
}

/** @param {Storage} [storage] where to keep a new token: the tab's, or the lasting one */
export function markSignedIn(storage) {
  if (storage) {
    sessionStorage.removeItem(tokenKey);
    localStorage.removeItem(tokenKey);
    storage.setItem(tokenKey, session.token);
  }
  const mark = localStorage.getItem(markKey) ?? String(Math.random());
  sessionStorage.setItem(markKey, mark);
  localStorage.setItem(markKey, mark);
}

/** Signs out every tab. Each finds that out with wasSignedOut. */
export function markSignedOut() {
  localStorage.removeItem(tokenKey);
  localStorage.removeItem(markKey);
}

export function wasSignedOut() {
  const mark = sessionStorage.getItem(markKey);
  return mark !== null && mark !== localStorage.getItem(markKey);
}

export function forgetTabSignIn() {
  sessionStorage.removeItem(tokenKey);
  sessionStorage.removeItem(markKey);
}

/** Forgets the token that was last tried, but not a newer one that another tab has stored. */
export function forgetToken() {
  for (const storage of [sessionStorage, localStorage]) if (storage.getItem(tokenKey) === session.token) storage.removeItem(tokenKey);
}

/** Reads the token of a sign-in link, and removes it from the address and the tab's history. */
export function takeLinkedToken() {
  const token = location.hash.startsWith("#token=") ? new URLSearchParams(location.hash.slice(1)).get("token") : null;
  if (token !== null) history.replaceState(null, "", "#/");
  return token;
}
