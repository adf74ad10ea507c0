"""The rules for changing configuration that depend on what is already there."""

from collections.abc import Collection, Iterator, Mapping

from queueing.model.config import compiler
from queueing.model.config.catalog import Body, Catalog
from queueing.model.config.manifest import Key, Manifest
from queueing.model.config.stops import with_stop
from queueing.model.errors import Invalid

MAX_COHORT_DEPTH = 32
"""The scheduler walks a queue's whole path for every amount, and recursively."""


def revised_body(manifest: Manifest, stored: Body | None) -> Body:
    """What to store for the manifest."""
    key, body = manifest.key, with_stop(manifest, stored)
    if stored is not None and (fixed := _fixed(key.kind, stored)) != _fixed(key.kind, body):
        raise Invalid(
            f"{key}: {fixed[0]} cannot change once the object exists; delete it and apply it anew, or use another name",
            field=fixed[0],
        )
    webhook = body["spec"].get("webhook") if key.kind == "AdmissionCheck" else None
    if webhook is None or "secret" in webhook:
        return body
    # GET leaves the secret out, and what it returns must apply again.
    if stored is None:
        raise Invalid(
            f"{key}: spec.webhook.secret is required for a new check; make one with "
            '`echo "whsec_$(openssl rand -base64 32)"`',
            field="spec.webhook.secret",
        )
    return body | {"spec": body["spec"] | {"webhook": webhook | {"secret": stored["spec"]["webhook"]["secret"]}}}


def check_depth(catalog: Catalog, changes: Mapping[Key, Body]) -> None:
    """A new parent deepens all that is below it, so every cohort is looked at."""
    if not (changed := {key: body for key, body in changes.items() if key.kind == "Cohort"}):
        return
    cohorts = {**catalog.of_kind("Cohort"), **changed}
    parents = {key.name: body["spec"].get("parentName") for key, body in cohorts.items()}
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


def without_secrets(key: Key, body: Body) -> Body:
    if key.kind != "AdmissionCheck" or "webhook" not in body["spec"]:
        return body
    webhook = {field: value for field, value in body["spec"]["webhook"].items() if field != "secret"}
    return body | {"spec": body["spec"] | {"webhook": webhook}}


def _fixed(kind: str, body: Body) -> tuple[str, object]:
    spec = body.get("spec", {})
    match kind:
        case "LocalQueue":
            return "spec.clusterQueue", spec["clusterQueue"]
        case "AdmissionCheck":
            return "spec.controllerName", spec["controllerName"]
        case _:
            return "", None


def changed_races(catalog: Catalog, changes: Mapping[Key, Body]) -> list[str]:
    """The ClusterQueues that race, and would stop or would race by other rules."""

    def migration(body: Body | None) -> object:
        return body and body["spec"].get("concurrentAdmissionPolicy", {}).get("migration")

    return [
        key.name
        for key, body in changes.items()
        if key.kind == "ClusterQueue" and migration(catalog.get(key)) not in (None, migration(body))
    ]


def warnings_about(catalog: Catalog, key: Key) -> Iterator[str]:
    """An object may name one that is yet to come, but then does nothing, which its author should hear."""
    spec = catalog.spec(key.kind, key.name, key.namespace) or {}
    if key.kind == "ClusterQueue":
        if (inactive := catalog.queue(key.name).inactive) and inactive[0] != "Stopped":
            yield f"{key} admits nothing while {inactive[1]}"
    elif key.kind == "LocalQueue" and not catalog.has_queue(spec["clusterQueue"]):
        yield f"{key} takes no workloads until ClusterQueue {spec['clusterQueue']} exists"
    elif key.kind == "Budget":
        yield from _idle_limits(catalog, key)
    elif key.kind == "ResourceFlavor":
        if (topology := spec.get("topologyName")) and catalog.spec("Topology", topology) is None:
            yield f"{key}: the queues that offer it admit nothing while Topology {topology} does not exist"
    elif key.kind == "Cohort":
        for flavor in compiler.flavors_named(spec):
            if catalog.spec("ResourceFlavor", flavor) is None:
                yield f"{key}: no queue can use its quota of {flavor} while ResourceFlavor {flavor} does not exist"
        if cycle := catalog.cycle_above(key.name):
            yield f"{key}: the queues below it admit nothing while its parents form a cycle ({cycle})"


def _idle_limits(catalog: Catalog, key: Key) -> Iterator[str]:
    budget = catalog.budgets[key.name]
    if not (queues := catalog.queues_under(budget)):
        missing = (
            f"ClusterQueue {budget.cluster_queue}" if budget.cluster_queue else f"a LocalQueue in {budget.namespace}"
        )
        yield f"{key} limits nothing until {missing} exists"
        return
    for limit in budget.limits:
        if not any(limit.covers(pair) for queue in queues for pair in catalog.queue(queue).quotas):
            yield f"{key}: no queue under it has quota for {limit}, so that limit holds nothing back"


def affected_queues(before: Catalog, after: Catalog, changed: Collection[Key]) -> set[str]:
    """The ClusterQueues, of either catalog, whose decisions may differ now that these objects have changed."""
    affected = {name for catalog in (before, after) for name in _users(catalog, changed)}
    # A whole tree joins or leaves the domain of the nodes with its first or last flavor that has a topology.
    affected |= set(before.queues_on_nodes) ^ set(after.queues_on_nodes)
    affected |= before.timed_queues ^ after.timed_queues
    # The tree that a queue leaves must hear of it too.
    left = {
        before.scheduling_group_of(name)
        for name in filter(before.has_queue, affected)
        if not after.has_queue(name) or after.scheduling_group_of(name) != before.scheduling_group_of(name)
    }
    return affected.union(*map(before.queues_of, left))


def leaving_the_nodes(before: Catalog, after: Catalog) -> list[str]:
    """The ClusterQueues that were in a tree with a topology, and no longer are."""
    return sorted(set(before.queues_on_nodes) - set(after.queues_on_nodes))


def changed_health(before: Catalog, after: Catalog, changed: Collection[Key]) -> tuple[list[str], list[str]]:
    """The nodes, and the flavors, that have changed in a way that can fail placed pods, or save them."""

    def health(catalog: Catalog, key: Key) -> object:
        if key.kind == "ResourceFlavor":
            return catalog.flavor(key.name).tolerations, catalog.flavor(key.name).availability
        machine = catalog.fleet.machines.get(key.name)
        return machine and (machine.ready, machine.taints, machine.availability)

    def of_kind(kind: str) -> list[str]:
        return [key.name for key in changed if key.kind == kind and health(before, key) != health(after, key)]

    return of_kind("Node"), of_kind("ResourceFlavor")


def _users(catalog: Catalog, changed: Collection[Key]) -> Iterator[str]:
    for domain in {catalog.scheduling_group_of_cohort(key.name) for key in changed if key.kind == "Cohort"}:
        yield from catalog.queues_of(domain)
    for key in changed:
        match key.kind, catalog.spec(key.kind, key.name, key.namespace):
            case "ClusterQueue", dict():
                yield key.name
            case "LocalQueue", {"clusterQueue": name} if catalog.has_queue(name):
                yield name
                # A pass wakes all queues under a budget, so none may be under way while one of them drops out.
                if catalog.users("Namespace", key.namespace, "Budget"):
                    yield from catalog.queues_serving(key.namespace)
            case "Budget", dict():
                yield from catalog.queues_under(catalog.budgets[key.name])
            case "ResourceFlavor" | "AdmissionCheck", _:
                yield from (each.name for each in catalog.users(key.kind, key.name, "ClusterQueue"))
            case "Topology", _:
                yield from _users(catalog, catalog.users(key.kind, key.name))
            case "Node", _:
                yield from catalog.placing_queues[:1]  # One wakes their whole domain.
            case "Namespace", _:
                yield from catalog.queues_serving(key.name)
            case "Configuration", _:
                yield from (each.name for each in catalog.of_kind("ClusterQueue"))


def configured_user(catalog: Catalog, key: Key) -> Key | None:
    """Another object that needs this one. A Namespace is only its labels, which nothing needs."""
    users = [] if key.kind == "Namespace" else catalog.users(key.kind, key.name)
    return next((user for user in users if user != key), None)
