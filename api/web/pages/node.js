// The page of one node: its load, its pods and its details.

import { nodesAddress } from "../address.js";
import { get, path } from "../api.js";
import { h } from "../dom.js";
import { counted, number } from "../format.js";
import { nodeActions } from "../parts/admin-actions.js";
import { empty, facts, fullName, heading, notice, panel, since, table, workloadLink } from "../parts/layout.js";
import { loadBars, resourcesOf } from "../parts/load.js";
import { podSetText } from "../parts/requests.js";
import { agentBadges, badge, nodeBadges, stateBadge, TOLD_TO_STOP } from "../parts/states.js";

const HOSTNAME = "kubernetes.io/hostname";

export function nodePage(view, name) {
  const read = (suffix) => get(path("nodes", name) + suffix, {}, view.signal);
  return {
    title: name,
    load: () => Promise.all([read(""), read("/overview")]),
    render: ([manifest, node]) => [
      heading({
        trail: [h("a", { href: nodesAddress({}) }, "Nodes"), ...domains(node)],
        title: name,
        status: [nodeBadges(node), agentBadges(node)],
        actions: nodeActions(view, node, manifest.status.workloads),
      }),
      !node.flavors.length &&
        notice(
          "warning",
          node.agent
            ? "No flavor places pods on it. Give its agent a flavor's nodeLabels, with --label."
            : "No flavor places pods on it. It needs a flavor's nodeLabels, and a label for each level of its topology.",
        ),
      h(
        "div.columns",
        { key: "columns" },
        h(
          "div.stack",
          panel(
            "Resources",
            { note: "Allocated / allocatable" },
            resourcesOf(node).length ? h("div.load", loadBars(node)) : empty("It lists no resources"),
          ),
          pods(manifest.status),
        ),
        h("div.stack", agent(manifest.status.agent, node.agent), details(manifest, node)),
      ),
    ],
  };
}

/** A domain is its whole path, since two blocks may each have a rack of one name. */
function domains({ domain }) {
  const labels = Object.entries(domain).filter(([level]) => level !== HOSTNAME);
  return labels.map(([level, value], index) => {
    const selector = labels.slice(0, index + 1).map((label) => label.join("="));
    return h("a", { href: nodesAddress({ labelSelector: selector.join(",") }), title: level }, value);
  });
}

function pods({ workloads, pods: total }) {
  const podsOf = (each) => Object.values(each.podSets).reduce((sum, count) => sum + count, 0);
  const holds = ({ allocated: { pods: _, ...requests } }) => podSetText({ count: 1, requests });
  const columns = [
    ["Workload", (each) => [workloadLink(each, fullName(each)), " ", each.systemWorkload && badge("Per node")], "name"],
    ["State", (each) => stateBadge(each.state, each.state === "Evicting" ? TOLD_TO_STOP : undefined)],
    ["Holds", holds, "minor"],
    ["Priority", (each) => each.priority, "number minor"],
    ["Pods", (each) => number(podsOf(each)), "number"],
  ];
  const unlisted = workloads.reduce((left, each) => left - podsOf(each), total);
  return panel(
    "Pods",
    { note: unlisted > 0 && `And ${counted(unlisted, "pod")} of other workloads` },
    workloads.length
      ? table(columns, workloads, (each) => `${each.uid} ${each.variant}`)
      : empty(total ? "None of them is yours" : "Nothing is placed here"),
  );
}

function agent(status, figures) {
  if (!status || !figures) return null;
  const touch = status.problem ? `Takes no new work, since ${status.problem}` : "In touch";
  return panel(
    "Agent",
    {},
    facts({
      State: status.silentSince ? ["Silent for ", since(status.silentSince)] : touch,
      Namespaces: figures.namespaces.join(", ") || "None of yours",
      "CPU and memory": status.limitsEnforced ? "Limits enforced" : "Not enforced: pods can use more than they request",
      Version: status.version,
    }),
  );
}

function details({ metadata, spec }, node) {
  const link = (filters, text, kind) => h("a", { class: kind, href: nodesAddress(filters) }, text);
  const some = (entries, show) => entries.length > 0 && entries.map(show);
  const labels = Object.entries(metadata.labels ?? {}).map((label) => label.join("="));
  return panel(
    "Details",
    {},
    facts({
      Flavors: some(node.flavors, (flavor, index) => [index > 0 && ", ", link({ flavor }, flavor)]),
      Availability: spec.availability,
      "Failure probability": spec.failureProbability,
      Taints: some(spec.taints ?? [], ({ key, value, effect }) =>
        h("p", `${key}${value ? `=${value}` : ""}:${effect}`),
      ),
      Labels: some(labels, (labelSelector) => link({ labelSelector }, labelSelector, "label")) || "None",
    }),
  );
}
