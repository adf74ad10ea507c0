// Draws what work asked for against what it really used. What was not measured is said to be so, and is never 0.

import { get, workloadPath } from "../api.js";
import { h } from "../dom.js";
import { amounts, duration, number, percent } from "../format.js";
import { panel, since, table } from "./layout.js";
import { longTable } from "./long-table.js";
import { badge } from "./states.js";

export const RESOURCES = { gpu: "GPU", cpu: "CPU", memory: "Memory" };
const UNITS = { gpu: "GPU·h", cpu: "core·h" };
const KEPT_MS = 4000;
const IDLE_SECONDS = 60;

const unknown = () => h("span.muted", "Not measured");
const share = (fraction) => (fraction > 0 && fraction < 0.01 ? "<1%" : percent(fraction));
const small = (amount) => (amount > 0 && amount < 0.001 ? "<0.001" : number(amount));

function hours(resource, ...values) {
  return resource === "memory"
    ? amounts(resource, ...values).replaceAll("B", "B·h")
    : `${values.map(small).join(" / ")} ${UNITS[resource]}`;
}

function bar(fraction, ...text) {
  const width = `${100 * Math.min(fraction, 1)}%`;
  return h(
    "div.measured",
    h("span.track", { "aria-hidden": "true" }, fraction > 0 && h("i.used", { style: { width } })),
    h("strong", share(fraction)),
    h("span.muted", text),
  );
}

const against = (used, asked, both, alone) =>
  asked ? bar(used / asked, both) : [alone, h("span.muted", ", none asked for")];

/** Draws the hours of one resource that a workload or a group used, of those that it asked for. */
export function hoursCell(resource, group) {
  const unread = resource === "gpu" ? group.unknownGpuHours : 0;
  if (!group[resource]) return unread === null ? null : unknown();
  const { askedHours: asked, usedHours: used } = group[resource];
  return [
    against(used, asked, hours(resource, used, asked), hours(resource, used)),
    // The first seconds of every pod are missed, which is no news.
    unread > asked / 10 && h("p.muted", `and ${hours(resource, unread)} not measured`),
  ];
}

export const peakCell = ({ peakMemoryBytes: peak, askedMemoryBytes: asked }) =>
  peak === null ? unknown() : against(peak, asked, amounts("memory", peak, asked), amounts("memory", peak));

const coresCell = ({ meanCores: used, askedCores: asked }) =>
  used === null ? unknown() : against(used, asked, `${small(used)} / ${number(asked)} cores`, `${small(used)} cores`);

function gpuLine({ index, utilisation, peakMemoryBytes: peak, idleSeconds }) {
  const memory = peak !== null && `, ${amounts("memory", peak)} at most`;
  const idle = idleSeconds >= IDLE_SECONDS && [" ", badge(`Idle for ${duration(idleSeconds)}`, "warning")];
  return utilisation === null ? h("p", `GPU ${index} `, unknown()) : bar(utilisation, `GPU ${index}`, memory, idle);
}

/** The panel of a workload's page. It reads its own figures, since most workloads have none. */
export function measuredUse(view) {
  const firstRows = longTable(view, "pod");
  let reading = {};

  function refresh(workload) {
    const key = `${workload.uid} ${workload.attempts} ${workload.state}`;
    if (reading.key === key && performance.now() - reading.at < KEPT_MS) return;
    const own = { key, at: performance.now(), uid: workload.uid };
    reading = Object.assign(own, { figures: reading.uid === own.uid && reading.figures });
    // The page itself tells of an outage, and the last figures stay.
    get(`${workloadPath(workload)}/measurements`, {}, view.signal).then(
      (figures) => {
        Object.assign(own, { figures, at: performance.now() });
        view.redraw();
      },
      () => {},
    );
  }

  return function render(workload) {
    if (!workload.attempts || !workload.podSets[0].command) return null;
    refresh(workload);
    if (!reading.figures) return null;
    const { total, attempt, pods, notMeasured } = reading.figures;
    const running = pods.find((pod) => !pod.hasEnded);
    const columns = [
      ["Pod", (pod) => pod.rank, "slim"],
      ["Mean CPU", coresCell, "prose"],
      ["Peak memory", peakCell, "prose"],
      pods.some((pod) => pod.gpus.length) && ["Mean GPU use", (pod) => pod.gpus.map(gpuLine), "prose"],
    ].filter(Boolean);
    const totals = Object.entries(RESOURCES)
      .filter(([resource]) => total && hoursCell(resource, total))
      .map(([resource, name]) => [name, (group) => hoursCell(resource, group), "prose"]);
    const age = running && ["Measured ", since(running.measuredAt), " ago"];
    return panel(
      "Asked and used",
      { note: [attempt > 1 && `Pods of attempt ${attempt}. `, age] },
      notMeasured
        ? h("p.not-measured.muted", `${total ? "This attempt is not" : "Not"} measured: ${notMeasured}.`)
        : firstRows(columns, pods, (pod) => pod.rank),
      total && (attempt > 1 || pods.length > 1) && table([["", () => "In all", "slim"], ...totals], [total]),
    );
  };
}
