// Draws the fields of the submission form, with the command as it will run and each problem at its field.

import { Problem } from "../api.js";
import { h } from "../dom.js";
import { commandOf, defaultName, REQUEST } from "../draft.js";
import { byScarcity } from "../format.js";
import { INDEX, visible } from "../words.js";

const AS_TYPED = { spellcheck: "false", autocapitalize: "none", autocorrect: "off", autocomplete: "off" };
const WORDS_SHOWN = 200;
const EXAMPLES = { cpu: "Such as 4 or 500m", memory: "Such as 16Gi" };

/** `problem` has a `field` and a `message`. If that is no field of the form, the caller must show it. */
export function submissionFields(draft, queues, resources, problem) {
  const { fields } = draft;
  const { words, fault } = preview(fields);
  let hasShownProblem = false;

  function field(name, label, { hint, tag = "input", options, ...attributes } = {}) {
    const isAtFault = problem?.field === name;
    const message = isAtFault ? (problem.remedy ?? problem.message) : name === "command" && fault;
    hasShownProblem ||= isAtFault;
    const [id, value] = [`field-${name}`, fields[name] ?? ""];
    const common = { id, name, "aria-describedby": `${id}-note`, "aria-invalid": isAtFault && "true", ...attributes };
    return h(
      "div.field",
      { key: name },
      h("label", { for: id }, label),
      tag === "input"
        ? h(tag, { ...common, ...AS_TYPED, value })
        : h(tag, { ...common, ...AS_TYPED }, options ?? value),
      h("p", { id: `${id}-note`, class: message ? "fault" : "muted" }, message ? `${label}: ${message}.` : hint),
    );
  }

  const option = (queue) => h("option", { key: queue, selected: queue === fields.queue }, queue);
  // An amount that was typed stays in sight when another queue is chosen, since it is still sent.
  const typed = Object.keys(fields).filter((name) => name.startsWith(REQUEST));
  const requests = [...new Set([...resources, ...typed.map((name) => name.slice(REQUEST.length))])].sort(byScarcity);
  const group = (title, ...content) => h("fieldset", { key: title }, h("legend", title), content);
  const drawn = [
    group(
      "What to run",
      h(
        "div.program",
        field("command", "Command", { tag: "textarea", rows: 3, placeholder: "python train.py --epochs 3" }),
        h("label.tick-box", h("input", { type: "checkbox", name: "shell", checked: fields.shell }), "Run in a shell"),
        asItWillRun(words),
      ),
      h(
        "div.fields.halves",
        field("workingDir", "Folder", {
          hint: "An absolute path on the agents' machines. By default, the home folder",
        }),
        field("env", "Variables", { tag: "textarea", rows: 1, hint: "NAME=value, quoted as in the command" }),
      ),
    ),
    group(
      "What it needs",
      h(
        "div.fields",
        field("queue", "LocalQueue", { tag: "select", options: [...new Set([...queues, fields.queue])].map(option) }),
        requests.map((each) => field(REQUEST + each, `${each} per pod`, { hint: EXAMPLES[each] })),
        field("count", "Pods", { placeholder: 1, inputmode: "numeric" }),
        field("maximumExecutionTimeSeconds", "Time limit", { hint: "Such as 90m, 8h or 1d12h" }),
      ),
    ),
    group(
      "Optional",
      h(
        "div.fields",
        field("name", "Name", { placeholder: defaultName(draft) }),
        field("priority", "Priority", { hint: "Higher goes first" }),
        field("retries", "Retries", { placeholder: 0, inputmode: "numeric" }),
        field("labels", "Labels", { hint: "Such as project=vision" }),
        field("array", "Array", { hint: `0-99%10 runs 10 at once, each with its ${INDEX}` }),
        field("after", "After", { hint: "Such as prepare, test:failed, fetch:any" }),
        field("afterEach", "After the same index of", { hint: "For an array: another array" }),
      ),
    ),
  ];
  return { fields: drawn, hasShownProblem };
}

function preview(fields) {
  try {
    return { words: commandOf(fields) };
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    return { words: [], fault: error.message };
  }
}

function asItWillRun(words) {
  const word = (text) => h("li", text ? h("code.words", visible(text)) : h("span.muted", "empty"));
  return h(
    "div.argv",
    { role: "group", "aria-label": "As it will run" },
    h("span.muted", "As it will run"),
    h("ol", words.slice(0, WORDS_SHOWN).map(word)),
    words.length > WORDS_SHOWN && h("span.muted", `and ${words.length - WORDS_SHOWN} more words`),
  );
}
