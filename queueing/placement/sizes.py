"""What a pod set lacks even on nodes with nothing on them."""

from collections.abc import Sequence
from typing import NamedTuple

from queueing.model.rules import Machine
from queueing.placement.asks import Ask
from queueing.placement.occupancy import Occupancy
from queueing.placement.pools import capacity_of


class Oversize(NamedTuple):
    """One pod needs more of a resource than any of some nodes has."""

    resource: str
    needed: int
    largest_node: str
    capacity: int
    is_of_all_nodes: bool
    """No node of the flavor was left out of the comparison."""
    with_enough: tuple[str, ...]
    """If each resource alone fits some node, only the nodes with enough of these were compared."""


def oversize(ask: Ask, machines: Sequence[Machine]) -> Oversize | None:
    """None if one of the nodes could hold a pod, or if there are none."""
    if not machines:
        return None
    is_of_all_nodes = ask.pod_set.node_name is None and len(machines) == len(ask.pool.machines)
    enough = {
        resource: [capacity_of(each, resource) >= needed for each in machines] for resource, needed in ask.pod.items()
    }
    left, passed = list(range(len(machines))), list[str]()
    # A resource that no node has enough of is the plainest cause, so it goes first.
    for resource in sorted(enough, key=lambda each: (any(enough[each]), each)):
        if not (fitting := [index for index in left if enough[resource][index]]):
            largest = max((machines[index] for index in left), key=lambda each: capacity_of(each, resource))
            capacity = capacity_of(largest, resource)
            return Oversize(resource, ask.pod[resource], largest.name, capacity, is_of_all_nodes, tuple(passed))
        if len(fitting) < len(left):
            passed.append(resource)
        left = fitting
    return None


def scarcest(ask: Ask) -> tuple[str, int]:
    """The resource that allows the fewest pods on empty feasible nodes, within the required level, and how many."""
    empty = Occupancy({})
    most = {
        resource: empty.slots(ask.pool, ask.feasible, {resource: needed}).most(ask.request)
        for resource, needed in ask.pod.items()
    }
    return min(most.items(), key=lambda each: each[1])
