// Keeps the token for as long as the tab lives, and passes it to other tabs of this origin that ask for it.
//
// A tab that is on another site hears no message. So a sign-out leaves its time in localStorage, which all tabs share,
// and a token counts only while that time is the one that was there when it was stored.

const KEY = "queueing.token";
const SIGNED_OUT = "queueing.signedOut";
const tabs = new BroadcastChannel("queueing.session");
let listener = () => {};
let announced;

const lastSignOut = (storage) => storage.getItem(SIGNED_OUT) ?? "";

export function token() {
  if (lastSignOut(sessionStorage) !== lastSignOut(localStorage)) sessionStorage.removeItem(KEY);
  return sessionStorage.getItem(KEY);
}

function store(value) {
  sessionStorage.setItem(KEY, value);
  sessionStorage.setItem(SIGNED_OUT, lastSignOut(localStorage));
}

function announce(why) {
  announced = token();
  listener(why);
}

export function signIn(value) {
  store(value);
  announce();
}

export function signOut() {
  localStorage.setItem(SIGNED_OUT, Date.now());
  announce();
}

/** Forgets the token in this tab only. */
export function forget(why) {
  sessionStorage.removeItem(KEY);
  announce(why);
}

/** Moves a token out of the address bar, if a sign-in link put one there. */
export function takeTokenFromAddress() {
  const linked = location.hash.startsWith("#token=") && new URLSearchParams(location.hash.slice(1)).get("token");
  if (!linked) return;
  history.replaceState(null, "", "#/");
  store((announced = linked));
}

/** Calls `changed` whenever this tab gets or loses a token, with the reason if it was refused. */
export function watchSession(changed) {
  [listener, announced] = [changed, token()];
  tabs.onmessage = ({ data }) => {
    if (data.asking && token()) tabs.postMessage({ token: token(), after: lastSignOut(sessionStorage) });
    else if (data.token && !token() && data.after === lastSignOut(localStorage)) signIn(data.token);
  };
  // A page that returns from the back-forward cache still shows what it showed when it was left.
  for (const type of ["storage", "pageshow"]) addEventListener(type, () => token() !== announced && announce());
  if (!token()) tabs.postMessage({ asking: true });
}
