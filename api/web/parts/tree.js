// Draws the cohort tree, with a bounded number of rows however many queues there are.

import { here } from "../address.js";
import { h } from "../dom.js";
import { counted } from "../format.js";
import { choice, chosenOf, count, empty, optionsOf, panel, queueLink, searchField } from "./layout.js";
import { outline, ranked, resetOutline, ROWS_AT_A_TIME } from "./outline.js";
import { quotaBars, quotaLegend, resourceColumns } from "./quota.js";
import { queueBadge } from "./states.js";
import { longestWait, waited } from "./waits.js";

const MOST_FLAVORS = 4;
const FILTERS = {
  "": ["All queues", () => true],
  waiting: ["With pending work", (queue) => queue.workloads.pending > 0],
  borrowing: ["Borrowing", (queue) => queue.quotas.some((quota) => quota.borrowed > 0)],
  stopped: ["Not admitting", (queue) => queue.problem],
};
const ORDERS = {
  "": ["By name", () => 0],
  wait: ["Longest wait first", (node) => node.oldestPendingSeconds ?? -1],
  pending: ["Most pending first", (node) => node.workloads.pending],
  admitted: ["Most admitted first", (node) => node.workloads.admitted],
  full: ["Fullest first", (node) => Math.max(0, ...node.quotas.map(shareUsed))],
};

/** What is borrowed without any nominal quota counts as more than any share. */
const shareUsed = ({ used, effectiveTotal, nominal = effectiveTotal }) =>
  used && Math.min(used / nominal, Number.MAX_VALUE);

export function cohortTree(view, overview) {
  function change(changes) {
    view.changeQuery(changes);
    if (!("sort" in changes)) resetOutline();
    view.redraw();
  }

  const { find = "", show = "", sort = "" } = here().query;
  const found = prune(buildTree(overview), find.trim().toLowerCase(), show ? chosenOf(FILTERS, show) : null);
  // A large tree starts with only its top open, unless the filters have picked what to look at.
  const small = find || show || overview.clusterQueues.length <= ROWS_AT_A_TIME;
  const startsOpen = (_, depth, isOnly) => small || (depth === 0 && isOnly);
  const { rows, footer } = outline(view, ranked(found, chosenOf(ORDERS, sort)), startsOpen);
  const columns = resourceColumns(found.flatMap((root) => root.quotas));
  const tools = [
    searchField("Find a queue or cohort", find, (find) => change({ find })),
    choice("Show", optionsOf(FILTERS), show, (show) => change({ show })),
    choice("Sort", optionsOf(ORDERS), sort, (sort) => change({ sort })),
  ];
  const head = h(
    "tr",
    h("th", "Cohort or queue"),
    h("th.number", "Pending"),
    h("th.number", "Admitted"),
    h("th.number.wait", "Longest wait"),
    h("th", quotaLegend()),
  );
  const body = rows.map((each) => row(each, columns));
  return panel(
    "Quota",
    {
      tools,
      note: `${counted(overview.clusterQueues.length, "queue")}, ${counted(overview.cohorts.length, "cohort")}`,
    },
    rows.length
      ? h("table.tree.queues", h("thead", head), h("tbody", body))
      : empty("No queue matches", "Try a shorter name, or show all queues."),
    footer,
  );
}

/** Returns the roots. Each cohort has `children`, and the totals of everything below it. */
function buildTree({ cohorts, clusterQueues }) {
  const nodes = new Map(cohorts.map((cohort) => [cohort.name, { ...cohort, path: cohort.name, children: [] }]));
  const roots = [];
  for (const node of nodes.values()) {
    // Parents may form a cycle, which is cut where it would close.
    let above = nodes.get(node.parent);
    while (above && above !== node) above = above.above;
    node.above = above ? undefined : nodes.get(node.parent);
    (node.above?.children ?? roots).push(node);
  }
  for (const queue of clusterQueues) (nodes.get(queue.cohort)?.children ?? roots).push(queue);
  return roots.map(addUp);
}

function addUp(node) {
  if (!node.children) return { ...node, queues: 1 };
  const children = node.children.map(addUp);
  const sum = (of) => children.reduce((total, child) => total + of(child), 0);
  const workloads = {
    pending: sum((each) => each.workloads.pending),
    admitted: sum((each) => each.workloads.admitted),
  };
  // Flavors keep the order of preference that the queues below give them.
  const order = [...new Set(children.flatMap((child) => child.quotas.map((quota) => quota.flavor)))];
  const quotas = node.quotas.toSorted((one, other) => order.indexOf(one.flavor) - order.indexOf(other.flavor));
  const queues = sum((each) => each.queues);
  return { ...node, children, workloads, quotas, queues, oldestPendingSeconds: longestWait(children) };
}

/** Keeps what matches, with the cohorts above it. A cohort whose name matches keeps everything below it. */
function prune(nodes, text, passes) {
  return nodes.flatMap((node) => {
    const named = node.name.includes(text);
    if (!node.children) return named && (!passes || passes(node)) ? [node] : [];
    const children = prune(node.children, named ? "" : text, passes);
    return children.length || (named && !passes) ? [{ ...node, children }] : [];
  });
}

function row({ entry: node, depth, open, toggle }, columns) {
  const kind = node.children ? "cohort" : "queue";
  const name = node.children
    ? [
        h("button.disclose", { "aria-expanded": String(open), onclick: toggle }, node.name),
        h("span.muted", counted(node.queues, "queue")),
      ]
    : [queueLink(node.name), queueBadge(node)];
  return h(
    "tr",
    { key: `${kind} ${node.name}`, class: kind },
    h("th", { scope: "row" }, h("div.node", { style: { "--depth": depth } }, name)),
    h("td.number", count(node.workloads.pending)),
    h("td.number", count(node.workloads.admitted)),
    h("td.number", waited(node.oldestPendingSeconds)),
    h("td.bars", quotaBars(node.quotas, columns, MOST_FLAVORS)),
  );
}
