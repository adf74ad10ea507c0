// Calls the API. Every failure is a Problem whose message can be shown as it is.

import { forget, token } from "./session.js";

const TIMEOUT_MS = 20_000;
const NO_ANSWER = 0;
let skew = 0;

export class Problem extends Error {
  constructor(status, message, field) {
    super(message);
    Object.assign(this, { status, field });
  }

  /** True for an outage, after which the same request may succeed. */
  get isOutage() {
    return this.status === NO_ANSWER || this.status >= 500;
  }
}

/** Returns the server's time, so that ages are right even if this computer's clock is not. */
export const now = () => Date.now() + skew;

export const path = (...parts) => parts.map(encodeURIComponent).join("/");
export const workloadPath = ({ namespace, name }) => path("namespaces", namespace, "workloads", name);
export const arrayPath = ({ namespace, name }) => path("namespaces", namespace, "arrays", name);

/** A list repeats its parameter. */
export function queryOf(values) {
  const pairs = Object.entries(values).flatMap(([name, value]) => [value].flat().map((each) => [name, each]));
  const query = String(new URLSearchParams(pairs.filter(([, value]) => value)));
  return query && `?${query}`;
}

export const get = (route, query = {}, signal) => call(route + queryOf(query), { signal });
/** Returns the `bytes` and `headers` of an answer that is not JSON. */
export const getBytes = (route, query, signal) => call(route + queryOf(query), { signal, read: readBytes });
export const post = (route, body) => call(route, { method: "POST", body: JSON.stringify(body) });
/** A repeat with the same key adds nothing. Returns the workload, and whether this or an earlier try made it. */
export const submit = (body, key) =>
  call("workloads", { method: "POST", body: JSON.stringify(body), headers: { "Idempotency-Key": key }, read: readMade });
export const patch = (route, body) => call(route, { method: "PATCH", body: JSON.stringify(body) });

const readJson = (response) => response.json();
async function readMade(response) {
  const workload = await response.json();
  return { workload, isMade: response.status === 201 || Boolean(workload.retried) };
}
const readBytes = async (response) => ({
  bytes: new Uint8Array(await response.arrayBuffer()),
  headers: response.headers,
});

async function call(route, { signal, read = readJson, headers, ...options }) {
  const sent = token();
  // A header cannot carry other characters, and fetch would fail as if the API were down.
  if (!/^[\x20-\x7e]+$/.test(sent)) throw refuseToken(sent);
  let response, answer;
  try {
    response = await fetch(`v1/${route}`, {
      ...options,
      cache: "no-store",
      headers: { Authorization: `Bearer ${sent}`, "Content-Type": "application/json", ...headers },
      signal: AbortSignal.any([AbortSignal.timeout(TIMEOUT_MS), signal].filter(Boolean)),
    });
    answer = await (response.ok ? read : readJson)(response);
  } catch {
    const message = response && !response.ok ? `The server answered ${response.status}` : "The API does not answer";
    throw new Problem(NO_ANSWER, message);
  }
  // The header has whole seconds, so a small difference means nothing.
  const difference = Date.parse(response.headers.get("Date")) - Date.now();
  skew = Math.abs(difference) > 3000 ? difference : 0;
  if (response.status === 401) throw refuseToken(sent);
  if (response.ok) return answer;
  throw new Problem(response.status, answer.detail ?? `The server answered ${response.status}`, answer.field);
}

function refuseToken(sent) {
  const message = "That token is not valid.";
  if (sent && sent === token()) forget(message);
  return new Problem(401, message);
}
