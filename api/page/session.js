// Who is signed in. The token lasts as long as a window is open, or on the device if the user asks for that.

const KEY = "pulseward.token";
const windows = new BroadcastChannel("pulseward");

export const session = {
  token: sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY),
  user: null,
  /** By name, as the service declares them. */
  vitals: {},
  /** By kind of alert, the vital or score that it is about. */
  about: {},
  /** The clinical record's JSON Schema, by field. */
  clinical: {},
};

export const mayAct = () => session.user.role !== "viewer";
export const isAdmin = () => session.user.role === "admin";
export const mayPrescribe = () => isAdmin() || session.user.role === "physician";

export function keepToken(token, onDevice = false) {
  session.token = token;
  sessionStorage.setItem(KEY, token);
  if (onDevice) localStorage.setItem(KEY, token);
}

/** Moves a token from a `#token=` link out of the address and the history. Says whether there was one. */
export function takeTokenFromLink() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token === null) return false;
  history.replaceState(null, "", `${location.pathname}#/`);
  keepToken(token);
  return true;
}

/** A link opened beside a window that is signed in needs no token of its own. */
export function askOtherWindows(signIn) {
  windows.addEventListener("message", ({ data }) => {
    if (!data.token || session.token) return;
    keepToken(data.token);
    signIn();
  });
  windows.postMessage({ asking: true });
}

export function forgetToken() {
  if (localStorage.getItem(KEY) === session.token) localStorage.removeItem(KEY);
  sessionStorage.removeItem(KEY);
  session.token = null;
}

/** Reloads, so that nothing of a patient stays behind. Other windows with the same token follow. */
export function signOut() {
  windows.postMessage({ ended: session.token });
  forgetToken();
  location.reload();
}

windows.addEventListener("message", ({ data }) => {
  if (data.asking && session.user) windows.postMessage({ token: session.token });
  if (data.ended && data.ended === session.token) signOut();
});
