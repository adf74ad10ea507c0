// Draws the race between a workload's variants as a timeline, with a lane for each.

import { now } from "../api.js";
import { h } from "../dom.js";
import { duration, words } from "../format.js";
import { readIntervals } from "./intervals.js";
import { empty, legend, panel } from "./layout.js";

const KINDS = {
  Pending: "waiting",
  QuotaReserved: "reserved",
  Admitted: "running",
  Evicting: "warning",
  Stopping: "warning",
  Inactive: "idle",
};
const LEAST_SHORTENED_MS = 60_000;
const TICK_SPACING = 16;

export function timeline(workload, written) {
  // An element's Submitted event is written only with its next one.
  const isUntouched = !written.length && workload.element && workload.reason === "Submitted";
  const events = isUntouched ? [{ type: "Submitted", time: workload.createdAt }] : written;
  if (!events.length) return panel("Timeline", {}, empty("Its events are no longer kept"));
  const end = Math.max(workload.finishedAt ? 0 : now(), Date.parse(events.at(-1).time));
  const { overall, lanes } = readIntervals(workload, events, end);
  const { x, marks, shortened } = scale([...events.map((event) => Date.parse(event.time)), end]);
  const between = (from, to) => ({ left: `${x(from)}%`, width: `${x(to) - x(from)}%` });

  function stretch({ state, from, to, ending }) {
    const ended = ending && ending.type !== "Finished" ? ` · ${words(ending.reason).toLowerCase()}` : "";
    const text = `${words(state)} ${duration((to - from) / 1000)}${ended}`;
    return h("span.stretch", { class: KINDS[state], title: text, style: between(from, to) }, h("span", text));
  }

  function report({ time, check, reason, message }) {
    const text = `${check}: ${reason.replace("Check", "")}${message ? `, ${message}` : ""}`;
    const kind = reason === "CheckReady" ? "good" : "bad";
    return h("i.report", { class: kind, role: "img", "aria-label": text, title: text, style: { left: `${x(time)}%` } });
  }

  const lane = (name, ...content) =>
    h(
      "div.lane",
      { role: "group", "aria-label": name },
      h("span.lane-name", { title: name }, name),
      h("div.course", content),
    );
  const submitted = Date.parse(workload.createdAt);
  const tick = (time) => h("span.tick", { style: { left: `${x(time)}%` } }, `+${duration((time - submitted) / 1000)}`);
  const cut = ([from, to]) => h("i.cut", { title: "Shortened here", style: { left: `${(x(from) + x(to)) / 2}%` } });
  const notes = [
    "Time since submission.",
    shortened.length > 0 && "Long quiet stretches are shortened.",
    events[0].type !== "Submitted" && "Earlier events are not shown.",
  ];
  const isPlain = lanes.size === 1 && lanes.has("default");
  const seen = [overall, ...[...lanes.values()].map((each) => each.intervals)].flat().map(({ state }) => state);
  const key = Object.entries(KINDS)
    .filter(([state]) => seen.includes(state))
    .map(([state, kind]) => [`phase ${kind}`, words(state)]);
  if (events.some((event) => event.check))
    key.push(["report good", "Check ready"], ["report bad", "Retry or rejected"]);
  return panel(
    "Timeline",
    { note: notes.filter(Boolean).join(" "), tools: legend(Object.fromEntries(key)) },
    h(
      "div.timeline",
      lane("Workload", overall.map(stretch), isPlain && lanes.get("default").reports.map(report)),
      !isPlain &&
        [...lanes].map(([name, { intervals, reports }]) => lane(name, intervals.map(stretch), reports.map(report))),
      h("div.lane.axis", h("span"), h("div.course", marks.map(tick), shortened.map(cut))),
    ),
  );
}

/** Returns the time scale. Long gaps are shortened, so that a race of seconds stays visible beside a run of days. */
function scale(moments) {
  const times = [...new Set(moments)].sort((one, other) => one - other);
  const gaps = times.slice(1).map((time, index) => time - times[index]);
  const median = gaps.toSorted((one, other) => one - other)[Math.floor((gaps.length - 1) / 2)] ?? 0;
  const longest = Math.max(LEAST_SHORTENED_MS, 4 * median);
  const places = new Map([[times[0], 0]]);
  gaps.forEach((gap, index) => places.set(times[index + 1], places.get(times[index]) + Math.min(gap, longest)));
  const x = (time) => (100 * places.get(time)) / (places.get(times.at(-1)) || 1);
  const marks = [times[0]];
  for (const time of times) {
    if (x(time) - x(marks.at(-1)) >= TICK_SPACING && (x(time) <= 100 - TICK_SPACING || x(time) === 100))
      marks.push(time);
  }
  const shortened = gaps.flatMap((gap, index) => (gap > longest ? [[times[index], times[index + 1]]] : []));
  return { x, marks, shortened };
}
