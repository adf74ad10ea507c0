"""Pods as affinity sees them."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from queueing.model.matching import PodTerm
from queueing.model.rules import Machine
from queueing.model.states import State
from queueing.model.submission import PodSet
from queueing.model.workload import Assignment, Workload

Spot = tuple[bool, str]
"""A topology domain under some key: a label's value, or by itself a node that lacks the label."""


class Neighbour(NamedTuple):
    """The placed pods of one pod set."""

    workload_id: int
    reservation: int
    pod_set: str
    labels: Mapping[str, str]
    avoids: tuple[PodTerm, ...]
    """Its required anti-affinity."""
    nodes: Mapping[str, int]
    is_passing: bool = False
    """They are leaving, or still to come. They repel and are avoided, but attract nobody."""


def spot_on(machine: Machine, key: str) -> Spot:
    return (True, machine.labels[key]) if key in machine.labels else (False, machine.name)


def spot_of(machines: Mapping[str, Machine], node: str, key: str) -> Spot:
    """The node may have been deleted."""
    return spot_on(machines[node], key) if node in machines else (False, node)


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
    workload: Workload, reservation: int, assignment: Assignment, is_passing: bool = False
) -> Iterator[Neighbour]:
    for pod_set in workload.pod_sets:
        if nodes := assignment[pod_set.name].nodes:
            labels, avoids = labels_of(workload, pod_set), required(pod_set.anti_affinity)
            yield Neighbour(workload.id, reservation, pod_set.name, labels, avoids, nodes, is_passing)
