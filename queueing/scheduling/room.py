"""Room on nodes during a victim search. Quota alone needs none, and gets the plain class, which always has it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from queueing.model.loads import Loads, loads_of
from queueing.model.workload import Assignment, Workload
from queueing.placement.asks import asks_of
from queueing.placement.neighbours import Neighbour, neighbours_under, required
from queueing.placement.site import Refusal, Site
from queueing.scheduling.holders import Holder

_LOOKS_AT_EVERY_VICTIM = 4
"""A placement with affinity may cost a look at every node. After so many that fail, the gap between them doubles."""


@contextmanager
def without(site: Site, holders: Iterable[Holder]) -> Iterator[None]:
    placed = [each for each in holders if each.variant.is_placed]
    for holder in placed:
        site.lift(holder.workload, holder.variant)
    yield
    for holder in placed:
        site.lower(holder.workload, holder.variant)


class Room:
    is_on_nodes = False

    def lift(self, holder: Holder) -> None: ...

    def lower(self, holder: Holder) -> None: ...

    def suffices(self) -> bool:
        return True

    def spares(self, holder: Holder) -> bool:
        return False

    def gives_up(self) -> bool:
        return False

    def owes_a_look(self) -> bool:
        """Call when the candidates have run out. True if `suffices` has passed over the last, and now will not."""
        return False


ANY_ROOM = Room()


class RoomOnNodes(Room):
    is_on_nodes = True

    def __init__(self, site: Site, workload: Workload, assignment: Assignment, spares_company: bool) -> None:
        self._site = site
        self._workload = workload
        self._assignment = assignment
        self._asks = asks_of(site.catalog, workload, assignment)
        self._needs = [term for ask in self._asks for term in required(ask.pod_set.affinity)] if spares_company else []
        self._failures = self._skipped = 0
        self._found: Loads | None = None
        """The latest placement. From the first on, the search only spares victims."""
        self._lowered: Holder | None = None
        self.is_repelled = False

    def lift(self, holder: Holder) -> None:
        self._site.lift(holder.workload, holder.variant)

    def lower(self, holder: Holder) -> None:
        self._site.lower(holder.workload, holder.variant)
        self._lowered = holder

    def suffices(self) -> bool:
        if self._found is not None and self._lowered and not self._is_in_the_way(self._lowered, self._found):
            return True
        if self._site.first_short(self._asks):
            return False
        if self._found is None and self._skipped < 2 ** max(0, self._failures - _LOOKS_AT_EVERY_VICTIM) - 1:
            self._skipped += 1
            return False
        self._skipped = 0
        if isinstance(outcome := self._site.place(self._workload, self._assignment), Refusal):
            self.is_repelled |= outcome.is_repelled
            self._failures += 1
            return False
        self._found = loads_of(self._workload.pod_sets, outcome)
        return True

    def spares(self, holder: Holder) -> bool:
        return bool(self._needs) and any(term.matches(each.labels) for each in _pods(holder) for term in self._needs)

    def gives_up(self) -> bool:
        return self._site.occupancy.is_exhausted

    def owes_a_look(self) -> bool:
        owes, self._skipped, self._failures = self._skipped > 0, 0, 0
        return owes

    def is_confirmed_without(self, victims: Iterable[Holder]) -> bool:
        """Placing is greedy, and may not find again what it found with more victims gone."""
        with without(self._site, victims):
            return not isinstance(self._site.place(self._workload, self._assignment), Refusal)

    def _is_in_the_way(self, holder: Holder, found: Loads) -> bool:
        machines, occupancy = self._site.catalog.fleet.machines, self._site.occupancy
        for pods in _pods(holder):
            if any(node in found and not occupancy.room(machines[node], found[node]) for node in pods.nodes):
                return True
            for ask in self._asks if holder.workload.namespace == self._workload.namespace else ():
                if any(term.matches(ask.labels) for term in pods.avoids):
                    return True
                if any(term.matches(pods.labels) for term in required(ask.pod_set.anti_affinity)):
                    return True
        return False


def _pods(holder: Holder) -> Iterator[Neighbour]:
    return neighbours_under(holder.workload, holder.reservation, holder.variant.assignment)
