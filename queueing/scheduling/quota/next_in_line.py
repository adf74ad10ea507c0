"""Keeps a round from lending quota that its owner would reclaim in the next rounds.

A queue gets one grant a round. Borrowers would take the rest of its nominal quota meanwhile, and be evicted for it
before they had started.
"""

from queueing.model.amounts import Pair
from queueing.scheduling.plan import Plan
from queueing.scheduling.quota.tree import QuotaNode
from queueing.scheduling.quota.usage import Usage


class NextInLine:
    """The usage once the queues that this round has served have also admitted the work of the same shape behind."""

    def __init__(self) -> None:
        self._usage: Usage | None = None
        self._put_off: set[tuple[QuotaNode, Pair]] = set()
        """What the borrowers that wait for the next round need, each with the root of its tree."""

    def puts_off(self, plan: Plan) -> bool:
        """Whether the plan borrows what an owner's next workloads need. It remembers that."""
        if not plan.height or self._usage is None or self._usage.fits(plan.queue, plan.demand):
            return False
        self._put_off.update((plan.queue.root, pair) for pair in plan.needs)
        return True

    def would_overtake(self, plan: Plan) -> bool:
        """Whether it borrows what one that was put off needs. That one may yet fit, if the owner has less waiting."""
        if not (plan.height and self._put_off):
            return False
        return any((plan.queue.root, pair) in self._put_off for pair in plan.needs)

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
