"""Shows what runs on nodes, and cordons and drains them."""

from collections.abc import Mapping
from functools import partial

from queueing import schemas
from queueing.model.access import SERVICE, Caller
from queueing.model.config.manifest import Body, Key
from queueing.model.config.nodes import flavors_by_node
from queueing.model.errors import Conflict
from queueing.model.lifecycle.concurrent_admission import reconcile
from queueing.model.lifecycle.journal import Journal
from queueing.model.lifecycle.quota import evict
from queueing.model.node_loads import loads_of
from queueing.model.quantity import to_quantity
from queueing.model.states import Reason, State
from queueing.model.visibility import Visibility
from queueing.model.workload import Eviction, Variant, Workload
from queueing.service.config.apply import set_stop_policy
from queueing.service.context import Service
from queueing.store import locks
from queueing.store.locks import Locked
from queueing.store.scheduling import occupancy
from queueing.store.transaction import Transaction
from queueing.store.workloads import journals, records

MOST_LISTED = 1000
DRAIN_BATCH = 200


def statuses(
    transaction: Transaction, visibility: Visibility, bodies: Mapping[Key, Body], in_full: bool
) -> dict[Key, schemas.NodeStatus]:
    """Returns what each node reports and what is on it. Pods that the caller may not see count in the totals."""
    names = [key.name for key in bodies]
    loads = occupancy.loads(transaction, names[0] if len(names) == 1 else None)
    seen = [key.name for key in transaction.catalog.of_kind("ResourceFlavor") if visibility.sees(key.kind, key.name)]
    flavors = flavors_by_node(transaction.catalog, seen, names)
    found = {}
    for key, body in bodies.items():
        declared, load = body.get("status", {}), loads.get(key.name, {})
        found[key] = schemas.NodeStatus(
            **declared,
            allocated=_quantities(dict.fromkeys(declared.get("allocatable", ()), 0) | load),
            pods=load.get("pods", 0),
            flavors=flavors.get(key.name, []),
        )
        if in_full:
            there = occupancy.occupants(transaction, key.name, visibility.caller.namespaces, MOST_LISTED)
            found[key].workloads = [
                _occupant(each, variant, key.name) for each in there for variant in _variants_on(each, key.name)
            ]
    return found


def set_cordoned(service: Service, name: str, cordoned: bool) -> None:
    set_stop_policy(service, Key("Node", "", name), cordoned)


def drain(service: Service, name: str, caller: Caller = SERVICE) -> schemas.Drained:
    """Cordons the node, and evicts the workloads on it.

    No pass places anything there once the cordon has committed, so one walk through the workloads finds them all.
    If some are locked, it evicts the others and raises `Locked`, which can resume the drain.
    """
    set_cordoned(service, name, True)
    ids: list[int] = []
    while more := service.database.plain_transaction(
        partial(occupancy.occupant_ids, node=name, after=ids[-1] if ids else 0, limit=DRAIN_BATCH)
    ):
        ids += more
    return _drain(service, name, caller, ids, [])


def _drain(
    service: Service, node: str, caller: Caller, ids: list[int], done: list[schemas.DrainedOccupant]
) -> schemas.Drained:
    items, held = list(done), list[Workload]()
    for start in range(0, len(ids), DRAIN_BATCH):
        batch, skipped = service.workload_transaction(
            partial(_drain_some, node, ids[start : start + DRAIN_BATCH], caller)
        )
        items += batch
        held += skipped
    if held:
        more = f" and {len(held) - 1} more" if len(held) > 1 else ""
        raise Locked(
            f"Node {node} is drained except for {held[0]}{more}, which another transaction has locked; drain it again",
            resume=partial(_drain, service, node, caller, [each.id for each in held], items),
        )
    return schemas.Drained(node=node, items=items)


def _drain_some(
    node: str, ids: list[int], caller: Caller, transaction: Transaction, journal: Journal
) -> tuple[list[schemas.DrainedOccupant], list[Workload]]:
    """Returns what became of each workload that it could lock, and the workloads that it could not."""
    machine = transaction.catalog.fleet.machines.get(node)
    if machine is not None and not machine.cordoned:
        raise Conflict(f"Node {node} was uncordoned while it was being drained; drain it again if it must be empty")
    locked, held = locks.lock_workloads(transaction, ids)
    journal.now, journal.actor = transaction.now, caller.name
    items = [item for each in records.by_id(transaction, locked) for item in _evict(journal, each.workload, node)]
    journals.save(transaction, journal)
    return items, records.with_ids(transaction, held)


def _evict(journal: Journal, workload: Workload, node: str) -> list[schemas.DrainedOccupant]:
    # A gang keeps its room on a node where its pods have ended, but it loses nothing with that node.
    variants = [each for each in _variants_on(workload, node) if not workload.has_ended_on(node, each)]
    items = [schemas.DrainedOccupant(**_occupant(workload, variant, node), action="kept") for variant in variants]
    if workload.terms.system_workload:
        return items
    for variant, item in zip(variants, items, strict=True):
        item.action = "leaving" if variant.state is State.EVICTING else "evicted"
        evict(journal, workload, variant, Eviction(Reason.NODE_DRAINED, f"node {node} is being drained"))
        item.state = variant.state
    if variants:
        reconcile(journal, workload)
    return items


def _variants_on(workload: Workload, node: str) -> list[Variant]:
    return [variant for variant in workload.variants if any(node in each.nodes for each in variant.assignment.values())]


def _occupant(workload: Workload, variant: Variant, node: str) -> schemas.Occupant:
    load = loads_of(workload.pod_sets, variant.assignment)[node]
    return schemas.Occupant(
        namespace=workload.namespace,
        name=workload.name,
        uid=workload.uid,
        priority=workload.priority,
        variant=variant.name,
        state=variant.state,
        attempt=workload.attempt if variant is workload.running else None,
        systemWorkload=workload.terms.system_workload,
        podSets={name: each.nodes[node] for name, each in variant.assignment.items() if node in each.nodes},
        allocated=_quantities(load),
    )


def _quantities(load: Mapping[str, int]) -> dict[str, str]:
    return {resource: to_quantity(resource, load[resource]) for resource in sorted(load)}
