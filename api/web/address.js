// Builds and reads page addresses. They live in the URL's fragment, so they can be shared and never reach a log.

import { path, queryOf } from "./api.js";

export const queueAddress = (name) => `#/${path("queues", name)}`;
export const workloadAddress = ({ namespace, name }) => `#/${path("workloads", namespace, name)}`;
export const arrayAddress = ({ namespace, name }, query = {}) =>
  `#/${path("arrays", namespace, name)}${queryOf(query)}`;
export const listAddress = (filters) => `#/workloads${queryOf(filters)}`;
export const submitAddress = (source = {}) => `#/submit${queryOf(source)}`;
export const nodeAddress = (name) => `#/${path("nodes", name)}`;
export const nodesAddress = (filters) => `#/nodes${queryOf(filters)}`;
export const rolloutAddress = ({ namespace, name }) => `#/${path("rollouts", namespace, name)}`;

export function here() {
  const [, route, query] = location.hash.match(/^#?([^?]*)\??(.*)$/s);
  return { route, parts: route.split("/").filter(Boolean), query: Object.fromEntries(new URLSearchParams(query)) };
}

/** Changes the address's parameters without adding to the history. An empty value removes its parameter. */
export function changeQuery(changes) {
  const { route, query } = here();
  history.replaceState(history.state, "", `#${route || "/"}${queryOf({ ...query, ...changes })}`);
}
