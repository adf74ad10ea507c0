"""Keeps what each node's agent was last told of its pods, so that a call reads only the workloads that have changed.

Every call still asks Postgres which workloads are on the node, and which version of each row is current. So what is
kept here is never trusted by itself, and threads need no lock for it.
"""

import time
from collections import defaultdict
from collections.abc import Container, Mapping
from datetime import UTC, datetime, timedelta
from sys import intern
from typing import NamedTuple

from msgspec import Struct

from queueing.model.fingerprint import fingerprint
from queueing.model.pods import GPU, SILENT_SECONDS, Rendezvous, pod_id
from queueing.model.workload import Workload
from queueing.store.agents import pods
from queueing.store.transaction import Transaction

_LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)


class PlacedPod(Struct, frozen=True, gc=False):
    """What stays the same for as long as the pod exists."""

    workload_id: int
    namespace: str
    name: str
    uid: str
    attempt: int
    rank: int
    owner: str
    queue: str
    cluster_queue: str
    node: str
    cpu: int
    memory: int
    gpus: int


class LivePod(Struct, frozen=True, gc=False):
    """The part of an answer that does not depend on the time."""

    id: str
    revision: str
    placed: PlacedPod
    action: str
    started: bool
    grace_seconds: int
    lease_seconds: int
    terminate_by: datetime | None
    kill_by: datetime | None
    rendezvous: Rendezvous | None


class Found(NamedTuple):
    on_node: dict[str, list[LivePod]]
    """Oldest first."""
    workloads: dict[int, Workload]
    """By id. It has the workload of every pod that its agent does not know."""


_OfNode = dict[int, tuple[str, tuple[LivePod, ...]]]
"""By workload, the version of its row and its pods on the node."""


class NodePods:
    def __init__(self) -> None:
        self._recent: dict[str, _OfNode] = {}
        self._earlier: dict[str, _OfNode] = {}
        self._recent_since = time.monotonic()

    def read(self, transaction: Transaction, known: Mapping[str, Container[str]]) -> Found:
        """`known` has, by node, the ids of the pods that its agent knows."""
        self._forget_silent_nodes()
        versions, wanted = pods.row_versions_on(transaction, known), defaultdict[int, list[str]](list)
        on_node: dict[str, _OfNode] = {}
        for node, current in versions.items():
            kept, on_node[node] = self._recent.get(node) or self._earlier.get(node) or {}, {}
            for id, version in current.items():
                if (last := kept.get(id)) and last[0] == version and all(pod.id in known[node] for pod in last[1]):
                    on_node[node][id] = last
                else:
                    on_node[node][id] = version, ()
                    wanted[id].append(node)
        workloads = {}
        # A workload may by now be newer than its version here. The next poll then reads it again.
        for workload in pods.running(transaction, list(wanted)):
            for node in wanted[workload.id]:
                live = _live_pods(workload, node)
                on_node[node][workload.id] = versions[node][workload.id], live
                if any(pod.id not in known[node] for pod in live):
                    workloads[workload.id] = workload
        self._recent.update(on_node)
        listed = {node: [pod for _, live in each.values() for pod in live] for node, each in on_node.items()}
        return Found(listed, workloads)

    def _forget_silent_nodes(self) -> None:
        if (now := time.monotonic()) - self._recent_since > SILENT_SECONDS:
            self._earlier, self._recent, self._recent_since = self._recent, {}, now


def placed_pod(workload: Workload, rank: int) -> PlacedPod:
    """The pod is of the latest attempt."""
    assert workload.run.pods is not None
    place = workload.run.pods.places[rank]
    requests = next((each.requests for each in workload.pod_sets if each.name == place.pod_set), {})
    return PlacedPod(
        workload_id=workload.id,
        namespace=intern(workload.namespace),
        name=workload.name,
        uid=workload.uid,
        attempt=workload.attempt,
        rank=rank,
        owner=intern(workload.owner),
        queue=intern(workload.queue),
        cluster_queue=intern(workload.cluster_queue),
        node=intern(place.node),
        cpu=requests.get("cpu", 0),
        memory=requests.get("memory", 0),
        gpus=requests.get(GPU, 0),
    )


def _live_pods(workload: Workload, node: str) -> tuple[LivePod, ...]:
    if (states := (run := workload.run).pods) is None:
        return ()
    action = "Stop" if run.eviction else "Run" if states.may_start else "Prepare"
    grace, lease = run.eviction.grace_seconds if run.eviction else workload.grace_seconds, workload.pod_lease_seconds
    failure = run.failing_nodes.get(node)
    deadlines = (
        run.eviction.quota_held_until if run.eviction else None,
        run.eviction.cutoff if run.eviction else None,
        run.must_end_by and run.must_end_by + timedelta(seconds=grace),
        (failure.stops_at or _LONG_AGO) if failure else None,
    )
    return tuple(
        LivePod(
            id=pod_id(workload.uid, workload.attempt, rank),
            revision=str(fingerprint((action, grace, lease, deadlines))),
            placed=placed_pod(workload, rank),
            action=action,
            started=rank in states.started,
            grace_seconds=grace,
            lease_seconds=lease,
            terminate_by=run.must_end_by,
            kill_by=min(filter(None, deadlines), default=None),
            rendezvous=states.rendezvous if states.may_start else None,
        )
        for rank in states.live_on(node)
    )
