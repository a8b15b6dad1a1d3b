// Who is signed in. The token lasts as long as a window is open, or on the device if the user asks for that.

const KEY = "pulseward.token";
/** In a window that has been signed out, no account is taken from the device or from another window. */
const LEFT = "pulseward.left";
const hasLeft = () => sessionStorage.getItem(LEFT) !== null;
const windows = new BroadcastChannel("pulseward");

export const session = {
  token: sessionStorage.getItem(KEY) ?? (hasLeft() ? null : localStorage.getItem(KEY)),
  user: null,
  /** What `GET /site` said at sign-in. */
  site: null,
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
  sessionStorage.removeItem(LEFT);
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
  if (hasLeft()) return;
  windows.addEventListener("message", ({ data }) => {
    if (!data.token || session.token) return;
    keepToken(data.token);
    signIn();
  });
  windows.postMessage({ asking: true });
}

export function forgetToken() {
  if (localStorage.getItem(KEY) === session.token) localStorage.removeItem(KEY);
  sessionStorage.clear();
  sessionStorage.setItem(LEFT, "");
  session.token = null;
}

/** Reloads, so that nothing of a patient stays behind. Other windows with the same token follow. */
export function signOut() {
  windows.postMessage({ ended: session.token });
  forgetToken();
  location.reload();
}

/** Whoever signs out expects the next person to be asked for a token, whichever account the device had stored. */
export function signOutOfDevice() {
  localStorage.removeItem(KEY);
  history.replaceState(null, "", `${location.pathname}#/`);
  signOut();
}

windows.addEventListener("message", ({ data }) => {
  if (data.asking && session.user) windows.postMessage({ token: session.token });
  if (data.ended && data.ended === session.token) signOut();
});
