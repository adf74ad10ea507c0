// Formats what a workload requests, and the flavors that it holds.

import { byScarcity, counted, shortName } from "../format.js";

/** Formats a pod set, as in "4 × 2 cpu, 8Gi memory". */
export function podSetText({ count, requests = {} }) {
  const each = Object.keys(requests)
    .sort(byScarcity)
    .map((resource) => `${requests[resource]} ${shortName(resource)}`);
  return `${count === 1 ? "" : `${count} × `}${each.join(", ") || "nothing"}`;
}

export const requestsText = ({ podSets }) =>
  podSets.length > 1 ? counted(podSets.length, "pod set") : podSetText(podSets[0]);

export const placeWanted = ({ topologyRequest: request, nodeName, minAvailability }) =>
  [
    request?.required && `within one ${shortName(request.required)}`,
    request?.preferred && `preferably within one ${shortName(request.preferred)}`,
    nodeName && `on ${nodeName}`,
    minAvailability && `availability at least ${minAvailability}`,
  ].filter(Boolean);

export const flavorsOf = (variants) =>
  [
    ...new Set(
      variants.flatMap(({ podSets }) => Object.values(podSets).flatMap(({ flavors }) => Object.values(flavors))),
    ),
  ].join(", ");

export const heldFlavors = (workload) => flavorsOf(workload.variants.filter((variant) => variant.reservation));
