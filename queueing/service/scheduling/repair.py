"""Evicts workloads whose pods violate their own required anti-affinity, on request and periodically.

A run is planned without locks. Each eviction is then checked again with both workloads locked. So it respects what has
changed meanwhile, and the second of two runs at once sees whom the first has evicted.
"""

import logging
from collections.abc import Sequence
from datetime import datetime
from functools import partial
from typing import NamedTuple

from queueing import schemas
from queueing.model.access import SERVICE, Caller, Right
from queueing.model.config.catalog import Catalog
from queueing.model.config.rules import RepairPolicy
from queueing.model.lifecycle.concurrent_admission import reconcile
from queueing.model.lifecycle.journal import Journal
from queueing.model.lifecycle.quota import evict
from queueing.model.node_loads import Loads
from queueing.model.states import Reason
from queueing.model.workload import Eviction, Workload
from queueing.placement.repair import Obstacle, Relocation, Violation, plan
from queueing.service.context import Service
from queueing.store.scheduling import occupancy, repairs
from queueing.store.transaction import Transaction
from queueing.store.workloads import journals, records

log = logging.getLogger(__name__)

BATCH = 250
_MOST_LOGGED = 20
_WHY = {
    Obstacle.STOPPING: "it is already stopping",
    Obstacle.CRITICAL: "its priority makes it critical",
    Obstacle.PROTECTED: "it is protected",
    Obstacle.PER_NODE: "it is an instance of a SystemWorkload",
    Obstacle.RUN_LIMIT: "the run has reached maxEvictionsPerRun",
    Obstacle.NAMESPACE_LIMIT: "its namespace has reached maxEvictionsPerNamespace",
    Obstacle.NODE_LIMIT: "one of its nodes has reached maxEvictionsPerNode",
    Obstacle.FITS_NOWHERE_ELSE: "it fits nowhere else",
}


class _Snapshot(NamedTuple):
    now: datetime
    catalog: Catalog
    workloads: list[Workload]
    usage: Loads
    """The load of each node. It is read only under nodeFit."""


def repair(service: Service, dry_run: bool = False, caller: Caller = SERVICE) -> schemas.Repair:
    """Runs a repair now. It works without the periodic repair being turned on, and keeps to the configured caps."""
    caller.require(Right.ADMINISTER)
    return _run(service, _read_snapshot(service), dry_run, caller)


def repair_if_due(service: Service) -> None:
    """Runs the periodic repair if it is due.

    It goes by the configuration that this process last saw, so that it costs no statement while repair is off.
    """
    interval = service.database.catalog.configuration.repair.interval_seconds
    if interval is None or not service.database.statement(partial(repairs.claim, interval_seconds=interval)):
        return
    snapshot = _read_snapshot(service)
    if (policy := snapshot.catalog.configuration.repair).interval_seconds is None:
        return
    report = _run(service, snapshot, policy.dry_run, SERVICE)
    service.database.statement(partial(repairs.keep, report=report))
    _log(report)


def latest(service: Service) -> schemas.Repair | None:
    """Returns the report of the latest periodic run."""
    stored = service.database.statement(repairs.latest)
    return None if stored is None else schemas.Repair.of(stored)


def _read_snapshot(service: Service) -> _Snapshot:
    def read(transaction: Transaction) -> _Snapshot:
        suspects = repairs.suspects(transaction)
        usage = occupancy.loads(transaction) if suspects and transaction.catalog.configuration.repair.node_fit else {}
        return _Snapshot(transaction.now, transaction.catalog, suspects, usage)

    return service.database.transaction(read, "REPEATABLE READ")


def _run(service: Service, snapshot: _Snapshot, dry_run: bool, caller: Caller) -> schemas.Repair:
    policy = snapshot.catalog.configuration.repair
    can_move = (
        Relocation(snapshot.catalog, snapshot.usage, snapshot.workloads, snapshot.now).move if policy.node_fit else None
    )
    evictions, unfixable = plan(snapshot.workloads, snapshot.catalog.fleet.machines, policy, can_move)
    if not dry_run:
        batches = [evictions[start : start + BATCH] for start in range(0, len(evictions), BATCH)]
        evictions = [done for batch in batches for done in service.workload_transaction(partial(_evict, batch, caller))]
    return schemas.Repair(
        ranAt=snapshot.now,
        dryRun=dry_run,
        evicted=[_entry(each) for each in evictions],
        unfixable=[_entry(each) for each in unfixable],
    )


def _evict(planned: Sequence[Violation], caller: Caller, transaction: Transaction, journal: Journal) -> list[Violation]:
    names = [(side.namespace, side.name) for each in planned for side in (each.workload, each.other)]
    locked = [record.workload for record in records.lock(transaction, names).values()]
    journal.now, journal.actor = transaction.now, caller.name
    # Any part of a plan is within its caps.
    reservations = {each.variant.reservation for each in planned}
    confirmed = plan(locked, journal.catalog.fleet.machines, RepairPolicy(), only=reservations).evictions
    for each in confirmed:
        evict(journal, each.workload, each.variant, Eviction(Reason.ANTI_AFFINITY_VIOLATED, _described(each)))
    # This comes last, or reconciling after one eviction could admit a variant that is about to be evicted.
    for workload in {each.workload.id: each.workload for each in confirmed}.values():
        reconcile(journal, workload)
    journals.save(transaction, journal)
    return confirmed


def _described(violation: Violation) -> str:
    conflict = violation.conflict
    place = (
        "the same node"
        if conflict.other_node == conflict.node
        else f"{conflict.other_node}, with the same {conflict.topology_key}"
    )
    avoided = f"pod set {conflict.other.pod_set} of {violation.other}"
    return f"pod set {conflict.pod_set} on {conflict.node} avoids {avoided} on {place}"


def _entry(violation: Violation) -> schemas.Violation:
    workload, variant, conflict, other, obstacle = violation
    entry = schemas.Violation(
        namespace=workload.namespace,
        name=workload.name,
        uid=workload.uid,
        variant=variant.name,
        podSet=conflict.pod_set,
        node=conflict.node,
        topologyKey=conflict.topology_key,
        avoids=schemas.AvoidedPod(name=other.name, podSet=conflict.other.pod_set, node=conflict.other_node),
        message=_described(violation),
    )
    if obstacle:
        entry.reason = obstacle.value
        entry.message += f", but {_WHY[obstacle]}"
    return entry


def _log(report: schemas.Repair) -> None:
    evicted = "would evict" if report.dry_run else "evicted"
    for verb, entries in ((evicted, report.evicted), ("left", report.unfixable)):
        for each in entries[:_MOST_LOGGED]:
            log.warning("Anti-affinity repair %s %s/%s: %s", verb, each.namespace, each.name, each.message)
        if len(entries) > _MOST_LOGGED:
            log.warning("Anti-affinity repair %s %d more", verb, len(entries) - _MOST_LOGGED)
