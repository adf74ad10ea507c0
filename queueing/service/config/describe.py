"""Reads configuration objects, and adds the status that the API shows for each."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping

from queueing.manifests import KINDS
from queueing.model.access import SERVICE, Caller
from queueing.model.amounts import split
from queueing.model.config import rules
from queueing.model.config.catalog import Catalog, cohort_names
from queueing.model.config.manifest import CONFIGURATION, Body, Key
from queueing.model.quantity import to_quantity
from queueing.model.states import State
from queueing.model.visibility import Visibility
from queueing.rollouts.nodes import left_to_runners
from queueing.service.config import maintenance, nodes, time_statuses
from queueing.service.config.apply import no_such_object
from queueing.service.context import Service
from queueing.service.rollouts import commands
from queueing.store.config import objects
from queueing.store.scheduling import snapshots
from queueing.store.transaction import Transaction

_ONLY_NAMED = {
    "type": "Applied",
    "status": "False",
    "reason": "OnlyNamed",
    "message": "It has no manifest, and so no quota or parent of its own; it exists while a member names it",
}


def describe_all(service: Service, kind: str, namespace: str | None = None, caller: Caller = SERVICE) -> list[Body]:
    def read(transaction: Transaction) -> list[Body]:
        catalog, visibility = transaction.catalog, Visibility(transaction.catalog, caller)
        keys = [
            key
            for key in _keys(catalog, kind)
            if namespace in (None, key.namespace) and visibility.sees(kind, key.name, key.namespace)
        ]
        return _with_status(transaction, visibility, kind, {key: _body(catalog, key) for key in sorted(keys)})

    # A Budget's account must be of the same moment as the Budget.
    return (
        service.database.transaction(read, snapshots.ISOLATION)
        if kind == "Budget"
        else service.database.transaction(read)
    )


def describe(service: Service, key: Key, caller: Caller = SERVICE) -> Body:
    """What the caller may not see is answered as if it did not exist."""
    if key.kind == "Namespace":
        caller.require_namespace(key.name)

    def read(transaction: Transaction) -> Body:
        catalog, visibility = transaction.catalog, Visibility(transaction.catalog, caller)
        if key not in _keys(catalog, key.kind) or not visibility.sees(key.kind, key.name, key.namespace):
            raise no_such_object(key)
        return _with_status(transaction, visibility, key.kind, {key: _body(catalog, key)}, in_full=True)[0]

    # It reads one snapshot, so that a node's workloads add up to its totals.
    return service.database.transaction(read, snapshots.ISOLATION)


def _keys(catalog: Catalog, kind: str) -> Collection[Key]:
    """The Configuration, and a Cohort that is only named, exist without a manifest."""
    if kind == "Cohort":
        return {Key(kind, "", name) for name in cohort_names(catalog)}
    return [CONFIGURATION] if kind == CONFIGURATION.kind else catalog.of_kind(kind)


def _body(catalog: Catalog, key: Key) -> Body:
    if stored := catalog.manifest(key):
        return stored.body
    body: Body = {"apiVersion": KINDS[key.kind].api_version, "kind": key.kind}
    if key.kind == "Cohort":
        body |= {"metadata": {"name": key.name}, "spec": {"fairSharing": {"weight": str(rules.DEFAULT_WEIGHT)}}}
    return body


def _with_status(
    transaction: Transaction, visibility: Visibility, kind: str, bodies: dict[Key, Body], in_full: bool = False
) -> list[Body]:
    statuses: Mapping[Key, Body] = {}
    if kind == "ClusterQueue":
        statuses = _cluster_queue_statuses(transaction, visibility, list(bodies))
    elif kind == "LocalQueue":
        statuses = _local_queue_statuses(transaction, list(bodies))
    elif kind == "Cohort":
        statuses = {key: {"conditions": [_ONLY_NAMED]} for key in bodies if transaction.catalog.manifest(key) is None}
    elif kind == "Node":
        statuses = nodes.statuses(transaction, visibility, bodies, in_full)
    elif kind == "SystemWorkload":
        statuses = commands.statuses(transaction, list(bodies))
    elif kind == "MaintenanceWindow":
        statuses = maintenance.statuses(transaction, visibility, bodies, in_full)
    elif kind == "Budget":
        statuses = time_statuses.of_budgets(transaction, list(bodies))

    def seen(key: Key, body: Body) -> Body:
        if kind == "SystemWorkload" and not visibility.caller.is_admin:
            return visibility.manifest(key, body, left_to_runners(transaction.catalog, key.namespace, body["spec"]))
        return visibility.manifest(key, body)

    return [seen(key, body) | {"status": statuses.get(key, {})} for key, body in bodies.items()]


def _cluster_queue_statuses(transaction: Transaction, visibility: Visibility, keys: list[Key]) -> dict[Key, Body]:
    catalog, names = transaction.catalog, [key.name for key in keys]
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for row in objects.census(transaction, names):
        counts[row.cluster_queue][row.state] += row.workloads
    reserved: dict[str, dict[str, int]] = defaultdict(dict)
    admitted: dict[str, dict[str, int]] = defaultdict(dict)
    for holding in objects.holdings(transaction, names):
        reserved[holding.cluster_queue][holding.pair] = holding.reserved
        admitted[holding.cluster_queue][holding.pair] = holding.admitted
    failing = objects.failing_groups(transaction)
    reservations = time_statuses.reservations(transaction, visibility.caller, names)
    statuses = {}
    for key in keys:
        queue = catalog.queue(key.name)
        nominal = {pair: quota.nominal for pair, quota in queue.quotas.items()}
        conditions = [_active(queue.inactive)]
        if failure := failing.get(catalog.scheduling_group_of(key.name)):
            message = f"The last {failure[0]} passes failed, and it is being retried"
            if visibility.is_whole:  # The error may name anyone's workload.
                message += f": {failure[1]}"
            conditions.append({"type": "Scheduling", "status": "False", "reason": "PassFailed", "message": message})
        statuses[key] = {
            "conditions": conditions,
            **_workload_counts(counts[key.name]),
            "flavorsReservation": _by_flavor(nominal, reserved[key.name]),
            "flavorsUsage": _by_flavor(nominal, admitted[key.name]),
            **reservations.get(key.name, {}),
        }
    return statuses


def _local_queue_statuses(transaction: Transaction, keys: list[Key]) -> dict[Key, Body]:
    queues = {key: found for key in keys if (found := transaction.catalog.local_queue(key.namespace, key.name))}
    counts: dict[Key, Counter[str]] = defaultdict(Counter)
    for row in objects.census(transaction, list({each.cluster_queue for each in queues.values()})):
        counts[Key("LocalQueue", row.namespace, row.queue)][row.state] += row.workloads
    past_use = time_statuses.fair_sharing(transaction, queues)
    return {
        key: {
            "conditions": [_active(_why_idle(transaction.catalog, key, local))],
            **_workload_counts(counts[key]),
            **past_use.get(key, {}),
        }
        for key, local in queues.items()
    }


def _why_idle(catalog: Catalog, key: Key, local: rules.LocalQueue) -> tuple[str, str] | None:
    name = local.cluster_queue
    if local.stop_policy != "None":
        return "Stopped", f"its stopPolicy is {local.stop_policy}"
    if not catalog.has_queue(name):
        return "ClusterQueueDoesNotExist", f"ClusterQueue {name} does not exist"
    if inactive := catalog.queue(name).inactive:
        return "ClusterQueueIsInactive", f"ClusterQueue {name} is inactive: {inactive[1]}"
    if not catalog.serves(catalog.queue(name), key.namespace):
        return "NamespaceNotSelected", f"the namespaceSelector of ClusterQueue {name} does not match {key.namespace}"
    return None


def _active(inactive: tuple[str, str] | None) -> Body:
    if inactive is None:
        return {"type": "Active", "status": "True", "reason": "Ready", "message": "Admits workloads"}
    return {"type": "Active", "status": "False", "reason": inactive[0], "message": f"Admits nothing: {inactive[1]}"}


def _workload_counts(counts: Counter[str]) -> Body:
    admitted = counts[State.ADMITTED] + counts[State.EVICTING]
    return {
        "pendingWorkloads": counts[State.PENDING],
        "reservingWorkloads": admitted + counts[State.QUOTA_RESERVED],
        "admittedWorkloads": admitted,
    }


def _by_flavor(nominal: dict[str, int], used: dict[str, int]) -> list[Body]:
    flavors: dict[str, list[Body]] = defaultdict(list)
    for pair in nominal | used:
        flavor, resource = split(pair)
        total = used.get(pair, 0)
        borrowed = max(0, total - nominal.get(pair, 0))
        flavors[flavor].append(
            {"name": resource, "total": to_quantity(resource, total), "borrowed": to_quantity(resource, borrowed)}
        )
    return [{"name": flavor, "resources": resources} for flavor, resources in flavors.items()]
