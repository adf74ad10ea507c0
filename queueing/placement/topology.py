"""Topology-aware packing: given each node's slots, it chooses the tightest domain and nodes for a pod set.

Ties go to the first label path, which has the lowest index.
"""

from collections.abc import Iterable
from typing import NamedTuple

from queueing.model.submission import TopologyRequest
from queueing.placement.pools import Pool

UNCONSTRAINED = TopologyRequest()


class NodeChoice(NamedTuple):
    pods: dict[int, int]
    """The number of pods, by the node's index in its pool."""
    domain: dict[str, str] = {}  # noqa: RUF012 (never changed)


class Slots:
    """How many pods of one kind each node, and each domain, has room for."""

    def __init__(self, pool: Pool, of_nodes: list[int]) -> None:
        self.pool = pool
        self.of_nodes = of_nodes
        self.total = sum(of_nodes)
        self._sums: dict[int, list[int]] = {}

    def at(self, level: int) -> list[int]:
        if level == len(self.pool.levels):
            return self.of_nodes
        if level not in self._sums:
            self._sums[level] = [sum(self.of_nodes[start:end]) for start, end in self.pool.spans[level]]
        return self._sums[level]

    def set(self, node: int, slots: int) -> None:
        change, self.of_nodes[node] = slots - self.of_nodes[node], slots
        self.total += change
        for level, sums in self._sums.items():
            sums[self.pool.owners[level][node]] += change

    def most(self, request: TopologyRequest) -> int:
        """Returns the size of the largest pod set that could be placed."""
        if request.required is None:
            return self.total
        return max(self.at(self.pool.levels.index(request.required)), default=0)


def levels_to_try(pool: Pool, request: TopologyRequest) -> list[int | None]:
    """Returns the levels from the narrowest up. None stands for the whole pool."""
    if request.required is not None:
        return [pool.levels.index(request.required)]
    lowest = -1 if request.preferred is None else pool.levels.index(request.preferred)
    return [*range(lowest, -1, -1), None]


def choose(slots: Slots, count: int, request: TopologyRequest) -> NodeChoice | None:
    if slots.total < count:
        return None
    if request == UNCONSTRAINED:
        return NodeChoice(_pack(slots.of_nodes, count))
    for level in levels_to_try(slots.pool, request):
        if level is None:
            return NodeChoice(_descend(slots, 0, range(len(slots.at(0))), count))
        if (domain := _tightest(slots.at(level), count)) is not None:
            return NodeChoice(_descend(slots, level, [domain], count), slots.pool.path(level, domain))
    return None


def _tightest(slots: list[int], count: int) -> int | None:
    enough = [each for each in set(slots) if each >= count]
    return slots.index(min(enough)) if enough else None


def _pack(slots: list[int], count: int) -> dict[int, int]:
    if (node := _tightest(slots, count)) is not None:
        return {node: count}
    taken = {}
    for node in sorted((node for node, each in enumerate(slots) if each), key=slots.__getitem__):
        taken[node] = min(slots[node], count)
        if not (count := count - taken[node]):
            break
    return taken


def _descend(slots: Slots, level: int, candidates: Iterable[int], count: int) -> dict[int, int]:
    taken = _fill(slots.at(level), candidates, count)
    if level == len(slots.pool.levels):
        return taken
    return _descend(
        slots, level + 1, (each for one in sorted(taken) for each in slots.pool.children(level, one)), count
    )


def _fill(slots: list[int], candidates: Iterable[int], count: int) -> dict[int, int]:
    """Fills the roomiest candidates until the remainder fits in one. Together they must have room."""
    taken = {}
    remaining = iter(sorted(candidates, key=lambda each: -slots[each]))
    while slots[roomiest := next(remaining)] < count:
        taken[roomiest] = slots[roomiest]
        count -= slots[roomiest]
    enough = [roomiest, *(each for each in remaining if slots[each] >= count)]
    return taken | {min(enough, key=slots.__getitem__): count}
