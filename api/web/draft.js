// Turns what is typed in the submission form into a workload, and a workload into what would be typed.
//
// A draft's `fields` hold text, under the names that the API's errors give them.

import { now, Problem } from "./api.js";
import { INDEX, quoted, split, Unreadable } from "./words.js";

export const REQUEST = "requests.";
const SHELL = ["sh", "-c"];
const SECONDS = { d: 86400, h: 3600, m: 60, s: 1 };
const OUTCOMES = { succeeded: "Succeeded", failed: "Failed", any: "Any" };
const SUFFIX = /-\d[\da-z]{4}$/;
// A copy keeps these, though the form has no field for them.
const KEPT = [
  ...["minCount", "tolerations", "nodeSelector", "affinity", "topologyRequest", "minAvailability", "nodeName"],
  ...["expandEnv", "gracePeriodSeconds", "leaseSeconds", "onLeaseExpiry", "allowedFlavors", "protected"],
  ...["priorityClass", "notBefore", "retryBackoffSeconds", "retryOnExitCodes"],
];

const invalid = (field, message) => new Problem(422, message, field);

export function newDraft(fields = {}) {
  // Unlike randomUUID, this also works on a page that is served without TLS.
  const [first, ...others] = crypto.getRandomValues(new Uint32Array(4));
  return {
    fields: { [`${REQUEST}cpu`]: "1", ...fields },
    kept: {},
    key: others.join("-"),
    suffix: (first % (10 * 36 ** 4)).toString(36).padStart(5, "0"),
  };
}

export const canBeCopied = ({ podSets, systemWorkload }) =>
  podSets.length === 1 && Boolean(podSets[0].command) && !systemWorkload;

/** A copy of an element is an array of that one index, since its command may need the index. */
export function copyOf(workload) {
  const { namespace, queue, array, element, after = [], labels, podSets } = workload;
  const [{ command, env = {}, workingDir, count, requests }] = podSets;
  const shell = command.length === 3 && SHELL.every((word, index) => command[index] === word);
  const pairs = (entries) => entries.map(([name, value]) => `${name}=${quoted(value)}`);
  const awaited = (isElementwise) =>
    after
      .filter((each) => Boolean(each.elementwise) === isElementwise)
      .map(({ name, outcome }) => (outcome === "Succeeded" ? name : `${name}:${outcome.toLowerCase()}`))
      .join(", ");
  const fields = {
    command: shell ? command[2] : command.map(quoted).join(" "),
    shell,
    workingDir,
    env: pairs(Object.entries(env)).join("\n"),
    queue: `${namespace}/${queue}`,
    ...Object.fromEntries(Object.entries(requests).map(([resource, amount]) => [REQUEST + resource, amount])),
    count: String(count),
    maximumExecutionTimeSeconds: writeDuration(workload.maximumExecutionTimeSeconds ?? 0),
    priority: String(workload.priority),
    labels: pairs(Object.entries(labels).filter(([key]) => key !== "queueing/array")).join(" "),
    array: array ? [array.indexes, array.maxParallel].filter(Boolean).join("%") : element && String(element.index),
    after: awaited(false),
    afterEach: awaited(true),
    retries: String(workload.retries ?? ""),
  };
  const stem = (element?.array ?? workload.name).replace(SUFFIX, "");
  return { ...newDraft(), fields, kept: keptOf({ ...workload, ...podSets[0] }), stem };
}

function keptOf(source) {
  const kept = Object.fromEntries(KEPT.filter((name) => name in source).map((name) => [name, source[name]]));
  if (kept.onLeaseExpiry === "Requeue") delete kept.onLeaseExpiry;
  if (Date.parse(kept.notBefore) <= now()) delete kept.notBefore;
  return kept;
}

/** Returns the name that it gets if none is typed. That is fixed once a try may have reached the service. */
export function defaultName({ fields: { command = "" }, stem, suffix, triedName }) {
  const script = command.slice(0, 1000).match(/([\w-]+)\.(py|sh|R|jl|js)\b/)?.[1];
  const words = (stem ?? script ?? command.match(/\S+/)?.[0].split("/").pop() ?? "").slice(0, 50);
  return (
    triedName ??
    `${
      words
        .toLowerCase()
        .match(/[a-z\d]+/g)
        ?.join("-") ?? "workload"
    }-${suffix}`
  );
}

/** Throws a Problem that names the field at fault, as the API would. */
export function submissionOf(draft) {
  const text = (field) => draft.fields[field]?.trim() || undefined;
  const read = (field, reader) => text(field) && reader(text(field), field);
  const command = commandOf(draft.fields);
  if (!command.length) throw invalid("command", "Say what to run");
  const [namespace, queue] = text("queue").split("/");
  const requested = Object.keys(draft.fields).filter((field) => field.startsWith(REQUEST) && text(field));
  const after = [
    ...(read("after", readDependencies) ?? []),
    ...(read("afterEach", readDependencies) ?? []).map((each) => ({ ...each, elementwise: true })),
  ];
  const submission = {
    ...draft.kept,
    namespace,
    queue,
    name: text("name") ?? defaultName(draft),
    command,
    workingDir: text("workingDir"),
    env: read("env", readPairs),
    requests: Object.fromEntries(requested.map((field) => [field.slice(REQUEST.length), text(field)])),
    count: read("count", readInteger),
    maximumExecutionTimeSeconds: read("maximumExecutionTimeSeconds", readDuration),
    priority: read("priority", readInteger),
    labels: read("labels", readPairs),
    array: read("array", readArray),
    after: after.length ? after : undefined,
    retries: read("retries", readInteger),
  };
  if (!submission.array && command.some((word) => word.includes(INDEX))) {
    throw invalid("array", `The command has ${INDEX}, which only an array has a value for`);
  }
  if (!submission.retries) submission.retryBackoffSeconds = submission.retryOnExitCodes = undefined;
  return submission;
}

export function commandOf({ command = "", shell }) {
  if (!command.trim()) return [];
  if (shell) return [...SHELL, command];
  if (/^\s*\w+=/.test(command)) throw invalid("command", "It starts with a variable. Move that to Variables");
  return wordsOf(command, "command", 'Tick "Run in a shell", or put it in single quotes to pass it on as it is');
}

function wordsOf(text, field, remedy, options) {
  try {
    return split(text, options);
  } catch (error) {
    if (!(error instanceof Unreadable)) throw error;
    throw invalid(field, error.needsShell ? `${error.message}. ${remedy}` : error.message);
  }
}

function readPairs(text, field) {
  const words = wordsOf(text, field, "Write the value out, or put it in single quotes", { allowsLines: true });
  // The word is not quoted back, since it may be part of a secret.
  const place = words.findIndex((word) => word.indexOf("=") < 1);
  if (place >= 0) throw invalid(field, `Word ${place + 1} is not NAME=value. Quote a value that has spaces`);
  return Object.fromEntries(words.map((word) => word.match(/^([^=]+)=(.*)$/s).slice(1)));
}

function readInteger(text, field) {
  if (!/^-?\d{1,15}$/.test(text)) throw invalid(field, "Give a whole number");
  return Number(text);
}

function readDuration(text, field) {
  if (!/^(\d{1,9}(\.\d+)? ?[dhms] ?)+$/.test(text)) throw invalid(field, "Give it a unit, as in 90m, 8h or 1d12h");
  const parts = [...text.matchAll(/([\d.]+) ?([dhms])/g)];
  return Math.round(parts.reduce((total, [, amount, unit]) => total + amount * SECONDS[unit], 0));
}

function writeDuration(seconds) {
  let written = "";
  for (const [unit, size] of Object.entries(SECONDS)) {
    if (seconds >= size) written += Math.floor(seconds / size) + unit;
    seconds %= size;
  }
  return written;
}

function readArray(text, field) {
  const [, indexes, limit] = text.match(/^([^%]*)(?:%(.*))?$/s);
  return { indexes, maxParallel: limit === undefined ? undefined : readInteger(limit.trim(), field) };
}

const readDependencies = (text, field) =>
  (text.match(/[^\s,]+/g) ?? []).map((entry) => {
    const [, name, wanted = "succeeded"] = entry.match(/^([^:]*)(?::(.*))?$/);
    if (!Object.hasOwn(OUTCOMES, wanted)) throw invalid(field, `Write ${name}, ${name}:failed or ${name}:any`);
    return { name, outcome: OUTCOMES[wanted] };
  });

/** Returns a refusal of this submission with the field of the form that it is about, and without the API's path. */
export function refusalOf(error, submission) {
  const { field, message } = error;
  const detail = message.replace(/^workload \S+: /i, "");
  const remedy = field && detail.startsWith(field) ? detail.slice(field.length).replace(/^:? /, "") : detail;
  return { field: fieldAtFault(error, submission), message, remedy };
}

function fieldAtFault({ field = "", status, message }, { name, after = [] }) {
  const path = field.replace(/^podSets\[0\]\./, "");
  if (path.startsWith(REQUEST)) return path;
  if (status === 409 && message.includes(`/${name} already exists`)) return "name";
  if (path === "maxPendingWorkloads") return "queue";
  const isMeant = (each, index) => path.startsWith(`after[${index}]`) || message.includes(`after: ${each.name} `);
  if (after.find(isMeant)?.elementwise) return "afterEach";
  return path.match(/^\w*/)[0];
}
