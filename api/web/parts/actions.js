// The buttons that act on a workload or an array. Each toast is worded from the answer, not from what was asked.

import { submitAddress } from "../address.js";
import { arrayPath, patch, post, workloadPath } from "../api.js";
import { hasRole } from "../caller.js";
import { h } from "../dom.js";
import { canBeCopied } from "../draft.js";
import { counted, duration, number, words } from "../format.js";
import { ask } from "./dialog.js";
import { editButton } from "./edit.js";
import { button } from "./layout.js";
import { perform } from "./perform.js";
import { endingOf } from "./states.js";

const DEFAULT_GRACE_SECONDS = 30;
// With these reasons the service has deactivated a workload, which then counts as failed.
const FAILURES = ["CheckRejected", "LeaseExpired", "MaximumExecutionTimeExceeded", "RequeuingLimitExceeded"];

const mayAct = () => hasRole("admin", "submitter");
const buttons = (actions) => Object.entries(actions).map(([text, act]) => act && button(text, act));

export const submitLink = () => mayAct() && h("a.button.primary", { href: submitAddress() }, "Submit a command");

function copyLink(source) {
  const { namespace, name, counts } = source;
  const href = submitAddress({ namespace, [counts ? "array" : "workload"]: name });
  return canBeCopied(source) && h("a.button", { href }, "Edit a copy");
}

export function workloadActions(view, workload) {
  if (!mayAct()) return [];
  const { rerun, stop, resume, cancel } = onWorkload(view, workload);
  return [
    buttons({ "Run again": rerun }),
    cancel && editButton(view, workload),
    buttons({ Stop: stop, Resume: resume, Cancel: cancel }),
    copyLink(workload),
  ];
}

export function arrayActions(view, array) {
  if (array.deleting || !mayAct()) return [];
  const { rerunFailed, rerunCancelled, stop, resume, cancel } = onArray(view, array);
  return [
    buttons({ "Run failed again": rerunFailed, "Run cancelled again": rerunCancelled }),
    cancel && editButton(view, array),
    buttons({ Stop: stop, Resume: resume, Cancel: cancel }),
    copyLink(array),
  ];
}

/** Returns the one button that a row of a list most likely needs. */
export function rowAction(view, row) {
  if (!mayAct()) return null;
  const { rerun, rerunFailed, rerunCancelled, resume, cancel } = (row.counts ? onArray : onWorkload)(view, row);
  const actions = {
    "Run again": rerun,
    Resume: resume,
    Cancel: cancel,
    "Run failed again": rerunFailed,
    "Run cancelled again": rerunCancelled,
  };
  const [text, onclick] = Object.entries(actions).find(([, act]) => act) ?? [];
  return text && h("button", { "aria-label": `${text} ${row.name}`, onclick }, text);
}

/** Returns a function for each action that the workload's state allows. */
function onWorkload(view, workload) {
  const { name, uid, active, state, attempts, gracePeriodSeconds: grace } = workload;
  const claimedGrace = grace ?? DEFAULT_GRACE_SECONDS;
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
      await send("deactivate", stopped);
    }
  }

  async function cancel() {
    const choices = [{ value: "cancel", text: "Cancel workload", destructive: true }];
    if (await ask(`Cancel ${name}?`, ["It cannot be resumed, only run again from the start.", loss], choices)) {
      await send("finish", cancelled, { outcome: "Cancelled" });
    }
  }

  async function rerun() {
    const effect = "It goes to the back of its queue, with all its retries and its whole time limit.";
    if (await ask(`Run ${name} again?`, [effect], [{ value: "rerun", text: "Run workload" }])) {
      // The attempt keeps a late answer from running it a third time.
      await send("rerun", queuedAgain, { attempt: attempts });
    }
  }

  const hasEnded = state === "Finished" || (state === "Inactive" && FAILURES.includes(workload.reason));
  const isOpen = !endingOf(workload);
  return {
    rerun: hasEnded && !workload.systemWorkload && rerun,
    stop: isOpen && active && stop,
    resume: isOpen && !active && (() => send("activate", queuedAgain)),
    cancel: isOpen && cancel,
  };
}

function cancelled(workload) {
  const [{ name, state }, ending] = [workload, endingOf(workload)];
  if (ending !== "Cancelled") return `${name} had already ${ending.toLowerCase()}, so it was not cancelled.`;
  return state === "Finished" ? `${name} is cancelled.` : `${name} was told to stop, and is cancelled once it has.`;
}

function stopped({ name, state, reason }) {
  if (state === "Evicting") return `${name} was told to stop.`;
  return FAILURES.includes(reason) ? `${name} had already stopped: ${words(reason)}.` : `${name} is stopped.`;
}

function queuedAgain({ name, state, awaitsDependencies }) {
  if (state === "Evicting") return `${name} waits again once it has stopped.`;
  if (state === "Admitted") return `${name} is already running.`;
  return awaitsDependencies ? `${name} waits for its dependencies.` : `${name} waits for its turn again.`;
}

function onArray(view, array) {
  const { name, uid, state, active, counts } = array;
  const send = (verb, done, body) => perform(view, done, () => post(`${arrayPath(array)}/${verb}`, { uid, ...body }));
  const setActive = (active) => perform(view, heldOrReleased, () => patch(arrayPath(array), { uid, active }));
  const loss = "Those that run must stop within their grace period. Work that they have not saved is lost.";

  async function stop() {
    const effects = ["Its elements leave the queue until it is resumed.", loss];
    if (await ask(`Stop ${name}?`, effects, [{ value: "stop", text: "Stop array", destructive: true }])) {
      await setActive(false);
    }
  }

  async function cancel() {
    const unfinished = counted(unfinishedOf(counts), "element");
    const effects = [`Every element that has not finished (${unfinished} now) is cancelled.`, loss];
    if (await ask(`Cancel ${name}?`, effects, [{ value: "cancel", text: "Cancel array", destructive: true }])) {
      await send("cancel", (answer) => (answer.outcome ? ended(answer) : `Cancelling ${name}.`));
    }
  }

  function rerun(outcome) {
    const kind = outcome.toLowerCase();
    const effect = `Each ${kind} element (${number(counts[kind])} now) goes to the back of the queue, with its retries.`;
    async function act() {
      if (await ask(`Run the ${kind} elements of ${name} again?`, [effect], [{ value: "run", text: "Run elements" }])) {
        await send("rerun", putBack, { outcomes: [outcome] });
      }
    }
    return counts[kind] > 0 && act;
  }

  const isOpen = state !== "Finished";
  return {
    rerunFailed: rerun("Failed"),
    rerunCancelled: rerun("Cancelled"),
    stop: isOpen && active && stop,
    resume: isOpen && !active && (() => setActive(true)),
    cancel: isOpen && cancel,
  };
}

const unfinishedOf = ({ pending, running, inactive }) => pending + running + inactive;

/** An element whose dependency is still not met is cancelled again at once. */
function putBack({ name, rerun, counts }) {
  const elements = `${counted(rerun, "element")} of ${name}`;
  if (rerun && !unfinishedOf(counts)) return `${elements} ended again at once. The list of elements says why.`;
  return `Put ${elements} back in the queue.`;
}

function heldOrReleased(array) {
  if (array.outcome) return ended(array);
  const change = array.active ? "Resuming" : "Stopping";
  return [`${change} ${array.name}`, ...(array.warnings ?? [])].join("; ") + ".";
}

function ended({ name, counts }) {
  const kinds = ["succeeded", "failed", "cancelled"].filter((kind) => counts[kind] > 0);
  return `${name} has ended: ${kinds.map((kind) => `${number(counts[kind])} ${kind}`).join(", ")}.`;
}
