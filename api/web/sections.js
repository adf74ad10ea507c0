// Finds out whether there are nodes and rollouts, so that the navigation bar links only to pages with content.

import { get } from "./api.js";
import { hasRole } from "./caller.js";
import { token } from "./session.js";

const KEPT_MS = 5000;
let known = {};

/** Returns how many `nodes` and `systemWorkloads` the token sees, once that has been read. */
export const counts = () => (known.token === token() ? known.counts : {});

/** Reads the counts once for each page that is opened (each has its own signal), and then periodically. */
export async function readCounts(signal) {
  const asked = token();
  if (hasRole("checker") || (known.signal === signal && performance.now() - known.at < KEPT_MS)) return;
  known = { token: asked, signal, counts: await get("overview/counts", {}, signal), at: performance.now() };
}
