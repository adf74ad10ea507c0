"""Shows a bridge its own workloads, and no others. What it reads may end up on a Job, for that namespace to see."""

from collections.abc import Collection, Sequence
from itertools import chain

from queueing import schemas
from queueing.model.access import Caller, Role
from queueing.model.config.catalog import Catalog
from queueing.model.config.rules import HOSTNAME
from queueing.model.errors import Gone, NotRegistered
from queueing.model.kubernetes import MANIFEST
from queueing.model.matching import Toleration
from queueing.model.record import Record
from queueing.model.states import State
from queueing.model.visibility import message_for
from queueing.model.workload import PodSetAssignment
from queueing.service.bridges.registration import Calling
from queueing.service.context import Service
from queueing.service.scheduling import explanations
from queueing.service.workloads.changes import no_such_workload
from queueing.service.workloads.views import job_view
from queueing.store.bridges import presence, removed, workloads
from queueing.store.transaction import Transaction
from queueing.store.workloads import records
from queueing.store.workloads.records import Name


def require_registered(service: Service, calling: Calling) -> None:
    service.database.transaction(lambda transaction: calling.registered(transaction.catalog))


def refuse_removed(service: Service, calling: Calling, wanted: Collection[removed.Gated]) -> dict[removed.Gated, Gone]:
    """Returns a refusal for each gated workload that was submitted before, and has been removed."""

    def work(transaction: Transaction) -> set[removed.Gated]:
        calling.registered(transaction.catalog)
        return removed.among(transaction, [each for each in wanted if calling.caller.covers(each[0])])

    found = service.database.transaction(work)
    return {each: Gone(f"Workload {each[0]}/{each[1]} was deleted, and is not submitted again") for each in found}


def changed(service: Service, calling: Calling, names: Collection[Name] | None) -> list[Name]:
    """Returns those of the names that concern the bridge, or else all its unfinished work. It is a sign of life."""

    def work(transaction: Transaction) -> list[Name]:
        if calling.registered(transaction.catalog).silent_since:
            raise NotRegistered(f"Bridge {calling.name} was silent for too long; register it again")
        presence.note_seen(transaction, calling.name)
        if names is None:
            return [each for each in workloads.unfinished(transaction, calling.name) if calling.caller.covers(each[0])]
        return workloads.of_concern(transaction, calling.name, names) if names else []

    return service.database.transaction(work)


def look_up(service: Service, calling: Calling, names: Sequence[Name]) -> list[schemas.BridgeWorkload]:
    def work(transaction: Transaction) -> list[schemas.BridgeWorkload]:
        calling.registered(transaction.catalog)
        found = records.find(transaction, [each for each in names if calling.caller.covers(each[0])]).values()
        return [_view(each, transaction.catalog) for each in found if each.workload.bridge == calling.name]

    return service.database.transaction(work)


def explain(service: Service, calling: Calling, name: Name) -> str:
    if not look_up(service, calling, [name]):
        raise no_such_workload(*name)
    found = explanations.explain(service, *name, _viewer_of(name[0]), with_estimate=False)
    return found.summary


def _viewer_of(namespace: str) -> Caller:
    return Caller(None, Role.VIEWER, frozenset({namespace}))


def _view(record: Record, catalog: Catalog) -> schemas.BridgeWorkload:
    workload, run, running = record.workload, record.workload.run, record.workload.running
    assert workload.terms.kubernetes is not None
    held = running.assignment if running else {}
    view = schemas.BridgeWorkload(
        namespace=workload.namespace,
        name=workload.name,
        uid=workload.uid,
        queue=workload.queue,
        state=workload.state,
        reason=workload.reason,
        message=message_for(_viewer_of(workload.namespace), workload.reason, workload.message),
        ending=run.ending,
        attempt=workload.attempt if running else None,
        claimed=run.claimed,
        ready=run.ready,
        job=job_view(workload),
        digest=workload.terms.kubernetes.digest,
        flavors=sorted({flavor for each in held.values() for flavor in each.flavors.values()}),
        podSets={name: _pod_set(each, catalog) for name, each in held.items()},
        reclaimablePods=run.reclaimable_pods,
    )
    if workload.state is State.ADMITTED and not run.claimed and MANIFEST in record.document:
        view.manifest = record.document[MANIFEST]
    return view


def _pod_set(held: PodSetAssignment, catalog: Catalog) -> schemas.BridgePodSet:
    flavors, machines = [catalog.flavor(name) for name in dict.fromkeys(held.flavors.values())], catalog.fleet.machines
    return schemas.BridgePodSet(
        count=held.count,
        nodeSelector={key: value for each in flavors for key, value in each.node_labels.items()} | held.domain,
        tolerations=[_toleration(each) for each in dict.fromkeys(chain(*(each.tolerations for each in flavors)))],
        hostnames=sorted(machines[node].labels[HOSTNAME] if node in machines else node for node in held.nodes),
    )


def _toleration(toleration: Toleration) -> schemas.Json:
    fields = {"key": toleration.key, "operator": toleration.operator, "value": toleration.value}
    return {name: value for name, value in (fields | {"effect": toleration.effect}).items() if value}
