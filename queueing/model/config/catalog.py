"""The catalog: all configuration at one revision, with the nodes' statuses at one version.

A catalog never changes, so threads share it. A change makes a new one, which shares all that is unchanged.
"""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from functools import cached_property
from itertools import chain
from typing import TypeVar, cast

from msgspec.structs import replace

from queueing.model.config import rules
from queueing.model.config.budgets import Budget
from queueing.model.config.maintenance import MaintenanceWindow
from queueing.model.config.manifest import CONFIGURATION, Key, Manifest
from queueing.model.config.node_classes import NodeClasses
from queueing.model.config.node_groups import EVERY_QUEUE, NodeGroups
from queueing.model.config.rules import Machine, NodeStatus

R = TypeVar("R", bound=rules.Rules)

_BACKFILL = Key("Strategy", "", "Backfill")
"""The queues that backfill are indexed as users of this key, which names no object."""


class Fleet:
    """The registered nodes, each with its status."""

    def __init__(self, machines: dict[str, Machine], statuses: dict[str, NodeStatus]) -> None:
        self.machines = machines
        self.statuses = statuses

    def changed(self, nodes: Mapping[str, Machine | None], statuses: Mapping[str, NodeStatus]) -> "Fleet":
        """Returns the fleet with these nodes and statuses. None deletes a node."""
        if not (nodes or statuses):
            return self
        fleet = Fleet(self.machines.copy(), self.statuses.copy())
        for name in {**nodes, **statuses}:
            if (node := nodes.get(name, self.machines.get(name))) is None:
                fleet.machines.pop(name, None)
                fleet.statuses.pop(name, None)
            elif status := statuses.get(name) or self.statuses.get(name):
                fleet.machines[name] = replace(
                    node, allocatable=status.allocatable, ready=status.ready, problem=status.problem
                )
                fleet.statuses[name] = status
            else:
                fleet.machines[name] = node
        return fleet


class Catalog:
    def __init__(self) -> None:
        self.revision = 0
        self.status_version = 0
        """It counts the changes of nodes' statuses, as `revision` counts those of the configuration."""
        self.fleet = Fleet({}, {})
        """It stays the same object for as long as no node changes."""
        self._manifests: dict[str, dict[Key, Manifest]] = {}
        self._users: dict[Key, frozenset[Key]] = {}
        """The objects that name each key. Each catalog hands it to the next, so that no change rebuilds it."""
        self._queues: dict[str, rules.ClusterQueue] = {}
        self._groups: dict[str, str] = {}
        self._classes = NodeClasses()

    def changed(self, revision: int, changes: Mapping[Key, Manifest | None]) -> "Catalog":
        """Returns a later catalog. None deletes an object, and a Node without a status keeps the one that it has."""
        manifests = self._manifests | {kind: dict(self.of_kind(kind)) for kind in {key.kind for key in changes}}
        users: dict[Key, set[Key]] = {}
        nodes: dict[str, Machine | None] = {}
        statuses: dict[str, NodeStatus] = {}
        for key, manifest in changes.items():
            before = manifests[key.kind].pop(key, None) if manifest is None else manifests[key.kind].get(key)
            if manifest is not None:
                manifests[key.kind][key] = manifest
            if key.kind == Machine.kind:
                nodes[key.name] = cast(Machine, manifest.rules) if manifest else None
                if manifest and manifest.status:
                    statuses[key.name] = manifest.status
                continue
            for version, update in ((before, set.discard), (manifest, set.add)):
                for used in _uses(version) if version else ():
                    if used not in users:
                        users[used] = set(self._users.get(used, ()))
                    update(users[used], key)
        later = Catalog()
        later.revision, later.status_version = revision, self.status_version
        later.fleet, later._manifests = self.fleet.changed(nodes, statuses), manifests
        later._users = self._users | {used: frozenset(keys) for used, keys in users.items()}
        later._take_classes(self, nodes, {key.kind for key in changes})
        return later

    def _take_classes(self, earlier: "Catalog", nodes: Mapping[str, Machine | None], kinds: set[str]) -> None:
        """A change of nodes alone looks at no other node, and keeps the groups unless a class comes or goes."""
        if kinds.isdisjoint((rules.Flavor.kind, rules.Topology.kind)):
            self._classes = earlier._classes.changed(nodes)
        else:
            flavors = ((each, self.levels_of(each)) for each in self._flavors.values())
            self._classes = NodeClasses(flavors).changed(self.fleet.machines)
        if kinds <= {Machine.kind} and self._classes.sizes.keys() == earlier._classes.sizes.keys():
            self.node_groups = earlier.node_groups

    def with_statuses(self, version: int, statuses: Mapping[str, NodeStatus]) -> "Catalog":
        """Returns this configuration with newer statuses of nodes. No cached value depends on those, so all is kept."""
        later = copy(self)
        later.status_version, later.fleet = version, self.fleet.changed({}, statuses)
        return later

    def of_kind(self, kind: str) -> Mapping[Key, Manifest]:
        """A Node's status here may be outdated. `manifest` and `fleet` have the current one."""
        return self._manifests.get(kind, {})

    def manifest(self, key: Key) -> Manifest | None:
        """Returns the stored object. A Node comes with its current status."""
        found = self.of_kind(key.kind).get(key)
        return replace(found, status=self.fleet.statuses.get(key.name)) if found and key.kind == Machine.kind else found

    def find(self, type: type[R], name: str, namespace: str = "") -> R | None:
        """Returns the rules of one object by itself. `queue` and `fleet` add what depends on other objects."""
        found = self.of_kind(type.kind).get(Key(type.kind, namespace, name))
        return cast(R, found.rules) if found else None

    def every(self, type: type[R]) -> dict[Key, R]:
        """Returns what `find` would, for each object of a kind."""
        return {key: cast(R, each.rules) for key, each in self.of_kind(type.kind).items()}

    def users(self, kind: str, name: str, of_kind: str | None = None) -> list[Key]:
        """Returns the objects that name this one, which need not exist. LocalQueues and Budgets name a Namespace."""
        return sorted(key for key in self._users.get(Key(kind, "", name), ()) if of_kind in (None, key.kind))

    @cached_property
    def configuration(self) -> rules.Configuration:
        return self.find(rules.Configuration, CONFIGURATION.name) or rules.Configuration()

    def has_queue(self, name: str) -> bool:
        return name in self._queues or self.find(rules.ClusterQueue, name) is not None

    def queue(self, name: str) -> rules.ClusterQueue:
        if name not in self._queues:
            if (declared := self.find(rules.ClusterQueue, name)) is None:
                raise KeyError(name)
            self._queues[name] = self._with_sharing(self._resolved(declared))
        return self._queues[name]

    def local_queue(self, namespace: str, name: str) -> rules.LocalQueue | None:
        return self._local_queues.get((namespace, name))

    @cached_property
    def _local_queues(self) -> dict[tuple[str, str], rules.LocalQueue]:
        return {(key.namespace, key.name): each for key, each in self.every(rules.LocalQueue).items()}

    def flavor(self, name: str) -> rules.Flavor:
        return self._flavors.get(name) or rules.Flavor(name)

    @cached_property
    def _flavors(self) -> dict[str, rules.Flavor]:
        flavors = {key.name: each for key, each in self.every(rules.Flavor).items()}
        served = ((name, bridge) for name, bridge in self.bridges_by_flavor.items() if name in flavors)
        return flavors | {name: replace(flavors[name], bridge=bridge.name) for name, bridge in served}

    def levels(self, topology: str) -> tuple[str, ...]:
        """Returns the Topology's node labels, from the widest down."""
        return found.levels if (found := self.find(rules.Topology, topology)) else ()

    def levels_of(self, flavor: rules.Flavor) -> tuple[str, ...]:
        """A flavor without a topology places only commands, and knows no level above the node."""
        return self.levels(flavor.topology) if flavor.topology else (rules.HOSTNAME,)

    def cohort(self, name: str) -> rules.Cohort:
        """A cohort that is named but never defined exists with no quota."""
        return self.find(rules.Cohort, name) or rules.Cohort(name)

    @cached_property
    def budgets(self) -> Mapping[str, Budget]:
        return {key.name: each for key, each in self.every(Budget).items()}

    @cached_property
    def bridges(self) -> Mapping[str, rules.Bridge]:
        return {key.name: each for key, each in self.every(rules.Bridge).items()}

    @cached_property
    def bridges_by_flavor(self) -> Mapping[str, rules.Bridge]:
        return {flavor: each for each in self.bridges.values() for flavor in each.flavors}

    @cached_property
    def webhooks(self) -> Mapping[str, rules.Webhook]:
        """The webhooks, by the name of their AdmissionCheck."""
        return {key.name: each.webhook for key, each in self.every(rules.AdmissionCheck).items() if each.webhook}

    @cached_property
    def provisioner_checks(self) -> frozenset[str]:
        checks = self.every(rules.AdmissionCheck).items()
        return frozenset(key.name for key, each in checks if each.controller == rules.PROVISIONER)

    def budgets_of(self, cluster_queue: str, namespace: str) -> Sequence[Budget]:
        """Returns the budgets that a workload of this queue and namespace is charged to."""
        if not self.budgets:
            return ()
        keys = self.users("ClusterQueue", cluster_queue, "Budget") + self.users("Namespace", namespace, "Budget")
        return [self.budgets[key.name] for key in keys]

    def queues_under(self, budget: Budget) -> set[str]:
        if budget.namespace is not None:
            return self.queues_serving(budget.namespace)
        return {budget.cluster_queue} if budget.cluster_queue and self.has_queue(budget.cluster_queue) else set()

    @cached_property
    def timed_queues(self) -> frozenset[str]:
        trees = {self.tree_of(key.name) for key in self._users.get(_BACKFILL, ())}
        return frozenset(
            chain(*map(self.queues_in, trees), *map(self.queues_under, self.budgets.values()), self.windows_by_queue)
        )

    @cached_property
    def windows(self) -> Mapping[str, MaintenanceWindow]:
        """Those of `all_windows` that are not marked as ended. Only these affect scheduling."""
        ended = {key.name for key, each in self.of_kind(MaintenanceWindow.kind).items() if each.has_ended}
        return {name: each for name, each in self.all_windows.items() if name not in ended}

    @cached_property
    def all_windows(self) -> Mapping[str, MaintenanceWindow]:
        """The maintenance windows, earliest first, each with all the flavors that it closes."""
        found, flavors = {}, self._flavors.values()
        for window in sorted(self.every(MaintenanceWindow).values(), key=lambda each: (each.start, each.name)):
            closed = {each.name for each in flavors if window.selects_all_with(each.node_labels)}
            found[window.name] = replace(window, flavors=window.flavors | closed)
        return found

    @cached_property
    def windows_by_queue(self) -> Mapping[str, tuple[MaintenanceWindow, ...]]:
        """A nodeSelector concerns every queue that places pods, so that no change of a node changes this."""
        found: dict[str, list[MaintenanceWindow]] = {}
        for window in self.windows.values():
            queues = {key.name for name in window.flavors for key in self.users("ResourceFlavor", name, "ClusterQueue")}
            for queue in queues if window.selector is None else queues.union(self.placing_queues):
                found.setdefault(queue, []).append(window)
        return {queue: tuple(each) for queue, each in found.items()}

    def priority_of(self, priority_class: str) -> int | None:
        return found.value if (found := self.find(rules.PriorityClass, priority_class)) else None

    def _resolved(self, queue: rules.ClusterQueue) -> rules.ClusterQueue:
        """Fills in what the queue takes from its flavors, its checks and its budgets."""
        offered, is_timed = [self.flavor(each) for each in queue.flavors], queue.name in self.timed_queues
        availability = {
            each.name: each.availability for each in offered if each.availability is not None and not each.topology
        }
        checks, windows = tuple(map(self._resolved_check, queue.checks)), self.windows_by_queue.get(queue.name, ())
        return replace(
            queue,
            checks=checks,
            provisioned=frozenset(chain(*(each.on_flavors or queue.flavors for each in checks if each.provisions))),
            is_timed=is_timed,
            windows=windows,
            placing=frozenset(each.name for each in offered if each.topology),
            has_agents=queue.name in self.node_groups.queues_with_agents,
            availability=availability,
            layout=rules.layout_of(queue.variants.values(), availability, queue.ageing, is_timed, windows),
            inactive=self._why_inactive(queue),
        )

    def _resolved_check(self, rule: rules.CheckRule) -> rules.CheckRule:
        if (check := self.find(rules.AdmissionCheck, rule.name)) is None:
            return rule
        return replace(
            rule,
            timeout_seconds=check.timeout_seconds,
            calls_webhook=check.webhook is not None,
            provisions=check.controller == rules.PROVISIONER,
        )

    def _with_sharing(self, queue: rules.ClusterQueue) -> rules.ClusterQueue:
        """Caps submitters at the highest priority class, if one team could otherwise pass another."""
        local_queues = self.users("ClusterQueue", queue.name, "LocalQueue")
        if queue.cohort is None and len({key.namespace for key in local_queues}) < 2:
            return queue
        highest = max([0, *(each.value for each in self.every(rules.PriorityClass).values())])
        return replace(queue, is_shared=True, default_submitter_priority=highest)

    def namespace_labels(self, namespace: str) -> dict[str, str]:
        found = self.find(rules.Namespace, namespace)
        return {**(found.labels if found else {}), "kubernetes.io/metadata.name": namespace}

    def serves(self, queue: rules.ClusterQueue, namespace: str) -> bool:
        if not queue.namespace_selector:
            return True
        labels = self.namespace_labels(namespace)
        return all(requirement.matches(labels) for requirement in queue.namespace_selector)

    def ancestors(self, cohort: str | None) -> tuple[list[str], list[str]]:
        """Returns the cohort and those above it, and those of them that form a cycle."""
        path: list[str] = []
        while cohort is not None and cohort not in path:
            path.append(cohort)
            cohort = self.cohort(cohort).parent
        return path, [] if cohort is None else path[path.index(cohort) :]

    def cycle_above(self, cohort: str | None) -> str:
        """Returns the cycle of parents, as in `a -> b -> a`, or an empty string."""
        cycle = self.ancestors(cohort)[1]
        return " -> ".join(cycle + cycle[:1])

    def scheduling_group_of(self, queue: str) -> str:
        """Returns the name of the set of queues that this one competes with."""
        if queue not in self._groups:
            self._groups[queue] = self._group_of_tree(self.tree_of(queue))
        return self._groups[queue]

    def scheduling_group_of_cohort(self, cohort: str) -> str:
        return self._group_of_tree(self._tree_of_cohort(cohort))

    def _group_of_tree(self, tree: str) -> str:
        return EVERY_QUEUE if self.node_groups.has_every_queue else self.node_groups.of_tree.get(tree, tree)

    def tree_of(self, queue: str) -> str:
        cohort = found.cohort if (found := self.find(rules.ClusterQueue, queue)) else None
        return self._tree_of_cohort(cohort) if cohort else f"queue/{queue}"

    def _tree_of_cohort(self, cohort: str) -> str:
        path, cycle = self.ancestors(cohort)
        return f"cohort/{min(cycle) if cycle else path[-1]}"

    @cached_property
    def node_groups(self) -> NodeGroups:
        return NodeGroups(self, self._classes.sizes)

    @property
    def placing_queues(self) -> list[str]:
        return self.node_groups.placing_queues

    def places_pods(self, group: str) -> bool:
        return group in self.node_groups.queues

    def group_of_node(self, node: str) -> str:
        """Returns the only scheduling group that may place pods on the node, or write its usage."""
        return self._group_using(node) or self.node_groups.of_other_nodes

    def queue_to_wake_for(self, node: str) -> str | None:
        """Returns a queue of the group that can use the node, if any can."""
        return self.node_groups.first_queue[group] if (group := self._group_using(node)) else None

    def flavors_of_node(self, node: str) -> frozenset[str]:
        return self._classes.of_node[node].flavors

    def _group_using(self, node: str) -> str | None:
        return None if (found := self._classes.of_node.get(node)) is None else self.node_groups.of_class.get(found)

    def nodes_of(self, group: str) -> Sequence[str] | None:
        """Returns the nodes that a pass over the group may write. None stands for all, deleted ones included."""
        has_all = not self.node_groups.are_several and group == self.node_groups.of_other_nodes
        return None if has_all else self._nodes_by_group.get(group, ())

    @cached_property
    def _nodes_by_group(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for node in self._classes.of_node:
            found.setdefault(self.group_of_node(node), []).append(node)
        return found

    @cached_property
    def scheduling_groups(self) -> Mapping[str, list[str]]:
        """All scheduling groups, with their queues. For one group, `queues_of` is cheaper."""
        names = dict.fromkeys(self.scheduling_group_of(key.name) for key in self.of_kind("ClusterQueue"))
        return {name: self.queues_of(name) for name in names}

    def queues_of(self, group: str) -> list[str]:
        if group == EVERY_QUEUE:
            found = [key.name for key in self.of_kind("ClusterQueue")]
        else:
            found = self.node_groups.queues.get(group) or self.queues_in(group)
        return sorted(queue for queue in found if self.scheduling_group_of(queue) == group)

    def queues_in(self, tree: str) -> list[str]:
        kind, _, name = tree.partition("/")
        if kind == "queue":
            return [name] if self.has_queue(name) else []
        cohorts = [name] if kind == "cohort" else []
        for cohort in cohorts:
            cohorts += (key.name for key in self.users("Cohort", cohort, "Cohort") if key.name != name)
        return [key.name for cohort in cohorts for key in self.users("Cohort", cohort, "ClusterQueue")]

    def draining_local_queues(self, queue: str) -> list[str]:
        """Returns the queue's LocalQueues that are being drained, each as `namespace/name`."""
        return [
            f"{key.namespace}/{key.name}"
            for key in self.users("ClusterQueue", queue, "LocalQueue")
            if (local := self.local_queue(key.namespace, key.name)) and local.stop_policy == "HoldAndDrain"
        ]

    def queues_serving(self, namespace: str) -> set[str]:
        """Returns the ClusterQueues that the namespace's LocalQueues lead to."""
        found = (self.local_queue(namespace, key.name) for key in self.users("Namespace", namespace, "LocalQueue"))
        return {each.cluster_queue for each in found if each and self.has_queue(each.cluster_queue)}

    def _why_inactive(self, queue: rules.ClusterQueue) -> tuple[str, str] | None:
        if queue.stop_policy != "None":
            return "Stopped", f"its stopPolicy is {queue.stop_policy}"
        for name in queue.flavors:
            if (flavor := self._flavors.get(name)) is None:
                return "FlavorNotFound", f"ResourceFlavor {name} does not exist"
            if flavor.topology and not self.levels(flavor.topology):
                return "TopologyNotFound", f"Topology {flavor.topology} of ResourceFlavor {name} does not exist"
        for check in queue.checks:
            if self.find(rules.AdmissionCheck, check.name) is None:
                return "AdmissionCheckNotFound", f"AdmissionCheck {check.name} does not exist"
        if cycle := self.cycle_above(queue.cohort):
            return "CohortCycle", f"its cohorts form a cycle ({cycle})"
        return None


def _uses(manifest: Manifest) -> Iterator[Key]:
    """Yields the objects that this one names."""
    match manifest.rules:
        case rules.LocalQueue(cluster_queue=name):
            yield from (Key("ClusterQueue", "", name), Key("Namespace", "", manifest.key.namespace))
        case rules.ClusterQueue() as queue:
            yield from [Key("ResourceFlavor", "", name) for name in queue.flavors]
            yield from [Key("AdmissionCheck", "", each.name) for each in queue.checks]
            if queue.backfills:
                yield _BACKFILL
            if queue.cohort:
                yield Key("Cohort", "", queue.cohort)
        case rules.Cohort() as cohort:
            yield from [Key("ResourceFlavor", "", name) for name in cohort.flavors]
            if cohort.parent:
                yield Key("Cohort", "", cohort.parent)
        case Budget(namespace=str(name)):
            yield Key("Namespace", "", name)
        case Budget(cluster_queue=str(name)):
            yield Key("ClusterQueue", "", name)
        case rules.Flavor(topology=str(name)):
            yield Key("Topology", "", name)


def cohort_names(catalog: Catalog) -> set[str]:
    """A cohort exists as soon as a ClusterQueue or another Cohort names it, with or without a manifest."""
    cohorts = catalog.every(rules.Cohort).values()
    named = [*(each.parent for each in cohorts), *(each.cohort for each in catalog.every(rules.ClusterQueue).values())]
    return {*(each.name for each in cohorts), *filter(None, named)}
