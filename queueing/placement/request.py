"""A request to place one pod set: its pods, the flavors that it was given, and the nodes that it may use."""

from collections.abc import Iterable, Sequence

from queueing.model.config.catalog import Catalog
from queueing.model.config.maintenance import MaintenanceWindow
from queueing.model.config.rules import Flavor
from queueing.model.node_loads import load_of
from queueing.model.submission import PodSet
from queueing.model.workload import Assignment, PodSetAssignment, Workload
from queueing.placement.placed_pods import labels_of
from queueing.placement.pools import pool_of
from queueing.placement.topology import UNCONSTRAINED


class PodSetRequest:
    def __init__(
        self,
        catalog: Catalog,
        workload: Workload,
        pod_set: PodSet,
        count: int,
        flavors: list[Flavor],
        closed: Sequence[MaintenanceWindow] = (),
    ) -> None:
        self.pod_set = pod_set
        self.count = count
        self.flavors = flavors
        self.labels = labels_of(workload, pod_set)
        self.pod = load_of(pod_set, 1)
        self.topology = pod_set.topology or UNCONSTRAINED
        self.pool = pool_of(catalog, flavors[0], pod_set.node_name)
        self.closed = closed
        self.feasible = self.pool.feasible(pod_set, flavors, closed)

    @property
    def has_terms(self) -> bool:
        return bool(self.pod_set.affinity or self.pod_set.anti_affinity)

    @property
    def required_levels(self) -> tuple[str, ...]:
        """The labels in which all its nodes must agree."""
        levels, level = self.pool.levels, self.topology.required
        return levels[: levels.index(level) + 1] if level and level in levels else ()

    @property
    def lacks_level(self) -> bool:
        return (self.topology.required or self.topology.preferred) not in (None, *self.pool.levels)


def flavors_of(catalog: Catalog, held: PodSetAssignment) -> list[Flavor]:
    """Returns its flavors, those with a topology first. The first places the pods, on nodes with the labels of all."""
    return sorted(map(catalog.flavor, set(held.flavors.values())), key=lambda each: (not each.topology, each.name))


def requests_of(
    catalog: Catalog, workload: Workload, assignment: Assignment, closed: Sequence[MaintenanceWindow] = ()
) -> list[PodSetRequest]:
    """Returns a request for each pod set that needs nodes: it has a command, or a flavor with a topology.

    A command on a provisioned flavor has none, since it gets its nodes with its check's Ready.
    """
    requests = []
    provisioned = catalog.queue(workload.cluster_queue).provisioned if workload.runs_on_agents else None
    for pod_set in in_order(workload.pod_sets):
        held = assignment.get(pod_set.name)
        if held and provisioned and not provisioned.isdisjoint(held.flavors.values()):
            continue
        flavors = flavors_of(catalog, held) if held and held.count else []
        if held and flavors and (flavors[0].topology or pod_set.agent_namespace):
            requests.append(PodSetRequest(catalog, workload, pod_set, held.count, flavors, closed))
    return requests


def in_order(pod_sets: Iterable[PodSet]) -> list[PodSet]:
    """Sorts pod sets with the largest pods first. The order in which they were written plays no part."""
    return sorted(pod_sets, key=lambda each: (-each.requests.get("cpu", 0), -each.requests.get("memory", 0), each.name))
