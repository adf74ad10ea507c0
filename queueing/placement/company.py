"""The placed pods of each namespace, read when affinity first asks about them."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator

from queueing.model.workload import Workload
from queueing.placement.neighbours import Neighbour, neighbours_in


class Company:
    def __init__(self, placed_in: Callable[[str, bool], list[Workload]]) -> None:
        self._placed_in = placed_in
        self._read: set[tuple[str, bool]] = set()
        self._all: dict[str, dict[int, list[Neighbour]]] = defaultdict(dict)
        self._repelling: dict[str, dict[int, list[Neighbour]]] = defaultdict(dict)
        self.absent: set[int] = set()
        """The reservations whose pods count as gone."""
        self.expected: dict[Hashable, list[tuple[str, Neighbour]]] = {}
        """By who keeps room for them, and with their namespaces."""

    def track(self, workload: Workload, also: Iterable[Neighbour] = ()) -> None:
        """What the pass knows of a workload goes before what is stored."""
        neighbours = self._all[workload.namespace][workload.id] = [*neighbours_in(workload), *also]
        if repelling := [each for each in neighbours if each.avoids]:
            self._repelling[workload.namespace][workload.id] = repelling
        else:
            self._repelling[workload.namespace].pop(workload.id, None)

    def around(self, workload: Workload, only_repelling: bool) -> Iterator[Neighbour]:
        """Its own other variants are left out, since they never run at the same time."""
        namespace = workload.namespace
        if self._read.isdisjoint([(namespace, False), (namespace, only_repelling)]):
            self._read.add((namespace, only_repelling))
            for stored in self._placed_in(namespace, only_repelling):
                if stored.id not in self._all[namespace]:
                    self.track(stored)
        for id, neighbours in (self._repelling if only_repelling else self._all)[namespace].items():
            if id != workload.id:
                yield from (each for each in neighbours if each.reservation not in self.absent)
        for expected in self.expected.values():
            yield from (each for within, each in expected if within == namespace and each.workload_id != workload.id)
