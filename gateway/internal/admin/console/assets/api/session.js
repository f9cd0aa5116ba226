// The token lives in the browser's storage and never in a cookie, so no other site can make a request with it.

const storageKey = "sluice.token";

export const session = {
  token: sessionStorage.getItem(storageKey) ?? localStorage.getItem(storageKey) ?? "",
  /** @type {import("./types.js").Me} */
  me: { read_only: true, gateway: "", version: "", definitions: "files" },
  /** Is told when the gateway no longer accepts the token. */
  onRefused: () => {},
};

/** @param {Storage} storage the tab's, or the lasting one */
export function keepToken(storage) {
  forgetToken();
  storage.setItem(storageKey, session.token);
}

export function forgetToken() {
  sessionStorage.removeItem(storageKey);
  localStorage.removeItem(storageKey);
}

/** Reads the token of a sign-in link, and removes it from the address and the tab's history. */
export function takeLinkedToken() {
  const token = location.hash.startsWith("#token=") ? new URLSearchParams(location.hash.slice(1)).get("token") : null;
  if (token !== null) history.replaceState(null, "", "#/");
  return token;
}
