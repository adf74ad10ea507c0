"""An upper bound on the room that victims could free on nodes. It rules out hopeless searches, and places no pod."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from math import inf
from typing import NamedTuple

from queueing.model.config.rules import Machine
from queueing.model.node_loads import loads_of
from queueing.placement import NodeSnapshot
from queueing.scheduling.holders import Holder
from queueing.scheduling.quota.tree import QuotaNode
from queueing.scheduling.quota.usage import Usage

_EFFORT_OF_A_HOLDER = 4


class Reach(NamedTuple):
    """The holders that a head might preempt."""

    unlimited: Sequence[Holder]
    """These may all go together."""
    borrowers: Sequence[Holder]
    """These may go only while their queue borrows, by `usage`."""
    usage: Usage


class _Domain(NamedTuple):
    total: int
    rooms: list[int]
    """The most room on each of its nodes."""


class RoomCeiling:
    """The bound for one resource. It is valid until the nodes or the usage change."""

    def __init__(self, nodes: NodeSnapshot, machines: Sequence[Machine], resource: str, reach: Reach) -> None:
        nodes.occupancy.effort += len(machines) + _EFFORT_OF_A_HOLDER * (len(reach.unlimited) + len(reach.borrowers))
        self._machines = machines
        self._free = nodes.occupancy.free(machines, resource)
        self._unlimited: Counter[str] = Counter()
        self._borrowed: Counter[str] = Counter()
        for holder in reach.unlimited:
            _count(self._unlimited, holder, resource)
        by_queue: dict[QuotaNode, list[tuple[Holder, int]]] = defaultdict(list)
        for holder in reach.borrowers:
            if amount := _count(self._borrowed, holder, resource):
                by_queue[holder.queue].append((holder, amount))
        self._most_borrowed = sum(_most_to_lose(queue, each, reach.usage) for queue, each in by_queue.items())
        self._domains: dict[tuple[str, ...], list[_Domain]] = {}
        self._largest: dict[tuple[tuple[str, ...], int], int] = {}

    def largest_pod(self, pods: int, levels: tuple[str, ...]) -> int:
        """Returns the most that each of so many pods could get, on nodes that agree in the labels `levels`."""
        if (levels, pods) not in self._largest:
            best = 0
            for total, rooms in self._domains_at(levels):
                if total // pods <= best:
                    break
                if not (is_too_large := partial(_is_too_large, rooms, pods))(best + 1):
                    best += bisect_left(range(best + 1, total // pods + 1), True, key=is_too_large)
            self._largest[levels, pods] = best
        return self._largest[levels, pods]

    def _domains_at(self, levels: tuple[str, ...]) -> list[_Domain]:
        """The roomiest comes first."""
        if levels not in self._domains:
            certain: Counter[tuple[str | None, ...]] = Counter()
            rooms: dict[tuple[str | None, ...], list[int]] = defaultdict(list)
            for machine, free in zip(self._machines, self._free, strict=True):
                path, room = tuple(map(machine.labels.get, levels)), free + self._unlimited.get(machine.name, 0)
                certain[path] += room
                rooms[path].append(room + int(min(self._borrowed.get(machine.name, 0), self._most_borrowed)))
            found = (
                _Domain(int(min(sum(each), certain[path] + self._most_borrowed)), each) for path, each in rooms.items()
            )
            self._domains[levels] = sorted(found, key=lambda each: -each.total)
        return self._domains[levels]


def _is_too_large(rooms: Iterable[int], pods: int, pod: int) -> bool:
    return sum(room // pod for room in rooms) < pods


def _count(by_node: Counter[str], holder: Holder, resource: str) -> int:
    """Adds what the holder's pods take up, and returns their sum."""
    total = 0
    for node, load in loads_of(holder.workload.pod_sets, holder.variant.assignment).items():
        by_node[node] += (amount := load.get(resource, 0))
        total += amount
    return total


def _most_to_lose(queue: QuotaNode, holders: list[tuple[Holder, int]], usage: Usage) -> float:
    """Each holder comes with its room. All victims but the last hold less than the queue borrows of some pair."""
    before_last = 0
    for pair, used in usage.of(queue).items():
        if (borrowed := used - queue.subtree_quota.get(pair, 0)) > 0:
            for holder, room in holders:
                if not (held := holder.usage.get(pair)):
                    return inf
                before_last = max(before_last, (borrowed - 1) * room // held)
    return before_last + max(room for _, room in holders)
