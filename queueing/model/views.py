"""A workload as the API shows it."""

from typing import Any

from queueing.model.config.catalog import Catalog
from queueing.model.record import Record
from queueing.model.workload import Assignment, Check, Eviction, PodSetAssignment, Variant, Workload

View = dict[str, Any]


def workload_view(record: Record, catalog: Catalog) -> View:
    workload, run = record.workload, record.workload.run
    running = workload.running
    return {
        "namespace": workload.namespace,
        "name": workload.name,
        **record.document,
        "priority": workload.priority,
        "labels": record.labels,
        "active": workload.active,
        "uid": workload.uid,
        "owner": workload.owner,
        "clusterQueue": workload.cluster_queue,
        "state": workload.state,
        "reason": workload.reason,
        "message": workload.message,
        "outcome": workload.outcome,
        "evictions": workload.evictions,
        "createdAt": workload.created_at,
        "admittedAt": workload.admitted_at,
        "finishedAt": workload.finished_at,
        "pinnedVariant": workload.pinned_variant,
        "pinnedFlavor": workload.pinned_flavor,
        "admission": running and _admission(workload, running, catalog),
        "variants": [_variant(variant, workload.priority) for variant in workload.variants],
        "runner": run.runner,
        "ready": run.ready,
        "leaseExpiresAt": record.lease_expires_at if running else None,
        "graceEndsAt": run.eviction and run.eviction.grace_ends_at,
        "eviction": run.eviction and _eviction(run.eviction),
        "stoppedBy": run.stopped_by,
        "requeueAt": run.requeue_at,
        "requeues": run.requeues,
        "reclaimablePods": run.reclaimable_pods,
        "executionSeconds": round(max(0, run.execution_seconds), 3),
    }


def assignment_view(assignment: Assignment, catalog: Catalog) -> View:
    def node_labels(pod_set: PodSetAssignment) -> dict[str, str]:
        flavors = map(catalog.flavor, dict.fromkeys(pod_set.flavors.values()))
        return {key: value for flavor in flavors for key, value in flavor.node_labels.items()}

    return {
        name: {"count": pod_set.count, "flavors": pod_set.flavors, "nodeLabels": node_labels(pod_set)}
        | ({"nodes": pod_set.nodes} if pod_set.nodes else {})
        | ({"domain": pod_set.domain} if pod_set.domain else {})
        for name, pod_set in assignment.items()
    }


def _admission(workload: Workload, variant: Variant, catalog: Catalog) -> View:
    return {
        "attempt": workload.attempt,
        "variant": variant.name,
        "outputs": {name: check.output for name, check in variant.checks.items() if check.output is not None},
        "podSets": assignment_view(variant.assignment, catalog),
        "endsAt": workload.run.must_end_by,
        "readyBy": workload.run.ready_by,
        "protectedUntil": workload.run.protected_until,
        "failingNodes": {
            node: {"reason": each.reason, "podSets": each.pod_sets, "stopsAt": each.stops_at}
            for node, each in workload.run.failing_nodes.items()
        },
    }


def _eviction(eviction: Eviction) -> View:
    return {
        "gracePeriodSeconds": eviction.grace_seconds,
        "awaitsRunner": eviction.unheard_until is not None,
        "quotaHeldUntil": eviction.quota_held_until,
    }


def _variant(variant: Variant, priority: int) -> View:
    view: View = {
        "name": variant.name,
        "flavor": variant.flavor,
        "state": variant.state,
        "reservation": variant.reservation,
        "checks": [_check(name, check) for name, check in variant.checks.items()],
        "podSets": variant.assignment,
    }
    if variant.rejected:
        view["rejected"] = True
    if variant.priority > priority:
        view["agedPriority"] = variant.priority
    if variant.not_before:
        view["notBefore"] = variant.not_before
    return view


def _check(name: str, check: Check) -> View:
    optional = {"message": check.message, "deadline": check.deadline}
    return {"name": name, "state": check.state} | {key: value for key, value in optional.items() if value}
