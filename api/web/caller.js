// Reads who the token belongs to. That only decides what the page offers; the API decides what is allowed.

import { get } from "./api.js";
import { token } from "./session.js";

let known = {};

/** Returns the token's name, role and namespaces, once they have been read. */
export const caller = () => (known.token === token() ? known.caller : undefined);

export const hasRole = (...roles) => roles.includes(caller()?.role);

export async function readCaller(signal) {
  const asked = token();
  if (!caller()) known = { token: asked, caller: await get("whoami", {}, signal) };
}
