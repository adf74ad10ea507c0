// The page of one ClusterQueue: its quota, pending workloads, LocalQueues and policy.

import { listAddress } from "../address.js";
import { get, path, queryOf } from "../api.js";
import { h } from "../dom.js";
import { amounts, compact, duration } from "../format.js";
import { queueActions } from "../parts/admin-actions.js";
import { budgetsPanel } from "../parts/budgets.js";
import { dryRunButton } from "../parts/dry-run.js";
import { historyCharts } from "../parts/history.js";
import { ahead, count, empty, facts, fullName, heading, notice, panel, table, workloadLink } from "../parts/layout.js";
import { linePanel, readLine } from "../parts/line.js";
import { quotaBars, quotaLegend } from "../parts/quota.js";
import { badge, problemTone, queueBadge } from "../parts/states.js";
import { totals } from "../parts/totals.js";

export function queuePage(view, name) {
  const charts = historyCharts(view, name);
  const read = (route) => get(route, {}, view.signal);
  const route = path("clusterqueues", name);
  return {
    title: name,
    async load() {
      const [queue, manifest, line, budgets] = await Promise.all([
        read(`${route}/overview`),
        read(route),
        readLine(view, name),
        read("budgets"),
      ]);
      charts.load();
      const covers = ({ spec }) =>
        spec.clusterQueue === name || queue.localQueues.some((each) => each.namespace === spec.namespace);
      return { queue, manifest, budgets: budgets.items.filter(covers), line };
    },
    render({ queue, manifest, budgets, line }) {
      const cohort = queue.cohort && h("a", { href: `#/${queryOf({ find: queue.cohort })}` }, queue.cohort);
      return [
        heading({
          trail: [h("a", { href: "#/" }, "Overview"), cohort].filter(Boolean),
          title: name,
          status: admission(queue),
          actions: [dryRunButton(queue), queueActions(view, queue)],
        }),
        queue.problem && notice(problemTone(queue), queue.problem.message),
        totals([queue], queue.localQueues, { clusterQueue: name }),
        panel("Quota", { tools: quotaLegend() }, h("div.bars", quotaBars(queue.quotas))),
        budgetsPanel(budgets),
        charts.render(),
        h(
          "div.columns",
          { key: "columns" },
          linePanel(view, queue, line),
          h("div.stack", localQueues(view, queue), policy(manifest, queue)),
        ),
      ];
    },
  };
}

/** A queue that admits may still be closed to some of its users, or be led to by none. */
function admission(queue) {
  const { localQueues: all } = queue;
  const stopped = all.filter((each) => each.stopPolicy !== "None").length;
  if (queueBadge(queue)) return queueBadge(queue);
  if (!all.length) return badge("No LocalQueue");
  if (stopped === all.length) return badge("Stopped for your namespaces", "warning");
  return [
    badge("Admitting", "good"),
    stopped > 0 && badge(`${stopped} of ${all.length} LocalQueues stopped`, "warning"),
  ];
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
