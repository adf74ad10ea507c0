// Draws the progress bar of an array, and the cells of a list in which an array is one row.

import { h } from "../dom.js";
import { number } from "../format.js";
import { arrayLink, workloadLink } from "./layout.js";
import { workloadBadge } from "./states.js";

const TONES = { succeeded: "good", failed: "bad", cancelled: "waiting", running: "running" };

// In such a list, only an array has counts.
export const nameCell = (row) => (row.counts ? [arrayLink(row), h("span.muted", " array")] : workloadLink(row));
export const stateCell = (row) => h("div.with-progress", workloadBadge(row), row.counts && arrayProgress(row.counts));

export function arrayProgress(counts) {
  const share = (elements) => `${(100 * elements) / counts.total}%`;
  let drawn = 0;

  function span([kind, tone]) {
    const style = { left: share(drawn), width: share(counts[kind]) };
    drawn += counts[kind];
    return counts[kind] > 0 && h("i.share", { class: tone, style });
  }

  const description = [...Object.keys(TONES), "pending", "inactive"]
    .filter((kind) => counts[kind] > 0)
    .map((kind) => `${number(counts[kind])} ${kind}`)
    .join(", ");
  const ended = counts.succeeded + counts.failed + counts.cancelled;
  return h(
    "div.meter.elements",
    { role: "img", "aria-label": description, title: description },
    h("span.track", Object.entries(TONES).map(span)),
    h("span.figure", `${number(ended)} / ${number(counts.total)}`),
  );
}
