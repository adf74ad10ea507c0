"""Lets a pass go on past a head whose quota a StrictFIFO queue holds back.

Such a head fits when it is planned and is refused in every round, so it is never parked. It would keep the other
variants of its race, its own claim, and all work behind it from their turns. So its plan is not chosen again until the
next wake, and in a BestEffortFIFO queue its shape leaves the line for as long. The shape is not stored as parked: no
wake follows when another workload becomes the StrictFIFO queue's head.
"""

from queueing.model.amounts import Pair
from queueing.scheduling.group_state import GroupState
from queueing.scheduling.plan import Plan
from queueing.scheduling.preemption.claims import Claim
from queueing.scheduling.queues.shapes import PendingVariant, Shape

MAX_PASSED_OVER = 64
"""The most shapes in a scheduling group. Every pass tries them again."""


class StalledHeads:
    def __init__(self, group: GroupState) -> None:
        self._group = group
        self._stalled: list[Plan] = []
        """The viable plans that were kept in line since the last progress."""
        self._held_back: set[tuple[Shape, frozenset[Pair]]] = set()
        self._passed_over: list[Shape] = []
        self.may_fit_now = False
        """A grant or a preemption has followed, which may change what is held back."""

    def is_held_back(self, plan: Plan) -> bool:
        return bool(self._held_back) and (plan.head.shape, frozenset(plan.demand)) in self._held_back

    def note_kept_in_line(self, plan: Plan) -> None:
        if self._group.claim_of(plan.head.workload) or self._may_leave_line(plan.head):
            self._stalled.append(plan)

    def note_round(self, changes: int, made_progress: bool) -> list[Claim]:
        """Returns the claims that need another turn, because progress may have ended what stalled them."""
        if changes and self._held_back:
            self.may_fit_now = True
        if not (made_progress and self._stalled):
            return []
        stalled, self._stalled = self._stalled, []
        return [claim for each in stalled if (claim := self._group.claim_of(each.head.workload))]

    def pass_over(self) -> set[str]:
        """Rules out the stalled plans, and takes their shapes out of line. Returns the queues that can now go on."""
        stalled, self._stalled, queues = self._stalled, [], set()
        for plan in stalled:
            shape = plan.head.shape
            if len(self._passed_over) < MAX_PASSED_OVER and not shape.parked and self._may_leave_line(plan.head):
                self._group.pending.shapes.park(shape)
                self._passed_over.append(shape)
                queues.add(shape.cluster_queue)
            if (shape.parked or self._group.claim_of(plan.head.workload)) and not self.is_held_back(plan):
                self._held_back.add((shape, frozenset(plan.demand)))
                queues.add(shape.cluster_queue)
        return queues

    def put_back(self) -> None:
        for shape in self._passed_over:
            self._group.pending.shapes.unpark(shape)
        self._stalled, self._held_back, self._passed_over, self.may_fit_now = [], set(), [], False

    def _may_leave_line(self, head: PendingVariant) -> bool:
        rules = self._group.catalog.queue(head.workload.cluster_queue)
        claim = self._group.claim_of(head.workload)
        return not (rules.strict_fifo or rules.backfills or (claim and claim.head is head))
