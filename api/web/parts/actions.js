// The buttons that act on a workload or an array.

import { arrayPath, post, workloadPath } from "../api.js";
import { hasRole } from "../caller.js";
import { counted, duration, number } from "../format.js";
import { ask } from "./dialog.js";
import { editButton } from "./edit.js";
import { button } from "./layout.js";
import { perform } from "./perform.js";

const DEFAULT_GRACE_SECONDS = 30;
// With these reasons the service has deactivated a workload, which then counts as failed.
const FAILURES = ["CheckRejected", "LeaseExpired", "MaximumExecutionTimeExceeded", "RequeuingLimitExceeded"];

export function workloadActions(view, workload) {
  const { name, uid, active, state, gracePeriodSeconds: grace } = workload;
  const claimedGrace = grace ?? DEFAULT_GRACE_SECONDS;
  if (!hasRole("admin", "submitter")) return [];
  // The uid keeps the call from reaching a later workload of the same name.
  const send = (verb, done, body) =>
    perform(view, done, () => post(`${workloadPath(workload)}/${verb}`, { uid, ...body }));
  // A pending workload needs confirmation too, because it may start while the dialog is open.
  const loss = `${workload.admission ? "It is running, and" : "If it has started by then, it"} must stop ${
    claimedGrace ? `within ${duration(claimedGrace)}` : "at once"
  }. Work that it has not saved is lost.`;

  async function stop() {
    const choices = [{ value: "stop", text: "Stop workload", destructive: true }];
    if (await ask(`Stop ${name}?`, ["It leaves the queue until it is resumed.", loss], choices)) {
      await send("deactivate", `Stopped ${name}.`);
    }
  }

  async function cancel() {
    const choices = [{ value: "cancel", text: "Cancel workload", destructive: true }];
    if (await ask(`Cancel ${name}?`, ["It cannot be resumed, only run again from the start.", loss], choices)) {
      await send("finish", `Cancelled ${name}.`, { outcome: "Cancelled" });
    }
  }

  async function rerun() {
    const effect = "It goes to the back of its queue, with all its retries and its whole time limit.";
    if (await ask(`Run ${name} again?`, [effect], [{ value: "rerun", text: "Run workload" }])) {
      await send("rerun", `${name} runs again.`);
    }
  }

  const hasEnded = state === "Finished" || (state === "Inactive" && FAILURES.includes(workload.reason));
  const again = hasEnded && !workload.systemWorkload && button("Run again", rerun);
  if (state === "Finished") return [again];
  return [
    again,
    editButton(view, workload),
    active ? button("Stop", stop) : button("Resume", () => send("activate", `Resumed ${name}.`)),
    button("Cancel", cancel),
  ];
}

export function arrayActions(view, array) {
  const { name, uid, state, counts, deleting } = array;
  if (deleting || !hasRole("admin", "submitter")) return [];
  const send = (verb, done, body) => perform(view, done, () => post(`${arrayPath(array)}/${verb}`, { uid, ...body }));

  async function cancel() {
    const unfinished = counted(counts.pending + counts.running + counts.inactive, "element");
    const effects = [
      `Every element that has not finished (${unfinished} now) is cancelled.`,
      "Those that run must stop within their grace period. Work that they have not saved is lost.",
    ];
    if (await ask(`Cancel ${name}?`, effects, [{ value: "cancel", text: "Cancel array", destructive: true }])) {
      await send("cancel", `Cancelling ${name}.`);
    }
  }

  function rerunButton(outcome) {
    const kind = outcome.toLowerCase();
    const effect = `Each ${kind} element (${number(counts[kind])} now) goes to the back of the queue, with all its retries.`;
    async function rerun() {
      if (await ask(`Run the ${kind} elements of ${name} again?`, [effect], [{ value: "run", text: "Run elements" }])) {
        await send("rerun", `The ${kind} elements of ${name} run again.`, { outcomes: [outcome] });
      }
    }
    return counts[kind] > 0 && button(`Run ${kind} again`, rerun);
  }

  return [rerunButton("Failed"), rerunButton("Cancelled"), state !== "Finished" && button("Cancel", cancel)];
}
