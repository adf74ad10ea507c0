// The page that lists workloads, with filters and paging.

import { here } from "../address.js";
import { get } from "../api.js";
import { h } from "../dom.js";
import { submitLink } from "../parts/actions.js";
import { nameCell, stateCell } from "../parts/array.js";
import { button, choice, empty, heading, queueLink, searchField, since, table } from "../parts/layout.js";
import { pageCursors, pager } from "../parts/pager.js";
import { heldFlavors, requestsText } from "../parts/requests.js";
import { TOLD_TO_STOP } from "../parts/states.js";

const PAGE = 50;
const TYPING_MS = 250;
const STATES = {
  "": "Any state",
  "Pending,QuotaReserved": "Waiting",
  Pending: "Pending",
  QuotaReserved: "Quota reserved",
  "Admitted,Evicting": "Running",
  Admitted: "Admitted",
  Evicting: TOLD_TO_STOP,
  Inactive: "Inactive",
  Finished: "Finished",
  Succeeded: "Succeeded",
  Failed: "Failed",
  Cancelled: "Cancelled",
};
const REFUSALS = { 403: "This token may not see that", 422: "That filter cannot be read" };
// The filter fields, by the parameter of GET /v1/workloads that each sets.
const FIELDS = {
  nameContains: "Search by name",
  namespace: "Namespace",
  queue: "LocalQueue",
  clusterQueue: "ClusterQueue",
  owner: "Owner",
  labelSelector: "Labels, as team=vision",
};
const FILTERS = [...Object.keys(FIELDS), "state"];
const ARRAY_VIEWS = [
  ["", "Arrays as one row"],
  ["elements", "Every element"],
];
const COLUMNS = [
  ["Name", nameCell, "name"],
  ["State", stateCell],
  ["LocalQueue", (each) => `${each.namespace}/${each.queue}`, "minor"],
  ["ClusterQueue", (each) => queueLink(each.clusterQueue), "minor"],
  ["Requests", requestsText, "minor"],
  ["Flavor", heldFlavors, "minor"],
  ["Priority", (each) => each.priority, "number minor"],
  ["Age", (each) => since(each.createdAt), "number"],
];

const filters = () => Object.fromEntries(FILTERS.map((name) => [name, here().query[name]?.trim()]));

export function workloadsPage(view) {
  let typing;

  function change(changes, delay = 0) {
    view.changeQuery({ pages: "", ...changes });
    clearTimeout(typing);
    typing = setTimeout(view.reload, delay);
  }

  function clear(event) {
    for (const control of event.target.form.querySelectorAll("input, select")) control.value = "";
    change(Object.fromEntries([...FILTERS, "arrays"].map((name) => [name, ""])));
  }

  function filterBar(isFiltered) {
    const { query } = here();
    const field = ([name, label]) => searchField(label, query[name], (value) => change({ [name]: value }, TYPING_MS));
    return h(
      "form.filters",
      { role: "search" },
      Object.entries(FIELDS).map(field),
      choice("State", Object.entries(STATES), query.state ?? "", (state) => change({ state })),
      choice("Arrays", ARRAY_VIEWS, query.arrays ?? "", (arrays) => change({ arrays })),
      button("Clear", clear, isFiltered),
    );
  }

  return {
    title: "Workloads",
    async load() {
      const [asked, pages] = [filters(), pageCursors()];
      const foldArrays = here().query.arrays !== "elements";
      const state = asked.state?.split(",");
      const query = { ...asked, state, foldArrays, order: "newest", limit: PAGE, after: pages.at(-1) };
      const found = await get("workloads", query, view.signal).catch((error) => {
        // An error about what is being typed must not replace the form.
        if (!REFUSALS[error.status]) throw error;
        return { items: [], refusal: error };
      });
      return { ...found, pages, isFiltered: Object.values(asked).some(Boolean) };
    },
    render({ items, next, refusal, pages, isFiltered }) {
      return [
        heading({ title: "Workloads", actions: submitLink() }),
        h(
          "section.panel",
          filterBar(isFiltered || Boolean(refusal)),
          items.length ? table(COLUMNS, items, (each) => each.uid) : nothing(refusal, isFiltered || pages.length),
          pager(view, { pages, next }, { order: "newest first", back: "Newer", on: "Older" }),
        ),
      ];
    },
  };
}

function nothing(refusal, isFiltered) {
  if (refusal) return empty(REFUSALS[refusal.status], `${refusal.message}.`);
  if (isFiltered)
    return empty("No workload matches", "The search finds any part of a name. The other filters need the whole name.");
  return empty(
    "No workloads yet",
    "Submit one, and it appears here:",
    h("code", "queueing submit --queue team --request cpu=1"),
  );
}
