"""Enforces the `maxPendingWorkloads` of ClusterQueues and LocalQueues on new submissions, and on edits that move one.

Inactive workloads count too, or they could be submitted inactive and then activated. The count is taken under a lock,
so submissions never exceed a cap. Evictions and a lowered cap can, since neither may drop work.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from queueing.model.config.catalog import Catalog
from queueing.model.config.manifest import Key
from queueing.model.errors import QueueFull
from queueing.model.workload import Workload
from queueing.store import locks
from queueing.store.transaction import Transaction
from queueing.store.workloads import records


class _Cap(NamedTuple):
    queue: Key
    most: int


def over_pending_limit(
    transaction: Transaction, arrivals: Sequence[Workload], *, exact: bool = True
) -> dict[int, QueueFull | None]:
    """Returns the ids of the workloads that must not be inserted, each with its error.

    The error is None if the name is taken, since a repeat needs no room. Queues without a limit cost no statement.
    Unless `exact`, the count is taken without the lock.
    """
    caps = {each.id: found for each in arrivals if (found := list(_caps(transaction.catalog, each)))}
    if not caps:
        return {}
    capped = [each for each in arrivals if each.id in caps]
    if exact:
        locks.lock_capped_queues(transaction, {each.cluster_queue for each in capped})
    taken = set(records.find(transaction, [(each.namespace, each.name) for each in capped]))
    room: dict[_Cap, int] = {}
    skipped: dict[int, QueueFull | None] = {}
    for workload in arrivals:
        own = caps.get(workload.id, [])
        if (name := (workload.namespace, workload.name)) in taken:
            skipped[workload.id] = None
            continue
        for cap in own:
            if cap not in room:
                local = (workload.namespace, workload.queue) if cap.queue.namespace else None
                room[cap] = cap.most - records.count_pending(transaction, workload.cluster_queue, local, cap.most)
        if full := next((cap for cap in own if room[cap] <= 0), None):
            skipped[workload.id] = QueueFull(
                f"{workload}: {full.queue} is full: its maxPendingWorkloads is {full.most:,}, and that many are "
                "Pending or Inactive; submit it again once some have started or been finished",
                field="maxPendingWorkloads",
            )
            continue
        taken.add(name)
        for cap in own:
            room[cap] -= 1
    return skipped


def lock_for_move(transaction: Transaction, namespace: str, queue: str) -> None:
    """Takes the lock that `check_move` needs. It goes before the workload's."""
    if local := transaction.catalog.local_queue(namespace, queue):
        locks.lock_capped_queues(transaction, [local.cluster_queue])


def check_move(transaction: Transaction, moved: Workload, former_cluster_queue: str) -> None:
    """Raises QueueFull if the workload's new queue has no room. Call it before the move is stored."""
    for cap in _caps(transaction.catalog, moved):
        local = (moved.namespace, moved.queue) if cap.queue.namespace else None
        is_new_there = local is not None or moved.cluster_queue != former_cluster_queue
        if is_new_there and records.count_pending(transaction, moved.cluster_queue, local, cap.most) >= cap.most:
            raise QueueFull(
                f"{moved}: {cap.queue} is full: its maxPendingWorkloads is {cap.most:,}, and that many are Pending or "
                "Inactive; move it once some have started or been finished",
                field="maxPendingWorkloads",
            )


def _caps(catalog: Catalog, workload: Workload) -> Iterator[_Cap]:
    local = catalog.local_queue(workload.namespace, workload.queue)
    if local and local.max_pending_workloads is not None:
        yield _Cap(Key("LocalQueue", workload.namespace, workload.queue), local.max_pending_workloads)
    if (most := catalog.queue(workload.cluster_queue).max_pending_workloads) is not None:
        yield _Cap(Key("ClusterQueue", "", workload.cluster_queue), most)
