"""Keeps room on nodes for workloads that wait for other pods to leave."""

from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext

from queueing.model.node_loads import Load, Loads, add_loads, loads_of
from queueing.model.workload import Assignment, Workload
from queueing.placement import NodeSnapshot
from queueing.scheduling.holders import Holder

_Awaited = dict[tuple[int, str], Load]
"""What leaving pods take up, by their reservation and node."""


class NodeClaims:
    """The nodes count as taken only that part of the claims which the awaited pods will not free."""

    def __init__(self, nodes: NodeSnapshot) -> None:
        self._nodes = nodes
        self._claims: dict[int, tuple[Loads, _Awaited]] = {}
        """By workload, the room that it claims, and the pods there that it awaits."""
        self._waiters: Counter[tuple[int, str]] = Counter()
        self._lacking: Loads = {}
        """What is claimed, less what the awaited pods take up. It may be negative."""
        self._claimed: Loads = {}
        self._kept: Loads = {}

    def keep(self, workload: Workload, placed: Assignment, awaited: Mapping[int, Holder]) -> None:
        loads = loads_of(workload.pod_sets, placed)
        self._claims[workload.id] = loads, _pods_on(loads, awaited)
        self._nodes.expect((id(self), workload.id), [(workload, placed)])
        self._count(*self._claims[workload.id], 1)

    def withdraw(self, workload: Workload) -> None:
        self._nodes.expect((id(self), workload.id), ())
        self._count(*self._claims.pop(workload.id), -1)

    def _count(self, loads: Loads, awaited: _Awaited, sign: int) -> None:
        add_loads(self._claimed, loads, sign)
        self._change(loads, sign)
        for key, load in awaited.items():
            before = self._waiters[key]
            self._waiters[key] += sign
            if not (before and self._waiters[key]):  # Pods that several claims await free their room only once.
                self._change({key[1]: load}, -sign)

    def has_room(self, workload: Workload, placed: Assignment, awaited: Mapping[int, Holder]) -> bool:
        """Whether those nodes can take the pods beside the other claims, once all awaited pods have left."""
        nodes = {node for each in placed.values() for node in each.nodes}
        change = self._beyond_kept(self._lacking, nodes)
        for key, load in _pods_on(nodes, awaited).items():
            if not self._waiters[key]:
                add_loads(change, {key[1]: load}, -1)
        with self._adding(change):
            return self._nodes.has_room(workload, placed)

    @contextmanager
    def in_full(self) -> Iterator[None]:
        """Counts the whole of each claim as taken."""
        if not self._claims:
            yield
            return
        with self._adding(self._beyond_kept(self._claimed, self._claimed)):
            yield

    @contextmanager
    def ignored(self) -> Iterator[None]:
        """Counts what the claims keep as free."""
        with self._adding(self._beyond_kept({}, self._kept)) if self._kept else nullcontext():
            yield

    def _beyond_kept(self, loads: Loads, nodes: Iterable[str]) -> Loads:
        change = {node: dict(loads.get(node, {})) for node in nodes}
        add_loads(change, {node: self._kept[node] for node in change if node in self._kept}, -1)
        return change

    @contextmanager
    def _adding(self, loads: Loads) -> Iterator[None]:
        self._nodes.occupancy.add(loads)
        yield
        self._nodes.occupancy.add(loads, -1)

    def _change(self, loads: Loads, sign: int) -> None:
        add_loads(self._lacking, loads, sign)
        for node in loads:
            kept = {resource: amount for resource, amount in self._lacking[node].items() if amount > 0}
            if kept != (before := self._kept.get(node, {})):
                self._nodes.occupancy.add({node: before}, -1)
                self._nodes.occupancy.add({node: kept})
                self._kept[node] = kept


def _pods_on(nodes: Container[str], holders: Mapping[int, Holder]) -> _Awaited:
    return {
        (reservation, node): load
        for reservation, holder in holders.items()
        for node, load in loads_of(holder.workload.pod_sets, holder.variant.assignment).items()
        if node in nodes
    }
