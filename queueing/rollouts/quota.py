"""Counts the quota that instances hold or are about to take, to tell whether one more would be admitted."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from copy import copy
from itertools import chain, repeat
from math import inf
from operator import attrgetter

from queueing.model.amounts import Amounts, Pair
from queueing.model.config.catalog import Catalog
from queueing.rollouts.headroom import Headroom
from queueing.rollouts.prospects import Grant, Grants, Prospects, shortfall
from queueing.rollouts.state import Holding, Rename, Slot
from queueing.scheduling.quota.tree import QuotaNode, forest_of

_Key = tuple[str, str]
_key = attrgetter("pod_set", "node")


class InstanceQuota:
    def __init__(self, catalog: Catalog, prospects: Prospects, holdings: Iterable[Holding]) -> None:
        """Only the quota of the newest version's scheduling group is counted."""
        queue = prospects.queue(version := prospects.newest)
        assert queue is not None
        self._prospects, self._forest = prospects, forest_of(catalog, catalog.scheduling_group_of(queue.name))
        queues, others = self._forest.queues, []
        self._holders: dict[int | None, Grants] = {}
        """What the instances hold, by workload."""
        self._lowest_priority = inf
        """That of the instances in the newest version's queue."""
        for each in (each for each in holdings if each.cluster_queue in queues):
            grant = Grant(queues[each.cluster_queue], each.usage)
            for id in each.instances:
                self._holders[id] = (*self._holders.get(id, ()), grant)
            if not each.instances:
                others.append(each)
            elif each.cluster_queue == queue.name:
                self._lowest_priority = min(self._lowest_priority, each.priority)
        self._held_by_others = {pair for each in others for pair in each.usage}
        shares_fairly = bool(catalog.configuration.fair_strategies)
        self._headroom = Headroom(self._forest, queues[queue.name], prospects.priority(version), others, shares_fairly)
        self._grants: dict[_Key, Grants] = {}
        """By pod set and node."""
        self._starting: dict[_Key, Slot] = {}
        """The slots that are counted, but whose flavors the scheduler has yet to choose."""

    def hold(self, slots: Sequence[Slot]) -> list[Slot]:
        """Counts what the slots' instances hold already. Returns the slots of those that hold nothing."""
        holders = self._holders
        self._grants = {(each.pod_set, each.node): holders.get(each.workload_id, ()) for each in slots}
        for grants, count in Counter(self._grants.values()).items():
            self._headroom.add(grants, count)
        return [each for each in slots if each.workload_id not in holders]

    def assume_held(self, slot: Slot) -> None:
        """Counts a running instance whose flavors are not known."""
        self.take(slot, at_any_rate=True)
        self._starting.pop((slot.pod_set, slot.node), None)

    def release(self, slots: Iterable[Slot]) -> None:
        keys = list(map(_key, slots))
        self._headroom.add(chain.from_iterable(map(self._grants.pop, keys, repeat(()))), -1)
        for key in self._starting.keys() & keys:
            del self._starting[key]

    def take(self, slot: Slot, *, at_any_rate: bool = False) -> bool:
        """Counts an instance of the slot's version in place of any that it had. Returns False if it does not fit."""
        grant, fits = self._choose(slot)
        if grant and (fits or at_any_rate):
            self._count(slot, (grant,))
        return fits

    def fits(self, slot: Slot) -> bool:
        return self._choose(slot)[1]

    def affordable(self, slots: list[Slot], all_at_once: bool) -> tuple[list[Slot], list[Slot], str]:
        """Returns the slots that fit if they are replaced in order, the rest, and why the first of those does not."""
        if self._has_plenty_for(slots):
            return slots, [], ""
        # Together they may free enough where no single one does.
        if all_at_once and all(map(self._without(slots).take, slots)):
            return slots, [], ""
        trial, fitting, refused, reason = self._without(()), [], [], ""
        for slot in slots:
            if trial.take(slot):
                fitting.append(slot)
            else:
                refused.append(slot)
                reason = reason or trial._why_not(slot)
        if refused and self._protect_older():
            return self.affordable(slots, all_at_once)
        return fitting, refused, reason

    def take_together(self, slots: list[Slot]) -> list[Slot]:
        """Counts and returns the first slots, as many as can be replaced at the same time. The rest must wait."""
        if not slots or self._take_if_plenty(slots):
            return slots
        while slots and not self._fit_in_any_order(slots):
            slots = slots[: len(slots) // 2]
        self.release(slots)
        for slot in slots:
            self.take(slot, at_any_rate=True)
        return slots

    def take_renames(self, renames: list[Rename]) -> dict[str, str]:
        """Counts the renames that can be made at the same time. Returns, by node, why each of the rest must wait."""
        trial = self._without(slot for each in renames for slot in each.old)
        if trial._take_if_plenty([slot for each in renames for slot in each.new]):
            self._headroom, self._grants, self._starting = trial._headroom, trial._grants, trial._starting
            return {}
        refused: dict[str, str] = {}
        if not self._fit_together(renames):
            trial = self._without(())
            refused = {each.node: why for each in renames if (why := trial._exchange(each))}
            if refused and self._protect_older():
                return self.take_renames(renames)
            renames = [each for each in renames if each.node not in refused]
            while renames and not self._fit_together(renames):
                renames, later = renames[: len(renames) // 2], renames[len(renames) // 2 :]
                refused |= {each.node: "the new instances may take one another's flavors" for each in later}
        self.release(slot for each in renames for slot in each.old)
        if not self._take_if_plenty(new := [slot for each in renames for slot in each.new]):
            for slot in new:
                self.take(slot, at_any_rate=True)
        return refused

    def _protect_older(self) -> bool:
        """Call it when some older instances must stay. Returns True if that leaves less quota.

        A version of a higher priority would preempt those before any work that ranks as high as they do.
        """
        return self._headroom.spare(self._lowest_priority)

    def _fit_together(self, renames: list[Rename]) -> bool:
        trial = self._without(slot for each in renames for slot in each.old)
        new = [slot for each in renames for slot in each.new]
        return trial._has_plenty_for(new) or trial._fit_in_any_order(new)

    def _exchange(self, rename: Rename) -> str | None:
        """Counts the new instances in place of the old, or else returns why they do not all fit."""
        before = [self._grants.get((each.pod_set, each.node), ()) for each in rename.old]
        self.release(rename.old)
        if (refused := next((each for each in rename.new if not self.take(each)), None)) is None:
            return None
        reason = self._why_not(refused)
        self.release(rename.new)
        for slot, grants in zip(rename.old, before, strict=True):
            self._count(slot, grants)
        return reason

    def _take_if_plenty(self, slots: list[Slot]) -> bool:
        by_key = dict(zip(map(_key, slots), slots, strict=True))
        choices = dict(zip(by_key, map(self._prospects.grants, slots), strict=True))
        if not self._covers_growth(choices):
            return False
        taken = [each[:1] for each in choices.values()]
        self._headroom.add(chain.from_iterable(map(self._grants.get, by_key, repeat(()))), -1)
        self._headroom.add(chain.from_iterable(taken), 1)
        self._grants.update(zip(by_key, taken, strict=True))
        self._starting.update(by_key)
        return True

    def _has_plenty_for(self, slots: Iterable[Slot]) -> bool:
        """Whether free quota covers all that they could grow by, on any flavor. That spares trying them one by one."""
        return self._covers_growth({(each.pod_set, each.node): self._prospects.grants(each) for each in slots})

    def _covers_growth(self, choices_by_key: dict[_Key, Grants]) -> bool:
        """The slots that are starting already count too."""
        wanted = {key: self._prospects.grants(slot) for key, slot in self._starting.items()} | choices_by_key
        kinds = Counter(zip(map(self._grants.get, wanted, repeat(())), wanted.values(), strict=True))
        growth: dict[QuotaNode, Counter[Pair]] = defaultdict(Counter)
        for (own, choices), count in kinds.items():
            for pair, amount in _on_every_flavor(choices).items():
                had = sum(each.amounts.get(pair, 0) for each in own if each.queue is choices[0].queue)
                growth[choices[0].queue][pair] += count * max(0, amount - had)
        if len(growth) != 1:  # Several queues may draw on the same cohort.
            return False
        ((queue, amounts),) = growth.items()
        return all(amount <= self._headroom.free(queue, pair) for pair, amount in amounts.items())

    def _fit_in_any_order(self, slots: list[Slot]) -> bool:
        """Instances stop at different times, so one replacement may take the only flavor that is left for another."""
        starting = self._and_starting(slots).values()
        trial, choices = self._without(starting), Counter(map(self._prospects.grants, starting))
        if len({tuple((each.queue, *each.amounts.items()) for each in grants) for grants in choices}) <= 1:
            return all(map(trial.take, starting))
        for grants, count in choices.items():
            trial._headroom.add([Grant(grants[0].queue, _on_every_flavor(grants))], count)
        return all(any(map(trial._is_covered, grants)) for grants in choices)

    def _and_starting(self, slots: Iterable[Slot]) -> dict[_Key, Slot]:
        return self._starting | {(each.pod_set, each.node): each for each in slots}

    def _is_covered(self, counted: Grant) -> bool:
        self._headroom.add([counted], -1)
        fits = self._headroom.fits(counted)
        self._headroom.add([counted], 1)
        return fits

    def _why_not(self, slot: Slot) -> str:
        grant, _ = self._choose(slot)
        assert grant is not None
        besides = " beside the other instances"
        if not self._held_by_others.isdisjoint(grant.amounts):
            besides += " and the workloads that it cannot preempt"
        own = self._grants.get((slot.pod_set, slot.node), ())
        self._headroom.add(own, -1)
        available = self._headroom.available(grant)
        self._headroom.add(own, 1)
        return shortfall(grant, available, besides) or ""

    def _choose(self, slot: Slot) -> tuple[Grant | None, bool]:
        """Returns the first grant that fits in place of the slot's own, or else the first, and whether it fits."""
        own, first = self._grants.get((slot.pod_set, slot.node), ()), None
        self._headroom.add(own, -1)
        try:
            for grant in self._prospects.grants(slot):
                if grant.queue.name not in self._forest.queues:
                    return None, True
                if self._headroom.fits(grant):
                    return grant, True
                first = first or grant
            return first, False
        finally:
            self._headroom.add(own, 1)

    def _count(self, slot: Slot, grants: Grants) -> None:
        key = slot.pod_set, slot.node
        self._headroom.add(self._grants.get(key, ()), -1)
        self._headroom.add(grants, 1)
        self._grants[key], self._starting[key] = grants, slot

    def _without(self, slots: Iterable[Slot]) -> "InstanceQuota":
        """Returns a copy in which those slots hold nothing."""
        other = copy(self)
        other._headroom = self._headroom.copy()
        other._grants, other._starting = dict(self._grants), dict(self._starting)
        other.release(slots)
        return other


def _on_every_flavor(choices: Grants) -> Amounts:
    """Returns what an instance needs on each flavor that it might get."""
    return {pair: amount for each in choices for pair, amount in each.amounts.items()}
