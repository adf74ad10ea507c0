// Draws the steps of a pipeline as boxes, with an arrow for each dependency.

import { arrayAddress, workloadAddress } from "../address.js";
import { h } from "../dom.js";
import { number } from "../format.js";
import { BOX_WIDTH, layOut } from "../layers.js";
import { arrayProgress } from "./array.js";
import { legend, panel } from "./layout.js";
import { workloadBadge } from "./states.js";

const HEIGHTS = { workload: 54, array: 74, more: 26 };
const NAME_END = 5;
const MOST_COUNTED = 1000;
const LINES = { Met: "met", Waiting: "awaited", NotMet: "unmet" };
const LINE_WORDS = { met: "Met", awaited: "Waiting", unmet: "Not met" };
const CONDITIONS = { Failed: "if failed", Any: "any end" };

const pixels = (sizes) => Object.fromEntries(Object.entries(sizes).map(([name, value]) => [name, `${value}px`]));

export function pipelinePicture() {
  let hasScrolled = false;

  return function render(steps) {
    if (steps.length < 2) return null;
    const { boxes, lines } = graphOf(steps);
    const { width, height, placed, route } = layOut(boxes);
    const routed = lines.map((line) => ({ ...line, points: route(line.from, line.to) }));
    const kinds = Object.entries(LINE_WORDS).filter(([kind]) => lines.some((line) => LINES[line.state] === kind));
    if (!hasScrolled) requestAnimationFrame(scrollToCurrent);
    hasScrolled = true;
    return panel(
      "Pipeline",
      {
        note: boxes.length > steps.length && "The nearest part. Open a step to see what is around that",
        tools: legend(Object.fromEntries(kinds.map(([kind, text]) => [`dependency ${kind}`, text]))),
      },
      h(
        "div.pipeline",
        h(
          "div.steps",
          { style: pixels({ width, height }) },
          h("svg", { width, height, "aria-hidden": "true" }, routed.map(arrow)),
          routed.map(condition),
          placed.map((slot) => drawBox(slot, slot.box === boxes[0])),
        ),
      ),
    );
  };
}

/** What the API left out becomes a box that counts it. */
function graphOf(steps) {
  const boxes = steps.map((step) => ({ step, height: HEIGHTS[step.workload?.counts ? "array" : "workload"] }));
  const lines = [];

  function more(count, noun) {
    const amount = count < MOST_COUNTED ? number(count) : "999+";
    boxes.push({ text: `${amount} more ${noun}`, height: HEIGHTS.more });
    return boxes.at(-1);
  }

  steps.forEach(({ after, moreBefore, moreAfter }, index) => {
    const box = boxes[index];
    lines.push(...after.map((each) => ({ ...each, from: boxes[each.step], to: box })));
    if (moreBefore) lines.push({ from: more(moreBefore, "before"), to: box });
    if (moreAfter) lines.push({ from: box, to: more(moreAfter, "after") });
  });
  for (const box of boxes) box.after = lines.filter(({ to }) => to === box).map(({ from }) => from);
  return { boxes, lines };
}

function arrow({ points: [start, ...rest], state }) {
  let [x, y] = start;
  const curves = rest.map(([toX, toY]) => {
    const curve = `C${(x + toX) / 2},${y} ${(x + toX) / 2},${toY} ${toX},${toY}`;
    [x, y] = [toX, toY];
    return curve;
  });
  return [
    h("path.dependency", { class: LINES[state], d: `M${start} ${curves.join(" ")}` }),
    h("path.dependency.head", { class: LINES[state], d: `M${x},${y} l-6,-4 v8 z` }),
  ];
}

function condition({ points, outcome, state }) {
  const text = [state === null && "by index", CONDITIONS[outcome]].filter(Boolean).join(", ");
  const [[fromX, fromY], [toX, toY]] = points.slice(-2);
  return text && h("span.condition", { style: pixels({ left: (fromX + toX) / 2, top: (fromY + toY) / 2 }) }, text);
}

function drawBox({ box: { step, text, height, after }, left, top }, isCurrent) {
  const style = pixels({ left, top, width: BOX_WIDTH, height });
  if (!step) return h("span.step.more", { style }, text);
  const { name, workload } = step;
  const title = h("strong", { title: name, "aria-label": name }, shortenable(name));
  if (!workload) return h("span.step.gone", { style }, title, h("span.muted", "No longer kept"));
  const href = (workload.counts ? arrayAddress : workloadAddress)(workload);
  const awaited = after.map((each) => each.step?.name ?? each.text).join(", ");
  const meaning = { "aria-current": isCurrent && "true", "aria-description": awaited && `After ${awaited}` };
  return h(
    "a.step",
    { key: workload.uid, href, style, ...meaning },
    title,
    h("span", workloadBadge(workload)),
    workload.counts && arrayProgress(workload.counts),
  );
}

/** The names in a pipeline often differ only at the end, so a long one is cut before that. */
const shortenable = (name) => [h("span", name.slice(0, -NAME_END)), name.slice(-NAME_END)];

function scrollToCurrent() {
  const box = document.querySelector(".pipeline [aria-current]");
  const frame = box?.closest(".pipeline");
  frame?.scrollTo(
    box.offsetLeft + (box.offsetWidth - frame.clientWidth) / 2,
    box.offsetTop + (box.offsetHeight - frame.clientHeight) / 2,
  );
}
