"""Keeps a round from lending quota that its owner would reclaim in the next rounds.

A queue gets one grant a round. Borrowers would take the rest of its nominal quota meanwhile, and be evicted for it
before they had started.
"""

from queueing.scheduling.plan import Plan
from queueing.scheduling.quota.usage import Usage


class NextInLine:
    """The usage once the queues that this round has served have also admitted the work of the same shape behind."""

    def __init__(self) -> None:
        self._usage: Usage | None = None

    def needs_quota_of(self, plan: Plan) -> bool:
        return plan.height > 0 and self._usage is not None and not self._usage.fits(plan.queue, plan.demand)

    def note_grant(self, plan: Plan, usage: Usage) -> None:
        """`usage` counts the grant already."""
        if self._usage is not None:
            self._usage.add(plan.queue, plan.demand)
        if followers := _followers(plan, usage):
            self._usage = self._usage or usage.copy()
            self._usage.add(plan.queue, plan.demand, followers)


def _followers(plan: Plan, usage: Usage) -> int:
    """Returns how many more of the head's shape may be waiting, and could reclaim their quota."""
    queue, shape = plan.queue, plan.head.shape
    if plan.height or queue.parent is None or queue.queue is None or queue.queue.preemption.reclaim != "Any":
        return 0
    used = usage.of(queue)
    room = min(((queue.nominal.get(pair, 0) - used[pair]) // amount for pair, amount in plan.needs.items()), default=0)
    return max(0, min(room, shape.members - 1) if shape.complete else room)
