"""Finds where the instances of each version could start, if nothing else ran."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from msgspec.structs import replace

from queueing.manifests.compiler import system_workload
from queueing.model.amounts import Amounts, pair, split
from queueing.model.config.catalog import Catalog
from queueing.model.config.node_classes import belongs
from queueing.model.config.rules import ClusterQueue, Flavor
from queueing.model.maintenance import latest_notice
from queueing.model.node_loads import load_of
from queueing.model.submission import PodSet
from queueing.placement.feasibility import Unfit, why_unfit
from queueing.placement.pools import capacity_of
from queueing.rollouts import nodes
from queueing.rollouts.state import Rollout, Slot
from queueing.rollouts.versions import Template, fields_of, priority_of, templates_of
from queueing.scheduling.explain.blockers import contrasted
from queueing.scheduling.quota.tree import QuotaNode, forest_of


@dataclass(frozen=True, eq=False)
class Grant:
    """The quota of one instance. Instances that are alike share the object, so that they are quick to count."""

    queue: QuotaNode
    amounts: Amounts
    why_never: str | None = None
    """Why the queue could not have this much even if nothing ran."""


Grants = tuple[Grant, ...]


class _Offer(NamedTuple):
    flavors: tuple[Flavor, ...]
    grant: Grant


class Prospects:
    """A slot here only names a version, a pod set and a node. It need not be filled."""

    def __init__(
        self, rollout: Rollout, catalog: Catalog, with_runner: Mapping[str, Collection[str]], now: datetime
    ) -> None:
        """`with_runner` has, by pod set, the nodes on which the user's own runner has an instance."""
        self._namespace, self._catalog, self._with_runner = rollout.namespace, catalog, with_runner
        self._now, self.newest = now, rollout.version
        self._needs = {version: system_workload(fields_of(spec)) for version, spec in rollout.specs.items()}
        self.templates = {version: templates_of(spec) for version, spec in rollout.specs.items()}
        self._fitness: dict[tuple[int, str], dict[str, Unfit | None]] = {}
        self._fitness_by_needs: list[tuple[object, dict[str, Unfit | None]]] = []
        self._feasible: dict[tuple[int, str], set[str]] = {}
        self._grants: dict[tuple[int, str], dict[str, Grants]] = {}
        self._nowhere: dict[tuple[int, str], str | None] = {}

    def why_blocked(self, version: int) -> str | None:
        return nodes.why_blocked(self._catalog, self._namespace, self._needs[version])

    def queue(self, version: int) -> ClusterQueue | None:
        local = self._catalog.local_queue(self._namespace, self._needs[version].queue)
        is_known = local and self._catalog.has_queue(local.cluster_queue)
        return self._catalog.queue(local.cluster_queue) if local and is_known else None

    def priority(self, version: int) -> int:
        return priority_of(self._catalog, next(iter(self.templates[version].values())).submission)

    def fitness(self, version: int, pod_set: str) -> dict[str, Unfit | None]:
        if (key := (version, pod_set)) not in self._fitness:
            queue = self.queue(version)
            self._fitness[key] = self._fitness_in(queue, self.templates[version][pod_set]) if queue else {}
        return self._fitness[key]

    def feasible(self, version: int, pod_set: str) -> set[str]:
        if (key := (version, pod_set)) not in self._feasible:
            self._feasible[key] = {node for node, unfit in self.fitness(version, pod_set).items() if unfit is None}
        return self._feasible[key]

    def agent_runs(self, slot: Slot) -> bool:
        """Whether an instance that starts now is for the node's agent."""
        is_for_agents = self.templates[slot.version][slot.pod_set].is_for_agents
        return is_for_agents and nodes.serves(self._catalog.fleet.machines.get(slot.node), self._namespace)

    def grants(self, slot: Slot) -> Grants:
        """Returns the quota that an instance could start with, for each choice of flavors that has its node."""
        if (by_node := self._grants.get(key := (slot.version, slot.pod_set))) is None:
            by_node = self._grants[key] = self._grants_by_node(*key)
        return by_node.get(slot.node, ())

    def why_no_quota(self, slot: Slot) -> str | None:
        """Returns why even a single instance could never have quota on the node."""
        for grant in (grants := self.grants(slot)):
            if grant.why_never is None:
                return None
        return grants[0].why_never if grants else None

    def why_never(self, slot: Slot) -> str | None:
        """Returns why no instance could start on the node, which must be feasible."""
        machine = self._catalog.fleet.machines[slot.node]
        for resource, amount in self.templates[slot.version][slot.pod_set].load.items():
            if amount > (capacity := capacity_of(machine, resource)):
                needs, has = contrasted(resource, amount, capacity)
                return f"an instance needs {needs} {resource}, and node {slot.node} has {has}"
        return self.why_no_quota(slot)

    def why_nowhere(self, version: int, pod_set: str) -> str | None:
        """Returns why the pod set could start on no node at all."""
        if (key := (version, pod_set)) not in self._nowhere:
            self._nowhere[key] = self._why_nowhere(version, pod_set)
        return self._nowhere[key]

    def _why_nowhere(self, version: int, pod_set: str) -> str | None:
        fitness, reason = self.fitness(version, pod_set), None
        for node in (node for node, unfit in fitness.items() if unfit is None):
            if (found := self.why_never(Slot(node=node, pod_set=pod_set, version=version))) is None:
                return None
            reason = reason or found
        if reason:
            return f"pod set {pod_set} can start on no node: {reason}"
        if not fitness:
            return f"pod set {pod_set} selects no node that has one of its queue's flavors and could run it"
        return (
            f"no node that pod set {pod_set} selects is feasible ({', '.join(sorted(map(str, set(fitness.values()))))})"
        )

    def _fitness_in(self, queue: ClusterQueue, template: Template) -> dict[str, Unfit | None]:
        """Most versions differ in their image or their size, and so can share the answer."""
        pod_set, grace = template.pod_set, template.submission.terms.grace_period_seconds
        with_runner = self._with_runner.get(pod_set.name, ()) if template.is_for_agents else None
        closed = [each for each in queue.windows if latest_notice(each, grace) <= self._now < each.end]
        resources = {name: min(amount, 1) for name, amount in pod_set.requests.items()}
        needs = queue.name, replace(pod_set, name="", requests=resources), with_runner, closed
        for known, fitness in self._fitness_by_needs:
            if known == needs:
                return fitness
        fitness = nodes.fitness(self._catalog, queue, self._namespace, template, with_runner or (), closed)
        self._fitness_by_needs.append((needs, fitness))
        return fitness

    def _grants_by_node(self, version: int, name: str) -> dict[str, Grants]:
        template, feasible = self.templates[version][name], self.feasible(version, name)
        queue, machines, on_agents = self.queue(version), self._catalog.fleet.machines, set()
        if template.is_for_agents:
            on_agents = {node for node in feasible if nodes.serves(machines[node], self._namespace)}
        found: dict[str, Grants] = {}
        for namespace, names in ((self._namespace, on_agents), (None, feasible - on_agents)):
            if queue and names:
                found |= self._grants_on(names, queue, replace(template.pod_set, agent_namespace=namespace))
        return found

    def _grants_on(self, feasible: set[str], queue: ClusterQueue, pod_set: PodSet) -> dict[str, Grants]:
        offers, machines = list(self._offers_in(queue, pod_set)), self._catalog.fleet.machines
        if len(offers) == 1:  # That is what made the nodes feasible.
            return dict.fromkeys(feasible, (offers[0].grant,))
        found: dict[str, Grants] = dict.fromkeys(feasible, ())
        for flavors, grant in offers:
            levels = self._catalog.levels_of(flavors[0])
            for node in feasible:
                if belongs(machines[node], flavors[0], levels) and why_unfit(machines[node], pod_set, flavors) is None:
                    found[node] += (grant,)
        return found

    def _offers_in(self, queue: ClusterQueue, pod_set: PodSet) -> Iterator[_Offer]:
        in_tree = forest_of(self._catalog, self._catalog.scheduling_group_of(queue.name)).queues[queue.name]
        for flavors in nodes.flavor_choices(self._catalog, queue, pod_set):
            if not any(nodes.is_kept_off(pod_set, each) for each in flavors):
                wanted = (
                    (pair(each.name, name), amount) for each in flavors for name, amount in load_of(pod_set, 1).items()
                )
                grant = Grant(in_tree, {each: amount for each, amount in wanted if each in queue.quotas})
                why_never = shortfall(grant, {each: in_tree.potential(each) for each in grant.amounts})
                yield _Offer(flavors, Grant(in_tree, grant.amounts, why_never))


def shortfall(grant: Grant, available: Amounts, besides: str = "") -> str | None:
    """Returns, in words, the first amount of the grant that is not available."""
    for each, amount in grant.amounts.items():
        if amount > available[each]:
            flavor, resource = split(each)
            needs, has = contrasted(resource, amount, max(0, available[each]))
            wanted = f"an instance needs {needs} {resource} of quota on {flavor}"
            return f"{wanted}, and {grant.queue} can have {has} at most{besides}"
    return None
