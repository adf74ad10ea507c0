// The dialog that edits a workload. It sends only the fields that were changed.

import { get, patch, path, workloadPath } from "../api.js";
import { draw, h } from "../dom.js";
import { show } from "./dialog.js";
import { toast } from "./frame.js";
import { button, notice } from "./layout.js";

const WAITING = "If it moves to another queue, or asks for more of anything, it goes to the back of the line.";
const RUNNING = "It is running, so its size and its queue cannot change. The time limit includes the time it has run.";

export const editButton = (view, workload) =>
  !workload.systemWorkload && workload.state !== "Evicting" && button("Edit", () => open(view, workload));

function open(view, workload) {
  const { name, uid, podSets, admission, maximumExecutionTimeSeconds: limit } = workload;
  const field = (label, control) => h("label", h("span.muted", label), control);
  const numeric = (value, limits) => h("input", { type: "number", value, required: value !== undefined, ...limits });
  const queue = h("select", h("option", workload.queue));
  const priority = numeric(workload.priority);
  const minutes = numeric(limit && limit / 60, { min: 0, step: "any" });
  const sizes = podSets.map(({ name, count, requests }) => ({
    name,
    count: numeric(count, { min: 0 }),
    requests: Object.entries(requests).map(([resource, value]) => [resource, h("input", { value, spellcheck: "false" })]),
  }));
  const outcome = h("div.outcome", { "aria-live": "polite" });

  const isChanged = (input) => input.value !== input.defaultValue;
  const changedNumber = (input, factor = 1) => (isChanged(input) ? Math.round(factor * input.value) : undefined);

  function sizeChange({ name, count, requests }) {
    const amounts = requests.filter(([, input]) => isChanged(input));
    const changes = Object.fromEntries(amounts.map(([resource, input]) => [resource, input.value.trim() || null]));
    return (isChanged(count) || amounts.length > 0) && { name, count: changedNumber(count), requests: changes };
  }

  async function onsubmit(event) {
    event.preventDefault();
    try {
      // The uid keeps the call from reaching a later workload of the same name.
      const { warnings = [] } = await patch(workloadPath(workload), {
        uid,
        queue: queue.value === workload.queue ? undefined : queue.value,
        priority: changedNumber(priority),
        maximumExecutionTimeSeconds: changedNumber(minutes, 60),
        podSets: sizes.map(sizeChange).filter(Boolean),
      });
      dialog.close();
      toast([`Edited ${name}`, ...warnings].join("; ") + ".");
      await view.reload();
    } catch (error) {
      draw(outcome, notice("bad", `${error.message}.`));
    }
  }

  function sizeFields({ name, count, requests }) {
    const of = sizes.length > 1 ? ` of ${name}` : "";
    return [field(`Pods${of}`, count), requests.map(([resource, input]) => field(`${resource} per pod${of}`, input))];
  }

  const dialog = show(
    `Edit ${name}`,
    h("p.muted", admission ? RUNNING : WAITING),
    h(
      "form",
      { onsubmit, oninput: () => draw(outcome) },
      h(
        "div.fields",
        !admission && [field("LocalQueue", queue), sizes.map(sizeFields)],
        field("Priority", priority),
        field("Time limit in minutes", minutes),
      ),
      outcome,
      h(
        "div.actions",
        button("Go back", () => dialog.close()),
        h("button.primary", { type: "submit" }, "Save"),
      ),
    ),
  );
  dialog.classList.add("wide");
  addEventListener("hashchange", () => dialog.close(), { once: true });
  if (!admission) offerQueues(queue, workload).catch((error) => draw(outcome, notice("bad", `${error.message}.`)));
}

async function offerQueues(select, { namespace, queue }) {
  const { items } = await get(path("namespaces", namespace, "localqueues"));
  const others = items.map((each) => each.metadata.name).filter((each) => each !== queue);
  select.append(...others.map((each) => h("option", each)));
}
