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
    one_of_each = {(each.namespace, each.queue): each for each in arrivals}
    if not (limited := {queue for queue, each in one_of_each.items() if any(_caps(transaction.catalog, each))}):
        return {}
    capped = [each for each in arrivals if (each.namespace, each.queue) in limited]
    room = PendingRoom(transaction, capped, exact=exact)
    taken = set(records.find(transaction, [(each.namespace, each.name) for each in capped]))
    skipped: dict[int, QueueFull | None] = {}
    for workload in arrivals:
        if (name := (workload.namespace, workload.name)) in taken:
            skipped[workload.id] = None
        elif full := room.take(workload, 1):
            skipped[workload.id] = full
        else:
            taken.add(name)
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


class PendingRoom:
    """The room that the workloads' queues have left. Unless `exact`, it is counted without the lock."""

    def __init__(self, transaction: Transaction, workloads: Sequence[Workload], *, exact: bool = True) -> None:
        self._transaction = transaction
        self._left: dict[_Cap, int] = {}
        capped = {each.cluster_queue for each in workloads if any(_caps(transaction.catalog, each))}
        if exact and capped:
            locks.lock_capped_queues(transaction, capped)

    def take(self, workload: Workload, count: int) -> QueueFull | None:
        """Takes room for that many such workloads, or none and returns the error."""
        caps = list(_caps(self._transaction.catalog, workload))
        for cap in caps:
            if cap not in self._left:
                local = (workload.namespace, workload.queue) if cap.queue.namespace else None
                used = records.count_pending(self._transaction, workload.cluster_queue, local, cap.most)
                self._left[cap] = cap.most - used
            if count > (left := self._left[cap]):
                others = (
                    "that many are"
                    if left <= 0
                    else f"{count:,} more do not fit beside the {cap.most - left:,} that are"
                )
                return QueueFull(
                    f"{workload}: {cap.queue} is full: its maxPendingWorkloads is {cap.most:,}, and {others} "
                    "Pending or Inactive; submit it again once some have started or been finished",
                    field="maxPendingWorkloads",
                )
        for cap in caps:
            self._left[cap] -= count
        return None


def _caps(catalog: Catalog, workload: Workload) -> Iterator[_Cap]:
    local = catalog.local_queue(workload.namespace, workload.queue)
    if local and local.max_pending_workloads is not None:
        yield _Cap(Key("LocalQueue", workload.namespace, workload.queue), local.max_pending_workloads)
    if (most := catalog.queue(workload.cluster_queue).max_pending_workloads) is not None:
        yield _Cap(Key("ClusterQueue", "", workload.cluster_queue), most)
