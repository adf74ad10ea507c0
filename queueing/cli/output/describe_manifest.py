"""Prints `queueing describe` for every kind but Workload: queues, cohorts, budgets, nodes and so on."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from queueing.cli.kinds import (
    BUDGETS,
    CLUSTER_QUEUES,
    COHORTS,
    LOCAL_QUEUES,
    MAINTENANCE_WINDOWS,
    NODES,
    SYSTEM_WORKLOADS,
    Kind,
)
from queueing.cli.output import cells, maintenance
from queueing.cli.output.cells import Item, assignments, at, moment
from queueing.cli.output.objects import PENDING_HEADINGS, pending_row
from queueing.cli.output.terminal import as_yaml, print_fields, print_section, say
from queueing.model.quantity import to_quantity, to_units

if TYPE_CHECKING:
    from queueing.client import Client

_PENDING_SHOWN = 10
_ENVELOPE = ("apiVersion", "kind", "metadata", "status")
_MAX_INSTANCES = 100
_INSTANCE_LABEL = "queueing/system-workload"


def describe_manifest(client: "Client", kind: Kind, manifest: Item) -> None:
    namespace, name = cells.identity(manifest)
    status = manifest.get("status") or {}
    print_fields(
        {
            "Name": name,
            "Namespace": namespace if kind.namespaced else None,
            "Kind": kind.name,
            "Labels": assignments(cells.labels(manifest)),
            "Annotations": assignments(at("metadata", "annotations")(manifest)),
            "Status": ". ".join(each["message"] for each in status.get("conditions", ())),
            "Workloads": _counts(status),
            "Reservation": cells.reservation(manifest),
            "Past use": assignments(at("consumedResources")(cells.past_use(manifest))),
            "Weighted use": cells.weighted_usage(manifest),
            "Period start": moment(status.get("periodStart")),
            "Period end": moment(status.get("periodEnd")),
        }
    )
    print_section(
        "Quota",
        ["FLAVOR", "RESOURCE", "NOMINAL", "RESERVED", "ADMITTED", "BORROWED", "BORROWING LIMIT", "LENDING LIMIT"],
        _quota(manifest),
    )
    if kind is CLUSTER_QUEUES:
        queues = [each for each in client.list_objects(LOCAL_QUEUES.plural) if each["spec"]["clusterQueue"] == name]
        print_section(
            "Local queues",
            ["NAMESPACE", "NAME", "STATUS", "WORKLOADS", "WEIGHTED USE"],
            map(_local_queue, queues),
        )
        print_section(
            "Next in line", PENDING_HEADINGS, map(pending_row, client.pending(cluster_queue=name, limit=_PENDING_SHOWN))
        )
    elif kind is LOCAL_QUEUES and status.get("pendingWorkloads"):
        line = client.pending(queue=name, namespace=namespace, limit=_PENDING_SHOWN)
        print_section("Next in line", PENDING_HEADINGS, map(pending_row, line))
    elif kind is COHORTS:
        print_section("Members", ["KIND", "NAME"], _members(client, name))
    elif kind is BUDGETS:
        print_section("Hours", ["RESOURCE", "FLAVOR", "LIMIT", "SPENT", "HELD", "LEFT"], map(_limit, status["limits"]))
    _print_settings(manifest)


def _local_queue(queue: Item) -> Sequence[object]:
    summary = cells.queue_status(queue), _counts(queue["status"]), cells.weighted_usage(queue)
    return [*cells.identity(queue), *summary]


def _limit(limit: Item) -> Sequence[object]:
    amounts = (limit[field] for field in ("hours", "spentHours", "heldHours", "leftHours"))
    return [limit["resource"], limit["flavor"], *(cells.hours(limit["resource"], each) for each in amounts)]


def _counts(status: Item) -> str | None:
    if "pendingWorkloads" not in status:
        return None
    checking = status["reservingWorkloads"] - status["admittedWorkloads"]
    counts = f"{status['pendingWorkloads']} pending, {status['admittedWorkloads']} admitted"
    return counts + (f", {checking} waiting for checks" if checking else "")


def _quota(manifest: Item) -> Iterator[Sequence[object]]:
    def by_pair(flavors: Sequence[Item] | None) -> dict[tuple[str, str], Item]:
        return {(flavor["name"], each["name"]): each for flavor in flavors or () for each in flavor["resources"]}

    quotas = by_pair([each for group in at("spec", "resourceGroups")(manifest) or () for each in group["flavors"]])
    reserved, admitted = (by_pair(at("status", field)(manifest)) for field in ("flavorsReservation", "flavorsUsage"))
    # Work may still hold quota on a flavor that has left the queue.
    for pair in quotas | reserved:
        quota, held = quotas.get(pair, {}), reserved.get(pair, {})
        used = held.get("total"), admitted.get(pair, {}).get("total"), held.get("borrowed")
        yield [*pair, quota.get("nominalQuota"), *used, quota.get("borrowingLimit"), quota.get("lendingLimit")]


def _members(client: "Client", cohort: str) -> Iterator[Sequence[object]]:
    for kind, field in ((COHORTS, "parentName"), (CLUSTER_QUEUES, "cohortName")):
        for each in client.list_objects(kind.plural):
            if at("spec", field)(each) == cohort:
                yield [kind.name, cells.identity(each)[1]]


def _print_settings(manifest: Item) -> None:
    """Prints as YAML the fields that no table has shown, so that a new field needs no change here."""
    settings = {field: value for field, value in manifest.items() if field not in _ENVELOPE}
    settings |= settings.pop("spec", None) or {}
    for shown in ("resourceGroups", "limits"):
        settings.pop(shown, None)
    if settings:
        say()
        say("Settings:")
        for line in as_yaml(settings).splitlines():
            say(f"  {line}")


def describe_node(client: "Client", node: Item) -> None:
    name = cells.identity(node)[1]
    if "workloads" not in node["status"] and node["status"]["pods"]:  # A node from a list lacks its workloads.
        node = client.get_object(NODES.plural, name)
    status = node["status"]
    print_fields(
        {
            "Name": name,
            "Kind": NODES.name,
            "Labels": assignments(cells.labels(node)),
            "Status": cells.node_status(node),
            "Taints": cells.taints(at("spec", "taints")(node)),
            "Availability": cells.availability(node),
            "Flavors": ",".join(status["flavors"]) or "none, so nothing is placed on it",
            "Pods": cells.node_pods(node),
            **_agent(node),
        }
    )
    print_section("Resources", ["RESOURCE", "ALLOCATABLE", "ALLOCATED", "FREE"], _resources(status))
    workloads = status.get("workloads", ())
    print_section(
        "Workloads",
        ["NAMESPACE", "NAME", "VARIANT", "STATE", "PRIORITY", "PODS", "ALLOCATED", "INSTANCE OF"],
        map(_occupant, workloads),
    )
    if others := status["pods"] - sum(sum(each["podSets"].values()) for each in workloads):
        say()
        say(f"Pods of workloads that are not listed: {others:,}")


def _agent(node: Item) -> dict[str, object]:
    if not (agent := node["status"].get("agent")):
        return {}
    return {
        "Agent": f"version {agent['version'] or 'unknown'}",
        "Namespaces": cells.agent_namespaces(node),
        "Limits": "enforced" if agent["limitsEnforced"] else "not enforced, so pods can use more than they request",
        "Problem": agent.get("problem"),
        "Silent since": moment(agent.get("silentSince")),
    }


def _resources(status: Item) -> Iterator[Sequence[object]]:
    allocatable = status.get("allocatable", {})
    for resource, allocated in status["allocated"].items():
        if resource != "pods" or resource in allocatable:
            has = allocatable.get(resource, "0")
            free = max(0, to_units(resource, has) - to_units(resource, allocated))
            yield [resource, has, allocated, to_quantity(resource, free)]


def _occupant(each: Item) -> Sequence[object]:
    return [
        each["namespace"],
        each["name"],
        None if each["variant"] == "default" else each["variant"],
        each["state"],
        each["priority"],
        assignments(each["podSets"]),
        assignments({resource: amount for resource, amount in each["allocated"].items() if resource != "pods"}),
        each["systemWorkload"],
    ]


def describe_maintenance_window(client: "Client", window: Item) -> None:
    name = cells.identity(window)[1]
    if "nodeNames" not in window["status"]:  # A window from a list lacks its nodes and workloads.
        window = client.get_object(MAINTENANCE_WINDOWS.plural, name)
    spec, status = window["spec"], window["status"]
    unnamed, lead = status["nodes"] - len(status["nodeNames"]), spec.get("leadTimeSeconds")
    kept_out = "kept out until the end" if lead is None else f"kept out from {lead:,} s before the start"
    print_fields(
        {
            "Name": name,
            "Kind": MAINTENANCE_WINDOWS.name,
            "Labels": assignments(cells.labels(window)),
            "Annotations": assignments(at("metadata", "annotations")(window)),
            "Phase": status["phase"],
            "Start": moment(spec["start"]),
            "End": moment(spec["end"]),
            "Closes": maintenance.closes(window),
            "Nodes": ",".join(status["nodeNames"]) + (f",+{unnamed}" if unnamed else ""),
            "Flavors": ",".join(status["flavors"]),
            "Work without a limit": kept_out if status["phase"] == "Scheduled" else None,
            "Workloads there": f"{status['workloads']:,}, of which {status['toEvict']:,} will be evicted",
        }
    )
    listed = status["firstToEvict"]
    print_section(
        f"To evict (the first {len(listed)})" if len(listed) < status["toEvict"] else "To evict",
        ["NAMESPACE", "NAME"],
        ([each["namespace"], each["name"]] for each in listed),
    )


def describe_system_workload(client: "Client", manifest: Item) -> None:
    (namespace, name), status = cells.identity(manifest), manifest["status"]
    print_fields(
        {
            "Name": name,
            "Namespace": namespace,
            "Kind": SYSTEM_WORKLOADS.name,
            "Labels": assignments(cells.labels(manifest)),
            "Annotations": assignments(at("metadata", "annotations")(manifest)),
            "Version": status["version"],
            "Stable version": status["stableVersion"],
            "Reverted from": status["revertedFrom"],
            "Reverted to": status["revertedTo"],
            "Undo goes to": status["undoTo"],
            "State": cells.rollout_state(status),
            "Message": status["message"],
            "Started": moment(status["startedAt"]),
            "Promoted": moment(status["promotedAt"]),
            "Deadline": moment(status["deadlineAt"]),
            "Finished": moment(status["finishedAt"]),
        }
    )
    print_section(
        "Pod sets",
        ["NAME", "DESIRED", "UPDATED", "HEALTHY", "OUTDATED", "CANARIES", "FULL NODES"],
        (_pod_set(pod_set, counts) for pod_set, counts in status["podSets"].items()),
    )
    instances, more = client.workload_page(
        namespace=namespace, label_selector=f"{_INSTANCE_LABEL}={name}", limit=_MAX_INSTANCES
    )
    print_section(
        f"Instances (the first {_MAX_INSTANCES})" if more else "Instances",
        ["NAME", "NODE", "VERSION", "STATE", "READY"],
        map(_instance, instances),
    )
    _print_settings(manifest)


def _pod_set(name: str, counts: Item) -> Sequence[object]:
    unnamed = counts["full"] - len(counts["fullNodes"])
    return [
        name,
        *(counts[field] for field in ("desiredTotal", "updated", "healthy", "outdated")),
        cells.canaries(counts),
        ",".join(counts["fullNodes"]) + (f",+{unnamed}" if unnamed else ""),
    ]


def _instance(workload: Item) -> Sequence[object]:
    return [
        workload["name"],
        workload["podSets"][0].get("nodeName"),
        workload["labels"].get("queueing/version"),
        cells.state(workload),
        "yes" if workload["ready"] else "no",
    ]
