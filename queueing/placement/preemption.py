"""Making room on nodes for one workload, by supposing that one victim after another were gone."""

from collections.abc import Iterator

from queueing.model.node_loads import Loads, loads_of
from queueing.model.workload import Assignment, Variant, Workload
from queueing.placement.placed_pods import Neighbour, neighbours_under, required
from queueing.placement.request import asks_of
from queueing.placement.snapshot import Refusal, Site

_LOOKS_AT_EVERY_VICTIM = 4
"""A placement with affinity may cost a look at every node. After so many that fail, the gap between them doubles."""


class Clearing:
    def __init__(self, site: Site, workload: Workload, assignment: Assignment, spares_company: bool) -> None:
        self._site = site
        self._workload = workload
        self._assignment = assignment
        self._asks = asks_of(site.catalog, workload, assignment)
        self._needs = [term for ask in self._asks for term in required(ask.pod_set.affinity)] if spares_company else []
        self._failures = self._skipped = 0
        self._found: Loads | None = None
        """The latest placement. From the first on, the search only spares victims."""
        self._lowered: tuple[Workload, Variant] | None = None
        self.is_repelled = False

    def lift(self, workload: Workload, variant: Variant) -> None:
        self._site.lift(workload, variant)

    def lower(self, workload: Workload, variant: Variant) -> None:
        self._site.lower(workload, variant)
        self._lowered = workload, variant

    def suffices(self) -> bool:
        if self._found is not None and self._lowered and not self._is_in_the_way(*self._lowered, self._found):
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

    def needs_company_of(self, workload: Workload, variant: Variant) -> bool:
        return bool(self._needs) and any(
            term.matches(each.labels) for each in _pods(workload, variant) for term in self._needs
        )

    def gives_up(self) -> bool:
        return self._site.occupancy.is_exhausted

    def owes_a_look(self) -> bool:
        """Call when the victims have run out. True if `suffices` has passed over the last, and now will not."""
        owes, self._skipped, self._failures = self._skipped > 0, 0, 0
        return owes

    def _is_in_the_way(self, workload: Workload, variant: Variant, found: Loads) -> bool:
        machines, occupancy = self._site.catalog.fleet.machines, self._site.occupancy
        for pods in _pods(workload, variant):
            if any(node in found and not occupancy.room(machines[node], found[node]) for node in pods.nodes):
                return True
            for ask in self._asks if workload.namespace == self._workload.namespace else ():
                if any(term.matches(ask.labels) for term in pods.avoids):
                    return True
                if any(term.matches(pods.labels) for term in required(ask.pod_set.anti_affinity)):
                    return True
        return False


def _pods(workload: Workload, variant: Variant) -> Iterator[Neighbour]:
    assert variant.reservation is not None
    return neighbours_under(workload, variant.reservation, variant.assignment)
