// Draws which teams have waited longest. A team is a namespace.

import { here, listAddress } from "../address.js";
import { h } from "../dom.js";
import { counted, duration } from "../format.js";
import { button, count, panel, queueLink, table } from "./layout.js";

const FEW = 5;
const MANY = 100;

export const waited = (seconds) => (seconds === null ? h("span.muted", "–") : duration(Math.floor(seconds)));

/** Returns the longest wait of these queues, or null if none has work in line. */
export function longestWait(queues) {
  const waits = queues.map((queue) => queue.oldestPendingSeconds).filter((seconds) => seconds !== null);
  return waits.length ? Math.max(...waits) : null;
}

const COLUMNS = [
  ["Namespace", ({ name }) => h("a", { href: listAddress({ namespace: name, state: "Pending" }) }, name), "name"],
  ["Waits in", (each) => queueLink(each.oldestPendingIn), "minor"],
  ["Pending", (each) => count(each.workloads.pending), "number"],
  ["Admitted", (each) => count(each.workloads.admitted), "number minor"],
  ["Longest wait", (each) => waited(each.oldestPendingSeconds), "number"],
];

/** Draws nothing while no namespace has pending work in line. */
export function waitsPanel(view, namespaces) {
  const waiting = namespaces
    .filter((each) => each.oldestPendingSeconds !== null)
    .sort((one, other) => other.oldestPendingSeconds - one.oldestPendingSeconds);
  if (!waiting.length) return null;
  const showsMany = Boolean(here().query.waits);
  const shown = waiting.slice(0, showsMany ? MANY : FEW);

  function toggle() {
    view.changeQuery({ waits: showsMany ? "" : "more" });
    view.redraw();
  }

  return panel(
    "Longest waits",
    {
      note: shown.length < waiting.length && `${shown.length} of ${counted(waiting.length, "namespace")} that wait`,
      tools: waiting.length > FEW && button(showsMany ? "Show fewer" : "Show more", toggle),
    },
    table(COLUMNS, shown, (each) => each.name),
  );
}
