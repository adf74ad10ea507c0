"""Limits how long a preemptor waits for the victims of another team.

The limit is that of the preemptor's queue, so a borrower cannot raise it. It also holds for a workload that was
already Evicting for another reason.
"""

from itertools import chain

from queueing.model.config.rules import RECLAIM_SECONDS
from queueing.model.lifecycle import grace
from queueing.model.lifecycle.concurrent_admission import reconcile
from queueing.model.workload import Workload
from queueing.scheduling.group_state import GroupState
from queueing.scheduling.holders import Holder
from queueing.scheduling.pass_state import PassState
from queueing.scheduling.snapshot import Preemptor


def limit_waits(state: PassState) -> None:
    """Shortens the grace period of each leaving holder that a preemptor would wait for too long."""
    group = state.group
    for name, preemptor in group.preemptors.items():
        waiting = group.workloads[preemptor.workload_id]
        slow: list[tuple[Holder, tuple[int, int]]] = []
        prompt: list[Holder] = []
        for holder in chain.from_iterable(group.holders.leaving.values()):
            limits, eviction = _limits(group, waiting, holder.workload), holder.workload.run.eviction
            if limits and eviction and grace.could_outlast(group.journal, eviction, *limits):
                slow.append((holder, limits))
            else:
                prompt.append(holder)
        if not slow:
            continue
        needs_quota = not _fits_without(group, name, preemptor, prompt)
        for holder, limits in slow:
            is_own_victim = (eviction := holder.workload.run.eviction) and eviction.preemptor == waiting.identity
            has_its_quota = needs_quota and _shares_quota(group, name, preemptor, holder)
            if is_own_victim or has_its_quota or _shares_nodes(preemptor, holder):
                grace.shorten(group.journal, holder.workload, *limits)
                reconcile(group.journal, holder.workload)
                state.track(holder.workload)


def _limits(group: GroupState, waiting: Workload, victim: Workload) -> tuple[int, int] | None:
    """Returns the longest grace period and the longest wait, or None if both have the same queue and owner."""
    cap = group.catalog.queue(waiting.cluster_queue).max_submitter_grace_period_seconds
    wait = max(RECLAIM_SECONDS, cap or 0)
    if waiting.cluster_queue != victim.cluster_queue:
        return wait if cap is None else cap, wait
    # Within one queue, submission has applied the cap already, and only admins are above it.
    return None if (waiting.namespace, waiting.owner) == (victim.namespace, victim.owner) else (wait, wait)


def _fits_without(group: GroupState, queue: str, preemptor: Preemptor, gone: list[Holder]) -> bool:
    usage = group.held.copy()
    for holder in gone:
        usage.remove(holder.queue, holder.usage)
    for other, claim in group.preemptors.items():
        if other != queue:
            usage.add(group.forest.queues[other], claim.demand)
    return usage.fits(group.forest.queues[queue], preemptor.demand)


def _shares_quota(group: GroupState, queue: str, preemptor: Preemptor, holder: Holder) -> bool:
    is_in_tree = holder.queue.path[-1] is group.forest.queues[queue].path[-1]
    return is_in_tree and not preemptor.demand.keys().isdisjoint(holder.usage)


def _shares_nodes(preemptor: Preemptor, holder: Holder) -> bool:
    wanted = {node for each in preemptor.placed.values() for node in each.nodes}
    return any(not wanted.isdisjoint(each.nodes) for each in holder.variant.assignment.values())
