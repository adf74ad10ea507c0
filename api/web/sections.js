// Finds out whether there are nodes and rollouts, so that the navigation bar links only to pages with content.

import { here } from "./address.js";
import { get, Problem } from "./api.js";
import { seesOnlyWorkloads } from "./caller.js";
import { token } from "./session.js";

const KEPT_MS = 5000;
const ABOUT_QUEUES = ["", "queues", "nodes", "rollouts", "usage"];
let known = {};

/** Returns how many `nodes` and `systemWorkloads` the token sees, once that has been read. */
export const counts = () => (known.token === token() ? known.counts : {});

/** Throws if the token may not read the open section. From the start page, it goes on to the workloads. */
export function checkSection() {
  const [section = ""] = here().parts;
  if (!seesOnlyWorkloads() || !ABOUT_QUEUES.includes(section)) return;
  if (!section) location.replace("#/workloads");
  throw new Problem(403, "A checker's token shows only workloads and their checks");
}

/** Reads the counts once for each page that is opened (each has its own signal), and then periodically. */
export async function readCounts(signal) {
  const asked = token();
  if (seesOnlyWorkloads() || (known.signal === signal && performance.now() - known.at < KEPT_MS)) return;
  known = { token: asked, signal, counts: await get("overview/counts", {}, signal), at: performance.now() };
}
