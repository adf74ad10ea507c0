// Reads who the token belongs to. That only decides what the page offers; the API decides what is allowed.

import { get, Problem } from "./api.js";
import { forget, token } from "./session.js";

const ONLY_FOR_AGENTS =
  "That is an agent's token, which can only run its node's pods. Sign in as a viewer, a submitter or an admin.";
let known = {};

/** Returns the token's name, role and namespaces, once they have been read. */
export const caller = () => (known.token === token() ? known.caller : undefined);

export const hasRole = (...roles) => roles.includes(caller()?.role);

export async function readCaller(signal) {
  const asked = token();
  if (caller()) return;
  const found = await get("whoami", {}, signal);
  if (found.role === "agent") {
    if (asked === token()) forget(ONLY_FOR_AGENTS);
    throw new Problem(403, ONLY_FOR_AGENTS);
  }
  known = { token: asked, caller: found };
}
