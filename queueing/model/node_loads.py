"""The resources that pods take up on nodes, and sums of them."""

from collections.abc import Iterable, Mapping

from queueing.model.submission import PodSet
from queueing.model.workload import Assignment

Load = dict[str, int]
"""Amounts by resource. The key `pods` counts the pods."""
Loads = dict[str, Load]
"""The load of each node, by its name."""


def load_of(pod_set: PodSet, pods: int) -> Load:
    return {resource: each * pods for resource, each in pod_set.requests.items() if each} | {"pods": pods}


def loads_of(pod_sets: Iterable[PodSet], assignment: Assignment) -> Loads:
    loads: Loads = {}
    for pod_set in pod_sets:
        if (held := assignment.get(pod_set.name)) and held.nodes:
            add_loads(loads, {node: load_of(pod_set, pods) for node, pods in held.nodes.items()})
    return loads


def add_loads(total: Loads, loads: Mapping[str, Load], sign: int = 1) -> None:
    for node, load in loads.items():
        sums = total.setdefault(node, {})
        for resource, amount in load.items():
            sums[resource] = sums.get(resource, 0) + sign * amount
