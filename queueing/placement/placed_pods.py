"""An index of each namespace's placed pods, for pod affinity. A namespace is read when it is first asked about."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from typing import NamedTuple

from queueing.model.config.rules import Machine
from queueing.model.matching import PodTerm
from queueing.model.states import State
from queueing.model.submission import PodSet
from queueing.model.workload import Assignment, Workload

Domain = tuple[bool, str]
"""A topology domain under one key: True and the label's value, or False and the name of a node that lacks the label."""


class Neighbour(NamedTuple):
    """The placed pods of one pod set, as affinity sees them."""

    workload_id: int
    reservation: int
    pod_set: str
    labels: Mapping[str, str]
    avoids: tuple[PodTerm, ...]
    """Its required anti-affinity."""
    nodes: Mapping[str, int]
    is_transient: bool = False
    """The pods are leaving or have yet to start. They count for anti-affinity, but satisfy no affinity."""


def domain_on(machine: Machine, key: str) -> Domain:
    return (True, machine.labels[key]) if key in machine.labels else (False, machine.name)


def domain_of(machines: Mapping[str, Machine], node: str, key: str) -> Domain:
    """Returns the domain of a node, which may have been deleted."""
    return domain_on(machines[node], key) if node in machines else (False, node)


def labels_of(workload: Workload, pod_set: PodSet) -> dict[str, str]:
    return workload.run.labels | pod_set.labels


def required(terms: tuple[PodTerm, ...]) -> tuple[PodTerm, ...]:
    return tuple(term for term in terms if not term.weight)


def neighbours_in(workload: Workload) -> Iterator[Neighbour]:
    for variant in workload.variants:
        if variant.reservation is not None:
            yield from neighbours_under(
                workload, variant.reservation, variant.assignment, variant.state is State.EVICTING
            )


def neighbours_under(
    workload: Workload, reservation: int, assignment: Assignment, is_transient: bool = False
) -> Iterator[Neighbour]:
    for pod_set in workload.pod_sets:
        if nodes := assignment[pod_set.name].nodes:
            labels, avoids = labels_of(workload, pod_set), required(pod_set.anti_affinity)
            yield Neighbour(workload.id, reservation, pod_set.name, labels, avoids, nodes, is_transient)


def avoids(machines: Mapping[str, Machine], pods: Neighbour, others: Neighbour) -> bool:
    """Whether the required anti-affinity of `pods` rules out where the others are."""

    def domains(of: Neighbour, term: PodTerm) -> set[Domain]:
        return {domain_of(machines, node, term.topology_key) for node in of.nodes}

    return any(domains(pods, term) & domains(others, term) for term in pods.avoids if term.matches(others.labels))


class PlacedPods:
    def __init__(self, placed_in: Callable[[str, bool], list[Workload]]) -> None:
        self._placed_in = placed_in
        self._read: set[tuple[str, bool]] = set()
        self._all: dict[str, dict[int, list[Neighbour]]] = defaultdict(dict)
        self._repelling: dict[str, dict[int, list[Neighbour]]] = defaultdict(dict)
        self._unlisted: dict[str, dict[int, tuple[Workload, Iterable[Neighbour]]]] = defaultdict(dict)
        """The workloads that repel nothing, and have changed. Their pods are listed only if affinity asks for them."""
        self.absent: set[int] = set()
        """The reservations whose pods count as gone."""
        self.expected: dict[Hashable, list[tuple[str, Neighbour]]] = {}
        """The pods that claims keep room for, with their namespaces, by the owner of the claims."""

    def track(self, workload: Workload, also: Iterable[Neighbour] = ()) -> None:
        """Records the workload's pods as the pass knows them, which overrides what is stored."""
        self._unlisted[workload.namespace][workload.id] = workload, also
        if any(each.anti_affinity for each in workload.pod_sets) or workload.id in self._repelling[workload.namespace]:
            self._list(workload.namespace, workload.id)

    def _list(self, namespace: str, id: int) -> None:
        workload, also = self._unlisted[namespace].pop(id)
        neighbours = self._all[namespace][id] = [*neighbours_in(workload), *also]
        if repelling := [each for each in neighbours if each.avoids]:
            self._repelling[namespace][id] = repelling
        else:
            self._repelling[namespace].pop(id, None)

    def around(self, workload: Workload, only_repelling: bool) -> Iterator[Neighbour]:
        """Yields the other pods in the workload's namespace. It omits its own variants, which never run together."""
        namespace = workload.namespace
        if self._read.isdisjoint([(namespace, False), (namespace, only_repelling)]):
            self._read.add((namespace, only_repelling))
            for stored in self._placed_in(namespace, only_repelling):
                if stored.id not in self._all[namespace] and stored.id not in self._unlisted[namespace]:
                    self.track(stored)
        for id in () if only_repelling else list(self._unlisted[namespace]):
            self._list(namespace, id)
        for id, neighbours in (self._repelling if only_repelling else self._all)[namespace].items():
            if id != workload.id:
                yield from (each for each in neighbours if each.reservation not in self.absent)
        for expected in self.expected.values():
            yield from (each for within, each in expected if within == namespace and each.workload_id != workload.id)
