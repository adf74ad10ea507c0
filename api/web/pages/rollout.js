// The page of one SystemWorkload's rollout.

import { listAddress } from "../address.js";
import { get, path } from "../api.js";
import { h } from "../dom.js";
import { duration, moment, number } from "../format.js";
import { rolloutActions } from "../parts/admin-actions.js";
import { facts, heading, nodeLink, notice, panel, stats, table } from "../parts/layout.js";
import { podSetText } from "../parts/requests.js";
import { progress, progressLegend } from "../parts/rollout.js";
import { rolloutState, stateBadge, toneOf } from "../parts/states.js";

export function rolloutPage(view, namespace, name) {
  const instances = (more = "") => listAddress({ namespace, labelSelector: `queueing/system-workload=${name}${more}` });
  return {
    title: name,
    load: () => get(path("namespaces", namespace, "systemworkloads", name), {}, view.signal),
    render: ({ spec, status }) => [
      heading({
        trail: [h("a", { href: "#/rollouts" }, "Rollouts"), namespace],
        title: name,
        status: stateBadge(rolloutState(status)),
        actions: rolloutActions(view, status),
      }),
      notice(toneOf(rolloutState(status)), `${status.message}.`),
      stats([
        ["Desired", number(status.desiredTotal), instances()],
        ["Updated", number(status.updated), instances(`,queueing/version=${status.version}`)],
        ["Healthy", number(status.healthy)],
        ["Outdated", number(status.outdated)],
        ["Healthy canaries", status.desiredCanaries ? `${status.healthyCanaries} / ${status.desiredCanaries}` : "–"],
        ["Full nodes", number(status.full)],
      ]),
      h("div.columns", { key: "columns" }, podSets(spec, status, instances), details(namespace, spec, status)),
    ],
  };
}

function podSets(spec, status, instances) {
  const rows = Object.entries(status.podSets).map(([name, counts]) => ({
    ...counts,
    name,
    wanted: spec.podSets.find((each) => each.name === name),
  }));
  const what = ({ name, wanted }) => [
    h("a", { href: instances(`,queueing/pod-set=${name}`) }, name),
    wanted && h("p.muted", [wanted.image, podSetText({ ...wanted, count: 1 })].filter(Boolean).join(" · ")),
  ];
  const crowded = ({ name, full, fullNodes }) =>
    full > 0 &&
    h(
      "p.aside",
      `No room for ${name} on `,
      fullNodes.map((node, index) => [index > 0 && ", ", nodeLink(node)]),
      full > fullNodes.length && ` and ${number(full - fullNodes.length)} more`,
    );
  const columns = [
    ["Pod set", what, "name"],
    ["Healthy", progress, "wide"],
  ];
  return panel(
    "Pod sets",
    { tools: progressLegend() },
    rows.map(crowded),
    table(columns, rows, (each) => each.name),
  );
}

function details(namespace, { queue, update = {} }, status) {
  const at = (time) => time && moment(time);
  return panel(
    "Details",
    {},
    facts({
      LocalQueue: h("a", { href: listAddress({ namespace, queue }) }, `${namespace}/${queue}`),
      Version: status.version,
      "Stable version": status.stableVersion,
      "Reverted from": status.revertedFrom && `Version ${status.revertedFrom}`,
      "Reverted to": status.revertedTo && `The spec of version ${status.revertedTo}`,
      Started: at(status.startedAt),
      Promoted: at(status.promotedAt),
      "Must progress by": at(status.deadlineAt),
      Finished: at(status.finishedAt),
      "Replaced at once": update.maxParallel === 0 ? "All" : update.maxParallel,
      Canaries:
        update.canaryPercent > 0 && `${update.canaryPercent}%${update.autoPromote ? ", promoted by itself" : ""}`,
      "Progress deadline":
        update.progressDeadlineSeconds &&
        `${duration(update.progressDeadlineSeconds)}${update.autoRevert ? ", then it reverts" : ""}`,
    }),
  );
}
