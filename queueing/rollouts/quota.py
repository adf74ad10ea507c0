"""Counts the quota that instances hold or are about to take, to tell whether one more could ever be admitted.

Ordinary workloads are left out, since they end. Instances do not.
"""

from collections.abc import Iterable
from copy import copy

from queueing.model.config.catalog import Catalog
from queueing.rollouts.prospects import Grant, Prospects, shortfall
from queueing.rollouts.state import Holding, Slot
from queueing.scheduling.quota.tree import forest_of
from queueing.scheduling.quota.usage import Usage


class InstanceQuota:
    def __init__(self, catalog: Catalog, prospects: Prospects, group: str) -> None:
        """`group` is the scheduling group of the newest version's queue. No other group's quota is counted."""
        self._prospects, self._forest = prospects, forest_of(catalog, group)
        self._usage = Usage.empty(self._forest.nodes)
        self._grants: dict[tuple[str, str], list[Grant]] = {}
        """By pod set and node."""
        self._starting: dict[tuple[str, str], Slot] = {}
        """The slots that are counted, but whose flavors the scheduler has yet to choose."""

    def hold(self, slot: Slot | None, holdings: Iterable[Holding]) -> None:
        """Counts what is held already. Without a slot, it belongs to other SystemWorkloads."""
        queues = self._forest.queues
        grants = [Grant(queues[each.cluster_queue], each.usage) for each in holdings if each.cluster_queue in queues]
        self._add(grants, 1)
        if slot:
            self._grants[slot.pod_set, slot.node] = grants

    def assume_held(self, slot: Slot) -> None:
        """Counts a running instance whose flavors are not known."""
        self.take(slot, at_any_rate=True)
        self._starting.pop((slot.pod_set, slot.node), None)

    def release(self, slot: Slot) -> None:
        self._add(self._grants.pop((slot.pod_set, slot.node), []), -1)

    def take(self, slot: Slot, *, at_any_rate: bool = False) -> bool:
        """Counts an instance of the slot's version in place of any that it had. Returns False if it does not fit."""
        grant, fits = self._choose(slot)
        if grant and (fits or at_any_rate):
            self.release(slot)
            self._add([grant], 1)
            self._grants[slot.pod_set, slot.node] = [grant]
            self._starting[slot.pod_set, slot.node] = slot
        return fits

    def fits(self, slot: Slot) -> bool:
        return self._choose(slot)[1]

    def affordable(self, slots: list[Slot], all_at_once: bool) -> tuple[list[Slot], list[Slot], str]:
        """Returns the slots that fit if they are replaced in order, the rest, and why the first of those does not."""
        if all_at_once:  # Together they may free enough where no single one does.
            trial = self._copy()
            for slot in slots:
                trial.release(slot)
            if all(map(trial.take, slots)):
                return slots, [], ""
        trial, fitting, refused, reason = self._copy(), [], [], ""
        for slot in slots:
            if trial.take(slot):
                fitting.append(slot)
            else:
                refused.append(slot)
                reason = reason or trial._why_not(slot)
        return fitting, refused, reason

    def take_together(self, slots: list[Slot]) -> list[Slot]:
        """Counts and returns the first slots, as many as can be replaced at the same time. The rest must wait."""
        while slots and not self._fit_in_any_order(slots):
            slots = slots[: len(slots) // 2]
        for slot in slots:
            self.release(slot)
        for slot in slots:
            self.take(slot, at_any_rate=True)
        return slots

    def _fit_in_any_order(self, slots: list[Slot]) -> bool:
        """Instances stop at different times, so one replacement may take the only flavor that is left for another."""
        starting = (self._starting | {(each.pod_set, each.node): each for each in slots}).values()
        trial, choices = self._copy(), [list(self._prospects.grants(each)) for each in starting]
        for slot in starting:
            trial.release(slot)
        if all(each == choices[0] for each in choices):
            return all(map(trial.take, starting))
        for grants in choices:  # Each is counted on every flavor that it might get.
            trial._usage.add(
                grants[0].queue, {pair: amount for each in grants for pair, amount in each.amounts.items()}
            )
        return all(any(map(trial._is_covered, grants)) for grants in choices)

    def _is_covered(self, counted: Grant) -> bool:
        return all(self._usage.available(counted.queue, pair) >= 0 for pair in counted.amounts)

    def _why_not(self, slot: Slot) -> str:
        grant, _ = self._choose(slot)
        assert grant is not None
        own = self._grants.get((slot.pod_set, slot.node), [])
        self._add(own, -1)
        available = {each: self._usage.available(grant.queue, each) for each in grant.amounts}
        self._add(own, 1)
        return shortfall(grant, available, " beside the other instances") or ""

    def _choose(self, slot: Slot) -> tuple[Grant | None, bool]:
        """Returns the first grant that fits in place of the slot's own, or else the first, and whether it fits."""
        own, first = self._grants.get((slot.pod_set, slot.node), []), None
        self._add(own, -1)
        try:
            for grant in self._prospects.grants(slot):
                if grant.queue.name not in self._forest.queues:
                    return None, True
                if self._usage.fits(grant.queue, grant.amounts):
                    return grant, True
                first = first or grant
            return first, False
        finally:
            self._add(own, 1)

    def _copy(self) -> "InstanceQuota":
        other = copy(self)
        other._usage, other._grants, other._starting = self._usage.copy(), dict(self._grants), dict(self._starting)
        return other

    def _add(self, grants: Iterable[Grant], sign: int) -> None:
        for each in grants:
            self._usage.add(each.queue, each.amounts, sign)
