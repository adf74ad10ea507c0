// Keeps the token for as long as the tab lives, and passes it to other tabs of this origin that ask for it.

const KEY = "queueing.token";
const tabs = new BroadcastChannel("queueing.session");
let changed = () => {};

export const token = () => sessionStorage.getItem(KEY);

export function signIn(value) {
  sessionStorage.setItem(KEY, value);
  changed();
}

export function signOut() {
  tabs.postMessage({ signedOut: true });
  forget();
}

/** Forgets the token in this tab only. */
export function forget(why) {
  sessionStorage.removeItem(KEY);
  changed(why);
}

/** Moves a token out of the address bar, if a sign-in link put one there. */
export function takeTokenFromAddress() {
  const linked = location.hash.startsWith("#token=") && new URLSearchParams(location.hash.slice(1)).get("token");
  if (!linked) return;
  history.replaceState(null, "", "#/");
  sessionStorage.setItem(KEY, linked);
}

export function watchSession(listener) {
  changed = listener;
  tabs.onmessage = ({ data }) => {
    if (data.asking && token()) tabs.postMessage({ token: token() });
    else if (data.token && !token()) signIn(data.token);
    else if (data.signedOut) forget();
  };
  if (!token()) tabs.postMessage({ asking: true });
}
