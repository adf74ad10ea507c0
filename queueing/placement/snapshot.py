"""The nodes as one pass sees them. This is the scheduler's entry to placement, and it reads nothing until needed."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple, Protocol

from msgspec.structs import replace

from queueing.model.config.catalog import Catalog
from queueing.model.node_loads import Loads, loads_of
from queueing.model.workload import Assignment, Variant, Workload
from queueing.placement.occupancy import Occupancy
from queueing.placement.placed_pods import Neighbour, PlacedPods, neighbours_under
from queueing.placement.placer import Placer
from queueing.placement.request import PodSetRequest, requests_of

MAX_EFFORT = 400_000
"""The bound on one placement, counted in examinations of a node or a pod set. Each takes about a microsecond."""
_NOT_YET_RESERVED = 0
_EFFORT_OF_A_REMOVAL = 20


class NodeReader(Protocol):
    """Reads what is on the nodes from the store."""

    def node_usage(self) -> Loads: ...

    def placed_in(self, namespace: str, only_repelling: bool) -> list[Workload]:
        """Returns the workloads that have pods on nodes, or only those with required anti-affinity."""


class NoPlacement(NamedTuple):
    pod_set: str
    """The pod set that found no room."""
    is_repelled: bool = False
    """Other workloads' anti-affinity ruled out some nodes."""
    is_final: bool = False
    """No victim would change the outcome."""


class EffortLimit:
    """The effort that is left for some work. Without a limit, one workload could hold up every pass."""

    def __init__(self, times: int = 1) -> None:
        self.left = times * MAX_EFFORT


class NodeSnapshot:
    def __init__(self, catalog: Catalog, reader: NodeReader) -> None:
        self.catalog = catalog
        self._reader = reader
        self._occupancy: Occupancy | None = None
        self._pods = PlacedPods(reader.placed_in)
        self._changed: set[str] = set()
        self._empty = Occupancy({})

    @property
    def occupancy(self) -> Occupancy:
        if self._occupancy is None:
            self._occupancy = Occupancy(self._reader.node_usage())
        return self._occupancy

    @property
    def effort(self) -> int:
        return self._occupancy.effort + self._empty.effort if self._occupancy else 0

    @contextmanager
    def limited(self, limit: EffortLimit | None = None) -> Iterator[None]:
        """Counts the effort inside against the limit. Once that is used up, every placement fails."""
        occupancy, limit = self.occupancy, limit or EffortLimit()
        began, outer = occupancy.effort, occupancy.most_effort
        occupancy.most_effort = min(outer, began + limit.left)
        yield
        occupancy.most_effort = outer
        limit.left -= occupancy.effort - began

    def place(self, workload: Workload, assignment: Assignment) -> Assignment | NoPlacement:
        """Returns the assignment with nodes for each pod set whose flavor has a topology. It reserves nothing."""
        with self.limited():
            return self._place(workload, assignment)

    def _place(self, workload: Workload, assignment: Assignment) -> Assignment | NoPlacement:
        if self.occupancy.is_exhausted:
            return NoPlacement(next(iter(assignment)), is_final=True)
        requests = requests_of(self.catalog, workload, assignment)
        if short := self.first_short(requests):
            return NoPlacement(short.pod_set.name, is_final=self._is_hopeless(workload, requests))
        with self.placer(workload, requests) as first:
            is_final = first.lacks_affinity_target()
            if not is_final and first.run():
                return _placed(assignment, first)
        refusal = NoPlacement(next(iter(first.left)).pod_set.name, first.is_repelled, is_final)
        if len(requests) == 1 or is_final:
            return refusal
        # Packing tightly can leave one pod set no room beside another, or break up the only domain that would hold it.
        requests.sort(key=lambda request: request.topology.required is None)
        with self.placer(workload, requests, leaves_room=True) as second:
            return _placed(assignment, second) if second.run() else refusal

    def _is_hopeless(self, workload: Workload, requests: Sequence[PodSetRequest]) -> bool:
        if _first_short(self._empty, requests):
            return True
        return (
            any(request.pod_set.affinity for request in requests)
            and self.placer(workload, requests).lacks_affinity_target()
        )

    def first_short(self, requests: Sequence[PodSetRequest]) -> PodSetRequest | None:
        """Returns a request that has too few slots even by itself. This check is cheap."""
        return _first_short(self.occupancy, requests)

    def placer(
        self,
        workload: Workload,
        requests: Sequence[PodSetRequest],
        own: Sequence[Neighbour] = (),
        *,
        leaves_room: bool = False,
    ) -> Placer:
        """`own` holds the workload's pods that stay where they are."""
        others = (
            self._pods.around(workload, only_repelling=not any(request.has_terms for request in requests))
            if requests
            else ()
        )
        return Placer(self.catalog.fleet.machines, self.occupancy, requests, [*others, *own], leaves_room=leaves_room)

    def has_room(self, workload: Workload, placed: Assignment) -> bool:
        """Whether exactly those nodes are still feasible, and have the capacity."""
        for request in requests_of(self.catalog, workload, placed):
            nodes = map(request.pool.index.get, placed[request.pod_set.name].nodes)
            if not all(node is not None and request.feasible[node] for node in nodes):
                return False
        machines, loads = self.catalog.fleet.machines, loads_of(workload.pod_sets, placed)
        return all(node in machines and self.occupancy.room(machines[node], load) for node, load in loads.items())

    def take(self, workload: Workload, placed: Assignment) -> None:
        self.commit(loads_of(workload.pod_sets, placed), 1)
        self._pods.track(workload, neighbours_under(workload, _NOT_YET_RESERVED, placed))

    def expect(self, owner: Hashable, claims: Iterable[tuple[Workload, Assignment]]) -> None:
        """Makes anti-affinity count the claimed pods. The claims replace the owner's earlier ones."""
        self._pods.expected[owner] = [
            (workload.namespace, each)
            for workload, placed in claims
            for each in neighbours_under(workload, _NOT_YET_RESERVED, placed, is_transient=True)
        ]
        if not self._pods.expected[owner]:
            del self._pods.expected[owner]

    def commit(self, loads: Loads, sign: int) -> None:
        """Adds or removes load, as a change that is to be stored."""
        self.occupancy.add(loads, sign)
        self._changed.update(loads)

    def track(self, workload: Workload) -> None:
        self._pods.track(workload)

    def remove_pods(self, workload: Workload, variant: Variant) -> None:
        """Counts a holder's pods as gone, until `restore_pods`. The change is not stored."""
        assert variant.reservation is not None
        self.occupancy.add(loads_of(workload.pod_sets, variant.assignment), -1)
        self.occupancy.effort += _EFFORT_OF_A_REMOVAL
        self._pods.absent.add(variant.reservation)

    def restore_pods(self, workload: Workload, variant: Variant) -> None:
        self.occupancy.add(loads_of(workload.pod_sets, variant.assignment))
        self._pods.absent.discard(variant.reservation)

    def changed_usage(self) -> Loads:
        return self.occupancy.on(self._changed) if self._changed else {}


def _first_short(occupancy: Occupancy, requests: Sequence[PodSetRequest]) -> PodSetRequest | None:
    for request in requests:
        if (
            request.lacks_level
            or occupancy.slots(request.pool, request.feasible, request.pod).most(request.topology) < request.count
        ):
            return request
    return None


def _placed(assignment: Assignment, placer: Placer) -> Assignment:
    return assignment | {
        request.pod_set.name: replace(
            assignment[request.pod_set.name], nodes=dict(sorted(nodes.items())), domain=placer.domains[request]
        )
        for request, nodes in placer.nodes.items()
    }
