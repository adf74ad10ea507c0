// Draws the progress bar of a SystemWorkload's rollout.

import { h } from "../dom.js";
import { number } from "../format.js";
import { legend } from "./layout.js";

export const progressLegend = () =>
  legend({ used: "Healthy", "used awaiting": "Updated, not yet healthy", outdated: "Earlier version" });

/** Draws the progress of a rollout, or of one of its pod sets. */
export function progress({ desiredTotal, updated, healthy, outdated }) {
  const whole = Math.max(desiredTotal, updated + outdated) || 1;
  const share = (instances) => `${(100 * instances) / whole}%`;
  const span = (kind, from, width) =>
    width > 0 && h("i", { class: kind, style: { left: share(from), width: share(width) } });
  const description = [
    `${number(healthy)} of ${number(desiredTotal)} healthy`,
    updated > healthy && `${number(updated - healthy)} not yet healthy`,
    outdated > 0 && `${number(outdated)} of an earlier version`,
  ]
    .filter(Boolean)
    .join(", ");
  return h(
    "div.meter.progress",
    { role: "img", "aria-label": description, title: description },
    h(
      "span.track",
      span("used", 0, updated),
      span("awaiting", healthy, updated - healthy),
      span("outdated", updated, outdated),
    ),
    h("span.figure", `${number(healthy)} / ${number(desiredTotal)}`),
  );
}
