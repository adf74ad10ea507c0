// Draws the coloured labels for the states of workloads, pods, checks, queues, nodes and rollouts.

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
  Starting: "reserved",
  Running: "running",
  OOMKilled: "bad",
  StartFailed: "bad",
  Refused: "warning",
  Lost: "warning",
  Waiting: "waiting",
  Met: "good",
  NotMet: "bad",
  Progressing: "running",
  AwaitingPromotion: "warning",
  Reverting: "warning",
  Reverted: "warning",
};
const STOPPED = { Hold: "Stopped", HoldAndDrain: "Stopped and drained" };
const GOING_BACK = { Progressing: "Reverting", Succeeded: "Reverted" };

/** Going back is not shown as a success, even once it has succeeded. */
export const rolloutState = ({ state, revertedBy }) => (revertedBy && GOING_BACK[state]) || state;

/** Names the state Evicting where a cancellation, a stop and an eviction cannot be told apart. */
export const TOLD_TO_STOP = "Told to stop";

export const toneOf = (state) => TONES[state];
export const badge = (text, tone) => h("span.badge", { class: tone }, text);
export const stateBadge = (state, text = words(state)) => badge(text, TONES[state]);
export const neverBadge = () => badge("Can never start", "bad");

/** Returns the outcome that a workload has, or that it gets once it has stopped. */
export const endingOf = ({ outcome, eviction }) => outcome ?? eviction?.outcome;

/** The API calls an array Pending even if all its unfinished elements are inactive. */
export const shownState = ({ state, counts }) =>
  state === "Pending" && counts?.pending === 0 && counts.inactive ? "Inactive" : state;

/** The state Evicting also covers work that was cancelled, was stopped or has failed, and is only winding down. */
export function stoppingWord(workload) {
  if (endingOf(workload) === "Cancelled") return "Cancelling";
  return endingOf(workload) || !workload.active || workload.reason === "PodFailed" ? "Stopping" : "Evicting";
}

export function workloadBadge(workload) {
  if (workload.state === "Evicting") return stateBadge("Evicting", stoppingWord(workload));
  return stateBadge(workload.outcome ?? shownState(workload));
}

/** Whether an Evicting event with this reason is a cancellation, a stop or a failure. */
export const isOwnStop = (reason) => ["Finished", "Deleted", "Deactivated", "PodFailed"].includes(reason);

/** Returns nothing for a queue that is neither stopped nor misconfigured. */
export function queueBadge({ stopPolicy, problem, workloads }) {
  if (stopPolicy === "HoldAndDrain" && workloads.admitted + workloads.evicting > 0) return badge("Draining", "warning");
  if (stopPolicy !== "None") return badge(STOPPED[stopPolicy], "warning");
  return problem && badge(words(problem.reason), problemTone({ stopPolicy, problem }));
}

/** A queue that somebody has closed is not broken. */
export const problemTone = ({ stopPolicy, problem }) =>
  stopPolicy !== "None" || ["LocalQueuesStopped", "UnderMaintenance"].includes(problem.reason) ? "warning" : "bad";

export const agentBadges = ({ agent }) =>
  agent && [badge("Agent"), !agent.limitsEnforced && badge("Limits not enforced", "warning")];

export const nodeBadges = ({ state, cordoned, draining }) => [
  state === "Ready" && badge("Ready", "good"),
  state === "NotReady" && badge("Not ready", "bad"),
  cordoned && badge(draining ? "Draining" : "Cordoned", "warning"),
];
