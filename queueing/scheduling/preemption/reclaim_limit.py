"""Limits how long a preemptor waits for the victims of another team.

The limit is that of the preemptor's queue, so a borrower cannot raise it. It also holds for a workload that was
already Evicting for another reason.
"""

from queueing.model.config.rules import RECLAIM_SECONDS
from queueing.model.lifecycle import grace
from queueing.model.lifecycle.concurrent_admission import reconcile
from queueing.model.states import State
from queueing.model.workload import Workload
from queueing.scheduling.group_state import GroupState
from queueing.scheduling.pass_state import PassState


def limit_waits(state: PassState) -> None:
    """Shortens the grace period of each leaving holder that a preemptor would wait for too long."""
    group = state.group
    for waiting, holder in [(claim.workload, each) for claim in state.preemptors for each in claim.awaited.values()]:
        victim, eviction = holder.workload, holder.workload.run.eviction
        limits = _limits(group, waiting, victim) if holder.variant.state is State.EVICTING else None
        if limits and eviction and grace.could_outlast(group.journal, eviction, *limits):
            grace.shorten(group.journal, victim, *limits)
            reconcile(group.journal, victim)
            state.track(victim)


def _limits(group: GroupState, waiting: Workload, victim: Workload) -> tuple[int, int] | None:
    """Returns the longest grace period and the longest wait, or None if both have the same queue and owner."""
    cap = group.catalog.queue(waiting.cluster_queue).max_submitter_grace_period_seconds
    wait = max(RECLAIM_SECONDS, cap or 0)
    if waiting.cluster_queue != victim.cluster_queue:
        return wait if cap is None else cap, wait
    # Within one queue, submission has applied the cap already, and only admins are above it.
    return None if (waiting.namespace, waiting.owner) == (victim.namespace, victim.owner) else (wait, wait)
