"""Placing a workload's pod sets: pass after pass over those that remain, until one places nothing.

Nothing that is placed is taken back while the passes last. If pods remain, all of it is.
"""

from collections.abc import Iterable, Mapping, Sequence
from types import TracebackType

from queueing.model.config.rules import Machine
from queueing.model.node_loads import Loads, add_loads, load_of
from queueing.placement.occupancy import Occupancy
from queueing.placement.placed_pods import Neighbour, required
from queueing.placement.pod_affinity import Tie, Ties
from queueing.placement.pod_groups import Grouping
from queueing.placement.request import Ask
from queueing.placement.topology import UNCONSTRAINED, Seats, Slots, choose


class Arrangement:
    """A context, at whose end the occupancy is as it was."""

    def __init__(
        self,
        machines: Mapping[str, Machine],
        occupancy: Occupancy,
        asks: Sequence[Ask],
        neighbours: Iterable[Neighbour],
        *,
        leaves_room: bool = False,
    ) -> None:
        """With `leaves_room`, pods that their siblings need take the roomiest nodes instead of the tightest."""
        self.occupancy = occupancy
        self.ties = {ask: Ties(machines, ask) for ask in asks}
        self.left = {ask: ask.count for ask in asks}
        self.nodes: dict[Ask, dict[str, int]] = {ask: {} for ask in asks}
        self.domains: dict[Ask, dict[str, str]] = {}
        self._leaves_room = leaves_room
        self._tentative: Loads = {}
        terms = sum(1 + len(tie.term.selector) for ties in self.ties.values() for tie in ties.own)
        for neighbour in neighbours:
            occupancy.effort += terms + len(asks) * (1 + len(neighbour.avoids)) + len(neighbour.nodes)
            if occupancy.is_exhausted:
                break
            for ties in self.ties.values():
                ties.meet(neighbour)
        self.is_repelled = any(ties.barred for ties in self.ties.values())
        """Other workloads' anti-affinity bears on it."""

    def __enter__(self) -> "Arrangement":
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        self.occupancy.add(self._tentative, -1)

    def run(self) -> bool:
        while self.left:
            before = dict(self.left)
            for ask in before:
                self._attempt(ask)
                # Only what waits for other pods can do better in a later pass.
                if ask in self.left and not required(ask.pod_set.affinity):
                    self.left = {ask: self.left[ask]} | self.left
                    return False
            if self.left == before:
                return False
        return True

    def lacks_company(self) -> bool:
        """Whether some pods need others that are neither placed nor their siblings."""
        missing = (term for ties in self.ties.values() for term in ties.missing())
        return any(not any(term.matches(ask.labels) for ask in self.ties) for term in missing)

    def slots(self, ask: Ask) -> Slots:
        return self.occupancy.slots(ask.pool, ask.feasible, ask.pod)

    def _attempt(self, ask: Ask) -> None:
        ties = self.ties[ask]
        if self.occupancy.is_exhausted:
            return
        if not (ties.own or ties.barred or self._leaves_room):
            self.occupancy.effort += len(ask.feasible) // 16
            self._take(ask, choose(self.slots(ask), ask.count, ask.request))
            return
        for kept in ties.relaxations():
            self._take(ask, self._choose(ask, kept))
            if ask not in self.left or self.occupancy.is_exhausted:
                return

    def _choose(self, ask: Ask, kept: list[Tie]) -> Seats | None:
        self.occupancy.effort += len(ask.feasible) * (1 + len(kept))
        slots = self.ties[ask].unbarred(self.slots(ask).of_nodes)
        for tie in kept:
            slots = tie.narrow(ask, slots)
        together = [tie.term.topology_key for tie in kept if tie.is_unanchored]
        apart = [tie.term.topology_key for tie in kept if tie.is_mutual and not tie.attracts]
        grouping = Grouping(ask.pool, together, apart, self._needed_under(ask) if self._leaves_room else ())
        count = self.left[ask]
        if ask.request == UNCONSTRAINED and not together:
            count = min(count, grouping.most(slots))  # The rest may find nodes with fewer preferences, or later.
        return grouping.choose(slots, count, ask.request) if count else None

    def _needed_under(self, ask: Ask) -> list[str]:
        """The keys of the terms by which its siblings need its pods."""
        terms = (term for other in self.left if other is not ask for term in required(other.pod_set.affinity))
        return sorted({term.topology_key for term in terms if term.matches(ask.labels)})

    def _take(self, ask: Ask, seats: Seats | None) -> None:
        if seats is None:
            return
        nodes = {ask.pool.names[node]: pods for node, pods in seats.pods.items()}
        for name, pods in nodes.items():
            self.nodes[ask][name] = self.nodes[ask].get(name, 0) + pods
        self.domains[ask] = seats.domain
        self.left[ask] -= sum(nodes.values())
        if not self.left[ask]:
            del self.left[ask]
        if self.left:
            loads = {name: load_of(ask.pod_set, pods) for name, pods in nodes.items()}
            self.occupancy.add(loads)
            add_loads(self._tentative, loads)
            placed = Neighbour(0, 0, ask.pod_set.name, ask.labels, required(ask.pod_set.anti_affinity), nodes)
            for other in self.left:
                self.ties[other].meet(placed)
