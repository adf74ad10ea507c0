// Draws the cohort tree, with a bounded number of rows however many queues there are.

import { here } from "../address.js";
import { h } from "../dom.js";
import { counted, number } from "../format.js";
import { button, choice, count, empty, panel, queueLink } from "./layout.js";
import { quotaBars, quotaLegend, resourceColumns } from "./quota.js";
import { queueBadge } from "./states.js";

const ROWS_AT_A_TIME = 50;
const MOST_FLAVORS = 4;
const FILTERS = {
  "": ["All queues", () => true],
  waiting: ["With pending work", (queue) => queue.workloads.pending > 0],
  borrowing: ["Borrowing", (queue) => queue.quotas.some((quota) => quota.borrowed > 0)],
  stopped: ["Not admitting", (queue) => queue.problem],
};

export function cohortTree(view) {
  const toggled = new Map();
  let limit = ROWS_AT_A_TIME;

  function filter(changes) {
    view.changeQuery(changes);
    toggled.clear();
    limit = ROWS_AT_A_TIME;
    view.redraw();
  }

  function toggle(name, open) {
    toggled.set(name, open);
    view.redraw();
  }

  function showMore() {
    limit += ROWS_AT_A_TIME;
    view.redraw();
  }

  return function render(overview) {
    const { find = "", show = "" } = here().query;
    const [, passes] = Object.hasOwn(FILTERS, show) ? FILTERS[show] : FILTERS[""];
    const roots = prune(buildTree(overview), find.trim().toLowerCase(), show ? passes : null);
    // A large tree starts with only its top open, unless the filters have picked what to look at.
    const small = find || show || overview.clusterQueues.length <= ROWS_AT_A_TIME;
    const isOpen = (node, depth) => toggled.get(node.name) ?? Boolean(small || (depth === 0 && roots.length === 1));
    const rows = [...flatten(roots, 0, isOpen)];
    const columns = resourceColumns(roots.flatMap((root) => root.quotas));
    const tools = [
      h("input", {
        type: "search",
        value: find,
        placeholder: "Find a queue or cohort",
        "aria-label": "Find a queue or cohort",
        oninput: (event) => filter({ find: event.target.value }),
      }),
      choice(
        "Show",
        Object.entries(FILTERS).map(([value, [text]]) => [value, text]),
        show,
        (value) => filter({ show: value }),
      ),
    ];
    const head = h(
      "tr",
      h("th", "Cohort or queue"),
      h("th.number", "Pending"),
      h("th.number", "Admitted"),
      h("th", quotaLegend()),
    );
    return panel(
      "Quota",
      {
        tools,
        note: `${counted(overview.clusterQueues.length, "queue")}, ${counted(overview.cohorts.length, "cohort")}`,
      },
      rows.length
        ? h(
            "table.tree",
            h("thead", head),
            h(
              "tbody",
              rows.slice(0, limit).map((each) => row(each, columns, toggle)),
            ),
          )
        : empty("No queue matches", "Try a shorter name, or show all queues."),
      rows.length > ROWS_AT_A_TIME &&
        h(
          "footer",
          h("span.muted", `${number(Math.min(limit, rows.length))} of ${number(rows.length)} rows`),
          button("Show more", showMore, rows.length > limit),
        ),
    );
  };
}

/** Returns the roots. Each cohort has `children`, and the totals of everything below it. */
function buildTree({ cohorts, clusterQueues }) {
  const nodes = new Map(cohorts.map((cohort) => [cohort.name, { ...cohort, children: [] }]));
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
  return { ...node, children, workloads, quotas, queues: sum((each) => each.queues) };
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

function* flatten(nodes, depth, isOpen) {
  for (const node of nodes) {
    const open = Boolean(node.children) && isOpen(node, depth);
    yield { node, depth, open };
    if (open) yield* flatten(node.children, depth + 1, isOpen);
  }
}

function row({ node, depth, open }, columns, toggle) {
  const kind = node.children ? "cohort" : "queue";
  const name = node.children
    ? [
        h("button.disclose", { "aria-expanded": String(open), onclick: () => toggle(node.name, !open) }, node.name),
        h("span.muted", counted(node.queues, "queue")),
      ]
    : [queueLink(node.name), queueBadge(node)];
  return h(
    "tr",
    { key: `${kind} ${node.name}`, class: kind },
    h("th", { scope: "row" }, h("div.node", { style: { "--depth": depth } }, name)),
    h("td.number", count(node.workloads.pending)),
    h("td.number", count(node.workloads.admitted)),
    h("td.bars", quotaBars(node.quotas, columns, MOST_FLAVORS)),
  );
}
