// Turns a workload's events into the intervals of its timeline: the states of the workload and of each variant.

import { isOwnStop } from "./states.js";

const OPENS = { QuotaReserved: "QuotaReserved", Admitted: "Admitted", Evicting: "Evicting" };
const CLOSES = new Set(["QuotaReleased", "Evicted", "Finished"]);

/** Returns the workload's intervals, and each variant's with its check reports. Each is {state, from, to, ending}. */
export function readIntervals(workload, events, end) {
  const lanes = new Map(workload.variants.map(({ name }) => [name, { intervals: [], reports: [] }]));
  const overall = [];
  let active = true;
  // The oldest events may have been deleted, so the state is unknown until an event reveals it.
  let isKnown = false;
  for (const event of events) {
    const time = Date.parse(event.time);
    if (event.variant) {
      if (!lanes.has(event.variant)) lanes.set(event.variant, { intervals: [], reports: [] });
      const { intervals, reports } = lanes.get(event.variant);
      if (event.type === "CheckReported") reports.push({ ...event, time });
      else if (CLOSES.has(event.type)) move(intervals, null, time, event);
      else if (OPENS[event.type]) move(intervals, isStop(event) ? "Stopping" : OPENS[event.type], time);
    }
    if (event.type === "Deactivated" || event.type === "Activated") active = event.type === "Activated";
    const held = [...lanes.values()].map(({ intervals }) => open(intervals)?.state);
    const holding = ["Stopping", "Evicting", "Admitted", "QuotaReserved"].find((state) => held.includes(state));
    isKnown ||= event.type === "Submitted" || Boolean(holding) || event.type === "Evicted";
    if (isKnown) move(overall, event.type === "Finished" ? null : (holding ?? (active ? "Pending" : "Inactive")), time);
  }
  for (const intervals of [overall, ...[...lanes.values()].map((lane) => lane.intervals)]) move(intervals, null, end);
  return { overall: overall.filter(({ from, to }) => to > from), lanes };
}

const isStop = ({ type, reason }) => type === "Evicting" && isOwnStop(reason);

const open = (intervals) => (intervals.at(-1)?.to === undefined ? intervals.at(-1) : undefined);

function move(intervals, state, time, ending) {
  const current = open(intervals);
  if (current?.state === state) return;
  if (current) Object.assign(current, { to: Math.max(time, current.from), ending });
  if (state) intervals.push({ state, from: time });
}
