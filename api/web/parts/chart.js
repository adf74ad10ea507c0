// Draws a chart over time. Its legend gives the values at the pointer or the arrow keys, or else the latest.

import { draw, h } from "../dom.js";
import { moment, number } from "../format.js";
import { timeTicks, valueTicks } from "./axes.js";

/** The time that the reader points at in each chart, by title. */
const cursors = new Map();

/**
 * `times` are in milliseconds, and each of `series` has a name, a colour, a value for each time, and a `shape`:
 * "area" (stacked), "line" or "limit". Points further apart than `gap` are not joined.
 */
export function chart(spec) {
  return h("figure.chart", { key: spec.title, "aria-label": spec.title }, content(spec));
}

function content(spec) {
  const { title, summary, control, start, end, times, series, unit, describe, nothing } = spec;
  const layers = stack(series);
  const ticks = valueTicks(Math.max(0, ...layers.flatMap((layer) => layer.tops)) / unit.size, unit.leastStep);
  const x = (time) => (100 * (time - start)) / (end - start);
  const y = (value) => 100 - (100 * value) / unit.size / ticks.at(-1);
  const pointed = times.indexOf(cursors.get(title));
  const index = pointed < 0 ? times.length - 1 : pointed;

  function point(event, time) {
    if (cursors.get(title) === time) return;
    cursors.set(title, time);
    draw(event.currentTarget.closest("figure"), content(spec));
  }

  function onpointermove(event) {
    const box = event.currentTarget.getBoundingClientRect();
    const distance = (time) => Math.abs(x(time) - (100 * (event.clientX - box.left)) / box.width);
    point(event, times.toSorted((one, other) => distance(one) - distance(other))[0]);
  }

  function onkeydown(event) {
    const wanted = { ArrowLeft: index - 1, ArrowRight: index + 1, Home: 0, End: times.length - 1 }[event.key];
    if (wanted === undefined || event.altKey) return;
    event.preventDefault();
    point(event, times[wanted] ?? times[index]);
  }

  const leave = (event) => point(event, undefined);
  const label = `${title} over time. The arrow keys step through its values.`;
  return [
    h("figcaption", h("h3", title), control, h("span.muted", pointed < 0 ? summary : moment(times[pointed]))),
    h("span.unit", unit.name),
    h(
      "div.plot",
      {
        tabindex: 0,
        role: "group",
        "aria-label": label,
        onpointermove,
        onkeydown,
        onpointerleave: leave,
        onblur: leave,
      },
      (times.length ? ticks : [0]).map((tick) =>
        h("div.gridline", { style: { top: `${y(tick * unit.size)}%` } }, h("span", number(tick))),
      ),
      timeTicks(start, end).map(({ time, text }) => h("span.tick", { style: { left: `${x(time)}%` } }, text)),
      h(
        "svg",
        { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" },
        layers.map((layer) => paths(layer, runs(times, spec.gap), (at, values) => `${x(times[at])},${y(values[at])}`)),
      ),
      pointed >= 0 && h("i.cursor", { style: { left: `${x(times[pointed])}%` } }),
      !times.length && h("p.nothing", nothing),
    ),
    h(
      "ul.legend",
      { "aria-live": pointed < 0 ? "off" : "polite" },
      times.length > 0 &&
        series.map(({ name, colour, shape, values, overall }) =>
          h(
            "li",
            h("i.swatch", { class: shape, style: { "--colour": `var(--${colour})` } }),
            name,
            h("strong", describe(pointed < 0 ? (overall ?? values[index]) : values[index])),
          ),
        ),
    ),
  ];
}

function stack(series) {
  let floor;
  return series.map((each) => {
    if (each.shape !== "area") return { ...each, tops: each.values };
    const bottoms = floor ?? each.values.map(() => 0);
    floor = each.values.map((value, index) => bottoms[index] + value);
    return { ...each, bottoms, tops: floor };
  });
}

/** Returns the indexes of the points, split where some are missing. */
function runs(times, gap) {
  const found = [];
  times.forEach((time, index) => (time - times[index - 1] <= gap ? found.at(-1).push(index) : found.push([index])));
  return found;
}

function paths({ shape, colour, tops, bottoms }, joined, place) {
  const style = { "--colour": `var(--${colour})` };
  const along = (run, values) => run.map((index) => place(index, values)).join(" ");
  const trace = (kind, pieces) => h("path", { class: kind, style, d: pieces.join("") });
  const lines = joined.filter((run) => run.length > 1);
  return [
    bottoms
      ? trace(
          "area",
          lines.map((run) => `M${along(run, tops)} ${along(run.toReversed(), bottoms)}Z`),
        )
      : trace(
          shape,
          lines.map((run) => `M${along(run, tops)}`),
        ),
    trace(
      "dots",
      joined.filter((run) => run.length === 1).map((run) => `M${along(run, tops)}h0`),
    ),
  ];
}
