"""All configuration at one revision. A catalog never changes, so threads share it and its compiled rules."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import Any

from msgspec.structs import replace

from queueing.model.config import compiler, rules
from queueing.model.config.budgets import Budget, budget_from
from queueing.model.config.manifest import CONFIGURATION, Key
from queueing.model.config.rules import Machine

Body = dict[str, Any]
EVERY_QUEUE = "all"
"""The one domain there is under waitForPodsReady.blockAdmission, where every queue waits for every other."""
ON_NODES = "nodes"
"""The one domain of every cohort tree that has a flavor with a topology. Its lock is what protects the nodes."""
_BACKFILL = Key("Strategy", "", "Backfill")
"""No object, but its users are indexed like one's."""


# MERGED: The registered nodes. There may be thousands, so each is compiled once, and carried from catalog to catalog.


class Fleet:
    def __init__(self, machines: Mapping[str, Machine]) -> None:
        self.machines = machines

    def changed(self, bodies: Mapping[str, Mapping[str, Any] | None]) -> "Fleet":
        """None deletes."""
        if not bodies:
            return self
        kept = {name: machine for name, machine in self.machines.items() if name not in bodies}
        return Fleet(kept | {name: compiler.machine(name, body) for name, body in bodies.items() if body})


class Catalog:
    def __init__(
        self,
        revision: int = 0,
        bodies: dict[str, dict[Key, Body]] | None = None,
        users: dict[Key, frozenset[Key]] | None = None,
        fleet: Fleet | None = None,
    ) -> None:
        self.revision = revision
        self._bodies = bodies or {}
        self._users = users or {}
        """Carried from each catalog to the next, so that a change costs what it touches and not all that there is."""
        self.fleet = fleet or Fleet({})
        """The same object for as long as no node changes."""
        self._queues: dict[str, rules.ClusterQueue] = {}
        self._local_queues: dict[tuple[str, str], rules.LocalQueue] = {}
        self._flavors: dict[str, rules.Flavor] = {}
        self._domains: dict[str, str] = {}

    def changed(self, revision: int, changes: Mapping[Key, Body | None]) -> "Catalog":
        """A later catalog. None deletes."""
        bodies = self._bodies | {kind: dict(self.of_kind(kind)) for kind in {key.kind for key in changes}}
        users: dict[Key, set[Key]] = {}
        for key, body in changes.items():
            for version, update in ((self.get(key), set.discard), (body, set.add)):
                for used in _uses(key, version) if version else ():
                    if used not in users:
                        users[used] = set(self._users.get(used, ()))
                    update(users[used], key)
            if body is None:
                bodies[key.kind].pop(key, None)
            else:
                bodies[key.kind][key] = body
        fleet = self.fleet.changed({key.name: body for key, body in changes.items() if key.kind == "Node"})
        return Catalog(revision, bodies, self._users | {used: frozenset(keys) for used, keys in users.items()}, fleet)

    def of_kind(self, kind: str) -> Mapping[Key, Body]:
        return self._bodies.get(kind, {})

    def get(self, key: Key) -> Body | None:
        return self.of_kind(key.kind).get(key)

    def users(self, kind: str, name: str, of_kind: str | None = None) -> list[Key]:
        """The objects that name this one, which need not exist. A namespace's users are its LocalQueues and Budgets."""
        return sorted(key for key in self._users.get(Key(kind, "", name), ()) if of_kind in (None, key.kind))

    def spec(self, kind: str, name: str, namespace: str = "") -> Body | None:
        body = self.get(Key(kind, namespace, name))
        return None if body is None else body.get("spec", {})

    @cached_property
    def configuration(self) -> rules.Configuration:
        return compiler.configuration(self.get(CONFIGURATION) or {})

    def has_queue(self, name: str) -> bool:
        return name in self._queues or self.spec("ClusterQueue", name) is not None

    def queue(self, name: str) -> rules.ClusterQueue:
        if name not in self._queues:
            spec = self.of_kind("ClusterQueue")[Key("ClusterQueue", "", name)]["spec"]
            named = {check: self.spec("AdmissionCheck", check) for check in compiler.check_names(spec)}
            checks = {check: found for check, found in named.items() if found is not None}
            offered = [self.flavor(each) for each in compiler.flavors_named(spec)]
            self._queues[name] = self._with_sharing(
                compiler.cluster_queue(name, spec, checks, offered, name in self.timed_queues, self._why_inactive(spec))
            )
        return self._queues[name]

    def local_queue(self, namespace: str, name: str) -> rules.LocalQueue | None:
        if (namespace, name) not in self._local_queues:
            if (spec := self.spec("LocalQueue", name, namespace)) is None:
                return None
            self._local_queues[namespace, name] = compiler.local_queue(spec)
        return self._local_queues[namespace, name]

    def flavor(self, name: str) -> rules.Flavor:
        if name not in self._flavors:
            self._flavors[name] = compiler.flavor(name, self.spec("ResourceFlavor", name) or {})
        return self._flavors[name]

    def levels(self, topology: str) -> tuple[str, ...]:
        """Its node labels, from the widest down."""
        return tuple(each["nodeLabel"] for each in (self.spec("Topology", topology) or {}).get("levels", ()))

    def cohort(self, name: str) -> rules.Cohort:
        """A cohort that is named but never defined exists with no quota."""
        return compiler.cohort(name, self.spec("Cohort", name) or {})

    @cached_property
    def budgets(self) -> Mapping[str, Budget]:
        return {key.name: budget_from(key.name, body["spec"]) for key, body in self.of_kind("Budget").items()}

    def budgets_of(self, cluster_queue: str, namespace: str) -> Sequence[Budget]:
        """Those that a workload of this queue and namespace is charged to."""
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
        trees = {self._tree_of(key.name) for key in self._users.get(_BACKFILL, ())}
        return frozenset(chain(*map(self._queues_in, trees), *map(self.queues_under, self.budgets.values())))

    def priority_of(self, priority_class: str) -> int | None:
        body = self.get(Key("WorkloadPriorityClass", "", priority_class))
        return None if body is None else int(body["value"])

    def _with_sharing(self, queue: rules.ClusterQueue) -> rules.ClusterQueue:
        """Where one team could pass another, submitters get no higher priority than the classes give."""
        local_queues = self.users("ClusterQueue", queue.name, "LocalQueue")
        if queue.cohort is None and len({key.namespace for key in local_queues}) < 2:
            return queue
        highest = max([0, *(int(body["value"]) for body in self.of_kind("WorkloadPriorityClass").values())])
        return replace(queue, is_shared=True, default_submitter_priority=highest)

    def namespace_labels(self, namespace: str) -> dict[str, str]:
        body = self.get(Key("Namespace", "", namespace))
        return {**(body["metadata"].get("labels", {}) if body else {}), "kubernetes.io/metadata.name": namespace}

    def serves(self, queue: rules.ClusterQueue, namespace: str) -> bool:
        if not queue.namespace_selector:
            return True
        labels = self.namespace_labels(namespace)
        return all(requirement.matches(labels) for requirement in queue.namespace_selector)

    def ancestors(self, cohort: str | None) -> tuple[list[str], list[str]]:
        """The cohort and those above it, and those of them that form a cycle."""
        path: list[str] = []
        while cohort is not None and cohort not in path:
            path.append(cohort)
            cohort = (self.spec("Cohort", cohort) or {}).get("parentName")
        return path, [] if cohort is None else path[path.index(cohort) :]

    def cycle_above(self, cohort: str | None) -> str:
        """Written out, as in `a -> b -> a`. Empty when there is none."""
        cycle = self.ancestors(cohort)[1]
        return " -> ".join(cycle + cycle[:1])

    def scheduling_group_of(self, queue: str) -> str:
        """The name of the set of queues that this one competes with."""
        if queue not in self._domains:
            self._domains[queue] = self._domain_of_tree(self._tree_of(queue))
        return self._domains[queue]

    def scheduling_group_of_cohort(self, cohort: str) -> str:
        return self._domain_of_tree(self._tree_of_cohort(cohort))

    @property
    def placing_group(self) -> str:
        """The only one that may place pods on nodes."""
        pods_ready = self.configuration.pods_ready
        return EVERY_QUEUE if pods_ready and pods_ready.blocks_admission else ON_NODES

    def _domain_of_tree(self, tree: str) -> str:
        placing = self.placing_group
        return placing if placing == EVERY_QUEUE or tree in self._placing_trees else tree

    def _tree_of(self, queue: str) -> str:
        cohort = (self.spec("ClusterQueue", queue) or {}).get("cohortName")
        return self._tree_of_cohort(cohort) if cohort else f"queue/{queue}"

    def _tree_of_cohort(self, cohort: str) -> str:
        path, cycle = self.ancestors(cohort)
        return f"cohort/{min(cycle) if cycle else path[-1]}"

    @cached_property
    def placing_queues(self) -> list[str]:
        """Those that have a flavor with a topology."""
        flavors = [
            key for key, body in self.of_kind("ResourceFlavor").items() if "topologyName" in body.get("spec", ())
        ]
        return sorted({user.name for key in flavors for user in self.users(key.kind, key.name, "ClusterQueue")})

    @cached_property
    def queues_on_nodes(self) -> list[str]:
        """Those, and the others in their trees."""
        return [queue for tree in self._placing_trees for queue in self._queues_in(tree)]

    @cached_property
    def _placing_trees(self) -> frozenset[str]:
        return frozenset(map(self._tree_of, self.placing_queues))

    @cached_property
    def domains(self) -> Mapping[str, list[str]]:
        """All of them, with their queues. For one, `queues_of` is cheaper."""
        names = dict.fromkeys(self.scheduling_group_of(key.name) for key in self.of_kind("ClusterQueue"))
        return {name: self.queues_of(name) for name in names}

    def queues_of(self, domain: str) -> list[str]:
        if domain == EVERY_QUEUE:
            found = [key.name for key in self.of_kind("ClusterQueue")]
        else:
            found = self.queues_on_nodes if domain == ON_NODES else self._queues_in(domain)
        return sorted(queue for queue in found if self.scheduling_group_of(queue) == domain)

    def _queues_in(self, tree: str) -> list[str]:
        kind, _, name = tree.partition("/")
        if kind == "queue":
            return [name] if self.has_queue(name) else []
        cohorts = [name]
        for cohort in cohorts:
            cohorts += (key.name for key in self.users("Cohort", cohort, "Cohort") if key.name != name)
        return [key.name for cohort in cohorts for key in self.users("Cohort", cohort, "ClusterQueue")]

    def draining_local_queues(self, queue: str) -> list[str]:
        """Each as `namespace/name`."""
        keys = self.users("ClusterQueue", queue, "LocalQueue")
        bodies = self.of_kind("LocalQueue")
        return [
            f"{key.namespace}/{key.name}" for key in keys if bodies[key]["spec"].get("stopPolicy") == "HoldAndDrain"
        ]

    def queues_serving(self, namespace: str) -> set[str]:
        """The ClusterQueues that the namespace's LocalQueues lead to."""
        local = self.users("Namespace", namespace, "LocalQueue")
        named = {self.of_kind("LocalQueue")[key]["spec"]["clusterQueue"] for key in local}
        return set(filter(self.has_queue, named))

    def _why_inactive(self, spec: Body) -> tuple[str, str] | None:
        if (policy := spec.get("stopPolicy", "None")) != "None":
            return "Stopped", f"its stopPolicy is {policy}"
        for name in compiler.flavors_named(spec):
            if self.spec("ResourceFlavor", name) is None:
                return "FlavorNotFound", f"ResourceFlavor {name} does not exist"
            if (topology := self.flavor(name).topology) and self.spec("Topology", topology) is None:
                return "TopologyNotFound", f"Topology {topology} of ResourceFlavor {name} does not exist"
        for name in compiler.check_names(spec):
            if self.spec("AdmissionCheck", name) is None:
                return "AdmissionCheckNotFound", f"AdmissionCheck {name} does not exist"
        if cycle := self.cycle_above(spec.get("cohortName")):
            return "CohortCycle", f"its cohorts form a cycle ({cycle})"
        return None


def _uses(key: Key, body: Body) -> Iterator[Key]:
    spec = body.get("spec", {})
    if key.kind == "LocalQueue":
        yield from (Key("ClusterQueue", "", spec["clusterQueue"]), Key("Namespace", "", key.namespace))
    elif key.kind == "Budget":
        yield (
            Key("Namespace", "", spec["namespace"])
            if "namespace" in spec
            else Key("ClusterQueue", "", spec["clusterQueue"])
        )
    elif key.kind == "ResourceFlavor" and "topologyName" in spec:
        yield Key("Topology", "", spec["topologyName"])
    elif key.kind in ("ClusterQueue", "Cohort"):
        yield from (Key("ResourceFlavor", "", name) for name in compiler.flavors_named(spec))
        yield from (Key("AdmissionCheck", "", name) for name in compiler.check_names(spec))
        if spec.get("queueingStrategy") == "Backfill":
            yield _BACKFILL
        if parent := spec.get("cohortName") or spec.get("parentName"):
            yield Key("Cohort", "", parent)


# MERGED: A cohort exists as soon as a ClusterQueue or another Cohort names it, with or without a manifest.


def cohort_names(catalog: Catalog) -> set[str]:
    cohorts = catalog.of_kind("Cohort")
    parents = (body["spec"].get("parentName") for body in cohorts.values())
    named = (body["spec"].get("cohortName") for body in catalog.of_kind("ClusterQueue").values())
    return {*(key.name for key in cohorts), *filter(None, parents), *filter(None, named)}
