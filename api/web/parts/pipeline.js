// Draws what a workload or an array waits for, and how it is retried.

import { now } from "../api.js";
import { h } from "../dom.js";
import { duration, moment, number } from "../format.js";
import { ahead, arrayLink, panel, table, workloadLink } from "./layout.js";
import { stateBadge } from "./states.js";

const LISTED = 50;
const URGENT_FIRST = ["NotMet", "Waiting", "Met"];
const NEEDS = { Succeeded: "Succeed", Failed: "Fail", Any: "End in any way" };

/** `elementwise` has the entries of an array's `after` that each of its elements meets by itself. */
export function dependencies({ namespace }, awaited, elementwise = []) {
  if (!awaited.length && !elementwise.length) return null;

  function target({ name, kind }) {
    if (!kind) return [name, h("span.muted", " no longer kept")];
    const named = { namespace, name };
    return kind === "Array" ? [arrayLink(named), h("span.muted", " array")] : workloadLink(named);
  }

  const columns = [
    ["Name", target, "name"],
    ["Must", (each) => NEEDS[each.outcome]],
    ["Ended as", (each) => each.endedAs, "minor"],
    ["State", (each) => (each.state ? stateBadge(each.state) : h("span.muted", "Element by element"))],
  ];
  const rank = (each) => URGENT_FIRST.indexOf(each.state);
  const listed = awaited.toSorted((one, other) => rank(one) - rank(other)).slice(0, LISTED);
  const met = awaited.filter((each) => each.state === "Met").length;
  const note = [
    awaited.length > 0 && `${number(met)} of ${number(awaited.length)} met`,
    awaited.length > LISTED && `${LISTED} are shown, the unmet first`,
  ];
  const rows = [...elementwise.map((each) => ({ ...each, kind: "Array" })), ...listed];
  return panel("Dependencies", { note: note.filter(Boolean).join("; ") }, table(columns, rows));
}

export function pipelineFacts({ retries, failures, retryBackoffSeconds, retryOnExitCodes, notBefore }) {
  const terms = [
    failures === undefined ? `${retries} for each element` : `${failures} of ${retries} used`,
    retryBackoffSeconds > 0 && `after ${duration(retryBackoffSeconds)}`,
    retryOnExitCodes && `on exit code ${retryOnExitCodes.join(" or ")}`,
  ];
  return {
    Retries: retries && terms.filter(Boolean).join(", "),
    "Not before": notBefore && (Date.parse(notBefore) > now() ? ahead : moment)(notBefore),
  };
}
