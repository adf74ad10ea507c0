// Draws the maintenance windows that are under way or to come.

import { h } from "../dom.js";
import { counted, moment, number, until } from "../format.js";
import { panel, table } from "./layout.js";
import { badge } from "./states.js";

const MOST_LINES = 30;

/** Draws the panel for these MaintenanceWindow manifests, or nothing if all have ended. */
export function maintenancePanel(windows) {
  const lines = windows
    .map(({ metadata: { name }, spec, status }) => ({ name, ...spec, ...status }))
    .filter((each) => each.phase !== "Ended")
    .sort((one, other) => Date.parse(one.start) - Date.parse(other.start));
  if (!lines.length) return null;
  const count = (field) => (each) => h("span", { class: !each[field] && "muted" }, number(each[field]));
  const columns = [
    ["Window", (each) => each.name, "name"],
    ["Phase", (each) => badge(each.phase, each.phase === "Active" ? "warning" : "waiting")],
    ["Closes", closes, "prose"],
    ["Start", (each) => time(each.start, each.phase === "Scheduled")],
    ["End", (each) => time(each.end, each.phase === "Active"), "minor"],
    ["Workloads there", count("workloads"), "number minor"],
    ["To evict", count("toEvict"), "number"],
  ];
  return panel(
    "Maintenance",
    { note: lines.length > MOST_LINES && `The first ${MOST_LINES} of ${lines.length} windows` },
    table(columns, lines.slice(0, MOST_LINES), (each) => each.name, { stacks: true }),
  );
}

const closes = ({ nodeSelector, nodes, flavors }) =>
  [nodeSelector && (nodes || !flavors.length) && counted(nodes, "node"), ...flavors].filter(Boolean).join(", ");

const time = (at, isNext) => h("time", { datetime: at }, moment(at), isNext && h("span.muted", `, ${until(at)}`));
