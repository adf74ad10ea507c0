// Draws the nodes that a workload's pods are on, and marks those that are failing.

import { nodesAddress } from "../address.js";
import { h } from "../dom.js";
import { clock, counted, number, words } from "../format.js";
import { nodeLink, panel, serviceLink, table } from "./layout.js";
import { longTable } from "./long-table.js";
import { badge } from "./states.js";

export function placement(view) {
  const firstRows = longTable(view, "row");

  return function render({ admission, variants, podSets }) {
    const holders = admission
      ? [{ ...admission, name: admission.variant }]
      : variants.filter((each) => each.reservation);
    const failing = new Map(Object.entries(admission?.failingNodes ?? {}));
    const placed = holders.flatMap(({ name: variant, podSets: held }) =>
      Object.entries(held).map(([podSet, { nodes = {}, domain }]) => ({ variant, podSet, nodes, domain })),
    );
    const rows = placed
      .flatMap((each) => Object.entries(each.nodes).map(([node, pods]) => ({ ...each, node, pods })))
      .map((row) => ({ ...row, failure: failing.get(row.node)?.podSets.includes(row.podSet) && failing.get(row.node) }))
      .sort((one, other) => Boolean(other.failure) - Boolean(one.failure));
    if (!rows.length) return null;
    const columns = [
      ["Node", (row) => nodeLink(row.node), "name"],
      holders.length > 1 && ["Variant", (row) => row.variant],
      podSets.length > 1 && ["Pod set", (row) => row.podSet],
      failing.size > 0 && ["Failing", (row) => row.failure && failureText(row.failure), "prose"],
      ["Pods", (row) => number(row.pods), "number"],
    ].filter(Boolean);
    const pods = rows.reduce((total, row) => total + row.pods, 0);
    const spread = `${counted(pods, "pod")} on ${counted(new Set(rows.map((row) => row.node)).size, "node")}`;
    const domains = placed.filter((each) => each.domain).map((each) => domainLine(each, placed.length > 1));
    return panel(
      "Nodes",
      { note: admission ? spread : `Reserved: ${spread}` },
      domains.length > 0 && h("div.aside", domains),
      firstRows(columns, rows, (row) => `${row.variant} ${row.podSet} ${row.node}`),
    );
  };
}

const failureText = ({ reason, stopsAt }) => [
  badge(words(reason), "bad"),
  stopsAt && h("span.muted", ` Counts as stopped at ${clock(stopsAt)}`),
];

function domainLine({ podSet, domain }, isOneOfSeveral) {
  const labelSelector = Object.entries(domain)
    .map((label) => label.join("="))
    .join(",");
  return h(
    "p",
    isOneOfSeveral ? `${podSet} is within ` : "Within ",
    serviceLink({ href: nodesAddress({ labelSelector }), title: labelSelector }, Object.values(domain).join(" / ")),
  );
}
