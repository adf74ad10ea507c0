"""Lets a pass go on past a head whose quota a StrictFIFO queue holds back.

Such a head fits when it is planned and is refused in every round, so it is never parked. It would keep its other
flavors, its own claim, and all work behind it from their turns. So until the next wake, its shape is planned without
the quota that it was refused. If it then does not fit, it leaves the line but is not stored as parked: no wake follows
when another workload becomes the StrictFIFO queue's head.
"""

from collections.abc import Set

from queueing.model.amounts import Pair
from queueing.scheduling.group_state import GroupState
from queueing.scheduling.queues.shapes import PendingVariant, Shape

MAX_PASSED_OVER = 64
"""The most shapes in a scheduling group, besides those of claims. Every pass tries them again."""


class StalledHeads:
    def __init__(self, group: GroupState) -> None:
        self._group = group
        self._refused: list[tuple[PendingVariant, set[Pair]]] = []
        """The heads that were kept in line since the last progress, each with the quota that it lacked."""
        self._held_back: dict[Shape, set[Pair]] = {}
        self._counted = 0
        """How many of those shapes count against the limit."""
        self._passed_over: list[Shape] = []
        self._owed_turns: set[str] = set()
        """The queues whose claims were last tried under a refusal that may no longer hold."""
        self.may_fit_now = False
        """A round has made progress since, which may change what is held back."""

    def held_back_from(self, head: PendingVariant) -> Set[Pair]:
        if not (pairs := self._held_back.get(head.shape)):
            return frozenset()
        claim = self._group.claim_of(head.workload)
        return pairs - claim.demand.keys() if claim else pairs

    def note_refused(self, head: PendingVariant, lacking: set[Pair]) -> None:
        rules = self._group.catalog.queue(head.workload.cluster_queue)
        if self._group.claim_of(head.workload) or not (rules.strict_fifo or rules.backfills):
            self._refused.append((head, lacking))

    def note_progress(self) -> None:
        if self._refused:
            self._forget_refusals()
        self.may_fit_now = bool(self._held_back)

    def rule_out(self) -> set[str]:
        """Counts as held back what was refused while the rounds went in circles. Returns the queues that can go on."""
        queues, refused, self._owed_turns, self._refused = self._owed_turns, self._refused, set(), []
        return queues | {head.shape.cluster_queue for head, lacking in refused if self._rule_out(head, lacking)}

    def rule_out_for(self, head: PendingVariant) -> bool:
        """Does the same for one head that has been through all its flavors. Returns True if it can go on."""
        lacking = {pair for each, pairs in self._refused if each is head for pair in pairs}
        return self._rule_out(head, lacking)

    def _rule_out(self, head: PendingVariant, lacking: set[Pair]) -> bool:
        known = self._held_back.get(head.shape, set())
        is_exempt = known or self._group.claim_of(head.workload)
        if lacking <= known or not (is_exempt or self._counted < MAX_PASSED_OVER):
            return False
        self._counted += not is_exempt
        self._held_back[head.shape] = known | lacking
        return True

    def pass_over(self, shape: Shape) -> bool:
        """Takes a shape that does not fit out of line, if quota is held back from it. Returns True if so."""
        if shape not in self._held_back:
            return False
        self._group.pending.shapes.park(shape)
        self._passed_over.append(shape)
        return True

    def put_back(self) -> None:
        for shape in self._passed_over:
            self._group.pending.shapes.unpark(shape)
        self._forget_refusals()
        self._owed_turns.update(each.cluster_queue for each in self._held_back)
        self._held_back, self._counted, self._passed_over, self.may_fit_now = {}, 0, [], False

    def _forget_refusals(self) -> None:
        self._owed_turns.update(
            each.shape.cluster_queue for each, _ in self._refused if self._group.claim_of(each.workload)
        )
        self._refused = []
