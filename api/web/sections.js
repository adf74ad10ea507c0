// What the service has beyond queues and workloads. The bar leads only to pages that would show something.

import { get } from "./api.js";
import { hasRole } from "./caller.js";
import { token } from "./session.js";

const KEPT_MS = 5000;
let known = {};

/** How many `nodes` and `systemWorkloads` the token sees, once that has been read. */
export const counts = () => (known.token === token() ? known.counts : {});

/** Once for each page that is opened, which has a signal of its own, and then now and again. */
export async function readCounts(signal) {
  const asked = token();
  if (hasRole("checker") || (known.signal === signal && performance.now() - known.at < KEPT_MS)) return;
  known = { token: asked, signal, counts: await get("overview/counts", {}, signal), at: performance.now() };
}
