// The buttons that act on a workload, a queue, a node or a rollout.

import { arrayPath, path, post, workloadPath } from "../api.js";
import { hasRole } from "../caller.js";
import { h } from "../dom.js";
import { counted, duration, number } from "../format.js";
import { ask } from "./dialog.js";
import { editButton } from "./edit.js";
import { toast } from "./frame.js";
import { button, fullName } from "./layout.js";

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

/** Returns the buttons for a ClusterQueue, or for a LocalQueue if it has a namespace. */
export function queueActions(view, queue) {
  if (!hasRole("admin")) return [];
  const { namespace, stopPolicy, workloads } = queue;
  const name = namespace ? fullName(queue) : queue.name;
  const route = namespace ? path("namespaces", namespace, "localqueues", queue.name) : path("clusterqueues", name);
  const drain = { value: "HoldAndDrain", text: "Stop and drain", destructive: true };
  const loss =
    `Draining also evicts all that runs (${counted(workloads.admitted, "workload")} now) and puts it back in line. ` +
    "Work that has not been saved is lost.";

  const setPolicy = (policy) =>
    policy === "None"
      ? perform(view, `Resumed ${name}.`, () => post(`${route}/resume`, {}))
      : perform(view, `Stopped ${name}.`, () => post(`${route}/stop`, { drain: policy === drain.value }));

  async function confirm(title, paragraphs, choices) {
    const policy = await ask(title, paragraphs, choices);
    if (policy) await setPolicy(policy);
  }

  const hold = "It admits nothing until it is resumed, and reservations are given up. What already runs goes on.";
  const stop = () => confirm(`Stop ${name}?`, [hold, loss], [drain, { value: "Hold", text: "Stop admitting" }]);
  const action = (text, onclick) => h("button", { "aria-label": `${text} ${name}`, onclick }, text);
  return [
    stopPolicy === "None" ? action("Stop", stop) : action("Resume", () => setPolicy("None")),
    stopPolicy === "Hold" && action("Drain", () => confirm(`Drain ${name}?`, [loss], [drain])),
  ];
}

export function nodeActions(view, { name, cordoned }, workloads) {
  if (!hasRole("admin")) return [];
  const send = (verb, done) => perform(view, `${done} ${name}.`, () => post(path("nodes", name, verb), {}));
  const evictable = new Set(workloads.filter((each) => !each.systemWorkload).map((each) => each.uid));

  async function cordon() {
    const effect =
      "It gets no more pods until it is uncordoned. Those on it go on, except outdated instances of SystemWorkloads.";
    if (await ask(`Cordon ${name}?`, [effect], [{ value: "cordon", text: "Cordon node" }])) {
      await send("cordon", "Cordoned");
    }
  }

  async function drain() {
    const effects = [
      `It is cordoned, and every workload with pods on it (${counted(evictable.size, "workload")} now) is evicted, ` +
        "from its other nodes too, and put back in line. Work that has not been saved is lost.",
      workloads.some((each) => each.systemWorkload) && "Instances of SystemWorkloads are not evicted.",
    ];
    if (await ask(`Drain ${name}?`, effects, [{ value: "drain", text: "Drain node", destructive: true }])) {
      await send("drain", "Draining");
    }
  }

  return [
    cordoned ? button("Uncordon", () => send("uncordon", "Uncordoned")) : button("Cordon", cordon),
    button("Drain", drain),
  ];
}

export function rolloutActions(view, rollout) {
  if (!hasRole("admin")) return [];
  const { namespace, name, version, stableVersion, state, outdated } = rollout;
  // The version keeps the call from reaching a later one.
  const send = (verb, done) =>
    perform(view, done, () => post(path("namespaces", namespace, "systemworkloads", name, verb), { version }));

  async function promote() {
    const effect = `Version ${version} replaces the other instances (${number(outdated)} now), each on its node.`;
    if (await ask(`Promote ${name}?`, [effect], [{ value: "promote", text: "Promote version" }])) {
      await send("promote", `Promoted ${name}.`);
    }
  }

  async function undo() {
    const effect = `Version ${version} gives way to the last one that succeeded before it. Instances that differ are replaced.`;
    if (await ask(`Undo ${name}?`, [effect], [{ value: "undo", text: "Undo version", destructive: true }])) {
      await send("undo", `Undoing ${name}.`);
    }
  }

  return [
    state === "AwaitingPromotion" && button("Promote", promote),
    version > 1 && stableVersion && button("Undo", undo),
  ];
}

async function perform(view, done, request) {
  try {
    await request();
    toast(done);
  } catch (error) {
    if (error.status === 401) return;
    const title = error.isOutage ? "That may not have worked" : "That was refused";
    await ask(title, [`${error.message}.`, error.isOutage && "It is safe to try again."], [], "Close");
  }
  await view.reload();
}
