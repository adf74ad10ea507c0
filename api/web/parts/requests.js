// What a workload asks for, and what it holds.

import { byScarcity, shortName } from "../format.js";

/** "4 × 2 cpu, 8Gi memory". */
export function podSetText({ count, requests = {} }) {
  const each = Object.keys(requests)
    .sort(byScarcity)
    .map((resource) => `${requests[resource]} ${shortName(resource)}`);
  return `${count === 1 ? "" : `${count} × `}${each.join(", ") || "nothing"}`;
}

export const flavorsOf = (variants) =>
  [
    ...new Set(
      variants.flatMap(({ podSets }) => Object.values(podSets).flatMap(({ flavors }) => Object.values(flavors))),
    ),
  ].join(", ");

export const heldFlavors = (workload) => flavorsOf(workload.variants.filter((variant) => variant.reservation));
