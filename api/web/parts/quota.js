// Draws quota bars: a line for each flavor, with a bar for each resource.

import { h } from "../dom.js";
import { amounts, byScarcity, counted, shortName } from "../format.js";
import { legend } from "./layout.js";

const MOST_COLUMNS = 3;

export const quotaLegend = () =>
  legend({
    used: "Used",
    borrowed: "Borrowed",
    "used awaiting": "Reserved, not yet admitted",
    nominal: "Nominal quota",
  });

/** Returns the resources that get a column each, unless there are too many to fit side by side. */
export function resourceColumns(quotas) {
  const resources = [...new Set(quotas.map((quota) => quota.resource))].sort(byScarcity);
  return resources.length <= MOST_COLUMNS ? resources : null;
}

export function quotaBars(quotas, columns = resourceColumns(quotas), mostFlavors = Infinity) {
  if (!quotas.length) return h("span.muted", "No quota");
  const flavors = [...Map.groupBy(quotas, (quota) => quota.flavor)];
  const meters = (own) =>
    (columns ?? own.map((quota) => quota.resource).sort(byScarcity))
      .map((resource) => own.find((quota) => quota.resource === resource))
      .map((quota) => (quota ? meter(quota) : h("span.no-meter")));
  const line = ([flavor, own]) =>
    h("div.flavor", h("span.flavor-name", { title: flavor }, flavor), h("div.meters", meters(own)));
  const hidden = flavors.length - mostFlavors;
  return [
    flavors.slice(0, mostFlavors).map(line),
    hidden > 0 && h("span.muted", `and ${counted(hidden, "more flavor")}`),
  ];
}

function meter({ flavor, resource, effectiveTotal, nominal = effectiveTotal, used, reserved, borrowed }) {
  const whole = Math.max(nominal, used) || 1;
  const share = (amount) => `${(100 * amount) / whole}%`;
  const span = (kind, from, width) =>
    width > 0 && h("i", { class: kind, style: { left: share(from), width: share(width) } });
  const description = [
    `${resource} on ${flavor}: ${amounts(resource, used)} of ${amounts(resource, nominal)} used`,
    borrowed > 0 && `${amounts(resource, borrowed)} borrowed`,
    reserved > 0 && `${amounts(resource, reserved)} reserved`,
  ]
    .filter(Boolean)
    .join(", ");
  return h(
    "div.meter",
    { role: "img", "aria-label": description, title: description },
    h("span.resource", shortName(resource)),
    h(
      "span.track",
      span("used", 0, used - borrowed),
      span("borrowed", nominal, borrowed),
      span("awaiting", used - reserved, reserved),
      nominal > 0 && h("i.nominal", { style: { left: share(nominal) } }),
    ),
    h("span.figure", { class: (borrowed > 0 && "over") || (used === 0 && "muted") }, amounts(resource, used, nominal)),
  );
}
