// Draws the nodes by topology. A closed domain shows a cell for each node, and an open one a row for each child.

import { h } from "../dom.js";
import { counted, number } from "../format.js";
import { button, count, nodeLink } from "./layout.js";
import { addUp, cell, cellLegend, loadBars } from "./load.js";
import { agentBadges, badge, nodeBadges } from "./states.js";

const HOSTNAME = "kubernetes.io/hostname";
const ROWS_AT_A_TIME = 50;
const MOST_CELLS = 6000;
const naturally = new Intl.Collator("en", { numeric: true }).compare;

export function fleetTree(view) {
  const toggled = new Map();
  let limit = ROWS_AT_A_TIME;

  function toggle(path, open) {
    toggled.set(path, open);
    view.redraw();
  }

  function showMore() {
    limit += ROWS_AT_A_TIME;
    view.redraw();
  }

  function reset() {
    toggled.clear();
    limit = ROWS_AT_A_TIME;
  }

  /** `columns` are the resources that get a bar. Cells are filled by `resource`, or by each node's fullest. */
  function render(nodes, levels, columns, resource) {
    const roots = buildTree(nodes, levels);
    const isOpen = (domain, isOnly) =>
      toggled.get(domain.path) ?? (nodes.length <= ROWS_AT_A_TIME / 2 || (isOnly && !domain.isLowest));
    const rows = [...flatten(roots, 0, isOpen)];
    const shown = rows.slice(0, limit);
    const wanted = shown.reduce((total, { entry, open }) => total + (open ? 0 : (entry.nodes?.length ?? 0)), 0);
    const look = { columns, resource, toggle, share: Math.min(1, MOST_CELLS / wanted) };
    const head = h(
      "tr",
      h("th", "Domain or node"),
      h("th.number", "Nodes"),
      h("th.number", "Pods"),
      h("th", cellLegend()),
    );
    return [
      h(
        "table.tree.fleet",
        h("thead", head),
        h(
          "tbody",
          shown.map((each) => (each.entry.children ? domainRow(each, look) : nodeRow(each, look))),
        ),
      ),
      rows.length > ROWS_AT_A_TIME &&
        h(
          "footer",
          h("span.muted", `${number(shown.length)} of ${number(rows.length)} rows`),
          button("Show more", showMore, rows.length > limit),
        ),
    ];
  }

  return { render, reset };
}

/** Returns the top domains. Each has its `nodes`, and `children` that are domains or nodes. */
function buildTree(nodes, levels) {
  const sorted = nodes.toSorted((one, other) => naturally(one.name, other.name));
  const above = levels.filter((level) => level !== HOSTNAME);
  const group = (name, members) => ({ name, path: name, nodes: members, children: members, isLowest: true });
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
      return { name: value || "(empty)", level, path, nodes: members, children, isLowest: !below.length };
    });
}

function* flatten(entries, depth, isOpen) {
  for (const entry of entries) {
    const open = Boolean(entry.children) && isOpen(entry, entries.length === 1);
    yield { entry, depth, open };
    if (open) yield* flatten(entry.children, depth + 1, isOpen);
  }
}

const lowest = (domain) => (domain.isLowest ? [domain] : domain.children.flatMap(lowest));

function cells(domain, { resource, share }) {
  const most = Math.ceil(domain.nodes.length * share);
  let left = most;
  const cluster = ({ path, nodes }) => {
    const drawn = nodes.slice(0, left);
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

function domainRow({ entry: domain, depth, open }, look) {
  const load = addUp(domain.nodes);
  const { Cordoned: cordoned, NotReady: unready } = load.states;
  const onclick = () => look.toggle(domain.path, !open);
  const name = [
    h("button.disclose", { "aria-expanded": String(open), title: domain.level, onclick }, domain.name),
    unready > 0 && badge(`${number(unready)} not ready`, "bad"),
    cordoned > 0 && badge(`${number(cordoned)} cordoned`, "warning"),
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
