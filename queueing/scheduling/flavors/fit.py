"""Rates how an amount of one resource fits on one flavor: at once, by reclaiming, by preempting, or not at all."""

from collections.abc import Collection, Sequence
from enum import IntEnum

from msgspec import Struct

from queueing.model.amounts import Amounts, Pair, split
from queueing.model.amounts import pair as pair_of
from queueing.scheduling.preemption import classical, fair
from queueing.scheduling.preemption.candidates import ANY_ROOM, Candidates, Room, Victim, add_victims
from queueing.scheduling.quota.usage import Usage


class FitMode(IntEnum):
    """The modes, best first. BLOCKED means that it could fit, but there are not enough victims."""

    FIT = 0
    RECLAIM = 1
    PREEMPT = 2
    BLOCKED = 3
    NO_FIT = 4


class Fit(Struct, frozen=True):
    mode: FitMode
    height: int
    """How far up the quota tree it would have to borrow."""


NO_FIT = Fit(FitMode.NO_FIT, 0)


class FitChecker:
    """Checks amounts for one head against one view of the usage, and remembers its victim searches."""

    def __init__(self, candidates: Candidates, usage: Usage, fair_strategies: Sequence[str], may_preempt: bool) -> None:
        self.may_preempt = may_preempt
        self.candidates = candidates
        self.usage = usage
        self._fair_strategies = fair_strategies
        self._searches: dict[object, list[Victim]] = {}

    def fit(self, pair: Pair, amount: int) -> Fit:
        queue, usage, demand = self.candidates.queue, self.usage, {pair: amount}
        if amount <= usage.available(queue, pair) or not amount:
            return Fit(FitMode.FIT, usage.source(queue, demand).height)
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
            return Fit(FitMode.BLOCKED, source.height)
        add_victims(usage, victims, -1)
        height = usage.source(queue, demand).height
        add_victims(usage, victims)
        return Fit(FitMode.PREEMPT if any(each.holder.queue is queue for each in victims) else FitMode.RECLAIM, height)

    def together(self, fits: dict[Pair, Fit], amounts: Amounts) -> dict[Pair, Fit]:
        """Rates as BLOCKED the resources of one flavor that have victims one by one, but not all at once.

        It does so only if the head is sure to get another flavor, since this one might be chosen over that.
        """
        if len(fits) == 1 or not FitMode.FIT < max(fit.mode for fit in fits.values()) < FitMode.BLOCKED:
            return fits
        contested = [pair for pair, fit in fits.items() if fit.mode is not FitMode.FIT]
        needs = {pair: amount for pair, amount in amounts.items() if amount}
        if not self._is_owed_any_flavor(needs) or self.victims(needs, contested):
            return fits
        return fits | {pair: Fit(FitMode.BLOCKED, fits[pair].height) for pair in contested}

    def _is_owed_any_flavor(self, needs: Amounts) -> bool:
        """Whether it may reclaim from anyone, and its queue or a cohort below the root has that much of a flavor."""
        queue, rules = self.candidates.queue, self.candidates.rules
        requests = {split(each)[1]: amount for each, amount in needs.items()}
        return rules.preemption.reclaim == "Any" and any(
            self.usage.source(queue, {pair_of(flavor, name): each for name, each in requests.items()}) is not queue.root
            for flavor in rules.groups[rules.group_of[next(iter(requests))]].flavors
        )

    def victims(self, demand: Amounts, contested: Collection[Pair]) -> list[Victim]:
        if not self.may_preempt:
            return []
        question = (*demand.items(), *contested)
        if question not in self._searches:
            self._searches[question] = self._search(demand, contested)
        return self._searches[question]

    def victims_with_room(self, demand: Amounts, contested: Collection[Pair], room: Room) -> list[Victim]:
        """Returns victims that free both the quota and the room."""
        self.candidates.room = room
        found = self._search(demand, contested)
        self.candidates.room = ANY_ROOM
        return found

    def _search(self, demand: Amounts, contested: Collection[Pair]) -> list[Victim]:
        if self._fair_strategies:
            return fair.find_victims(self.candidates, self.usage, demand, contested, self._fair_strategies)
        return classical.find_victims(self.candidates, self.usage, demand, contested)

    def sort_key(self, fit: Fit) -> tuple[int, int, int]:
        """Returns a key that sorts the best fit first."""
        if fit.mode >= FitMode.BLOCKED:
            return fit.mode, fit.height, 0
        if self.candidates.rules.fungibility.prefers_preemption:
            return 0, fit.height, fit.mode
        return 0, fit.mode, fit.height
