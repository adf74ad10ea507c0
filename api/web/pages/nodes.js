// The page that lists nodes by topology, with filters and totals.

import { here } from "../address.js";
import { get } from "../api.js";
import { isTenant } from "../caller.js";
import { h } from "../dom.js";
import { byScarcity, counted, number, percent, shortName } from "../format.js";
import { fleetTree } from "../parts/fleet.js";
import { button, choice, chosenOf, empty, heading, optionsOf, searchField, stats } from "../parts/layout.js";
import { addUp, fullness, NODE_STATES, resourcesOf } from "../parts/load.js";
import { maintenancePanel } from "../parts/maintenance.js";
import { resetOutline } from "../parts/outline.js";

const TYPING_MS = 250;
const MOST_COLUMNS = 3;
const SHOWN = {
  "": ["All nodes", () => true],
  ...NODE_STATES,
  busy: ["With pods", (node) => node.pods > 0],
  idle: ["Without pods", (node) => node.pods === 0],
};
const ORDERS = { "": ["By name", 0], fullest: ["Fullest first", 1], emptiest: ["Emptiest first", -1] };
// No Topology can have this name.
const UNGROUPED = { name: "-", levels: [] };
const FILTERS = ["find", "labelSelector", "flavor", "show"];

export function nodesPage(view) {
  let typing;

  /** The API filters by labels only, so the other filters are applied here. */
  function change(changes) {
    view.changeQuery(changes);
    if (!("resource" in changes || "sort" in changes)) resetOutline();
    view.redraw();
    if (!("labelSelector" in changes)) return;
    clearTimeout(typing);
    typing = setTimeout(view.reload, TYPING_MS);
  }

  function clear(event) {
    for (const control of event.target.form.querySelectorAll("input, select")) control.value = "";
    change(Object.fromEntries(FILTERS.map((name) => [name, ""])));
  }

  function filterBar(nodes, query) {
    const flavors = [...new Set([...nodes.flatMap((node) => node.flavors), query.flavor].filter(Boolean))].sort();
    return h(
      "form.filters",
      { role: "search" },
      searchField("Find a node or domain", query.find, (find) => change({ find })),
      searchField("Labels, as pool=gpu", query.labelSelector, (labelSelector) => change({ labelSelector })),
      choice("Flavor", [["", "Any flavor"], ...named(flavors)], query.flavor ?? "", (flavor) => change({ flavor })),
      choice("Show", optionsOf(SHOWN), query.show ?? "", (show) => change({ show })),
      button(
        "Clear",
        clear,
        FILTERS.some((name) => query[name]),
      ),
    );
  }

  return {
    title: "Nodes",
    async load() {
      const labelSelector = here().query.labelSelector?.trim();
      const fleet = await get("overview/nodes", { labelSelector }, view.signal).catch((error) => {
        // An error about a half-typed selector must not replace the form.
        if (error.status !== 422) throw error;
        return { nodes: [], topologies: [], refusal: error.message };
      });
      const { items: windows } = await get("maintenancewindows", {}, view.signal);
      return { ...fleet, windows, isWhole: !labelSelector };
    },
    render({ nodes, topologies, refusal, windows, isWhole }) {
      if (isWhole && !nodes.length) return [heading({ title: "Nodes" }), firstSteps()];
      const { query } = here();
      const groupings = [...topologies, UNGROUPED];
      const topology = groupings.find(({ name }) => name === query.topology) ?? bestTopology(groupings, nodes);
      const found = nodes.filter(matcher(query));
      const load = addUp(found);
      const resources = resourcesOf(addUp(nodes));
      const resource = resources.find((each) => each === query.resource);
      const columns = resource ? [resource] : mainResources(load);
      const tools = [
        topologies.length > 0 &&
          choice("Topology", groupings.map(grouping), topology.name, (name) => change({ topology: name })),
        choice("Resource", [["", "Fullest resource"], ...named(resources)], resource ?? "", (name) =>
          change({ resource: name }),
        ),
        choice("Sort", optionsOf(ORDERS), query.sort ?? "", (sort) => change({ sort })),
      ];
      const look = { levels: topology.levels, columns, resource, order: chosenOf(ORDERS, query.sort) };
      return [
        heading({ title: "Nodes", actions: tools }),
        totals(found, load, columns[0]),
        maintenancePanel(windows),
        h(
          "section.panel",
          { key: "fleet", "aria-label": "Fleet" },
          filterBar(nodes, query),
          found.length ? fleetTree(view, found, look) : nothing(refusal, nodes),
        ),
      ];
    },
  };
}

const named = (names) => names.map((name) => [name, name]);
const grouping = (each) => [each.name, each === UNGROUPED ? "No grouping" : each.name];

function matcher({ find = "", flavor, show }) {
  const text = find.trim().toLowerCase();
  const passes = chosenOf(SHOWN, show);
  const isNamed = (node) =>
    [node.name, ...Object.values(node.domain)].some((each) => each.toLowerCase().includes(text));
  return (node) => passes(node) && (!flavor || node.flavors.includes(flavor)) && isNamed(node);
}

/** Returns the topology that covers the most of these nodes and levels. */
function bestTopology(topologies, nodes) {
  const coverage = ({ levels }) =>
    levels.length * nodes.filter((node) => levels.every((level) => Object.hasOwn(node.domain, level))).length;
  return topologies.toSorted((one, other) => coverage(other) - coverage(one))[0];
}

/** Picks the resources that get a column, because real nodes list many that nobody requests. */
function mainResources(load) {
  const isIdle = (resource) => Number(resource === "pods" || !load.allocated[resource]);
  return resourcesOf(load)
    .sort((one, other) => isIdle(one) - isIdle(other))
    .slice(0, MOST_COLUMNS)
    .sort(byScarcity);
}

function totals(nodes, load, resource) {
  return stats([
    ["Nodes", number(nodes.length)],
    ["Ready", number(load.states.ready)],
    ["Cordoned", number(load.states.cordoned)],
    ["Not ready", number(load.states.unready)],
    ["Pods", number(load.pods)],
    resource ? [`Allocated ${shortName(resource)}`, percent(fullness(load, resource))] : ["Allocated", "–"],
  ]);
}

function nothing(refusal, nodes) {
  if (refusal) return empty("That filter cannot be read", refusal);
  return empty(
    "No node matches",
    nodes.length ? `Clear the filters to see ${counted(nodes.length, "node")}.` : "None has these labels.",
  );
}

function firstSteps() {
  if (isTenant()) return h("section.panel", empty("No node serves your queues"));
  return h(
    "section.panel",
    empty(
      "No nodes",
      "An agent registers its machine as a node, and runs the commands that are submitted:",
      h("code", "queueing agent"),
      "With Node manifests, and a flavor that names a Topology, admission also says where each pod goes. " +
        "A Kubernetes cluster's nodes apply as they are:",
      h("code", "kubectl get nodes -o yaml | queueing apply -f -"),
    ),
  );
}
