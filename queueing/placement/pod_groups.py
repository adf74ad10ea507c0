"""Chooses nodes for a pod set whose pods must share a domain, stay apart, or leave room for pods that need them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice

from queueing.model.submission import TopologyRequest
from queueing.placement.placed_pods import Domain
from queueing.placement.pools import Pool
from queueing.placement.topology import UNCONSTRAINED, NodeChoice, Slots, choose, levels_to_try


class Grouping:
    """`together`, `apart` and `roomy` list the topology keys for those three needs."""

    def __init__(self, pool: Pool, together: Sequence[str], apart: Sequence[str], roomy: Sequence[str]) -> None:
        self._pool = pool
        self._together = [pool.domains(key) for key in together]
        self._apart = [pool.domains(key) for key in apart]
        self._roomy = [pool.domains(key) for key in roomy]

    def most(self, slots: list[int]) -> int:
        """Returns how many pods could be placed, if they need not all be in one domain."""
        if not self._apart:
            return sum(slots)
        return len(self._usable(slots, self._ranked(slots)))

    def choose(self, slots: list[int], count: int, request: TopologyRequest) -> NodeChoice | None:
        if not (self._together or self._apart or self._roomy):
            return choose(Slots(self._pool, slots), count, request)
        for group in self._groups(slots, count, request):
            usable = self._usable(slots, group)
            if sum(usable.values()) < count:
                continue
            if request == UNCONSTRAINED and (self._apart or self._roomy):
                return NodeChoice(_spread(dict(islice(usable.items(), count)), count))
            return choose(Slots(self._pool, [usable.get(node, 0) for node in range(len(slots))]), count, request)
        return None

    def _ranked(self, slots: list[int]) -> list[int]:
        """Returns the nodes that have a slot, tightest first unless room is to be left."""
        nodes = [node for node, each in enumerate(slots) if each]
        nodes.sort(key=slots.__getitem__, reverse=bool(self._roomy))
        for domains in self._roomy:
            totals: Counter[Domain] = Counter()
            for node in nodes:
                totals[domains[node]] += slots[node]
            nodes = [
                each[1] for each in sorted(((-totals[domains[node]], node) for node in nodes), key=lambda each: each[0])
            ]
        return nodes

    def _groups(self, slots: list[int], count: int, request: TopologyRequest) -> Iterator[list[int]]:
        """Yields the sets of nodes that could take the whole pod set, in the order in which to try them."""
        ranked, sign = self._ranked(slots), -1 if self._roomy else 1
        for level in levels_to_try(self._pool, request):
            columns: list[Sequence[object]] = [*self._together, *([] if level is None else [self._pool.owners[level]])]
            groups: dict[object, list[int]] = defaultdict(list)
            for node in ranked:
                groups[tuple([column[node] for column in columns])].append(node)
            sized = [(sum(map(slots.__getitem__, group)), min(group), group) for group in groups.values()]
            yield from (
                each[2] for each in sorted(sized, key=lambda each: (sign * each[0], each[1])) if each[0] >= count
            )

    def _usable(self, slots: list[int], group: list[int]) -> dict[int, int]:
        if not self._apart:
            return {node: slots[node] for node in group}
        usable, taken = {}, [set[Domain]() for _ in self._apart]
        for node in group:
            if not any(domains[node] in each for domains, each in zip(self._apart, taken, strict=True)):
                usable[node] = 1
                for domains, each in zip(self._apart, taken, strict=True):
                    each.add(domains[node])
        return usable


def _spread(slots: dict[int, int], count: int) -> dict[int, int]:
    """Spreads the pods as evenly as the slots allow."""
    taken = {}
    for done, node in enumerate(sorted(slots, key=slots.__getitem__)):
        taken[node] = min(slots[node], -(-count // (len(slots) - done)))
        count -= taken[node]
    return taken
