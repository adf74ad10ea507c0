"""The nodes as one pass sees them. This is the scheduler's entry to placement, and it reads nothing until needed."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import product
from math import inf
from typing import NamedTuple, Protocol

from msgspec.structs import replace

from queueing.model.config.catalog import Catalog
from queueing.model.maintenance import Calendar
from queueing.model.node_loads import Loads, loads_of
from queueing.model.workload import Assignment, Variant, Workload
from queueing.placement.occupancy import Occupancy
from queueing.placement.placed_pods import Neighbour, PlacedPods, avoids, neighbours_under
from queueing.placement.placer import Placer
from queueing.placement.request import PodSetRequest, requests_of
from queueing.placement.search import Arrangement, search

MAX_EFFORT = 400_000
"""The bound on one placement, counted in examinations of a node or a pod set. Each takes about a microsecond."""
MAX_SEARCH_EFFORT = 200_000
"""The further bound on the search that follows when greedy placement fails."""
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
    is_cut_short: bool = False
    """The search reached its bound, so there may be a placement."""


class EffortLimit:
    """The effort that is left for some work. Without a limit, one workload could hold up every pass."""

    def __init__(self, times: int = 1) -> None:
        self.left = times * MAX_EFFORT
        self.left_to_search = 2 * times * MAX_SEARCH_EFFORT
        """Searches are counted apart, so that those which fail leave the effort for greedy placements."""


class NodeSnapshot:
    def __init__(self, catalog: Catalog, reader: NodeReader, calendar: Calendar | None = None) -> None:
        """Without a calendar, it knows of no maintenance window."""
        self.catalog = catalog
        self.calendar = calendar
        self._reader = reader
        self._occupancy: Occupancy | None = None
        self._pods = PlacedPods(reader.placed_in)
        self._latest: tuple[object, Assignment] | None = None
        """The latest placement, with what it depended on. It is dropped when the pods that affinity sees change."""
        self._changed: set[str] = set()
        self._empty = Occupancy({})
        self._searched = 0
        self._most_searched: float = inf

    @property
    def occupancy(self) -> Occupancy:
        if self._occupancy is None:
            self._occupancy = Occupancy(self._reader.node_usage())
        return self._occupancy

    @property
    def effort(self) -> int:
        return self._occupancy.effort + self._empty.effort + self._searched if self._occupancy else 0

    @contextmanager
    def limited(self, limit: EffortLimit | None = None) -> Iterator[None]:
        """Counts the effort inside against the limit. Once that is used up, every placement fails."""
        occupancy, limit = self.occupancy, limit or EffortLimit()
        began, outer = occupancy.effort, occupancy.most_effort
        occupancy.most_effort = min(outer, began + limit.left)
        searched, outer_searched = self._searched, self._most_searched
        self._most_searched = min(outer_searched, searched + limit.left_to_search)
        yield
        occupancy.most_effort, self._most_searched = outer, outer_searched
        limit.left -= occupancy.effort - began
        limit.left_to_search -= self._searched - searched

    def requests(self, workload: Workload, assignment: Assignment) -> list[PodSetRequest]:
        """Returns the requests of the workload's next attempt, without the nodes that windows close to it."""
        return requests_of(
            self.catalog, workload, assignment, self.calendar.closed_to(workload) if self.calendar else ()
        )

    def place(self, workload: Workload, assignment: Assignment) -> Assignment | NoPlacement:
        """Returns the assignment with nodes for each pod set whose flavor has a topology. It reserves nothing."""
        closed = self.calendar.closed_to(workload) if self.calendar else ()
        given = workload.id, workload.pod_sets, dict(assignment), closed, self.occupancy.version
        if self._latest and self._latest[0] == given:  # A plan is placed again when it is confirmed.
            return self._latest[1]
        with self.limited():
            placed = self._place(workload, assignment)
        self._latest = None if isinstance(placed, NoPlacement) else (given, placed)
        return placed

    def _place(self, workload: Workload, assignment: Assignment) -> Assignment | NoPlacement:
        if self.occupancy.is_exhausted:
            return NoPlacement(next(iter(assignment)), is_final=True)
        requests = self.requests(workload, assignment)
        if short := self.first_short(requests):
            return NoPlacement(short.pod_set.name, is_final=self._is_hopeless(workload, requests))
        found = self.arrange(workload, requests)
        return found if isinstance(found, NoPlacement) else _placed(assignment, found)

    def arrange(
        self, workload: Workload, requests: Sequence[PodSetRequest], own: Sequence[Neighbour] = ()
    ) -> Arrangement | NoPlacement:
        """Tries greedy placement, and then searches. `own` holds the workload's pods that stay where they are."""
        with self.placer(workload, requests, own) as first:
            is_final = first.lacks_affinity_target()
            if not is_final and first.run():
                return Arrangement(first.nodes, first.domains)
        refusal = NoPlacement(next(iter(first.left)).pod_set.name, first.is_repelled, is_final)
        if is_final or first.is_exact():
            return refusal
        if len(requests) > 1:
            # Packing tightly can leave one pod set no room beside another, or break up the only domain that holds it.
            required_first = sorted(requests, key=lambda request: request.topology.required is None)
            with self.placer(workload, required_first, own, leaves_room=True) as second:
                if second.run():
                    return Arrangement(second.nodes, second.domains)
        if self.occupancy.is_exhausted:
            return refusal
        with self._searching():
            found = search(self.occupancy, self.placer(workload, requests, own).affinity)
            return found or refusal._replace(is_cut_short=self.occupancy.is_exhausted)

    @contextmanager
    def _searching(self) -> Iterator[None]:
        """Counts the effort inside against the bounds on searches alone."""
        occupancy = self.occupancy
        began, outer = occupancy.effort, occupancy.most_effort
        occupancy.most_effort = began + min(MAX_SEARCH_EFFORT, self._most_searched - self._searched)
        yield
        self._searched += occupancy.effort - began
        occupancy.effort, occupancy.most_effort = began, outer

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
        for request in self.requests(workload, placed):
            nodes = map(request.pool.index.get, placed[request.pod_set.name].nodes)
            if not all(node is not None and request.feasible[node] for node in nodes):
                return False
        machines, loads = self.catalog.fleet.machines, loads_of(workload.pod_sets, placed)
        return all(node in machines and self.occupancy.room(machines[node], load) for node, load in loads.items())

    def repel(self, first: tuple[Workload, Assignment], second: tuple[Workload, Assignment]) -> bool:
        """Whether anti-affinity keeps the two from having those nodes at the same time."""
        pods = (neighbours_under(workload, _NOT_YET_RESERVED, placed) for workload, placed in (first, second))
        machines = self.catalog.fleet.machines
        return first[0].namespace == second[0].namespace and any(
            avoids(machines, ours, theirs) or avoids(machines, theirs, ours) for ours, theirs in product(*pods)
        )

    def take(self, workload: Workload, placed: Assignment) -> None:
        self.commit(loads_of(workload.pod_sets, placed), 1)
        self._pods.track(workload, neighbours_under(workload, _NOT_YET_RESERVED, placed))

    def expect(self, owner: Hashable, claims: Iterable[tuple[Workload, Assignment]]) -> None:
        """Makes anti-affinity count the claimed pods. The claims replace the owner's earlier ones."""
        self._latest = None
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
        self._latest = None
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


def _placed(assignment: Assignment, found: Arrangement) -> Assignment:
    return assignment | {
        request.pod_set.name: replace(
            assignment[request.pod_set.name], nodes=dict(sorted(nodes.items())), domain=found.domains[request]
        )
        for request, nodes in found.nodes.items()
    }
