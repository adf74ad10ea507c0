// Draws the charts of utilisation, queue depth and waits, for all queues or for one.

import { here } from "../address.js";
import { get } from "../api.js";
import { h } from "../dom.js";
import { amounts, byScarcity, counted, duration, number, percent, unitFor } from "../format.js";
import { chart } from "./chart.js";
import { choice, empty, panel } from "./layout.js";

const PERIODS = { "15m": "15 min", "1h": "1 h", "6h": "6 h", "24h": "24 h", "7d": "7 d", "30d": "30 d" };
const MOST_FLAVORS = 5;
const NO_SAMPLES = "No samples yet. One is taken every 15 seconds.";

/** The charts load separately and seldom, so that a long period never holds up the rest of the page. */
export function historyCharts(view, clusterQueue) {
  let history, problem, asked;
  let usual = "1h";
  const period = () => (Object.hasOwn(PERIODS, here().query.period ?? "") ? here().query.period : usual);

  async function load() {
    const keptFor = 1000 * (problem ? 5 : Math.min((history?.stepSeconds ?? 15) / 4 + 5, 120));
    if (asked?.period === period() && Date.now() - asked.at < keptFor) return;
    const request = (asked = { period: period(), at: Infinity });
    const answer = await get("overview/history", { period: request.period, clusterQueue }, view.signal).catch(
      (error) => error,
    );
    if (request !== asked) return;
    request.at = Date.now();
    problem = answer instanceof Error ? answer : null;
    if (!problem) history = { ...answer, period: request.period };
    if (!problem && !here().query.period && usual === "1h" && isYoung(history)) {
      usual = "15m";
      return load();
    }
    view.redraw();
  }

  function choose(changes) {
    view.changeQuery(changes);
    view.redraw();
    load();
  }

  function render() {
    const option = ([value, text]) =>
      h("button", { "aria-pressed": String(value === period()), onclick: () => choose({ period: value }) }, text);
    const tools = h("div.segments", { role: "group", "aria-label": "Period" }, Object.entries(PERIODS).map(option));
    const current = history?.period === period();
    if (problem && !current)
      return panel("History", { tools }, empty("The charts could not be loaded", `${problem.message}.`));
    return panel(
      "History",
      { tools, note: problem && `Not up to date. ${problem.message}.` },
      h(
        "div.charts",
        { "aria-busy": String(!current) },
        history && [utilisation(history, choose), depth(history), waits(history)],
      ),
    );
  }

  return { load, render };
}

/** A service that has only just started would draw a sliver at the edge of an hour. */
const isYoung = ({ depth, end }) => Date.parse(end) - Date.parse(depth[0]?.time ?? end) < 15 * 60_000;

function timeline({ start, end, stepSeconds }, points) {
  const times = points.map((point) => Date.parse(point.time));
  return { start: Date.parse(start), end: Date.parse(end), gap: 2000 * stepSeconds, times, nothing: NO_SAMPLES };
}

function utilisation(history, choose) {
  const resources = [...new Set(history.utilisation.map((each) => each.resource))].sort(byScarcity);
  const resource = resources.find((each) => each === here().query.resource) ?? resources[0] ?? "cpu";
  const flavors = history.utilisation
    .filter((each) => each.resource === resource)
    .map(({ flavor, points }) => ({ flavor, at: new Map(points.map((point) => [point.time, point])) }));
  const sum = (some, field) =>
    history.depth.map(({ time }) => some.reduce((total, { at }) => total + (at.get(time)?.[field] ?? 0), 0));
  const [nominal, used] = [sum(flavors, "nominal"), sum(flavors, "used")];
  const bands = flavors.slice(0, MOST_FLAVORS).map((each) => [each.flavor, [each]]);
  if (flavors.length > MOST_FLAVORS) bands.push(["other flavors", flavors.slice(MOST_FLAVORS)]);
  return chart({
    ...timeline(history, history.depth),
    title: "Utilisation",
    summary: nominal.at(-1) > 0 && `${percent(used.at(-1) / nominal.at(-1))} of nominal`,
    control:
      resources.length > 0 &&
      choice(
        "Resource",
        resources.map((each) => [each, each]),
        resource,
        (value) => choose({ resource: value }),
      ),
    unit: { ...unitFor(resource, Math.max(0, ...nominal, ...used)), leastStep: resource === "cpu" ? 0.01 : 1 },
    describe: (value) => amounts(resource, value),
    series: [
      ...bands.map(([name, some], index) => ({
        name,
        colour: `series-${index}`,
        shape: "area",
        values: sum(some, "used"),
      })),
      { name: "nominal", colour: "muted", shape: "limit", values: nominal },
    ],
  });
}

function depth(history) {
  const line = (name, colour) => ({ name, colour, shape: "line", values: history.depth.map((point) => point[name]) });
  return chart({
    ...timeline(history, history.depth),
    title: "Depth",
    unit: { size: 1, name: "workloads", leastStep: 1 },
    describe: number,
    series: [
      line("pending", "series-3"),
      line("reserved", "reserved"),
      line("admitted", "running"),
      { ...line("evicting", "muted"), name: "told to stop" },
    ],
  });
}

function waits(history) {
  const { points, workloads } = history.waits;
  const line = (name, field, colour) => ({
    name,
    colour,
    shape: "line",
    values: points.map((point) => point[field]),
    overall: history.waits[field],
  });
  const longest = Math.max(0, ...points.map((point) => point.p95Seconds));
  const [name, size] = [
    ["days", 86400],
    ["hours", 3600],
    ["minutes", 60],
  ].find(([, each]) => longest >= 3 * each) ?? ["seconds", 1];
  return chart({
    ...timeline(history, points),
    title: "Wait for first admission",
    summary: workloads > 0 && counted(workloads, "workload"),
    nothing: "Nothing was admitted in this period.",
    unit: { name, size, leastStep: 0.01 },
    describe: duration,
    series: [line("median", "p50Seconds", "series-0"), line("95th percentile", "p95Seconds", "series-2")],
  });
}
