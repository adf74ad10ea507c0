// Draws what agents run for a workload: its command, folder and variables, and its pods.

import { h } from "../dom.js";
import { quoted, visible } from "../words.js";
import { button, facts, nodeLink, panel, table } from "./layout.js";
import { longTable } from "./long-table.js";
import { badge, stateBadge } from "./states.js";

export function command(view) {
  let showsVariables = false;

  function toggle() {
    showsVariables = !showsVariables;
    view.redraw();
  }

  return function render({ podSets }) {
    if (!podSets[0].command) return null;
    const variable = ([name, value]) => h("p", h("code.words", visible(`${name}=${value}`)));
    const program = ({ name, command: words, workingDir, env }) =>
      facts({
        "Pod set": podSets.length > 1 && name,
        Command: h("code.words", visible(words.map(quoted).join(" "))),
        Folder: workingDir && h("code.words", visible(workingDir)),
        Variables: env && showsVariables && Object.entries(env).map(variable),
      });
    const tools = podSets.some(({ env }) => env) && button(`${showsVariables ? "Hide" : "Show"} variables`, toggle);
    return panel("Command", { tools }, podSets.map(program));
  };
}

export function pods(view) {
  const firstRows = longTable(view, "pod");

  return function render({ pods: all = [], podSets, attempts }) {
    if (!all.length) return null;
    const hasFailed = (pod) => Boolean(pod.exitCode) && pod.state !== "Stopped";
    const state = (pod) =>
      pod.state === "Exited" ? badge("Exited", pod.exitCode ? "bad" : "good") : stateBadge(pod.state);
    const columns = [
      ["Pod", (pod) => pod.rank, "slim"],
      podSets.length > 1 && ["Pod set", (pod) => pod.podSet],
      ["Node", (pod) => nodeLink(pod.node), "name"],
      ["State", state],
      all.some((pod) => pod.message) && ["Message", (pod) => pod.message, "prose"],
      ["Exit code", (pod) => pod.exitCode, "number"],
    ].filter(Boolean);
    const rows = all.toSorted((one, other) => hasFailed(other) - hasFailed(one));
    return panel(
      "Pods",
      { note: attempts > 1 && `Of attempt ${attempts}` },
      firstRows(columns, rows, (pod) => pod.rank),
    );
  };
}
