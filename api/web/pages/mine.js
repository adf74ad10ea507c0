// The page of one's own work: what runs, what waits and why, and what has ended.

import { listAddress } from "../address.js";
import { get } from "../api.js";
import { caller, hasRole } from "../caller.js";
import { h } from "../dom.js";
import { inLocalTime, words } from "../format.js";
import { rowAction, submitLink } from "../parts/actions.js";
import { nameCell, stateCell } from "../parts/array.js";
import { readExplanation } from "../parts/explanation.js";
import { empty, heading, panel, since, table } from "../parts/layout.js";
import { heldFlavors, requestsText } from "../parts/requests.js";
import { neverBadge, shownState } from "../parts/states.js";

const TITLE = "My work";
const ROWS = 20;
// An explanation runs the scheduler, so only a few are asked for, and each is kept for a while.
const EXPLAINED = 10;
const EXPLANATION_MS = 10_000;
// An admin owns every instance of every SystemWorkload, and those would crowd out the rest.
const NO_INSTANCES = "!queueing/system-workload";
// For each group: its states, and the heading and the field of its time.
const GROUPS = {
  Running: [["Admitted", "Evicting"], "Running for", "admittedAt"],
  Waiting: [["Pending", "QuotaReserved"], "Age", "createdAt"],
  Inactive: [["Inactive"], "Age", "createdAt"],
  Ended: [["Finished"], "Since the end", "finishedAt"],
};

export function minePage(view) {
  const read = (route, query) => get(route, query, view.signal);
  let explanations = new Map();

  async function explain(workloads) {
    const before = explanations;
    const entry = (workload) => {
      const key = JSON.stringify([workload.uid, workload.state, workload.reason, workload.podSets]);
      const isFresh = before.get(workload.uid)?.key === key && before.get(workload.uid).until > performance.now();
      if (isFresh) return before.get(workload.uid);
      return { key, until: performance.now() + EXPLANATION_MS, answer: readExplanation(view, firstOf(workload)) };
    };
    explanations = new Map(workloads.map((each) => [each.uid, entry(each)]));
    return new Map(await Promise.all([...explanations].map(async ([uid, { answer }]) => [uid, await answer])));
  }

  return {
    title: TITLE,
    async load() {
      const own = { owner: caller()?.name, labelSelector: hasRole("admin") && NO_INSTANCES };
      const list = ([state]) => read("workloads", { ...own, state, foldArrays: true, order: "newest", limit: ROWS });
      const pages = await Promise.all(Object.values(GROUPS).map(list));
      // An array is listed for each state that an element has, and belongs to the group of its own.
      const all = [...new Map(pages.flatMap(({ items }) => items.map((each) => [each.uid, each]))).values()];
      all.sort((one, other) => Date.parse(other.createdAt) - Date.parse(one.createdAt));
      const groups = Object.entries(GROUPS).map(([title, [states]], index) => ({
        title,
        rows: all.filter((each) => states.includes(shownState(each))),
        hasMore: Boolean(pages[index].next),
      }));
      const waiting = groups.find(({ title }) => title === "Waiting").rows.filter(isUntouched);
      return { own, groups, reasons: await explain(waiting.slice(-EXPLAINED)) };
    },
    render({ own, groups, reasons }) {
      const shown = groups.filter(({ rows, hasMore }) => rows.length > 0 || hasMore);
      return [
        heading({ title: TITLE, status: h("span.muted", `What ${own.owner} owns`), actions: submitLink() }),
        shown.map((group) => groupPanel(view, own, group, reasons)),
        !shown.length && h("section.panel", empty("Nothing yet", "What you submit with this token appears here.")),
      ];
    },
  };
}

// Until an element has started, the first speaks for its array.
const isUntouched = ({ counts }) => !counts || counts.pending === counts.total;
const firstOf = ({ namespace, name, array }) => ({
  namespace,
  name: array ? `${name}-${Number.parseInt(array.indexes)}` : name,
});

function groupPanel(view, own, { title, rows, hasMore }, reasons) {
  const [states, timeHeading, time] = GROUPS[title];
  const columns = [
    ["Name", nameCell, "name"],
    ["State", (each) => (reasons.get(each.uid)?.neverFits ? neverBadge() : stateCell(each)), "state"],
    ["Requests", requestsText, "minor"],
    ["Note", (each) => note(each, reasons.get(each.uid)), "prose note"],
    [timeHeading, (each) => each[time] && since(each[time]), "number minor time"],
    [h("span.unseen", "Actions"), (each) => rowAction(view, each), "row-actions"],
  ];
  const rest = h("a", { href: listAddress({ ...own, state: states.join() }) }, `All ${title.toLowerCase()}`);
  return panel(
    title,
    { note: hasMore && "The last that were submitted", tools: hasMore && rest },
    h(
      "div.mine",
      table(columns, rows, (each) => each.uid),
    ),
  );
}

function note(workload, explanation) {
  if (explanation) return inLocalTime(explanation.summary);
  if (workload.counts) return null;
  if (workload.state === "Admitted") return heldFlavors(workload) && `On ${heldFlavors(workload)}`;
  if (workload.awaitsDependencies) return words("WaitingForDependency");
  return workload.message && inLocalTime(workload.message);
}
