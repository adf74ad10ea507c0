"""Works out the objects that start an attempt: a dispatched Job, and any Job with its flavors in its templates."""

from hashlib import sha256
from typing import Any

from queueing.bridge.jobs import Job, Origin, State, annotate, set_finalizer
from queueing.bridge.paths import copy_of, set_at, value_at
from queueing.manifests.workloads.annotations import QUEUE
from queueing.model.kubernetes import ORIGIN, STATE, STATUS
from queueing.schemas import BridgeWorkload, Json

_LONGEST_NAME = 63
"""A Job's name is also a label of its pods."""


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
    for path, value in job.kind.changes_to_start(job.body, job.pod_sets, workload):
        if value != (before := value_at(job.body, *path)):
            original.append((list(path), before))
            set_at(body, path, value)
    set_at(body, job.kind.suspend, False)
    set_finalizer(body, True)
    annotate(body, STATE, State(workload.uid, workload.digest, workload.attempt, original, job.state.edits))
    where = f" on {', '.join(workload.flavors)}" if workload.flavors else ""
    annotate(body, STATUS, f"Workload {workload.namespace}/{workload.name} is admitted{where}.")
    return body


def _shortened(name: str) -> str:
    if len(name) <= _LONGEST_NAME:
        return name
    return f"{name[:46].rstrip('.-')}-{sha256(name.encode()).hexdigest()[:8]}"
