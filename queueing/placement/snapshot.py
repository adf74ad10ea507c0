"""The nodes as one pass sees them, and all that the scheduler may ask of them. Nothing is read until it is needed."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple, Protocol

from msgspec.structs import replace

from queueing.model.config.catalog import Catalog
from queueing.model.node_loads import Loads, loads_of
from queueing.model.workload import Assignment, Variant, Workload
from queueing.placement.occupancy import Occupancy
from queueing.placement.placed_pods import Company, Neighbour, neighbours_under
from queueing.placement.placer import Arrangement
from queueing.placement.request import Ask, asks_of

MAX_EFFORT = 400_000
"""In looks at a node or a pod set, of about a microsecond each."""
_NOT_YET_RESERVED = 0
_EFFORT_OF_A_LIFT = 20


class Survey(Protocol):
    def node_usage(self) -> Loads: ...

    def placed_in(self, namespace: str, only_repelling: bool) -> list[Workload]:
        """The workloads that have pods on nodes, or those of them with required anti-affinity."""


class Refusal(NamedTuple):
    pod_set: str
    """The one that found no room."""
    is_repelled: bool = False
    is_final: bool = False
    """No victim would change it."""


class Ration:
    """The effort that is left for some work. Without a bound, one workload could hold up every pass."""

    def __init__(self, times: int = 1) -> None:
        self.left = times * MAX_EFFORT


class Site:
    def __init__(self, catalog: Catalog, survey: Survey) -> None:
        self.catalog = catalog
        self._survey = survey
        self._occupancy: Occupancy | None = None
        self._company = Company(survey.placed_in)
        self._changed: set[str] = set()
        self._bare = Occupancy({})

    @property
    def occupancy(self) -> Occupancy:
        if self._occupancy is None:
            self._occupancy = Occupancy(self._survey.node_usage())
        return self._occupancy

    @property
    def effort(self) -> int:
        return self._occupancy.effort + self._bare.effort if self._occupancy else 0

    @contextmanager
    def rationed(self, ration: Ration | None = None) -> Iterator[None]:
        """Once it is used up, every placement is refused."""
        occupancy, ration = self.occupancy, ration or Ration()
        began, outer = occupancy.effort, occupancy.most_effort
        occupancy.most_effort = min(outer, began + ration.left)
        yield
        occupancy.most_effort = outer
        ration.left -= occupancy.effort - began

    def place(self, workload: Workload, assignment: Assignment) -> Assignment | Refusal:
        """The assignment with nodes for each pod set whose flavor has a topology. It takes nothing."""
        with self.rationed():
            return self._place(workload, assignment)

    def _place(self, workload: Workload, assignment: Assignment) -> Assignment | Refusal:
        if self.occupancy.is_exhausted:
            return Refusal(next(iter(assignment)), is_final=True)
        asks = asks_of(self.catalog, workload, assignment)
        if short := self.first_short(asks):
            return Refusal(short.pod_set.name, is_final=self._is_hopeless(workload, asks))
        with self.arrangement(workload, asks) as first:
            is_final = first.lacks_company()
            if not is_final and first.run():
                return _placed(assignment, first)
        refusal = Refusal(next(iter(first.left)).pod_set.name, first.is_repelled, is_final)
        if len(asks) == 1 or is_final:
            return refusal
        # Packing tightly can leave one pod set no room beside another, or break up the only domain that would hold it.
        asks.sort(key=lambda ask: ask.request.required is None)
        with self.arrangement(workload, asks, leaves_room=True) as second:
            return _placed(assignment, second) if second.run() else refusal

    def _is_hopeless(self, workload: Workload, asks: Sequence[Ask]) -> bool:
        if _first_short(self._bare, asks):
            return True
        return any(ask.pod_set.affinity for ask in asks) and self.arrangement(workload, asks).lacks_company()

    def first_short(self, asks: Sequence[Ask]) -> Ask | None:
        """One that has too few slots even by itself, which is quick to see."""
        return _first_short(self.occupancy, asks)

    def arrangement(
        self, workload: Workload, asks: Sequence[Ask], own: Sequence[Neighbour] = (), *, leaves_room: bool = False
    ) -> Arrangement:
        """`own` are those of its pods that stay where they are."""
        others = self._company.around(workload, only_repelling=not any(ask.has_terms for ask in asks)) if asks else ()
        return Arrangement(self.catalog.fleet.machines, self.occupancy, asks, [*others, *own], leaves_room=leaves_room)

    def has_room(self, workload: Workload, placed: Assignment) -> bool:
        """Whether those very nodes are still feasible, and have the capacity."""
        for ask in asks_of(self.catalog, workload, placed):
            nodes = map(ask.pool.index.get, placed[ask.pod_set.name].nodes)
            if not all(node is not None and ask.feasible[node] for node in nodes):
                return False
        machines, loads = self.catalog.fleet.machines, loads_of(workload.pod_sets, placed)
        return all(node in machines and self.occupancy.room(machines[node], load) for node, load in loads.items())

    def take(self, workload: Workload, placed: Assignment) -> None:
        self.settle(loads_of(workload.pod_sets, placed), 1)
        self._company.track(workload, neighbours_under(workload, _NOT_YET_RESERVED, placed))

    def expect(self, keeper: Hashable, claims: Iterable[tuple[Workload, Assignment]]) -> None:
        """Keep out the pods that these could not be placed beside. They replace the keeper's earlier ones."""
        self._company.expected[keeper] = [
            (workload.namespace, each)
            for workload, placed in claims
            for each in neighbours_under(workload, _NOT_YET_RESERVED, placed, is_passing=True)
        ]
        if not self._company.expected[keeper]:
            del self._company.expected[keeper]

    def settle(self, loads: Loads, sign: int) -> None:
        """A change that is to be stored."""
        self.occupancy.add(loads, sign)
        self._changed.update(loads)

    def track(self, workload: Workload) -> None:
        self._company.track(workload)

    def lift(self, workload: Workload, variant: Variant) -> None:
        """Suppose that a holder's pods were gone, until `lower`."""
        assert variant.reservation is not None
        self.occupancy.add(loads_of(workload.pod_sets, variant.assignment), -1)
        self.occupancy.effort += _EFFORT_OF_A_LIFT
        self._company.absent.add(variant.reservation)

    def lower(self, workload: Workload, variant: Variant) -> None:
        self.occupancy.add(loads_of(workload.pod_sets, variant.assignment))
        self._company.absent.discard(variant.reservation)

    def changed_usage(self) -> Loads:
        return self.occupancy.on(self._changed) if self._changed else {}


def _first_short(occupancy: Occupancy, asks: Sequence[Ask]) -> Ask | None:
    for ask in asks:
        if ask.lacks_level or occupancy.slots(ask.pool, ask.feasible, ask.pod).most(ask.request) < ask.count:
            return ask
    return None


def _placed(assignment: Assignment, arrangement: Arrangement) -> Assignment:
    return assignment | {
        ask.pod_set.name: replace(
            assignment[ask.pod_set.name], nodes=dict(sorted(nodes.items())), domain=arrangement.domains[ask]
        )
        for ask, nodes in arrangement.nodes.items()
    }
