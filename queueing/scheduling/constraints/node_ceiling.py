"""An upper bound on the room that victims could free on nodes. It rules out hopeless searches, and places no pod."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from queueing.model.config.rules import Machine
from queueing.model.node_loads import loads_of
from queueing.placement import NodeSnapshot
from queueing.scheduling.holders import Holder
from queueing.scheduling.quota.tree import QuotaNode
from queueing.scheduling.quota.usage import Usage

_EFFORT_OF_A_HOLDER = 4
_ASKS_BEFORE_BISECTING = 16
"""A long line asks about many sizes. To find the largest that fits costs about as much as this many answers."""


class Reach(NamedTuple):
    """The holders that a head might preempt."""

    unlimited: Sequence[Holder]
    """These may all go together."""
    borrowers: Sequence[Holder]
    """These may go only while their queue borrows, by `usage`."""
    usage: Usage


class _Domain(NamedTuple):
    total: int
    rooms: list[tuple[int, int]]
    """The most room on each of its nodes, without and with the pods of borrowers. The roomiest comes first."""


class RoomCeiling:
    """The bound for one resource. It is valid until the nodes or the usage change."""

    def __init__(self, nodes: NodeSnapshot, machines: Sequence[Machine], resource: str, reach: Reach) -> None:
        nodes.occupancy.effort += len(machines) + _EFFORT_OF_A_HOLDER * (len(reach.unlimited) + len(reach.borrowers))
        self._machines = machines
        self._free = nodes.occupancy.free(machines, resource)
        self._unlimited: Counter[str] = Counter()
        self._borrowed: Counter[str] = Counter()
        for holder in reach.unlimited:
            _add_room(self._unlimited, holder, resource)
        by_queue: dict[QuotaNode, dict[Holder, list[int]]] = defaultdict(dict)
        for holder in reach.borrowers:
            if rooms := _add_room(self._borrowed, holder, resource):
                by_queue[holder.queue][holder] = rooms
        self._most_room = sum(_most_to_lose(queue, each, sum, reach.usage) for queue, each in by_queue.items())
        """The most room that borrowers can lose in all."""
        self._most_nodes = sum(_most_to_lose(queue, each, len, reach.usage) for queue, each in by_queue.items())
        """The most nodes on which they can lose any."""
        self._domains: dict[tuple[str, ...], list[_Domain]] = {}
        self._asked: Counter[tuple[tuple[str, ...], int]] = Counter()
        self._largest: dict[tuple[tuple[str, ...], int], int] = {}

    def holds(self, pods: int, pod: int, levels: tuple[str, ...]) -> bool:
        """Whether so many pods of that size might fit on nodes that agree in the labels `levels`."""
        domains, key = self._domains_at(levels), (levels, pods)
        self._asked[key] += 1
        if self._asked[key] == _ASKS_BEFORE_BISECTING:
            sizes = range(1, max((each.total for each in domains), default=0) // pods + 1)
            self._largest[key] = bisect_left(sizes, True, key=lambda size: not self._any_holds(domains, pods, size))
        return pod <= self._largest[key] if key in self._largest else self._any_holds(domains, pods, pod)

    def _any_holds(self, domains: list[_Domain], pods: int, pod: int) -> bool:
        for total, rooms in domains:
            if total < pods * pod:
                break
            slots, gains = 0, []
            for least, most in rooms:
                if most < pod:
                    break
                slots += least // pod
                gains.append(most // pod - least // pod)
            if slots + sum(sorted(gains, reverse=True)[: self._most_nodes]) >= pods:
                return True
        return False

    def _domains_at(self, levels: tuple[str, ...]) -> list[_Domain]:
        """The roomiest comes first."""
        if levels not in self._domains:
            rooms: dict[tuple[str | None, ...], list[tuple[int, int]]] = defaultdict(list)
            for machine, free in zip(self._machines, self._free, strict=True):
                least = free + self._unlimited.get(machine.name, 0)
                most = least + min(self._borrowed.get(machine.name, 0), self._most_room)
                rooms[tuple(map(machine.labels.get, levels))].append((least, most))
            found = []
            for each in rooms.values():
                least, most = map(sum, zip(*each, strict=True))
                found.append(_Domain(min(most, least + self._most_room), sorted(each, key=lambda room: -room[1])))
            self._domains[levels] = sorted(found, key=lambda each: -each.total)
        return self._domains[levels]


def _add_room(by_node: Counter[str], holder: Holder, resource: str) -> list[int]:
    """Adds what the holder's pods take up, and returns the amount on each of their nodes."""
    rooms = []
    for node, load in loads_of(holder.workload.pod_sets, holder.variant.assignment).items():
        if amount := load.get(resource):
            by_node[node] += amount
            rooms.append(amount)
    return rooms


def _most_to_lose(
    queue: QuotaNode, rooms: dict[Holder, list[int]], measure: Callable[[list[int]], int], usage: Usage
) -> int:
    """Bounds the measure of the queue's victims. All but the last hold less than it borrows of some pair."""
    sizes, before_last = {holder: measure(each) for holder, each in rooms.items()}, 0
    for pair, used in usage.of(queue).items():
        if (borrowed := used - queue.subtree_quota.get(pair, 0)) > 0:
            for holder, size in sizes.items():
                if not (held := holder.usage.get(pair)):
                    return sum(sizes.values())
                before_last = max(before_last, (borrowed - 1) * size // held)
    return before_last + max(sizes.values())
