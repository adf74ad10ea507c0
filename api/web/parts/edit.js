// The dialog that edits a workload or an array. It sends only the fields that were changed.

import { arrayPath, get, patch, path, workloadPath } from "../api.js";
import { draw, h } from "../dom.js";
import { show } from "./dialog.js";
import { toast } from "./frame.js";
import { button, notice } from "./layout.js";

const WAITING = "If it moves to another queue, or asks for more of anything, it goes to the back of the line.";
const ARRAY = "Elements that have ended stay as they are, and those that run keep their size.";
const RUNNING = "It is running, so its size and its queue cannot change. The time limit includes the time it has run.";

export const editButton = (view, workload) =>
  !workload.systemWorkload && workload.state !== "Evicting" && button("Edit", () => open(view, workload));

function open(view, workload) {
  const { name, uid, podSets, admission, array, maximumExecutionTimeSeconds: limit } = workload;
  const mayMove = !admission && !array && !workload.element;
  const field = (label, control) => h("label", h("span.muted", label), control);
  // Each control has the name that the API's errors give it.
  const numeric = (name, value, limits) =>
    h("input", { name, type: "number", value, required: value !== undefined, ...limits });
  const amount = (resource, value) => h("input", { name: `requests.${resource}`, value, spellcheck: "false" });
  const queue = h("select", { name: "queue" }, h("option", workload.queue));
  const priority = numeric("priority", workload.priority);
  const minutes = numeric("maximumExecutionTimeSeconds", limit && limit / 60, { min: 0, step: "any" });
  const atOnce = numeric("maxParallel", array?.maxParallel, { min: 1, required: false, placeholder: "No limit" });
  const sizes = podSets.map(({ name, count, requests }) => ({
    name,
    count: numeric("count", count, { min: 0 }),
    requests: Object.entries(requests).map(([resource, value]) => [resource, amount(resource, value)]),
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
    const resized = sizes.map(sizeChange).filter(Boolean);
    const changes = {
      queue: queue.value === workload.queue ? undefined : queue.value,
      priority: changedNumber(priority),
      maximumExecutionTimeSeconds: changedNumber(minutes, 60),
      maxParallel: changedNumber(atOnce),
      podSets: resized.length ? resized : undefined,
    };
    if (Object.values(changes).every((each) => each === undefined)) return close("Nothing was changed.");
    try {
      // The uid keeps the call from reaching a later workload of the same name.
      const { warnings = [], finishedAt } = await patch((array ? arrayPath : workloadPath)(workload), {
        uid,
        ...changes,
      });
      close([finishedAt ? `${name} had already ended` : `Edited ${name}`, ...warnings].join("; ") + ".");
    } catch (error) {
      draw(outcome, notice("bad", `${error.message}.`));
      const controls = [...event.target.elements].filter((each) => each.name && error.field?.endsWith(each.name));
      const atFault = controls.find(isChanged) ?? controls[0];
      atFault?.setAttribute("aria-invalid", "true");
      atFault?.focus();
    }
  }

  function close(text) {
    dialog.close();
    toast(text);
    view.reload();
  }

  function oninput() {
    draw(outcome);
    for (const control of dialog.querySelectorAll("[aria-invalid]")) control.removeAttribute("aria-invalid");
  }

  function sizeFields({ name, count, requests }) {
    const of = sizes.length > 1 ? ` of ${name}` : "";
    return [field(`Pods${of}`, count), requests.map(([resource, input]) => field(`${resource} per pod${of}`, input))];
  }

  const dialog = show(
    `Edit ${name}`,
    h("p.muted", array ? ARRAY : admission ? RUNNING : WAITING),
    h(
      "form",
      { onsubmit, oninput },
      h(
        "div.fields",
        array && field("At once", atOnce),
        mayMove && field("LocalQueue", queue),
        !admission && sizes.map(sizeFields),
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
  if (mayMove) offerQueues(queue, workload).catch((error) => draw(outcome, notice("bad", `${error.message}.`)));
}

async function offerQueues(select, { namespace, queue }) {
  const { items } = await get(path("namespaces", namespace, "localqueues"));
  const others = items.map((each) => each.metadata.name).filter((each) => each !== queue);
  select.append(...others.map((each) => h("option", each)));
}
