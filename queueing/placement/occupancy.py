"""Tracks what is in use on each node, and counts slots: how many more pods of one size each node can take."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from itertools import repeat
from math import inf
from operator import floordiv, sub

from queueing.model.config.rules import Machine
from queueing.model.node_loads import Load, Loads
from queueing.placement.pools import Pool, cached_value, capacity_of
from queueing.placement.topology import Slots


class _CachedSlots:
    """Slots that are updated node by node, so that a run of like pods does not count every node again."""

    def __init__(self, slots: Slots, feasible: list[bool], seen: int) -> None:
        self.slots = slots
        self.feasible = feasible
        self.seen = seen


class Occupancy:
    def __init__(self, used: Loads) -> None:
        self._used: dict[str, dict[str, int]] = defaultdict(dict)
        """The amounts by resource, then by node."""
        self._changes: list[str] = []
        self._cached: dict[Hashable, _CachedSlots] = {}
        self.effort = 0
        """Roughly how many nodes have been looked at."""
        self.most_effort: float = inf
        self.add(used)

    @property
    def is_exhausted(self) -> bool:
        return self.effort > self.most_effort

    @property
    def version(self) -> int:
        """It grows with every change."""
        return len(self._changes)

    def add(self, loads: Mapping[str, Load], sign: int = 1) -> None:
        for node, load in loads.items():
            for resource, amount in load.items():
                column = self._used[resource]
                column[node] = column.get(node, 0) + sign * amount
        self._changes += loads
        self.effort += len(loads)

    def on(self, nodes: Iterable[str]) -> Loads:
        return {node: {name: used[node] for name, used in self._used.items() if used.get(node)} for node in nodes}

    def free(self, machines: Iterable[Machine], resource: str) -> list[int]:
        used = self._used[resource]
        return [max(0, capacity_of(each, resource) - used.get(each.name, 0)) for each in machines]

    def room(self, machine: Machine, load: Load) -> int:
        """Returns how many times the load fits. A node whose capacity fell below its use has no room."""
        free = (
            (capacity_of(machine, resource) - self._used[resource].get(machine.name, 0)) // amount
            for resource, amount in load.items()
        )
        return max(0, min(free))

    def slots(self, pool: Pool, feasible: list[bool], pod: Load) -> Slots:
        """The result is valid until the next change, and the caller must not alter it."""
        if len(feasible) == 1:
            return self._count(pool, feasible, pod)
        now = len(self._changes)
        # The cache keeps the list alive, so its id cannot pass to another.
        key = id(feasible), *pod.items()
        cached = cached_value(self._cached, key, lambda: _CachedSlots(self._count(pool, feasible, pod), feasible, now))
        if now - cached.seen > len(feasible) // 2:
            cached.slots = self._count(pool, feasible, pod)
        else:
            for name in set(self._changes[cached.seen :]):
                if (node := pool.index.get(name)) is not None and feasible[node]:
                    cached.slots.set(node, self.room(pool.machines[node], pod))
        cached.seen = now
        return cached.slots

    def _count(self, pool: Pool, feasible: list[bool], pod: Load) -> Slots:
        self.effort += len(feasible)
        columns = [
            map(floordiv, map(sub, pool.capacity(name), map(self._used[name].get, pool.names, repeat(0))), repeat(each))
            for name, each in pod.items()
        ]
        least = map(min, *columns) if len(columns) > 1 else columns[0]
        return Slots(pool, [each if fits and each > 0 else 0 for each, fits in zip(least, feasible, strict=True)])
