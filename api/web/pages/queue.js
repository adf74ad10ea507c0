// The page of one ClusterQueue: its quota, pending workloads, LocalQueues and policy.

import { here, listAddress } from "../address.js";
import { get, path, queryOf, workloadPath } from "../api.js";
import { h } from "../dom.js";
import { amounts, compact, duration, inLocalTime, number } from "../format.js";
import { queueActions } from "../parts/admin-actions.js";
import { budgetsPanel } from "../parts/budgets.js";
import { historyCharts } from "../parts/history.js";
import {
  ahead,
  button,
  count,
  empty,
  facts,
  fullName,
  heading,
  notice,
  panel,
  since,
  table,
  workloadLink,
} from "../parts/layout.js";
import { quotaBars, quotaLegend } from "../parts/quota.js";
import { badge, queueBadge } from "../parts/states.js";
import { totals } from "../parts/totals.js";
import { dryRunButton } from "../parts/dry-run.js";

const PAGE = 15;
const offset = () => Math.max(0, Number.parseInt(here().query.offset) || 0);

export function queuePage(view, name) {
  const charts = historyCharts(view, name);
  const read = (route, query) => get(route, query, view.signal);
  const route = path("clusterqueues", name);
  return {
    title: name,
    async load() {
      const start = offset();
      const [queue, manifest, { items }, budgets] = await Promise.all([
        read(`${route}/overview`),
        read(route),
        read(`${route}/pending`, { offset: start, limit: PAGE + 1 }),
        read("budgets"),
      ]);
      charts.load();
      // The first pending workload may be gone by now, and the page can do without its explanation.
      const explain = (workload) => read(`${workloadPath(workload)}/explain`, { estimate: "false" }).catch(() => null);
      const first = items.length && !start ? await explain(items[0]) : null;
      const covers = ({ spec }) =>
        spec.clusterQueue === name || queue.localQueues.some((each) => each.namespace === spec.namespace);
      return { queue, manifest, budgets: budgets.items.filter(covers), line: { start, items, first } };
    },
    render({ queue, manifest, budgets, line }) {
      const cohort = queue.cohort && h("a", { href: `#/${queryOf({ find: queue.cohort })}` }, queue.cohort);
      return [
        heading({
          trail: [h("a", { href: "#/" }, "Overview"), cohort].filter(Boolean),
          title: name,
          status: queueBadge(queue) ?? badge("Admitting", "good"),
          actions: [dryRunButton(queue), queueActions(view, queue)],
        }),
        queue.problem && notice(queue.stopPolicy === "None" ? "bad" : "warning", queue.problem.message),
        totals([queue], { clusterQueue: name }),
        panel("Quota", { tools: quotaLegend() }, h("div.bars", quotaBars(queue.quotas))),
        budgetsPanel(budgets),
        charts.render(),
        h(
          "div.columns",
          { key: "columns" },
          linePanel(view, line),
          h("div.stack", localQueues(view, queue), policy(manifest, queue)),
        ),
      ];
    },
  };
}

function priorityInLine({ priority, agedPriority }) {
  return agedPriority === null ? priority : `${agedPriority} (from ${priority})`;
}

function linePanel(view, { start, items, first }) {
  function turnTo(position) {
    view.changeQuery({ offset: Math.max(0, position) });
    view.reload();
  }

  const columns = [
    ["#", (each) => number(each.position), "number slim"],
    ["Workload", (each) => workloadLink(each), "name"],
    ["LocalQueue", (each) => `${each.namespace}/${each.queue}`, "minor"],
    ["Priority", priorityInLine, "number"],
    ["Age", (each) => since(each.createdAt), "number"],
  ];
  return panel(
    "Line",
    { note: "In order: pending, or holding one flavor and waiting for another" },
    first?.blockers.length > 0 && h("p.aside", h("strong", `${first.name}: `), inLocalTime(first.summary)),
    items.length
      ? table(columns, items.slice(0, PAGE), fullName)
      : empty(start ? "The line is shorter than this" : "Nothing waits", "Work that does not fit yet lines up here."),
    (start > 0 || items.length > PAGE) &&
      h(
        "footer",
        button("Previous", () => turnTo(start - PAGE), start > 0),
        button("Next", () => turnTo(start + PAGE), items.length > PAGE),
      ),
  );
}

function localQueues(view, { localQueues: queues }) {
  const link = (each) => h("a", { href: listAddress({ namespace: each.namespace, queue: each.name }) }, fullName(each));
  const byUse = queues.some((each) => each.pastUse);
  const columns = [
    ["Name", (each) => [link(each), " ", queueBadge(each)], "name"],
    ["Pending", (each) => count(each.workloads.pending), "number"],
    ["Admitted", (each) => count(each.workloads.admitted), "number minor"],
    byUse && ["Past use", ({ pastUse }) => pastUse && weighted(pastUse), "number"],
    [h("span.unseen", "Actions"), (each) => queueActions(view, each), "row-actions"],
  ].filter(Boolean);
  return panel(
    "LocalQueues",
    { note: byUse && "The lowest past use goes first" },
    queues.length
      ? table(columns, queues, fullName)
      : empty("None leads here", "Apply a LocalQueue, so that work can be submitted."),
  );
}

function weighted({ weight, average, weightedUsage }) {
  const held = Object.entries(average).map(([resource, amount]) => `${amounts(resource, amount)} ${resource}`);
  const title = `On average ${held.join(", ") || "nothing"}, at weight ${weight}`;
  return h("span", { title }, weightedUsage === null ? "Last" : compact(weightedUsage));
}

const reservation = ({ namespace, name, startsBy }) => [
  h("p", name ? workloadLink({ namespace, name }, fullName({ namespace, name })) : "A workload of another namespace"),
  h("p.muted", startsBy ? ["Starts by ", ahead(startsBy)] : "No time: work without a time limit is in its way"),
];

function policy({ spec, status }, { quotas }) {
  const limits = (field) => {
    const limited = quotas.filter((quota) => quota[field] !== null);
    return (
      limited.length > 0 &&
      limited.map((each) => h("p", `${amounts(each.resource, each[field])} ${each.resource} on ${each.flavor}`))
    );
  };
  const { priorityAgeing: ageing, preemption: { minimumRuntimeSeconds: minimum } = {} } = spec;
  const checks = spec.admissionChecksStrategy?.admissionChecks ?? [];
  return panel(
    "Policy",
    {},
    facts({
      Order: spec.queueingStrategy,
      Reservation: status?.reservation && reservation(status.reservation),
      Ageing: ageing && `+${ageing.step} every ${duration(ageing.intervalSeconds)}, up to ${ageing.maxPriority}`,
      "Minimum runtime": minimum > 0 && duration(minimum),
      "Preempts its own": spec.preemption?.withinClusterQueue,
      "Reclaims from cohort": spec.cohortName && spec.preemption?.reclaimWithinCohort,
      "Concurrent admission": spec.concurrentAdmissionPolicy?.migration.mode,
      Checks: checks
        .map(({ name, onFlavors }) => (onFlavors ? `${name} (on ${onFlavors.join(", ")})` : name))
        .join(", "),
      "Borrowing limits": limits("borrowingLimit"),
      "Lending limits": limits("lendingLimit"),
    }),
  );
}
