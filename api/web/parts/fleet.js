// Draws the nodes by topology. A closed domain shows a cell for each node, and an open one a row for each child.

import { h } from "../dom.js";
import { counted, number } from "../format.js";
import { count, nodeLink } from "./layout.js";
import { addUp, cell, cellLegend, fullness, loadBars } from "./load.js";
import { outline, ranked, ROWS_AT_A_TIME } from "./outline.js";
import { agentBadges, badge, nodeBadges } from "./states.js";

const HOSTNAME = "kubernetes.io/hostname";
const MOST_CELLS = 6000;
const naturally = new Intl.Collator("en", { numeric: true }).compare;

/**
 * `columns` are the resources that get a bar. Fullness is that of `resource`, or of each one's fullest.
 * With an `order` of 1 the fullest come first, with -1 the emptiest, and with 0 they go by name.
 */
export function fleetTree(view, nodes, { levels, columns, resource, order }) {
  const tree = buildTree(nodes, levels);
  const roots = order ? ranked(tree, (entry) => order * fullness(entry.load ?? entry, resource)) : tree;
  const isSmall = nodes.length <= ROWS_AT_A_TIME / 2;
  const startsOpen = (domain, _, isOnly) => isSmall || (isOnly && (order || !domain.isLowest));
  const { rows, footer } = outline(view, roots, startsOpen);
  const wanted = rows.reduce((total, { entry, open }) => total + (open ? 0 : (entry.nodes?.length ?? 0)), 0);
  const look = { columns, resource, share: Math.min(1, MOST_CELLS / wanted) };
  const head = h(
    "tr",
    h("th", "Domain or node"),
    h("th.number", "Nodes"),
    h("th.number", "Pods"),
    h("th", cellLegend()),
  );
  const body = rows.map((each) => (each.entry.children ? domainRow(each, look) : nodeRow(each, look)));
  return [h("table.tree.fleet", h("thead", head), h("tbody", body)), footer];
}

const domainOf = (nodes, fields) => ({ nodes, load: addUp(nodes), children: nodes, isLowest: true, ...fields });

/** Returns the top domains. Each has its `nodes` and their `load`, and `children` that are domains or nodes. */
function buildTree(nodes, levels) {
  const sorted = nodes.toSorted((one, other) => naturally(one.name, other.name));
  const above = levels.filter((level) => level !== HOSTNAME);
  const group = (name, members) => domainOf(members, { name, path: name });
  if (!above.length) return [group("All nodes", sorted)];
  const isInside = (node) => above.every((level) => Object.hasOwn(node.domain, level));
  const outside = sorted.filter((node) => !isInside(node));
  const domains = divide(sorted.filter(isInside), above, "");
  return outside.length ? [...domains, group("Outside this topology", outside)] : domains;
}

function divide(nodes, [level, ...below], above) {
  return [...Map.groupBy(nodes, (node) => node.domain[level])]
    .sort(([one], [other]) => naturally(one, other))
    .map(([value, members]) => {
      const path = `${above}/${value}`;
      const children = below.length ? divide(members, below, path) : members;
      return domainOf(members, { name: value || "(empty)", level, path, children, isLowest: !below.length });
    });
}

const lowest = (domain) => (domain.isLowest ? [domain] : domain.children.flatMap(lowest));

function cells(domain, { resource, share }) {
  const most = Math.ceil(domain.nodes.length * share);
  let left = most;
  const cluster = ({ path, children }) => {
    const drawn = children.slice(0, left);
    left -= drawn.length;
    return (
      drawn.length > 0 &&
      h(
        "span",
        { key: path },
        drawn.map((node) => cell(node, resource)),
      )
    );
  };
  const hidden = domain.nodes.length - most;
  return h(
    "div.cells",
    lowest(domain).map(cluster),
    hidden > 0 && h("span.muted", `and ${counted(hidden, "more node")}`),
  );
}

function domainRow({ entry: domain, depth, open, toggle }, look) {
  const { load } = domain;
  const { cordoned, draining, unready } = load.states;
  const name = [
    h("button.disclose", { "aria-expanded": String(open), title: domain.level, onclick: toggle }, domain.name),
    unready > 0 && badge(`${number(unready)} not ready`, "bad"),
    cordoned > 0 && badge(`${number(cordoned)} cordoned`, "warning"),
    draining > 0 && badge(`${number(draining)} draining`, "warning"),
  ];
  return h(
    "tr.domain",
    { key: `domain ${domain.path}` },
    h("th", { scope: "row" }, h("div.node", { style: { "--depth": depth } }, name)),
    h("td.number", count(domain.nodes.length)),
    h("td.number", count(load.pods)),
    h("td.bars", loadBars(load, look.columns), !open && cells(domain, look)),
  );
}

function nodeRow({ entry: node, depth }, { columns }) {
  const name = [
    nodeLink(node.name),
    node.state !== "Ready" && nodeBadges(node),
    agentBadges(node),
    node.agent?.namespaces.length > 0 && h("span.muted", `for ${node.agent.namespaces.join(", ")}`),
  ];
  return h(
    "tr",
    { key: `node ${node.name}` },
    h("th", { scope: "row" }, h("div.node", { style: { "--depth": depth } }, name)),
    h("td.number"),
    h("td.number", count(node.pods)),
    h("td.bars", loadBars(node, columns)),
  );
}
