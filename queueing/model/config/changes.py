"""What a change of configuration affects, and the checks on it that depend on the other objects."""

from collections.abc import Collection, Iterable, Iterator, Mapping

from msgspec.structs import replace

from queueing.model.config import rules
from queueing.model.config.budgets import Budget
from queueing.model.config.catalog import Catalog
from queueing.model.config.manifest import Key, Manifest
from queueing.model.config.regrouping import changing_groups
from queueing.model.errors import Invalid

MAX_COHORT_DEPTH = 32
"""The scheduler walks a queue's whole path recursively, for every amount."""


def check_depth(catalog: Catalog, changes: Mapping[Key, Manifest]) -> None:
    """Refuses a cohort tree that is too deep. A new parent deepens all that is below it, so every cohort is checked."""
    if not (changed := {key: each.rules for key, each in changes.items() if isinstance(each.rules, rules.Cohort)}):
        return
    parents = {key.name: cohort.parent for key, cohort in (catalog.every(rules.Cohort) | changed).items()}
    for name, parent in parents.items():
        path = {name}
        while parent is not None and parent not in path:
            path.add(parent)
            if len(path) > MAX_COHORT_DEPTH:
                raise Invalid(
                    f"Cohort {name} would be more than {MAX_COHORT_DEPTH} levels deep; "
                    "give it, or a cohort above it, a parent nearer to the root",
                    field="spec.parentName",
                )
            parent = parents.get(parent)


def changed_races(catalog: Catalog, changes: Mapping[Key, Manifest]) -> list[str]:
    """Returns the ClusterQueues with concurrent admission whose `migration` would change or go."""

    def migration(queue: rules.ClusterQueue | None) -> rules.RacePolicy | None:
        return replace(queue.race, max_reserved_variants=None) if queue and queue.race else None

    return [
        key.name
        for key, each in changes.items()
        if isinstance(each.rules, rules.ClusterQueue)
        and migration(catalog.find(rules.ClusterQueue, key.name)) not in (None, migration(each.rules))
    ]


def affected_queues(before: Catalog, after: Catalog, changed: Collection[Key]) -> set[str]:
    """Returns the ClusterQueues, of either catalog, whose decisions may differ now that these objects have changed."""
    affected = {name for catalog in (before, after) for name in _users(catalog, changed)}
    affected |= changing_groups(before, after)
    affected |= before.node_groups.queues_with_agents ^ after.node_groups.queues_with_agents
    affected |= before.timed_queues ^ after.timed_queues
    old, new = before.windows_by_queue, after.windows_by_queue
    affected |= {name for name in old.keys() | new.keys() if old.get(name) != new.get(name)}
    if before.windows != after.windows:  # Work may still hold a flavor that its queue no longer offers.
        affected.update(key.name for key in after.of_kind("ClusterQueue"))
    # The scheduling group that a queue leaves is affected too.
    left = {
        before.scheduling_group_of(name)
        for name in filter(before.has_queue, affected)
        if not after.has_queue(name) or after.scheduling_group_of(name) != before.scheduling_group_of(name)
    }
    return affected.union(*map(before.queues_of, left))


def changed_health(before: Catalog, after: Catalog, changed: Collection[Key]) -> tuple[list[str], list[str]]:
    """Returns the nodes and the flavors whose change can make placed pods fail or recover, or puts them in a window."""

    def health(catalog: Catalog, key: Key) -> object:
        if key.kind == "ResourceFlavor":
            return catalog.flavor(key.name).tolerations, catalog.flavor(key.name).availability
        machine = catalog.fleet.machines.get(key.name)
        windows = machine and [each.selects(machine.labels) for each in after.windows.values()]
        return machine and (machine.taints, machine.availability, windows)

    def of_kind(kind: str) -> list[str]:
        return [key.name for key in changed if key.kind == kind and health(before, key) != health(after, key)]

    return of_kind("Node"), of_kind("ResourceFlavor")


def changed_statuses(catalog: Catalog, manifests: Iterable[Manifest]) -> dict[str, rules.NodeStatus]:
    """Returns the statuses that these manifests change, of nodes that are already registered and have no agent."""
    stored, machines = catalog.fleet.statuses, catalog.fleet.machines
    return {
        each.key.name: each.status
        for each in manifests
        if each.status and each.status != stored.get(each.key.name, each.status) and not machines[each.key.name].agent
    }


def _users(catalog: Catalog, changed: Collection[Key]) -> Iterator[str]:
    for group in {catalog.scheduling_group_of_cohort(key.name) for key in changed if key.kind == "Cohort"}:
        yield from catalog.queues_of(group)
    for key in changed:
        found = catalog.of_kind(key.kind).get(key)
        match key.kind, found.rules if found else None:
            case _, rules.ClusterQueue():
                yield key.name
            case _, rules.LocalQueue(cluster_queue=name) if catalog.has_queue(name):
                yield name
                # A pass wakes all queues under a budget, so none may be under way while one of them drops out.
                if catalog.users("Namespace", key.namespace, "Budget"):
                    yield from catalog.queues_serving(key.namespace)
            case _, Budget() as budget:
                yield from catalog.queues_under(budget)
            case "ResourceFlavor" | "AdmissionCheck", _:
                yield from (each.name for each in catalog.users(key.kind, key.name, "ClusterQueue"))
            case "Topology", _:
                yield from _users(catalog, catalog.users(key.kind, key.name))
            case "Node", _:
                yield from filter(None, [catalog.queue_to_wake_for(key.name)])
            case "Namespace", _:
                yield from catalog.queues_serving(key.name)
            case "Configuration" | "Bridge", _:
                yield from (each.name for each in catalog.of_kind("ClusterQueue"))


def configured_user(catalog: Catalog, key: Key) -> Key | None:
    """Returns another object that needs this one, so that it cannot be deleted."""
    # A Namespace is only its labels, which nothing needs.
    users = [] if key.kind == "Namespace" else catalog.users(key.kind, key.name)
    # A SystemWorkload needs its queue and its class even while it has no instance, since it may make one any time.
    users += [
        user
        for user, each in sorted(catalog.every(rules.SystemWorkload).items())
        if key in (("LocalQueue", user.namespace, each.queue), ("WorkloadPriorityClass", "", each.priority_class))
    ]
    return next((user for user in users if user != key), None)
