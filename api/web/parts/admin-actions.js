// The buttons that act on a queue, a node or a rollout. Only admins get them.

import { path, post } from "../api.js";
import { hasRole } from "../caller.js";
import { h } from "../dom.js";
import { counted, number } from "../format.js";
import { ask } from "./dialog.js";
import { button, fullName } from "./layout.js";
import { perform } from "./perform.js";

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
  const send = (verb, done) => perform(view, done, () => post(path("nodes", name, verb), {}));
  const evictable = new Set(workloads.filter((each) => !each.systemWorkload).map((each) => each.uid));

  async function cordon() {
    const effect =
      "It gets no more pods until it is uncordoned. Those on it go on, except outdated instances of SystemWorkloads.";
    if (await ask(`Cordon ${name}?`, [effect], [{ value: "cordon", text: "Cordon node" }])) {
      await send("cordon", `Cordoned ${name}.`);
    }
  }

  async function drain() {
    const effects = [
      `It is cordoned, and every workload with pods on it (${counted(evictable.size, "workload")} now) is evicted, ` +
        "from its other nodes too, and put back in line. Work that has not been saved is lost.",
      workloads.some((each) => each.systemWorkload) && "Instances of SystemWorkloads are not evicted.",
    ];
    if (await ask(`Drain ${name}?`, effects, [{ value: "drain", text: "Drain node", destructive: true }])) {
      await send("drain", drained);
    }
  }

  function drained({ items }) {
    const evicted = new Set(items.filter((each) => each.action === "evicted").map((each) => each.uid));
    return `Cordoned ${name}, and evicted ${counted(evicted.size, "workload")}.`;
  }

  return [
    cordoned ? button("Uncordon", () => send("uncordon", `Uncordoned ${name}.`)) : button("Cordon", cordon),
    button("Drain", drain),
  ];
}

export function rolloutActions(view, rollout) {
  if (!hasRole("admin")) return [];
  const { namespace, name, version, state, outdated, undoTo, revertedFrom, revertedTo } = rollout;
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
    const effects = [
      revertedTo && `It has already gone back from version ${revertedFrom} to the spec of version ${revertedTo}.`,
      `Version ${version} gives way to the spec of version ${undoTo}. Instances that differ are replaced.`,
      `Only an apply can bring the spec of version ${version} back.`,
    ];
    const choices = [{ value: "undo", text: `Go back to version ${undoTo}`, destructive: true }];
    if (await ask(`Undo ${name}?`, effects, choices)) await send("undo", `${name} goes back to version ${undoTo}.`);
  }

  return [
    state === "AwaitingPromotion" && button("Promote", promote),
    undoTo && button(`Undo to version ${undoTo}`, undo),
  ];
}
