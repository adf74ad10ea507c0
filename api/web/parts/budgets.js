// Draws budgets: a line for each limit, with a bar of the hours spent and held.

import { listAddress } from "../address.js";
import { h } from "../dom.js";
import { amounts, moment, shortName, until } from "../format.js";
import { legend, panel, queueLink, table } from "./layout.js";
import { badge } from "./states.js";

const MOST_LINES = 30;
const hours = (resource, value) => (value ? `${amounts(resource, value)} h`.replace("B h", "B·h") : "0 h");
const shareLeft = (limit) => limit.leftHours / (limit.hours || 1);

/** Draws the panel for these Budget manifests, or nothing if there are none. */
export function budgetsPanel(budgets) {
  let lines = budgets.flatMap(({ metadata: { name }, spec, status }) =>
    (status?.limits ?? []).map((limit) => ({ ...spec, name, periodEnd: status.periodEnd, ...limit })),
  );
  if (!lines.length) return null;
  const areMany = lines.length > MOST_LINES;
  if (areMany) lines = lines.toSorted((one, other) => shareLeft(one) - shareLeft(other));
  const figure = (field) => (each) => h("span", { class: !each[field] && "muted" }, hours(each.resource, each[field]));
  const columns = [
    ["Budget", (each) => each.name, "name"],
    ["For", scope, "minor"],
    ["Resource", (each) => counted({ ...each, resource: shortName(each.resource) }), "prose"],
    ["Use", bar, "budget"],
    ["Spent", figure("spentHours"), "number minor"],
    ["Held", figure("heldHours"), "number minor"],
    ["Left", (each) => (each.leftHours > 0 ? figure("leftHours")(each) : badge("None", "warning")), "number"],
    ["Limit", figure("hours"), "number minor"],
    ["Period", period, "minor"],
  ];
  return panel(
    "Budgets",
    {
      note: areMany && `The ${MOST_LINES} of ${lines.length} limits with least left`,
      tools: legend({ used: "Spent", "used awaiting": "Held for work that has quota" }),
    },
    table(columns, lines.slice(0, MOST_LINES), (each) => `${each.name} ${counted(each)}`, { stacks: true }),
  );
}

const counted = ({ resource, flavor }) => (flavor ? `${resource} on ${flavor}` : resource);

const scope = ({ clusterQueue, namespace }) =>
  clusterQueue
    ? [h("span.muted", "queue "), queueLink(clusterQueue)]
    : [h("span.muted", "namespace "), h("a", { href: listAddress({ namespace }) }, namespace)];

const period = ({ period, periodEnd: end }) => [
  period,
  end && h("time.muted", { datetime: end, title: moment(end) }, `, ends ${until(end)}`),
];

function bar(limit) {
  const { resource, spentHours: spent, heldHours: held } = limit;
  const whole = Math.max(limit.hours, spent + held) || 1;
  const span = (kind, from, width) =>
    width > 0 &&
    h("i", { class: kind, style: { left: `${(100 * from) / whole}%`, width: `${(100 * width) / whole}%` } });
  const [ofSpent, ofHeld, ofLimit] = [spent, held, limit.hours].map((each) => hours(resource, each));
  const description = `${counted(limit)}: ${ofSpent} spent and ${ofHeld} held of ${ofLimit}`;
  return h(
    "div.track",
    { role: "img", "aria-label": description, title: description },
    span("used", 0, spent),
    span("used awaiting", spent, held),
  );
}
