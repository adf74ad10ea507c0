"""How well an amount of one resource would do on one flavor."""

from collections.abc import Collection, Sequence
from enum import IntEnum

from msgspec import Struct

from queueing.model.amounts import Amounts, Pair
from queueing.scheduling.preemption import classical, fair
from queueing.scheduling.preemption.candidates import Candidates, Victim, count_again
from queueing.scheduling.preemption.node_room import ANY_ROOM, Room
from queueing.scheduling.quota.usage import Usage


class Level(IntEnum):
    FIT = 0
    RECLAIM = 1
    PREEMPT = 2
    BLOCKED = 3
    NO_FIT = 4


class Grade(Struct, frozen=True):
    level: Level
    height: int
    """How far up the tree it would have to borrow."""


NO_FIT = Grade(Level.NO_FIT, 0)


class Grader:
    """Grades pairs for one head, against one view of the usage."""

    def __init__(self, candidates: Candidates, usage: Usage, fair_strategies: Sequence[str], may_preempt: bool) -> None:
        self.may_preempt = may_preempt
        self.candidates = candidates
        self.usage = usage
        self._fair_strategies = fair_strategies
        self._searches: dict[object, list[Victim]] = {}

    def grade(self, pair: Pair, amount: int) -> Grade:
        queue, usage, demand = self.candidates.queue, self.usage, {pair: amount}
        if amount <= usage.available(queue, pair) or not amount:
            return Grade(Level.FIT, usage.source(queue, demand).height)
        if amount > queue.potential(pair):
            return NO_FIT
        source = usage.source(queue, demand)
        policy = self.candidates.rules.preemption
        if not (
            amount <= queue.nominal.get(pair, 0)
            or source.parent is not None
            or policy.while_borrowing
            or (self._fair_strategies and policy.reclaim != "Never")
        ):
            return NO_FIT
        if not (victims := self.victims(demand, (pair,))):
            return Grade(Level.BLOCKED, source.height)
        count_again(usage, victims, -1)
        height = usage.source(queue, demand).height
        count_again(usage, victims)
        return Grade(Level.PREEMPT if any(each.holder.queue is queue for each in victims) else Level.RECLAIM, height)

    def victims(self, demand: Amounts, contested: Collection[Pair]) -> list[Victim]:
        if not self.may_preempt:
            return []
        question = (*demand.items(), *contested)
        if question not in self._searches:
            self._searches[question] = self._search(demand, contested)
        return self._searches[question]

    def victims_on_nodes(self, demand: Amounts, contested: Collection[Pair], room: Room) -> list[Victim]:
        """Those that free both the quota and the room."""
        self.candidates.room = room
        found = self._search(demand, contested)
        self.candidates.room = ANY_ROOM
        return found

    def _search(self, demand: Amounts, contested: Collection[Pair]) -> list[Victim]:
        if self._fair_strategies:
            return fair.find_victims(self.candidates, self.usage, demand, contested, self._fair_strategies)
        return classical.find_victims(self.candidates, self.usage, demand, contested)

    def badness(self, grade: Grade) -> tuple[int, int, int]:
        """A key that sorts the best grade first."""
        if grade.level >= Level.BLOCKED:
            return grade.level, grade.height, 0
        if self.candidates.rules.fungibility.prefers_preemption:
            return 0, grade.height, grade.level
        return 0, grade.level, grade.height
