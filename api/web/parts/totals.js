// Draws the number of workloads in each state for some queues. Each count links to its list.

import { listAddress } from "../address.js";
import { h } from "../dom.js";
import { number } from "../format.js";
import { stats } from "./layout.js";
import { TOLD_TO_STOP } from "./states.js";
import { longestWait, waited } from "./waits.js";

const STATES = [
  ["Pending", "pending", "Pending"],
  ["Quota reserved", "reserved", "QuotaReserved"],
  ["Admitted", "admitted", "Admitted"],
  [TOLD_TO_STOP, "evicting", "Evicting"],
  ["Inactive", "inactive", "Inactive"],
];

const sum = (members, field) => members.reduce((total, each) => total + each.workloads[field], 0);

/** Returns how many pending workloads the token may not see. `own` are the counts of what it does see. */
export const pendingOfOthers = (queues, own) => sum(queues, "pending") - sum(own, "pending");

export function totals(queues, own, filters = {}) {
  return [
    stats([
      ...STATES.map(([label, field, state]) => [label, number(sum(queues, field)), listAddress({ ...filters, state })]),
      ["Oldest pending", waited(longestWait(queues))],
    ]),
    STATES.some(([, field]) => sum(queues, field) > sum(own, field)) &&
      h("p.muted", { key: "others" }, "These counts include other namespaces' work. The lists show only yours."),
  ];
}
