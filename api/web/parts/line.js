// Reads and draws a ClusterQueue's line.

import { here, listAddress } from "../address.js";
import { get, path } from "../api.js";
import { isTenant } from "../caller.js";
import { h } from "../dom.js";
import { counted, inLocalTime, number } from "../format.js";
import { readExplanation } from "./explanation.js";
import { button, empty, fullName, panel, since, table, workloadLink } from "./layout.js";
import { stateBadge } from "./states.js";
import { pendingOfOthers } from "./totals.js";

const PAGE = 15;
// Why a workload that holds quota is in line all the same.
const WAITS_FOR = { Admitted: "a better flavor", QuotaReserved: "another flavor too", Evicting: "another flavor" };

const state = (each) => [
  stateBadge(each.state),
  each.state in WAITS_FOR && [" ", h("span.muted", `Waits for ${WAITS_FOR[each.state]}`)],
];
const priority = (each) =>
  each.agedPriority === null ? each.priority : `${each.agedPriority} (from ${each.priority})`;
const COLUMNS = [
  ["#", (each) => number(each.position), "number slim"],
  ["Workload", (each) => workloadLink(each), "name"],
  ["State", state, "prose"],
  ["LocalQueue", (each) => `${each.namespace}/${each.queue}`, "minor"],
  ["Priority", priority, "number minor"],
  ["Age", (each) => since(each.createdAt), "number"],
];

/** Returns a page of the line and, on the first, the explanation of its first pending workload. */
export async function readLine(view, name) {
  const start = Math.max(0, Number.parseInt(here().query.offset) || 0);
  const query = { offset: start, limit: PAGE + 1 };
  const { items } = await get(path("clusterqueues", name, "pending"), query, view.signal);
  const head = !start && items.slice(0, PAGE).find((each) => each.state === "Pending");
  const first = head && (await readExplanation(view, head));
  return { start, items, first: first?.state === "Pending" && first.blockers.length > 0 && first };
}

export function linePanel(view, queue, { start, items, first }) {
  function turnTo(position) {
    view.changeQuery({ offset: Math.max(0, position) });
    view.reload();
  }

  const others = pendingOfOthers([queue], queue.localQueues);
  return panel(
    "Line",
    {
      note: isTenant() ? "Your workloads, with their places in the whole line" : "In the order in which they are tried",
    },
    first && h("p.aside", h("strong", `${first.name}: `), inLocalTime(first.summary)),
    others > 0 && h("p.aside", `${counted(others, "workload")} of other namespaces ${are(others)} pending.`),
    items.length ? table(COLUMNS, items.slice(0, PAGE), fullName) : nothing(queue, start, others),
    (start > 0 || items.length > PAGE) &&
      h(
        "footer",
        button("Previous", () => turnTo(start - PAGE), start > 0),
        button("Next", () => turnTo(start + PAGE), items.length > PAGE),
      ),
  );
}

const are = (count) => (count === 1 ? "is" : "are");

function nothing({ name, workloads }, start, others) {
  if (start) return empty("The list is shorter than this");
  const outside = workloads.pending - others;
  const href = listAddress({ clusterQueue: name, state: "Pending" });
  return empty(
    isTenant() ? "None of yours is in line" : "Nothing is in line",
    outside > 0
      ? [
          h("a", { href }, counted(outside, "workload")),
          ` ${are(outside)} pending outside it, waiting for a dependency, a start time or a retry.`,
        ]
      : "Work that does not fit yet lines up here.",
  );
}
