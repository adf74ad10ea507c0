// Reads who the token belongs to. That only decides what the page offers; the API decides what is allowed.

import { get, Problem } from "./api.js";
import { forget, token } from "./session.js";

const READERS = ["admin", "submitter", "viewer", "checker"];
const PURPOSES = {
  agent: "That is an agent's token, which can only run its node's pods.",
  bridge: "That is a bridge's token, which can only run its cluster's Jobs.",
};
let known = {};

/** Returns the token's name, role and namespaces, once they have been read. */
export const caller = () => (known.token === token() ? known.caller : undefined);

export const hasRole = (...roles) => roles.includes(caller()?.role);

/** True for a token that is limited to some namespaces. */
export const isTenant = () => Boolean(caller()?.namespaces);

/** True for a token that may read workloads, but no queues, nodes, rollouts, explanations or output. */
export const seesOnlyWorkloads = () => hasRole("checker");

export async function readCaller(signal) {
  const asked = token();
  if (caller()) return;
  const found = await get("whoami", {}, signal);
  if (!READERS.includes(found.role)) {
    const purpose = PURPOSES[found.role] ?? "That token can read nothing here.";
    const why = `${purpose} Sign in as a viewer, a submitter or an admin.`;
    if (asked === token()) forget(why);
    throw new Problem(403, why);
  }
  known = { token: asked, caller: found };
}
