// Stop, resume and cancel.

import { path, post, workloadPath } from "../api.js";
import { hasRole } from "../caller.js";
import { h } from "../dom.js";
import { counted, duration } from "../format.js";
import { ask } from "./dialog.js";
import { toast } from "./frame.js";
import { button, fullName } from "./layout.js";

export function workloadActions(view, workload) {
  const { name, uid, active, state, gracePeriodSeconds: grace } = workload;
  if (state === "Finished" || !hasRole("admin", "submitter")) return [];
  // The uid keeps the call from reaching a later workload of the same name.
  const send = (verb, done, body) =>
    perform(view, done, () => post(`${workloadPath(workload)}/${verb}`, { uid, ...body }));
  // Asked even of a workload that waits, since it may start while the question is open.
  const loss = `${workload.admission ? "It is running, and" : "If it has started by then, it"} loses its quota ${
    grace ? `within ${duration(grace)}` : "at once"
  }. Work that it has not saved is lost.`;

  async function stop() {
    const choices = [{ value: "stop", text: "Stop workload", destructive: true }];
    if (await ask(`Stop ${name}?`, ["It leaves the queue until it is resumed.", loss], choices)) {
      await send("deactivate", `Stopped ${name}.`);
    }
  }

  async function cancel() {
    const choices = [{ value: "cancel", text: "Cancel workload", destructive: true }];
    if (await ask(`Cancel ${name}?`, ["It ends for good, and cannot be resumed.", loss], choices)) {
      await send("finish", `Cancelled ${name}.`, { outcome: "Cancelled" });
    }
  }

  return [
    active ? button("Stop", stop) : button("Resume", () => send("activate", `Resumed ${name}.`)),
    button("Cancel", cancel),
  ];
}

/** For a ClusterQueue, or a LocalQueue if it has a namespace. */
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
