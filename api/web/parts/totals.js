// Draws the number of workloads in each state for some queues. Each count links to its list.

import { listAddress } from "../address.js";
import { duration, number } from "../format.js";
import { stats } from "./layout.js";

const STATES = [
  ["Pending", "pending", "Pending"],
  ["Quota reserved", "reserved", "QuotaReserved"],
  ["Admitted", "admitted", "Admitted"],
  ["Evicting", "evicting", "Evicting"],
  ["Inactive", "inactive", "Inactive"],
];

export function totals(queues, filters = {}) {
  const sum = (field) => queues.reduce((total, queue) => total + queue.workloads[field], 0);
  // Work that awaits dependencies or a time is pending, but is in no line and so has no age.
  const ages = queues.map((queue) => queue.oldestPendingSeconds).filter((age) => age !== null);
  return stats([
    ...STATES.map(([label, field, state]) => [label, number(sum(field)), listAddress({ ...filters, state })]),
    ["Oldest pending", ages.length ? duration(Math.floor(Math.max(...ages))) : "–"],
  ]);
}
