// The page of one workload: its state, why it waits, its command and output, its variants and its history.

import { listAddress, rolloutAddress } from "../address.js";
import { get, workloadPath } from "../api.js";
import { seesOnlyWorkloads } from "../caller.js";
import { h } from "../dom.js";
import { clock, duration, moment, number, words } from "../format.js";
import { workloadActions } from "../parts/actions.js";
import { command, pods } from "../parts/command.js";
import { explanation } from "../parts/explanation.js";
import {
  ahead,
  arrayLink,
  facts,
  fullName,
  heading,
  labelLink,
  nodeLink,
  notice,
  panel,
  queueLink,
  serviceLink,
  table,
  workloadLink,
  workloadsTrail,
} from "../parts/layout.js";
import { measuredUse } from "../parts/measured.js";
import { output } from "../parts/output.js";
import { dependencies, pipelineFacts } from "../parts/pipeline.js";
import { pipelinePicture } from "../parts/pipeline-picture.js";
import { placement } from "../parts/placement.js";
import { flavorsOf, placeWanted, podSetText } from "../parts/requests.js";
import { badge, isOwnStop, neverBadge, stateBadge, TOLD_TO_STOP, workloadBadge } from "../parts/states.js";
import { timeline } from "../parts/timeline.js";

const LISTED_EVENTS = 100;

export function workloadPage(view, namespace, name) {
  const route = workloadPath({ namespace, name });
  const read = (suffix, query) => get(route + suffix, query, view.signal);
  const [nodes, program, podTable, printed] = [placement, command, pods, output].map((part) => part(view));
  const used = measuredUse(view);
  const picture = pipelinePicture();
  return {
    title: name,
    load: () =>
      Promise.all([
        read(""),
        !seesOnlyWorkloads() && read("/explain"),
        read("/events"),
        read("/dependencies"),
        read("/pipeline"),
      ]),
    render: ([workload, reasons, { items: events }, { items: awaited }, { items: steps }]) => [
      heading({
        trail: [...workloadsTrail(namespace), workload.element && arrayOf(workload)].filter(Boolean),
        title: name,
        status: [
          workloadBadge(workload),
          reasons.neverFits && neverBadge(),
          workload.pinnedVariant && badge(`Pinned to ${workload.pinnedVariant}`),
        ],
        actions: workloadActions(view, workload),
      }),
      workload.message && notice(workload.outcome === "Failed" ? "bad" : "warning", latestChange(workload)),
      failing(workload),
      !seesOnlyWorkloads() && [explanation(reasons), printed(workload)],
      picture(steps),
      timeline(workload, events),
      h(
        "div.columns",
        { key: "columns" },
        h(
          "div.stack",
          dependencies(workload, awaited),
          podTable(workload),
          used(workload),
          variants(workload),
          nodes(workload),
          history(events),
        ),
        h("div.stack", program(workload), details(workload)),
      ),
    ],
  };
}

const arrayOf = ({ namespace, element }) => arrayLink({ namespace, name: element.array });

/** The reason already says that it was preempted, so the message only adds for whom. */
function latestChange({ reason, message, outcome }) {
  if (reason === "Finished") return `${outcome ?? reason}: ${message}`;
  const preemptor = reason.match(/^In(ClusterQueue|Cohort)/) && message.match(/^preempted by (.+)/)?.[1];
  return preemptor ? `${words(reason)}, to make room for ${preemptor}` : `${words(reason)}: ${message}`;
}

function failing({ admission }) {
  const [first, ...others] = Object.keys(admission?.failingNodes ?? {});
  const which = others.length ? [`${others.length + 1} of its nodes are`] : ["Node ", nodeLink(first), " is"];
  return first && notice("bad", [which, " failing. Once its pods there have stopped, they move or it is evicted."]);
}

function variants(workload) {
  const tellsSomething = workload.variants.some(({ name, checks }) => name !== "default" || checks.length);
  if (workload.state === "Finished" || !tellsSomething) return null;
  const check = (each) =>
    h("p", `${each.name} `, stateBadge(each.state), each.message && h("span.muted", ` ${each.message}`));
  const state = (each) =>
    each.state === "Evicting" ? workloadBadge(workload) : stateBadge(each.rejected ? "Rejected" : each.state);
  const columns = [
    ["Variant", (each) => each.name, "name"],
    ["State", state],
    ["Holds", (each) => (each.reservation ? flavorsOf([each]) : ""), "minor"],
    ["Checks", (each) => each.checks.map(check), "prose"],
  ];
  return panel(
    "Variants",
    { note: workload.variants.length > 1 && "Best first" },
    table(columns, workload.variants, (each) => each.name),
  );
}

function history(events) {
  const cause = ({ type, reason, check, node, outcome, message, preemptor }) =>
    [
      // The reason Finished stands for any outcome, a cancellation too.
      outcome ?? (reason !== type && reason !== "Finished" && words(reason)),
      check,
      node && nodeLink(node),
      preemptor ? ["for ", workloadLink(preemptor, fullName(preemptor))] : message,
    ]
      .filter(Boolean)
      .map((part, index) => [index > 0 && " · ", part]);
  const columns = [
    [
      "Time",
      ({ time }) => h("time", { datetime: time, title: moment(time) }, isToday(time) ? clock(time) : moment(time)),
      "slim",
    ],
    ["Event", eventName, "slim"],
    events.some(({ variant }) => variant && variant !== "default") && [
      "Variant",
      (event) => event.variant,
      "minor slim",
    ],
    ["Actor", (event) => event.actor, "minor slim"],
    ["Cause", cause, "prose"],
  ].filter(Boolean);
  const note = events.length > LISTED_EVENTS ? `The newest ${LISTED_EVENTS}` : "Newest first";
  const listed = events.slice(-LISTED_EVENTS).reverse();
  return (
    events.length > 0 &&
    panel(
      "Events",
      { note },
      table(columns, listed, (event) => event.cursor),
    )
  );
}

function eventName({ type, reason }) {
  if (type === "Evicted" && reason === "Retrying") return "Failed";
  return (isOwnStop(reason) && { Evicting: TOLD_TO_STOP, Evicted: "Stopped" }[type]) || words(type);
}

const isToday = (time) => new Date(time).toDateString() === new Date().toDateString();

function details(workload) {
  const { namespace, queue, admission, podSets, systemWorkload: owner } = workload;
  const at = (time) => time && moment(time);
  const some = (entries, show) => entries.length > 0 && entries.map(show);

  function podSet(each) {
    const granted = admission?.podSets[each.name]?.count ?? each.count;
    return h(
      "p",
      podSets.length > 1 && `${each.name}: `,
      podSetText(each),
      granted < each.count && ` (${number(granted)} admitted)`,
      placeWanted(each).map((wish) => h("span.muted", ` · ${wish}`)),
    );
  }

  return panel(
    "Details",
    {},
    facts({
      LocalQueue: h("a", { href: listAddress({ namespace, queue }) }, `${namespace}/${queue}`),
      ClusterQueue: queueLink(workload.clusterQueue),
      "Instance of": owner && serviceLink({ href: rolloutAddress({ namespace, name: owner }) }, owner),
      Array: workload.element && [arrayOf(workload), `, index ${workload.element.index}`],
      Owner: workload.owner,
      "Stopped by": workload.stoppedBy,
      Priority: workload.priority,
      "Aged priority": workload.variants.find((each) => Number.isInteger(each.agedPriority))?.agedPriority,
      Requests: podSets.map(podSet),
      "Runs on": admission && flavorsOf([admission]),
      Attempt: admission?.attempt ?? (workload.attempts || null),
      ...pipelineFacts(workload),
      "Exit code": workload.exitCode,
      Runner: workload.runner,
      Evictions: workload.evictions,
      Submitted: at(workload.createdAt),
      Admitted: at(workload.admittedAt),
      Checkpointed: at(workload.checkpointedAt),
      Finished: at(workload.finishedAt),
      "Protected until": admission?.protectedUntil && ahead(admission.protectedUntil),
      "Must end by": at(admission?.endsAt),
      "Lease expires": at(workload.leaseExpiresAt),
      "Grace period": workload.gracePeriodSeconds > 0 && duration(workload.gracePeriodSeconds),
      "Check outputs": some(Object.entries(admission?.outputs ?? {}), ([check, output]) =>
        h("p", `${check}: `, h("code", JSON.stringify(output))),
      ),
      Labels: some(Object.entries(workload.labels), labelLink),
      UID: h("code", workload.uid),
    }),
  );
}
