"""Places all pod sets of one workload, greedily. It goes over those that remain until it can place no more.

It never moves a pod that it has placed. If any pod is left over, the try fails, and `search` takes over.
"""

from collections.abc import Iterable, Mapping, Sequence
from types import TracebackType

from queueing.model.config.rules import Machine
from queueing.model.node_loads import Loads, add_loads, load_of
from queueing.placement.occupancy import Occupancy
from queueing.placement.placed_pods import Neighbour, required
from queueing.placement.pod_affinity import PodAffinity, TermState
from queueing.placement.pod_groups import Grouping
from queueing.placement.request import PodSetRequest
from queueing.placement.topology import UNCONSTRAINED, NodeChoice, Slots, choose


class Placer:
    """One try at a placement. It is a context manager, and leaves the occupancy as it found it."""

    def __init__(
        self,
        machines: Mapping[str, Machine],
        occupancy: Occupancy,
        requests: Sequence[PodSetRequest],
        neighbours: Iterable[Neighbour],
        *,
        leaves_room: bool = False,
    ) -> None:
        """With `leaves_room`, pods that their siblings need take the roomiest nodes instead of the tightest."""
        self.occupancy = occupancy
        self.affinity = {request: PodAffinity(machines, request) for request in requests}
        self.left = {request: request.count for request in requests}
        self.nodes: dict[PodSetRequest, dict[str, int]] = {request: {} for request in requests}
        self.domains: dict[PodSetRequest, dict[str, str]] = {}
        self._leaves_room = leaves_room
        self._tentative: Loads = {}
        terms = sum(1 + len(state.term.selector) for affinity in self.affinity.values() for state in affinity.own)
        for neighbour in neighbours:
            occupancy.effort += terms + len(requests) * (1 + len(neighbour.avoids)) + len(neighbour.nodes)
            if occupancy.is_exhausted:
                break
            for affinity in self.affinity.values():
                affinity.add_neighbour(neighbour)
        self.is_repelled = any(affinity.barred for affinity in self.affinity.values())
        """Other workloads' anti-affinity rules out some of its nodes."""

    def __enter__(self) -> "Placer":
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        self.occupancy.add(self._tentative, -1)

    def run(self) -> bool:
        """Returns True if every pod was placed."""
        while self.left:
            before = dict(self.left)
            for request in before:
                self._attempt(request)
                # Only a pod set that waits for other pods can do better on a later try.
                if request in self.left and not required(request.pod_set.affinity):
                    self.left = {request: self.left[request]} | self.left
                    return False
            if self.left == before:
                return False
        return True

    def lacks_affinity_target(self) -> bool:
        """Whether some pods need others that are neither placed nor their siblings."""
        missing = (term for affinity in self.affinity.values() for term in affinity.missing())
        return any(not any(term.matches(request.labels) for request in self.affinity) for term in missing)

    def is_exact(self) -> bool:
        """Whether a failed run proves that there is no placement, as it does for most single pod sets."""
        if len(self.affinity) != 1:
            return False
        (affinity,) = self.affinity.values()
        return len({each.term.topology_key for each in affinity.own if each.is_mutual and not each.attracts}) <= 1

    def slots(self, request: PodSetRequest) -> Slots:
        return self.occupancy.slots(request.pool, request.feasible, request.pod)

    def _attempt(self, request: PodSetRequest) -> None:
        affinity = self.affinity[request]
        if self.occupancy.is_exhausted:
            return
        if not (affinity.own or affinity.barred or self._leaves_room):
            self.occupancy.effort += len(request.feasible) // 16
            self._take(request, choose(self.slots(request), request.count, request.topology))
            return
        for kept in affinity.relaxations():
            self._take(request, self._choose(request, kept))
            if request not in self.left or self.occupancy.is_exhausted:
                return

    def _choose(self, request: PodSetRequest, kept: list[TermState]) -> NodeChoice | None:
        self.occupancy.effort += len(request.feasible) * (1 + len(kept))
        slots = self.affinity[request].unbarred(self.slots(request).of_nodes)
        for state in kept:
            slots = state.narrow(request, slots)
        together = [state.term.topology_key for state in kept if state.is_first_match]
        apart = [state.term.topology_key for state in kept if state.is_mutual and not state.attracts]
        grouping = Grouping(request.pool, together, apart, self._needed_under(request) if self._leaves_room else ())
        count = self.left[request]
        if request.topology == UNCONSTRAINED and not together:
            count = min(count, grouping.most(slots))  # The rest may find nodes with fewer preferences, or later.
        return grouping.choose(slots, count, request.topology) if count else None

    def _needed_under(self, request: PodSetRequest) -> list[str]:
        """Returns the topology keys of the terms by which its siblings need its pods."""
        terms = (term for other in self.left if other is not request for term in required(other.pod_set.affinity))
        return sorted({term.topology_key for term in terms if term.matches(request.labels)})

    def _take(self, request: PodSetRequest, choice: NodeChoice | None) -> None:
        if choice is None:
            return
        nodes = {request.pool.names[node]: pods for node, pods in choice.pods.items()}
        for name, pods in nodes.items():
            self.nodes[request][name] = self.nodes[request].get(name, 0) + pods
        self.domains[request] = choice.domain
        self.left[request] -= sum(nodes.values())
        if not self.left[request]:
            del self.left[request]
        if self.left:
            loads = {name: load_of(request.pod_set, pods) for name, pods in nodes.items()}
            self.occupancy.add(loads)
            add_loads(self._tentative, loads)
            placed = Neighbour(
                0, 0, request.pod_set.name, request.labels, required(request.pod_set.anti_affinity), nodes
            )
            for other in self.left:
                self.affinity[other].add_neighbour(placed)
