// The start page: workload totals, the cohort tree and charts.

import { get } from "../api.js";
import { caller, isTenant } from "../caller.js";
import { h } from "../dom.js";
import { budgetsPanel } from "../parts/budgets.js";
import { historyCharts } from "../parts/history.js";
import { empty, heading } from "../parts/layout.js";
import { maintenancePanel } from "../parts/maintenance.js";
import { totals } from "../parts/totals.js";
import { cohortTree } from "../parts/tree.js";
import { waitsPanel } from "../parts/waits.js";

export function overviewPage(view) {
  const charts = historyCharts(view);
  return {
    title: "Overview",
    load() {
      charts.load();
      return Promise.all(["overview", "budgets", "maintenancewindows"].map((route) => get(route, {}, view.signal)));
    },
    render([overview, { items: budgets }, { items: windows }]) {
      const isNew = !overview.clusterQueues.length && !overview.cohorts.length;
      return [
        heading({ title: "Overview" }),
        isNew
          ? h("section.panel", isTenant() ? noneServes() : firstSteps())
          : [
              totals(overview.clusterQueues, overview.namespaces),
              maintenancePanel(windows),
              charts.render(),
              waitsPanel(view, overview.namespaces),
              cohortTree(view, overview),
              budgetsPanel(budgets),
            ],
      ];
    },
  };
}

const noneServes = () =>
  empty("No queue serves your namespaces", `Ask an admin for a LocalQueue in ${caller().namespaces.join(" or ")}.`);

const firstSteps = () =>
  empty(
    "No queues yet",
    "A ClusterQueue holds quota, and a LocalQueue leads a team's work to it. Apply some, and they appear here:",
    h("code", "queueing apply -f examples/quickstart.yaml"),
    ["To look at a busy sample instead, run ", h("code", "queueing demo --serve"), "."],
  );
