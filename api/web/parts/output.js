// Shows the end of what a workload's command has printed, and follows it while the pod runs.

import { here } from "../address.js";
import { getBytes, workloadPath } from "../api.js";
import { h } from "../dom.js";
import { number } from "../format.js";
import { pause, untilVisible } from "../live.js";
import { Transcript } from "../transcript.js";
import { button, choice, empty, panel } from "./layout.js";
import { perform } from "./perform.js";

const MOST_LINES = 2000;
const MOST_CHARACTERS = 500_000;
const WAIT_SECONDS = 10;
const PAUSE_MS = 500;
const RETRY_MS = 2000;
const SAVING_MS = 60_000;

export function output(view) {
  let reading;

  function choose(changes) {
    view.changeQuery(changes);
    view.redraw();
  }

  return function render(workload) {
    if (!workload.attempts) return null;
    const { query } = here();
    const count = workload.podSets.reduce((total, each) => total + each.count, 0);
    const attempts = Array.from({ length: workload.attempts }, (_, index) => String(index + 1));
    const ranks = Array.from({ length: count }, (_, rank) => String(rank));
    const chosen = attempts.includes(query.attempt) ? query.attempt : "";
    const [attempt, pod] = [chosen || attempts.at(-1), ranks.includes(query.pod) ? query.pod : "0"];
    const key = `${workload.uid} ${attempt} ${pod}`;
    if (reading?.key !== key) {
      reading?.stop();
      reading = { key, ...follow(view, workload, attempt, pod) };
    }
    const { transcript, status } = reading;
    const named = (word, values) => values.map((value) => [value, `${word} ${value}`]);
    const tools = [
      attempts.length > 1 &&
        choice("Attempt", [["", "Latest attempt"], ...named("Attempt", attempts)], chosen, (attempt) =>
          choose({ attempt }),
        ),
      count > 1 && choice("Pod", named("Pod", ranks), pod, (pod) => choose({ pod })),
      button("Download", () =>
        perform(view, `Saving the output of ${workload.name}.`, () => save(workload, attempt, pod)),
      ),
    ];
    const lines = transcript.lines().map(([key, text]) => h("span", { key }, text));
    const whole = `queueing logs ${workload.name} -n ${workload.namespace} --attempt ${attempt} --pod ${pod}`;
    return panel(
      "Output",
      { tools, note: status.refusal ?? (status.hasRead && !status.isComplete && "Following") },
      transcript.isCut &&
        h(
          "p.aside.muted",
          `Only the end is here, at most ${number(MOST_LINES)} lines. For more, download it or run `,
          h("code", whole),
        ),
      lines.length
        ? h("div.output", { key, tabindex: 0, role: "group", "aria-label": "Printed lines" }, h("pre", lines))
        : empty(status.isComplete ? "No output" : status.hasRead ? "No output yet" : "Loading…"),
    );
  };
}

/** A plain link could not carry the token. */
async function save(workload, attempt, pod) {
  const { bytes } = await getBytes(`${workloadPath(workload)}/logs`, { attempt, pod });
  const href = URL.createObjectURL(new Blob([bytes], { type: "text/plain" }));
  h("a", { href, download: `${workload.name}.${attempt}.${pod}.log` }).click();
  setTimeout(() => URL.revokeObjectURL(href), SAVING_MS);
}

/** Reads one pod's output into a transcript until it is complete, or until `stop` is called. */
function follow(view, workload, attempt, pod) {
  const stopping = new AbortController();
  const signal = AbortSignal.any([view.signal, stopping.signal]);
  const transcript = new Transcript(MOST_LINES, MOST_CHARACTERS);
  const status = { hasRead: false, isComplete: false, refusal: null };
  let after = 0;

  async function read() {
    const query = { attempt, pod, after, tail: MOST_LINES, wait: status.hasRead && WAIT_SECONDS };
    const { bytes, headers } = await getBytes(`${workloadPath(workload)}/logs`, query, signal);
    const offset = Number(headers.get("Queueing-Offset"));
    Object.assign(status, { hasRead: true, isComplete: headers.get("Queueing-Complete") === "true" });
    transcript.add(bytes, { followsGap: bytes.length < offset - after, isLast: status.isComplete });
    after = offset;
  }

  async function keepReading() {
    while (!signal.aborted && !status.isComplete && !status.refusal) {
      let milliseconds = PAUSE_MS;
      try {
        await read();
      } catch (error) {
        // The page's own reload reports an outage.
        if (error.isOutage) milliseconds = RETRY_MS;
        else status.refusal = error.message;
      }
      view.redraw();
      await pause(milliseconds, signal);
      await untilVisible(signal);
    }
  }

  keepReading();
  return { transcript, status, stop: () => stopping.abort() };
}
