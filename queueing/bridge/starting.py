"""Works out the objects that start an attempt: a dispatched Job, and any Job with its flavors in its templates."""

from collections.abc import Iterator
from hashlib import sha256
from typing import Any

from queueing.bridge.jobs import Job, Origin, State, annotate, set_finalizer
from queueing.bridge.paths import Path, copy_of, set_at, value_at
from queueing.manifests.workloads.annotations import QUEUE
from queueing.model.config.rules import HOSTNAME
from queueing.model.kubernetes import ORIGIN, POD_LABEL, STATE, STATUS
from queueing.schemas import BridgePodSet, BridgeWorkload, Json

_LONGEST_NAME = 63
"""A Job's name is also a label of its pods."""
_TERMS = ("nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms")


def dispatched(workload: BridgeWorkload, namespace: str) -> Json:
    """Returns the Job to create. It is suspended, so one that a stale bridge creates runs nothing."""
    assert workload.manifest is not None and workload.attempt is not None
    body = copy_of(workload.manifest)
    body["metadata"] |= {"namespace": namespace, "name": _shortened(workload.name)}
    body["spec"]["suspend"] = True
    set_at(body, ("metadata", "labels", QUEUE), _shortened(workload.queue))
    annotate(body, ORIGIN, Origin(workload.name, workload.uid, workload.attempt))
    return body


def started(job: Job, workload: BridgeWorkload) -> Json:
    """Returns the Job unsuspended, with all that is needed to restore it."""
    assert workload.attempt is not None
    body, original = copy_of(job.body), list[tuple[list[str | int], Any]]()
    for path, value in _changes(job, workload):
        if value != (before := value_at(job.body, *path)):
            original.append((list(path), before))
            set_at(body, path, value)
    set_at(body, job.kind.suspend, False)
    set_finalizer(body, True)
    annotate(body, STATE, State(workload.uid, workload.digest, workload.attempt, original, job.state.edits))
    where = f" on {', '.join(workload.flavors)}" if workload.flavors else ""
    annotate(body, STATUS, f"Workload {workload.namespace}/{workload.name} is admitted{where}.")
    return body


def _changes(job: Job, workload: BridgeWorkload) -> Iterator[tuple[Path, Any]]:
    admitted = workload.pod_sets
    yield from job.kind.resized(job.body, {name: each.count for name, each in admitted.items()})
    for source in job.pod_sets:
        if source.path is not None:
            yield (*source.path, "metadata", "labels", POD_LABEL), workload.uid
            pod = value_at(job.body, *source.path, "spec")
            for field, value in _pod_changes(pod, admitted[source.name], job.kind.pins_nodes):
                yield (*source.path, "spec", field), value


def _pod_changes(pod: Json, admitted: BridgePodSet, pins_nodes: bool) -> Iterator[tuple[str, Any]]:
    if admitted.node_selector:
        yield "nodeSelector", (pod.get("nodeSelector") or {}) | admitted.node_selector
    if admitted.tolerations:
        own = pod.get("tolerations") or []
        yield "tolerations", own + [each for each in admitted.tolerations if each not in own]
    if admitted.hostnames and pins_nodes:
        affinity = copy_of(pod.get("affinity") or {})
        on_its_nodes = {"key": HOSTNAME, "operator": "In", "values": admitted.hostnames}
        # One term of several is enough for a node, so each must have the requirement.
        terms = value_at(affinity, *_TERMS) or [{}]
        set_at(
            affinity,
            _TERMS,
            [it | {"matchExpressions": [*it.get("matchExpressions", ()), on_its_nodes]} for it in terms],
        )
        yield "affinity", affinity


def _shortened(name: str) -> str:
    if len(name) <= _LONGEST_NAME:
        return name
    return f"{name[:46].rstrip('.-')}-{sha256(name.encode()).hexdigest()[:8]}"
