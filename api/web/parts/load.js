// Draws how full nodes are: a bar for each resource, and a cell for each node.

import { nodeAddress } from "../address.js";
import { h } from "../dom.js";
import { amounts, byScarcity, counted, percent, shortName } from "../format.js";
import { legend } from "./layout.js";

// A node can be in several of these.
export const NODE_STATES = {
  ready: ["Ready", (node) => node.state === "Ready"],
  cordoned: ["Cordoned", (node) => node.cordoned],
  draining: ["Draining", (node) => node.draining],
  unready: ["Not ready", (node) => node.state === "NotReady"],
};
const statesOf = (node) => Object.keys(NODE_STATES).filter((state) => NODE_STATES[state][1](node));

/** Sums the load of these nodes. Pods count only on the nodes that limit them. */
export function addUp(nodes) {
  const [allocatable, allocated] = [Object.create(null), Object.create(null)];
  const states = { ready: 0, cordoned: 0, draining: 0, unready: 0 };
  let pods = 0;
  for (const node of nodes) {
    for (const resource in node.allocatable) {
      allocatable[resource] = (allocatable[resource] ?? 0) + node.allocatable[resource];
      allocated[resource] = (allocated[resource] ?? 0) + amountOf(node.allocated, resource);
    }
    for (const state of statesOf(node)) states[state] += 1;
    pods += node.pods;
  }
  return { allocatable, allocated, states, pods };
}

const amountOf = (some, resource) => (Object.hasOwn(some, resource) ? some[resource] : 0);

export const resourcesOf = ({ allocatable, allocated }) =>
  Object.keys(allocatable)
    .filter((resource) => allocatable[resource] > 0 || amountOf(allocated, resource) > 0)
    .sort(byScarcity);

/** Returns the share in use, from 0 to 1, of the resource or else of the fullest resource. */
export function fullness(load, resource) {
  if (!resource) return Math.max(0, ...Object.keys(load.allocatable).map((each) => fullness(load, each)));
  const allocated = amountOf(load.allocated, resource);
  return allocated && Math.min(1, allocated / amountOf(load.allocatable, resource));
}

export function loadBars(load, resources = resourcesOf(load)) {
  const own = resourcesOf(load);
  return h(
    "div.meters",
    resources.map((resource) => (own.includes(resource) ? bar(load, resource) : h("span.no-meter"))),
  );
}

function bar(load, resource) {
  const [used, whole] = [amountOf(load.allocated, resource), load.allocatable[resource]];
  const description = `${resource}: ${amounts(resource, used)} of ${amounts(resource, whole)} allocated`;
  return h(
    "div.meter",
    { role: "img", "aria-label": description, title: description },
    h("span.resource", shortName(resource)),
    h("span.track", used > 0 && h("i.used", { style: { width: `${100 * fullness(load, resource)}%` } })),
    h("span.figure", { class: (used > whole && "over") || (used === 0 && "muted") }, amounts(resource, used, whole)),
  );
}

export const cellLegend = () =>
  legend({ cell: "Empty", "cell full": "Full", "cell cordoned": "Cordoned", "cell unready": "Not ready" });

/** Draws a node's cell. It is no tab stop, since thousands would trap the keyboard; the node's row is one. */
export function cell(node, resource) {
  const [share, states] = [fullness(node, resource), statesOf(node)];
  const condition = states.map((state) => NODE_STATES[state][0].toLowerCase()).join(", ");
  return h("a.cell", {
    key: node.name,
    href: nodeAddress(node.name),
    tabindex: -1,
    class: states.join(" "),
    title: `${node.name}: ${condition}, ${percent(share)} full, ${counted(node.pods, "pod")}`,
    // The scale is compressed, because in so few pixels a little would look empty and most would look full.
    style: { "--full": percent(share === 0 || share === 1 ? share : 0.15 + 0.65 * share) },
  });
}
