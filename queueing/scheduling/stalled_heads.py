"""Lets a BestEffortFIFO queue go on past a head whose quota a StrictFIFO queue holds back.

Such a head fits when it is planned and is refused in every round, so it is never parked. It would keep the other
variants of its race, and all work behind it, from their turns. Its shape leaves the line until the next wake, but is
not stored as parked: no wake follows when another workload becomes the StrictFIFO queue's head.
"""

from queueing.scheduling.group_state import GroupState
from queueing.scheduling.queues.shapes import PendingVariant, Shape

MAX_PASSED_OVER = 64
"""Every pass tries these shapes again."""


class StalledHeads:
    def __init__(self, group: GroupState) -> None:
        self._group = group
        self._stalled: list[PendingVariant] = []
        """Those whose viable plans were kept in line since the last progress."""
        self.passed_over: list[Shape] = []
        self.may_fit_now = False
        """A grant or a preemption has followed, which may change what is held back."""

    def note_kept_in_line(self, head: PendingVariant) -> None:
        rules = self._group.catalog.queue(head.workload.cluster_queue)
        claim = self._group.claim_of(head.workload)
        if not (rules.strict_fifo or rules.backfills or (claim and claim.head is head)):
            self._stalled.append(head)

    def note_round(self, changes: int, made_progress: bool) -> None:
        if made_progress:
            self._stalled = []
        if changes and self.passed_over:
            self.may_fit_now = True

    def pass_over(self) -> set[str]:
        """Takes the shapes of the stalled heads out of line. Returns the names of their queues."""
        before, stalled, self._stalled = len(self.passed_over), self._stalled, []
        for head in stalled:
            if len(self.passed_over) < MAX_PASSED_OVER and not head.shape.parked:
                self._group.pending.shapes.park(head.shape)
                self.passed_over.append(head.shape)
        return {each.cluster_queue for each in self.passed_over[before:]}

    def put_back(self) -> None:
        for shape in self.passed_over:
            self._group.pending.shapes.unpark(shape)
        self._stalled, self.passed_over, self.may_fit_now = [], [], False
