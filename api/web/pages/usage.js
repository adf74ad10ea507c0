// The page that sets what work asked for against what it really used, and lists the work that leaves GPUs idle.

import { here } from "../address.js";
import { get, now, queryOf } from "../api.js";
import { h } from "../dom.js";
import { counted, duration, number } from "../format.js";
import { choice, empty, fullName, heading, nodeLink, panel, queueLink, table, workloadLink } from "../parts/layout.js";
import { hoursCell, peakCell, RESOURCES } from "../parts/measured.js";

const MOST_ROWS = 100;
const MOST_NODES = 3;
const DAY_MS = 86_400_000;
// By the parameter of the address that each sets. The first of each is the default.
const CHOICES = {
  by: [
    ["namespace", "By namespace"],
    ["owner", "By owner"],
    ["cluster-queue", "By ClusterQueue"],
    ["workload", "By workload"],
  ],
  days: [
    ["7", "Last 7 days"],
    ["1", "Today (UTC)"],
    ["30", "Last 30 days"],
  ],
  sort: [
    ["gpu", "Most unused GPU first"],
    ["cpu", "Most unused CPU first"],
    ["memory", "Most unused memory first"],
  ],
  idle: [
    ["600", "For 10 minutes"],
    ["0", "For any time"],
    ["3600", "For an hour"],
    ["86400", "For a day"],
  ],
};
const FILTERS = { namespace: "namespace", owner: "owner", "cluster-queue": "clusterQueue" };

const IDLE_COLUMNS = [
  ["Workload", (each) => workloadLink(each, fullName(each)), "name"],
  ["Owner", (each) => each.owner, "minor"],
  ["ClusterQueue", (each) => queueLink(each.clusterQueue), "minor"],
  ["Nodes", nodes, "minor"],
  ["Idle", (each) => `${number(each.idleGpus)} of ${number(each.gpus)}`, "number"],
  ["For", (each) => duration(each.idleSeconds), "number"],
];

function nodes({ nodes: names }) {
  const links = names.slice(0, MOST_NODES).map((name, index) => [index > 0 && ", ", nodeLink(name)]);
  return [links, names.length > MOST_NODES && ` and ${number(names.length - MOST_NODES)} more`];
}

function chosen() {
  const { query } = here();
  const one = ([name, options]) => [name, (options.find(([value]) => value === query[name]) ?? options[0])[0]];
  const filters = Object.fromEntries(Object.values(FILTERS).map((name) => [name, query[name]]));
  return { ...Object.fromEntries(Object.entries(CHOICES).map(one)), filters };
}

export function usagePage(view) {
  function select(label, name, asked) {
    return choice(label, CHOICES[name], asked[name], (value) => {
      view.changeQuery({ [name]: value });
      view.reload();
    });
  }

  function idlePanel({ items, unknownGpus }, asked) {
    return panel(
      "Idle GPUs",
      {
        note: unknownGpus > 0 && `The use of ${counted(unknownGpus, "held GPU")} is unknown`,
        tools: select("Idle for", "idle", asked),
      },
      items.length
        ? table(IDLE_COLUMNS, items.slice(0, MOST_ROWS), (each) => each.uid)
        : empty("No measured GPU has been idle that long"),
      items.length > MOST_ROWS && h("footer", h("span.muted", `${MOST_ROWS} of ${counted(items.length, "workload")}`)),
    );
  }

  function usePanel({ items, hasMore }, asked) {
    const unused = ({ [asked.sort]: hours }) => (hours ? hours.askedHours - hours.usedHours : -Number.MAX_VALUE);
    const rows = items.toSorted((one, other) => unused(other) - unused(one)).slice(0, MOST_ROWS);
    return panel(
      "Asked and used",
      {
        note: (hasMore || items.length > MOST_ROWS) && `The first ${MOST_ROWS}`,
        tools: [select("Grouping", "by", asked), select("Period", "days", asked), select("Order", "sort", asked)],
      },
      rows.length
        ? table(useColumns(rows, asked), rows, (each) => each.uid ?? each[FILTERS[asked.by]])
        : empty("Nothing was measured in this period", "Agents measure the commands that they run, and no other work."),
    );
  }

  return {
    title: "Usage",
    async load() {
      const asked = chosen();
      const { by, sort, days, idle, filters } = asked;
      const since = new Date(now() - (days - 1) * DAY_MS).toISOString().slice(0, 10);
      const [use, idleGpus] = await Promise.all([
        get("usage/measured", { by, sort, since, limit: MOST_ROWS, ...filters }, view.signal),
        get("usage/idle-gpus", { idleSeconds: idle, ...filters }, view.signal),
      ]);
      return { asked, use, idleGpus };
    },
    render({ asked, use, idleGpus }) {
      const whose = Object.values(asked.filters).filter(Boolean).join(", ");
      return [
        heading(whose ? { trail: [h("a", { href: "#/usage" }, "Usage")], title: whose } : { title: "Usage" }),
        idlePanel(idleGpus, asked),
        usePanel(use, asked),
      ];
    },
  };
}

function useColumns(rows, { by, days, sort, idle, filters }) {
  const field = FILTERS[by];
  const itsWorkloads = (name) => `#/usage${queryOf({ ...filters, [field]: name, by: "workload", days, sort, idle })}`;
  const title = { namespace: "Namespace", owner: "Owner", clusterQueue: "ClusterQueue" }[field];
  return [
    field && [title, (each) => h("a", { href: itsWorkloads(each[field]) }, each[field]), "name"],
    !field && ["Workload", (each) => workloadLink(each, fullName(each)), "name"],
    !field && ["Owner", (each) => each.owner, "minor"],
    ...Object.entries(RESOURCES)
      .filter(([resource]) => rows.some((each) => hoursCell(resource, each)))
      .map(([resource, name]) => [name, (each) => hoursCell(resource, each), "prose"]),
    !field && ["Peak memory", peakCell, "prose minor"],
  ].filter(Boolean);
}
