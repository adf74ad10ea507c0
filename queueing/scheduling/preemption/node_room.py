"""Room on nodes during a victim search. Quota alone needs none, and gets the plain class, which always has it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from queueing.placement import Clearing, Site
from queueing.scheduling.holders import Holder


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

    def __init__(self, clearing: Clearing) -> None:
        self._clearing = clearing

    def lift(self, holder: Holder) -> None:
        self._clearing.lift(holder.workload, holder.variant)

    def lower(self, holder: Holder) -> None:
        self._clearing.lower(holder.workload, holder.variant)

    def suffices(self) -> bool:
        return self._clearing.suffices()

    def spares(self, holder: Holder) -> bool:
        return self._clearing.needs_company_of(holder.workload, holder.variant)

    def gives_up(self) -> bool:
        return self._clearing.gives_up()

    def owes_a_look(self) -> bool:
        return self._clearing.owes_a_look()
