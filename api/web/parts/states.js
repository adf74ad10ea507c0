// The badges for the states of workloads, checks and queues.

import { h } from "../dom.js";
import { words } from "../format.js";

const TONES = {
  Pending: "waiting",
  QuotaReserved: "reserved",
  Admitted: "running",
  Evicting: "warning",
  Retry: "warning",
  Ready: "good",
  Succeeded: "good",
  Failed: "bad",
  Rejected: "bad",
};
const STOPPED = { Hold: "Stopped", HoldAndDrain: "Stopped and drained" };

export const badge = (text, tone) => h("span.badge", { class: tone }, text);
export const stateBadge = (state, text = words(state)) => badge(text, TONES[state]);
export const workloadBadge = (workload) => stateBadge(workload.outcome ?? workload.state);

/** Nothing for a queue that is in order. */
export function queueBadge({ stopPolicy, problem, workloads }) {
  if (stopPolicy === "HoldAndDrain" && workloads.admitted + workloads.evicting > 0) return badge("Draining", "warning");
  if (stopPolicy !== "None") return badge(STOPPED[stopPolicy], "warning");
  return problem && badge(words(problem.reason), "bad");
}
