"""Prints `queueing describe` for a workload: its state, command, pods, variants, checks, why it waits, and history."""

import json
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from queueing.cli.output import cells, pipelines
from queueing.cli.output.cells import Item, assignments, moment
from queueing.cli.output.explanation import position_text, print_estimate, print_reasons
from queueing.cli.output.measured import describe_measurements
from queueing.cli.output.objects import EVENT_HEADINGS, event_row
from queueing.cli.output.terminal import print_fields, print_section, say
from queueing.model.errors import Forbidden
from queueing.model.states import State

if TYPE_CHECKING:
    from queueing.client import Client

_NEWEST_EVENTS = 50


def describe_workload(client: "Client", workload: Item) -> None:
    namespace, name = cells.identity(workload)
    print_fields(_summary(workload) | _settings(workload) | _times(workload))
    print_section(
        "Pod sets",
        ["NAME", "COUNT", "MIN", "ADMITTED", "GIVEN BACK", "REQUESTS", "FLAVORS", "NODE SELECTOR", "TOLERATES"],
        (_pod_set(workload, each) for each in workload["podSets"]),
    )
    print_commands(workload)
    pipelines.print_dependencies(client, workload)
    print_section(
        "Pods",
        ["RANK", "POD SET", "NODE", "STATE", "EXIT CODE", "MESSAGE"],
        (
            [each[field] for field in ("rank", "podSet", "node", "state", "exitCode", "message")]
            for each in workload.get("pods", ())
        ),
    )
    if workload.get("attempts") and "command" in workload["podSets"][0]:
        describe_measurements(client.measurements(name, namespace=namespace))
    print_section(
        "Placement rules",
        ["POD SET", "TOPOLOGY", "NODE", "MIN AVAILABILITY", "LABELS", "AFFINITY", "ANTI-AFFINITY"],
        (row for row in map(_rules, workload["podSets"]) if any(row[1:])),
    )
    print_section("Nodes", ["VARIANT", "POD SET", "NODE", "PODS", "DOMAIN"], _nodes(workload))
    print_section(
        "Failing nodes",
        ["NODE", "REASON", "POD SETS", "COUNTS AS STOPPED"],
        (
            [node, each["reason"], ",".join(each["podSets"]), moment(each["stopsAt"])]
            for node, each in (cells.at("admission", "failingNodes")(workload) or {}).items()
        ),
    )
    print_section(
        "Variants",
        ["NAME", "STATE", "FLAVORS", "RESERVATION", "NOTE"],
        (
            [each["name"], each["state"], cells.flavors(each) or each["flavor"], each["reservation"], _remark(each)]
            for each in workload["variants"]
        ),
    )
    print_section("Checks", ["VARIANT", "CHECK", "STATE", "DEADLINE", "OUTPUT", "MESSAGE"], _checks(workload))
    if workload["state"] in (State.PENDING, State.QUOTA_RESERVED, State.INACTIVE):
        with suppress(Forbidden):  # A checker may read workloads, but not explanations.
            explanation = client.explain(name, namespace=namespace)
            say()
            say(f"Why it waits{position_text(explanation) if explanation.position else ''}:")
            print_estimate(explanation, "  ")
            print_reasons(explanation, "  ")
    history = client.history(name, namespace=namespace, limit=_NEWEST_EVENTS)
    print_section(
        f"History (the last {_NEWEST_EVENTS} events)" if len(history) == _NEWEST_EVENTS else "History",
        ["TIME", *EVENT_HEADINGS],
        ([cells.clock(each["time"]), *event_row(each)] for each in history),
    )


def print_commands(workload: Item) -> None:
    print_section(
        "Commands",
        ["POD SET", "FOLDER", "VARIABLES", "COMMAND"],
        (
            # The values may be secrets, and this output gets pasted. `get -o yaml` has them.
            [each["name"], each.get("workingDir"), ",".join(each.get("env", ())), shlex.join(each["command"])]
            for each in workload["podSets"]
            if "command" in each
        ),
    )


def _summary(workload: Item) -> dict[str, object]:
    reason = None if workload["reason"] == workload["state"] else workload["reason"]
    return {
        "Name": workload["name"],
        "Namespace": workload["namespace"],
        "Owner": workload["owner"],
        "Labels": assignments(workload["labels"]),
        "Queue": f"{workload['queue']} (ClusterQueue {workload['clusterQueue']})",
        "Instance of": workload.get("systemWorkload"),
        "Element of": (element := workload.get("element")) and f"array {element['array']}, index {element['index']}",
        "Priority": workload["priority"],
        "Aged priority": cells.aged_priority(workload),
        "Priority class": workload.get("priorityClass"),
        "State": workload["state"],
        "Outcome": workload["outcome"],
        "Exit code": workload["exitCode"],
        "Reason": reason,
        "Message": workload["message"],
        "Attempt": cells.at("admission", "attempt")(workload) or workload.get("attempts") or None,
        "Runner": workload["runner"],
        "In Kubernetes": (job := workload.get("job")) and f"{job['kind']} {job['namespace']}/{job['name']}",
        "Stopped by": workload["stoppedBy"],
        "Pinned to": workload["pinnedVariant"],
        "Evictions": workload["evictions"],
        "Retries": pipelines.retry_policy(workload),
    }


def _settings(workload: Item) -> dict[str, object]:
    def seconds(field: str) -> str | None:
        return f"{workload[field]}s" if field in workload else None

    lease = seconds("leaseSeconds")
    return {
        "Allowed flavors": ",".join(workload.get("allowedFlavors") or ()),
        "Protected": "from anti-affinity repair" if workload.get("protected") else None,
        "Lease": lease and f"{lease}, then {workload.get('onLeaseExpiry', 'Deactivate')}",
        "Grace period": seconds("gracePeriodSeconds"),
        "Time limit": seconds("maximumExecutionTimeSeconds"),
    }


def _times(workload: Item) -> dict[str, object]:
    admission, eviction = workload["admission"] or {}, workload["eviction"] or {}
    return {
        "Created": moment(workload["createdAt"]),
        "Not before": moment(workload.get("notBefore")),
        "Admitted": moment(workload["admittedAt"]),
        "Checkpointed": moment(workload["checkpointedAt"]),
        "Finished": moment(workload["finishedAt"]),
        "Ready by": moment(admission.get("readyBy")),
        "Preemptible from": moment(admission.get("protectedUntil")),
        "Time is up": moment(admission.get("endsAt")),
        "Lease expires": moment(workload["leaseExpiresAt"]),
        "Grace ends": moment(workload["graceEndsAt"]),
        "Waits for its runner until": moment(eviction["quotaHeldUntil"] if eviction.get("awaitsRunner") else None),
        "Waits again": moment(workload["requeueAt"]),
    }


def _pod_set(workload: Item, pod_set: Item) -> Sequence[object]:
    admitted = cells.at("admission", "podSets", pod_set["name"])(workload) or {}
    return [
        pod_set["name"],
        pod_set["count"],
        pod_set.get("minCount"),
        admitted.get("count"),
        workload["reclaimablePods"].get(pod_set["name"]),
        assignments(pod_set["requests"]),
        ",".join(dict.fromkeys(admitted.get("flavors", {}).values())),
        assignments(pod_set.get("nodeSelector")),
        ",".join(each.get("key") or "*" for each in pod_set.get("tolerations") or ()),
    ]


def _rules(pod_set: Item) -> Sequence[object]:
    return [
        pod_set["name"],
        cells.topology_request(pod_set),
        pod_set.get("nodeName"),
        pod_set.get("minAvailability"),
        assignments(pod_set.get("labels")),
        cells.pod_terms(cells.at("affinity", "podAffinity")(pod_set)),
        cells.pod_terms(cells.at("affinity", "podAntiAffinity")(pod_set)),
    ]


def _nodes(workload: Item) -> Iterator[Sequence[object]]:
    for variant in workload["variants"]:
        name = variant["name"] if len(workload["variants"]) > 1 else None
        for pod_set, held in variant["podSets"].items():
            for node, pods in sorted(held.get("nodes", {}).items()):
                yield [name, pod_set, node, pods, assignments(held.get("domain"))]


def _remark(variant: Item) -> str | None:
    if variant.get("rejected"):
        return "rejected by a check"
    return f"not before {moment(variant['notBefore'])}" if variant.get("notBefore") else None


def _checks(workload: Item) -> Iterator[Sequence[object]]:
    admission = workload["admission"] or {}
    for variant in workload["variants"]:
        outputs = admission["outputs"] if admission.get("variant") == variant["name"] else {}
        for check in variant["checks"]:
            output = json.dumps(outputs[check["name"]], ensure_ascii=False) if check["name"] in outputs else None
            deadline = moment(check.get("deadline"))
            yield [variant["name"], check["name"], check["state"], deadline, output, check.get("message")]
