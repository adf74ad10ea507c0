// Draws the explanation of why a workload waits.

import { get, workloadPath } from "../api.js";
import { h } from "../dom.js";
import { inLocalTime, number, words } from "../format.js";
import { ahead, fullName, panel, queueLink, workloadLink } from "./layout.js";
import { badge, TOLD_TO_STOP } from "./states.js";

const SAID_BY_BLOCKERS = ["NotWaiting", "WaitingForCheck", "WaitingForDependency", "NotAsked"];
const BASES = {
  TimeLimits: "If work runs to its time limits, and nothing new goes ahead of it.",
  PastRunTimes: "If work without a time limit runs as long as it usually has, and nothing new goes ahead of it.",
};
const QUESTIONS = { Admitted: "is not on a better flavor", Evicting: "is stopping" };

/** Leaves out the estimate. Gives null on any failure, since the workload may be gone and a list can do without. */
export const readExplanation = (view, workload) =>
  get(`${workloadPath(workload)}/explain`, { estimate: "false" }, view.signal).catch(() => null);

/** `subject` names the workload, where the page is not its own. */
export function explanation(found, subject = "it") {
  const { state, position, clusterQueue, summary, blockers, neverFits, estimatedStart, noEstimate } = found;
  if (!blockers.length && state !== "Pending") return null;
  const title = `Why ${subject} ${neverFits ? "can never start" : (QUESTIONS[state] ?? "waits")}`;
  const isNews = !blockers.some((each) => each.message === summary);
  return panel(
    title,
    { note: position && [`Number ${number(position)} in the line of `, queueLink(clusterQueue)] },
    h(
      "ul.blockers",
      isNews && h("li", inLocalTime(summary)),
      blockers.map(blocker),
      estimate(estimatedStart, noEstimate),
    ),
  );
}

function estimate(start, none) {
  if (!start && (!none || SAID_BY_BLOCKERS.includes(none.reason))) return null;
  return h(
    "li",
    h("div", h("strong", "Estimated start")),
    h("div", start ? [h("p", ahead(start.time)), h("p.muted", BASES[start.basis])] : h("p.muted", none.message)),
  );
}

export function blocker({ reason, message, variant, flavor, budget, usedBy = [], holders = [], nodes = {} }) {
  const list = (label, entries) =>
    entries.length > 0 &&
    h(
      "p.muted",
      label,
      entries.map(([link, amount], index) => [index ? ", " : " ", link, ` (${amount})`]),
    );
  return h(
    "li",
    h(
      "div",
      h("strong", reason === "Evicting" ? TOLD_TO_STOP : words(reason)),
      h("p.muted", budget ?? flavor ?? variant),
    ),
    h(
      "div",
      // The message's sentence about nodes is dropped, because the counts below show the same.
      Object.keys(nodes).length
        ? [h("p", message.replace(/ Nodes: [^.]*\./, "")), nodeTally(nodes)]
        : h("p", inLocalTime(message)),
      list(
        "Used by",
        usedBy.map((each) => [queueLink(each.clusterQueue), each.amount]),
      ),
      list(
        "Held by",
        holders.map((each) => [workloadLink(each, fullName(each)), each.amount]),
      ),
    ),
  );
}

/** Shows how many nodes were ruled out for each reason. */
function nodeTally(nodes) {
  const entry = ([reason, count]) => badge(`${words(reason)}: ${number(count)}`, reason === "HasRoom" && "good");
  return h("p.tally", h("span.muted", "Nodes"), Object.entries(nodes).map(entry));
}
