// The page of one array: its counts, what it waits for, and its elements.

import { arrayAddress, here, listAddress } from "../address.js";
import { arrayPath, get } from "../api.js";
import { seesOnlyWorkloads } from "../caller.js";
import { h } from "../dom.js";
import { moment, number, words } from "../format.js";
import { arrayActions } from "../parts/actions.js";
import { arrayProgress } from "../parts/array.js";
import { command } from "../parts/command.js";
import { explanation, readExplanation } from "../parts/explanation.js";
import {
  choice,
  empty,
  facts,
  heading,
  labelLink,
  panel,
  queueLink,
  stats,
  table,
  workloadLink,
  workloadsTrail,
} from "../parts/layout.js";
import { pageCursors, pager } from "../parts/pager.js";
import { dependencies, pipelineFacts } from "../parts/pipeline.js";
import { pipelinePicture } from "../parts/pipeline-picture.js";
import { podSetText } from "../parts/requests.js";
import { badge, neverBadge, workloadBadge } from "../parts/states.js";

const PAGE = 50;
// For each count, the label and the states of its filter. An element that the service deactivates counts as failed.
const FILTERS = {
  pending: ["Pending", ["Pending"]],
  running: ["Running", ["QuotaReserved", "Admitted", "Evicting"]],
  inactive: ["Inactive", ["Inactive"]],
  succeeded: ["Succeeded", ["Succeeded"]],
  failed: ["Failed or inactive", ["Failed", "Inactive"]],
  cancelled: ["Cancelled", ["Cancelled"]],
};

export function arrayPage(view, namespace, name) {
  const route = arrayPath({ namespace, name });
  const read = (path, query) => get(path, query, view.signal);
  const [program, picture] = [command(view), pipelinePicture()];

  async function readElements() {
    const [pages, state] = [pageCursors(), FILTERS[here().query.only]?.[1]];
    const query = { namespace, labelSelector: `queueing/array=${name}`, state, limit: PAGE, after: pages.at(-1) };
    const found = await read("workloads", query);
    const first = !seesOnlyWorkloads() && found.items.find((each) => each.state === "Pending");
    const reasons = first && (await readExplanation(view, first));
    return { ...found, pages, reasons };
  }

  return {
    title: name,
    load: () => Promise.all([read(route), read(`${route}/dependencies`), read(`${route}/pipeline`), readElements()]),
    render: ([array, { items: awaited }, { items: steps }, found]) => [
      heading({
        trail: workloadsTrail(namespace),
        title: name,
        status: [
          badge("Array"),
          workloadBadge(array),
          found.reasons?.neverFits && neverBadge(),
          array.deleting && badge("Being deleted", "warning"),
        ],
        actions: arrayActions(view, array),
      }),
      counts(array),
      found.reasons && explanation(found.reasons, found.reasons.name),
      picture(steps),
      h(
        "div.columns",
        { key: "columns" },
        h("div.stack", dependencies(array, awaited, elementwise(array)), elements(view, found)),
        h("div.stack", program(array), details(array)),
      ),
    ],
  };
}

const elementwise = ({ after = [] }) => after.filter((each) => each.elementwise);

function counts(array) {
  const label = (kind) => kind[0].toUpperCase() + kind.slice(1);
  return stats(
    Object.keys(FILTERS).map((only) => [label(only), number(array.counts[only]), arrayAddress(array, { only })]),
  );
}

function elements(view, found) {
  function filter(only) {
    view.changeQuery({ only, pages: "" });
    view.reload();
  }

  const options = [["", "Any state"], ...Object.entries(FILTERS).map(([kind, [label]]) => [kind, label])];
  const columns = [
    ["Name", (each) => workloadLink(each), "name"],
    ["State", workloadBadge],
    found.items.some((each) => each.failures) && ["Retries used", (each) => each.failures, "number minor"],
    found.items.some((each) => each.exitCode !== null) && ["Exit code", (each) => each.exitCode, "number"],
    ["Note", note, "prose minor"],
  ].filter(Boolean);
  return panel(
    "Elements",
    { tools: choice("State", options, here().query.only ?? "", filter) },
    found.items.length
      ? table(columns, found.items, (each) => each.uid)
      : empty("No elements here", "The counts also include those that are no longer kept."),
    pager(view, found, { order: "by index", back: "Previous", on: "Next" }),
  );
}

function note({ awaitsDependencies, message, reason, state }) {
  if (awaitsDependencies) return words("WaitingForDependency");
  return message ?? (state === "Inactive" && words(reason));
}

function details(array) {
  const { namespace, queue, podSets, labels } = array;
  return panel(
    "Details",
    {},
    facts({
      Ended: arrayProgress(array.counts),
      Indexes: array.array.indexes,
      "At once": array.array.maxParallel && `At most ${number(array.array.maxParallel)}`,
      LocalQueue: h("a", { href: listAddress({ namespace, queue }) }, `${namespace}/${queue}`),
      ClusterQueue: queueLink(array.clusterQueue),
      Owner: array.owner,
      Priority: array.priority,
      "Each requests": podSets.map((each) => h("p", podSets.length > 1 && `${each.name}: `, podSetText(each))),
      ...pipelineFacts(array),
      Submitted: moment(array.createdAt),
      Finished: array.finishedAt && moment(array.finishedAt),
      Labels: Object.keys(labels).length > 0 && Object.entries(labels).map(labelLink),
      UID: h("code", array.uid),
    }),
  );
}
