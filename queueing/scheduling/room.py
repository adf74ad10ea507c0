"""Room on nodes during a victim search. Quota alone needs none, and gets the plain class, which always has it."""

from queueing.model.workload import Assignment, Workload
from queueing.placement.asks import asks_of
from queueing.placement.site import Refusal, Site
from queueing.scheduling.holders import Holder

_FAILED_TRIES = 256
"""With affinity, or several pod sets, each victim may cost a look at every node. A search gives up after this many."""


class Room:
    is_on_nodes = False

    def lift(self, holder: Holder) -> None: ...

    def lower(self, holder: Holder) -> None: ...

    def suffices(self) -> bool:
        return True


ANY_ROOM = Room()


class RoomOnNodes(Room):
    is_on_nodes = True

    def __init__(self, site: Site, workload: Workload, assignment: Assignment) -> None:
        self._site = site
        self._workload = workload
        self._assignment = assignment
        self._asks = asks_of(site.catalog, workload, assignment)
        self._failures = 0
        self._has_sufficed = False
        self.is_repelled = False

    def lift(self, holder: Holder) -> None:
        self._site.lift(holder.workload, holder.variant)

    def lower(self, holder: Holder) -> None:
        self._site.lower(holder.workload, holder.variant)

    def suffices(self) -> bool:
        if (self._failures >= _FAILED_TRIES and not self._has_sufficed) or self._site.first_short(self._asks):
            return False
        if isinstance(outcome := self._site.place(self._workload, self._assignment), Refusal):
            self.is_repelled |= outcome.is_repelled
            self._failures += 1
            return False
        self._has_sufficed = True
        return True
