"""Keeps room on nodes for workloads that wait for other pods to leave."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext

from queueing.model.amounts import add_amounts
from queueing.model.node_loads import Load, Loads, add_loads, loads_of
from queueing.model.workload import Assignment, Workload
from queueing.placement import NodeSnapshot
from queueing.scheduling.holders import Holder
from queueing.scheduling.preemption.allotment import Allotment, Changes


class NodeClaims:
    """The nodes count as taken only that part of each claim which the pods that it awaits will not free."""

    def __init__(self, nodes: NodeSnapshot) -> None:
        self._nodes = nodes
        self._claims: dict[int, Loads] = {}
        """By workload."""
        self._allotments: dict[str, Allotment[int]] = defaultdict(Allotment)
        """By node."""
        self._claimed: Loads = {}
        self._kept: Loads = {}

    def keep(self, workload: Workload, placed: Assignment, awaited: Mapping[int, Holder]) -> None:
        loads = self._claims[workload.id] = loads_of(workload.pod_sets, placed)
        self._nodes.expect((id(self), workload.id), [(workload, placed)])
        for node, pods in _pods_on(loads, awaited).items():
            self._count(node, loads[node], 1, self._allotments[node].keep(workload.id, loads[node], pods))

    def withdraw(self, workload: Workload) -> None:
        self._nodes.expect((id(self), workload.id), ())
        for node, load in self._claims.pop(workload.id).items():
            self._count(node, load, -1, self._allotments[node].withdraw(workload.id))

    def _count(self, node: str, load: Load, sign: int, changes: Changes) -> None:
        add_loads(self._claimed, {node: load}, sign)
        lacking = {resource: sign * amount for resource, amount in load.items()}
        for allotted in changes.values():
            add_amounts(lacking, allotted, -1)
        if any(lacking.values()):
            add_loads(self._kept, {node: lacking})
            self._nodes.occupancy.add({node: lacking})

    def has_room(self, workload: Workload, placed: Assignment, awaited: Mapping[int, Holder]) -> bool:
        """Whether those nodes can take the pods beside the other claims, once the awaited pods have left."""
        change: Loads = {}
        for node, pods in _pods_on({node for each in placed.values() for node in each.nodes}, awaited).items():
            for freed in self._allotments[node].keep_all(workload.id, pods).values():
                add_loads(change, {node: freed}, -1)
            self._allotments[node].withdraw(workload.id)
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


def _pods_on(nodes: Iterable[str], holders: Mapping[int, Holder]) -> dict[str, dict[int, Load]]:
    """Returns what the holders' pods take up, by node and reservation."""
    pods: dict[str, dict[int, Load]] = {node: {} for node in nodes}
    for reservation, holder in holders.items():
        for node, load in loads_of(holder.workload.pod_sets, holder.variant.assignment).items():
            if node in pods:
                pods[node][reservation] = load
    return pods
