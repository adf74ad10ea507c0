"""Finds the nodes that a SystemWorkload may use, and those that have room for an instance."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Mapping, Sequence
from itertools import islice

from msgspec.structs import replace

from queueing.model.amounts import add_amounts, pair
from queueing.model.config.catalog import Catalog
from queueing.model.config.maintenance import MaintenanceWindow
from queueing.model.config.node_classes import belongs
from queueing.model.config.rules import ClusterQueue, Flavor, Machine, SystemWorkload
from queueing.model.matching import Toleration
from queueing.model.node_loads import Load, Loads, load_of
from queueing.model.submission import PodSet
from queueing.placement.feasibility import Unfit, why_unfit
from queueing.placement.pools import capacity_of
from queueing.rollouts.state import Rename, Spec
from queueing.rollouts.versions import Template, fields_of, templates_of
from queueing.scheduling.explain.blockers import contrasted
from queueing.scheduling.flavors.assignment import requests_by_group
from queueing.scheduling.flavors.combinations import Combinations
from queueing.scheduling.flavors.eligibility import exclusion
from queueing.scheduling.quota.tree import forest_of

LoadsOn = Callable[[Collection[str]], Loads]
"""Returns what other workloads take up on these nodes."""
_MOST_CHOICES = 256


def why_blocked(catalog: Catalog, namespace: str, spec: SystemWorkload) -> str | None:
    """Returns why no new instance could be admitted. Then none is stopped either, so that a typo does no harm."""
    if (local := catalog.local_queue(namespace, spec.queue)) is None:
        return f"namespace {namespace} has no LocalQueue {spec.queue}"
    if not catalog.has_queue(local.cluster_queue):
        return f"ClusterQueue {local.cluster_queue} does not exist"
    queue = catalog.queue(local.cluster_queue)
    if not (queue.placing or spec.is_for_agents):
        return f"ClusterQueue {queue.name} has no flavor with a topology"
    if not (queue.placing or any(serves(each, namespace) for each in catalog.fleet.machines.values())):
        return f"no agent serves namespace {namespace}, and ClusterQueue {queue.name} has no flavor with a topology"
    if queue.inactive:
        return f"ClusterQueue {queue.name} admits nothing ({queue.inactive[1]})"
    if local.stop_policy != "None":
        return f"the stopPolicy of LocalQueue {spec.queue} is {local.stop_policy}"
    if not catalog.serves(queue, namespace):
        return f"the namespaceSelector of ClusterQueue {queue.name} does not match {namespace}"
    if spec.priority is None and spec.priority_class and catalog.priority_of(spec.priority_class) is None:
        return f"WorkloadPriorityClass {spec.priority_class} does not exist"
    for resource in spec.resources:
        if resource not in queue.group_of:
            return f"ClusterQueue {queue.name} has no quota of {resource}"
    return None


def serves(machine: Machine | None, namespace: str) -> bool:
    """Whether the node has an agent that runs the namespace's commands."""
    return bool(machine and machine.agent and namespace in machine.agent.namespaces)


def fitness(
    catalog: Catalog,
    queue: ClusterQueue,
    namespace: str,
    template: Template,
    with_runner: Collection[str] = (),
    closed: Sequence[MaintenanceWindow] = (),
) -> dict[str, Unfit | None]:
    """Returns, for each node that the pod set selects, why it cannot run there, or None if it can.

    An agent of other namespaces would never start the command, so its node is left out, unless it is among those
    `with_runner`, where the user's own runner has an instance already. `closed` holds the windows that keep it out.
    """
    machines, pod_set = catalog.fleet.machines.values(), template.pod_set
    if not template.is_for_agents:
        return _fitness(catalog, queue, pod_set, machines, closed)
    agents = [each for each in machines if serves(each, namespace)]
    others = [each for each in machines if not each.agent or (each.name in with_runner and not serves(each, namespace))]
    on_agents = _fitness(catalog, queue, replace(pod_set, agent_namespace=namespace), agents, closed)
    return on_agents | _fitness(catalog, queue, pod_set, others, closed)


def _fitness(
    catalog: Catalog,
    queue: ClusterQueue,
    pod_set: PodSet,
    machines: Collection[Machine],
    closed: Sequence[MaintenanceWindow],
) -> dict[str, Unfit | None]:
    found: dict[str, Unfit | None] = {}
    for flavors in flavor_choices(catalog, queue, pod_set):
        levels = catalog.levels_of(flavors[0])
        is_tainted = any(is_kept_off(pod_set, each) for each in flavors)
        is_closed = any(each.name in window.flavors for window in closed for each in flavors)
        by_flavors = Unfit.TAINTED if is_tainted else Unfit.MAINTENANCE if is_closed else None
        for machine in machines:
            name = machine.name
            if (name in found and found[name] is None) or not belongs(machine, flavors[0], levels):
                continue
            if (unfit := why_unfit(machine, pod_set, flavors, closed)) is None:
                found[name] = by_flavors
            elif unfit is not Unfit.NOT_SELECTED:
                found[name] = unfit
    return found


def left_to_runners(catalog: Catalog, namespace: str, spec: Spec) -> list[str]:
    """Returns the pod sets that agents cannot run, or whose nodes all lack one.

    One that has no nodes is not among them, so its `env` stays secret before the first agent and after the last.
    """
    local = catalog.local_queue(namespace, fields_of(spec).queue)
    queue = catalog.queue(local.cluster_queue) if local and catalog.has_queue(local.cluster_queue) else None

    def has_only_runners(template: Template) -> bool:
        selected = fitness(catalog, queue, namespace, template) if queue else {}
        return bool(selected) and not any(catalog.fleet.machines[name].agent for name in selected)

    return [name for name, each in templates_of(spec).items() if not each.is_for_agents or has_only_runners(each)]


def quota_shortage(catalog: Catalog, queue: ClusterQueue, wanted: Iterable[tuple[PodSet, int]]) -> str | None:
    """Returns why so many instances of each pod set could not all have quota, even if nobody else used any."""
    needs, flavors = Counter[str](), set[str]()
    for pod_set, count in wanted:
        needs.update(load_of(pod_set, count))
        flavors.update(each.name for choice in flavor_choices(catalog, queue, pod_set) for each in choice)
    in_tree = forest_of(catalog, catalog.scheduling_group_of(queue.name)).queues[queue.name]
    for resource in sorted(needs.keys() & queue.group_of.keys()):
        offered = flavors.intersection(queue.groups[queue.group_of[resource]].flavors)
        if needs[resource] > (most := sum(in_tree.potential(pair(each, resource)) for each in offered)):
            need, has = contrasted(resource, needs[resource], most)
            return f"the instances need {need} {resource}, and ClusterQueue {queue.name} can have {has} at most"
    return None


def is_kept_off(pod_set: PodSet, flavor: Flavor) -> bool:
    tolerations = (*pod_set.tolerations, *flavor.tolerations)
    return not all(any(each.tolerates(taint) for each in tolerations) for taint in flavor.taints)


def flavor_choices(catalog: Catalog, queue: ClusterQueue, pod_set: PodSet) -> Iterator[tuple[Flavor, ...]]:
    """Yields the choices of a flavor for every resource group that it uses. The first flavor places the pod."""
    return islice(_choices(catalog, queue, pod_set), _MOST_CHOICES)


def _choices(catalog: Catalog, queue: ClusterQueue, pod_set: PodSet) -> Iterator[tuple[Flavor, ...]]:
    groups = sorted(each for each in requests_by_group(pod_set, 1, queue) if each is not None)
    racing = {name for variant in queue.variants.values() for name in variant.flavors or queue.flavors}
    # Every instance names its node, which excludes flavors without nodes. A flavor's taints count as its nodes' do.
    on_a_node = replace(pod_set, node_name="any", tolerations=(Toleration(operator="Exists"),))
    usable = {name for name in racing if not exclusion(catalog, queue, name, on_a_node)}
    offered = [[catalog.flavor(name) for name in queue.groups[group].flavors if name in usable] for group in groups]
    if pod_set.agent_namespace:
        for choice in Combinations(pod_set).of(offered) if offered else ():
            yield tuple(sorted(choice, key=lambda each: (not each.topology, each.name)))
        return
    for index, flavors in enumerate(offered):
        placing = [each for each in flavors if each.topology]
        yield from Combinations(pod_set).of([placing, *offered[:index], *offered[index + 1 :]])


class Room:
    """The room on nodes. It counts others' pods as they are, and the SystemWorkload's own as they are about to be."""

    def __init__(self, catalog: Catalog, others: Loads) -> None:
        self._machines = catalog.fleet.machines
        self._others = others
        self._own: dict[str, dict[str, Load]] = defaultdict(dict)
        """By pod set and node."""

    def claim(self, node: str, template: Template) -> None:
        """Replaces what that pod set had claimed there."""
        self._own[template.name][node] = template.load

    def release(self, node: str, pod_set: str) -> None:
        self._own[pod_set].pop(node, None)

    def fits(self, node: str, template: Template) -> bool:
        return self._holds(node, template.load, (template.name,))

    def claim_if_fits(self, node: str, template: Template) -> bool:
        if fits := self.fits(node, template):
            self.claim(node, template)
        return fits

    def fit_instead(self, rename: Rename, templates: Mapping[str, Template]) -> bool:
        """Whether the node has room for the new instances, once the old pod sets have left it."""
        loads = [templates[each.pod_set].load for each in rename.new]
        total = loads[0] if len(loads) == 1 else _sum_of(loads)
        return self._holds(rename.node, total, [each.pod_set for each in rename.old])

    def _holds(self, node: str, load: Load, leaving: Container[str]) -> bool:
        beside = [self._others[node]] if node in self._others else []
        for name, claims in self._own.items():
            if name not in leaving and node in claims:
                beside.append(claims[node])
        machine = self._machines[node]
        for resource, taken in load.items():
            for other in beside:
                taken += other.get(resource, 0)
            if taken > capacity_of(machine, resource):
                return False
        return True


def _sum_of(loads: Iterable[Load]) -> Load:
    total: Load = {}
    for each in loads:
        add_amounts(total, each)
    return total
