"""In-memory indexes of one scheduling group's workloads, in the orders in which a pass reads them.

A pass gets the workloads themselves, not copies, and changes them in place. It must still see one moment throughout, so
the indexes keep each variant as it was when indexed, and return those for a workload that has changed since.
"""

from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import islice
from operator import itemgetter
from typing import Any

from msgspec.structs import replace

from queueing.model.amounts import Amounts, add_amounts, split
from queueing.model.arrays import ArrayRules
from queueing.model.states import State
from queueing.model.workload import Variant, Workload
from queueing.placement.placed_pods import neighbours_in
from queueing.scheduling.snapshot import Found, HolderPage, ShapePage

_key = itemgetter(0)


class _Indexed:
    __slots__ = ("variants", "version", "workload")

    def __init__(self, workload: Workload) -> None:
        self.workload = workload
        self.version = workload.version
        self.variants = [replace(each) for each in workload.variants]

    def as_indexed(self) -> Workload:
        workload = self.workload
        return workload if workload.version == self.version else replace(workload, variants=self.variants)

    def usage_of(self, variant: str) -> Amounts:
        return next(each.usage for each in self.variants if each.name == variant)


_Row = tuple[Any, _Indexed, str]
"""The sort key, the workload, and the variant's name."""


def _page(rows: Sequence[_Row], after: object, limit: int) -> Sequence[_Row]:
    start = bisect_right(rows, after, key=_key)  # type: ignore[call-overload]
    return rows[start : start + limit]


class Indexes:
    def __init__(self) -> None:
        self.in_transit: dict[int, Workload] = {}
        """The workloads that are starting or leaving."""
        self._indexed: dict[int, _Indexed] = {}
        self._waiting: dict[int, list[_Row]] = defaultdict(list)
        self._holding: dict[str, list[_Row]] = defaultdict(list)
        self._ending: list[_Row] = []
        self._placed: dict[str, dict[int, _Indexed]] = defaultdict(dict)
        """By namespace."""
        self._holding_elements: dict[int, set[int]] = defaultdict(set)
        self.has_arrays = False

    def add(self, workload: Workload) -> None:
        self.remove(workload)
        indexed = self._indexed[workload.id] = _Indexed(workload)
        for variant in indexed.variants:
            for rows, key in self._places_of(variant):
                insort(rows, (key, indexed, variant.name), key=_key)
            if variant.reservation is not None and variant.is_placed:
                self._placed[workload.namespace][workload.id] = indexed
        if workload.array_id is not None:
            self.has_arrays = True
            if any(each.holds_quota for each in workload.variants):
                self._holding_elements[workload.array_id].add(workload.id)
        if workload.starting or workload.state is State.EVICTING:
            self.in_transit[workload.id] = workload

    def holding_elements(self, array_id: int) -> list[int]:
        return list(self._holding_elements[array_id])

    def array_rules(self, array_id: int) -> ArrayRules | None:
        return None

    def is_being_cancelled(self, array_id: int) -> bool:
        return False

    def remove(self, workload: Workload) -> None:
        if (indexed := self._indexed.pop(workload.id, None)) is None:
            return
        if workload.array_id is not None:
            self._holding_elements[workload.array_id].discard(workload.id)
        for variant in indexed.variants:
            for rows, key in self._places_of(variant):
                del rows[bisect_left(rows, key, key=_key)]
            if variant.shape is not None and not self._waiting[variant.shape]:
                del self._waiting[variant.shape]
        self._placed[workload.namespace].pop(workload.id, None)
        self.in_transit.pop(workload.id, None)

    def waiting(self, pages: Sequence[ShapePage]) -> Found:
        return [
            [(indexed.as_indexed(), name) for _, indexed, name in _page(self._waiting.get(shape, ()), after, limit)]
            for shape, after, limit in pages
        ]

    def holding(self, pages: Sequence[HolderPage]) -> Found:
        return [list(islice(self._holders_on(page), page.limit)) for page in pages]

    def _holders_on(self, page: HolderPage) -> Iterator[tuple[Workload, str]]:
        rows = self._holding[page.cluster_queue]
        for index in range(bisect_right(rows, page.after, key=_key), len(rows)):
            key, indexed, name = rows[index]
            if key[0] > page.highest_priority:
                return
            if page.flavors is None or any(split(each)[0] in page.flavors for each in indexed.usage_of(name)):
                yield indexed.as_indexed(), name

    def ending(self, after: tuple[datetime, int], limit: int) -> list[tuple[Workload, str]]:
        return [(indexed.as_indexed(), name) for _, indexed, name in _page(self._ending, after, limit)]

    def placed_in(self, namespace: str, only_repelling: bool) -> list[Workload]:
        placed = (each.as_indexed() for _, each in sorted(self._placed[namespace].items()))
        return [each for each in placed if not only_repelling or any(pods.avoids for pods in neighbours_in(each))]

    def placed_on(self, nodes: Sequence[str]) -> list[Workload]:
        wanted = set(nodes)
        placed = (each.as_indexed() for namespace in self._placed.values() for each in namespace.values())
        found = [each for each in placed if any(not wanted.isdisjoint(pods.nodes) for pods in neighbours_in(each))]
        return sorted(found, key=lambda each: (-each.priority, each.id))

    def held_by_local_queue(self, cluster_queue: str) -> dict[str, Amounts]:
        held: dict[str, Amounts] = {}
        for _, indexed, name in self._holding[cluster_queue]:
            add_amounts(held.setdefault(indexed.workload.local_queue, {}), indexed.usage_of(name))
        return held

    def _places_of(self, variant: Variant) -> Iterator[tuple[list[_Row], Any]]:
        if variant.shape is not None:
            yield self._waiting[variant.shape], variant.queue_number
        if variant.reservation is not None:
            yield self._holding[variant.cluster_queue], variant.victim_order
            if variant.ends_by is not None:
                yield self._ending, (variant.ends_by, variant.reservation)
