"""Works out what an apply would change, and whom that would evict. It reads one snapshot, and takes no lock."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial

from queueing import schemas
from queueing.manifests import Bundle
from queueing.manifests.bundle import capped
from queueing.model.access import SERVICE, Caller
from queueing.model.config.catalog import Catalog
from queueing.model.config.changes import changed_races, check_depth
from queueing.model.config.manifest import Body, Key, Manifest
from queueing.model.config.masking import masked
from queueing.model.config.regrouping import leaving_the_nodes
from queueing.model.config.warnings import early_closings, likely_mistakes
from queueing.model.errors import Conflict
from queueing.model.lifecycle.journal import Journal
from queueing.scheduling.explain.dry_run import arrival_journal
from queueing.service.config import apply, pruning
from queueing.service.context import Service
from queueing.service.scheduling import reconfiguration
from queueing.service.scheduling.dry_run import unsaved_result
from queueing.service.workloads import submissions
from queueing.simulation.reconfiguration import Victims
from queueing.store.config import objects
from queueing.store.scheduling import snapshots
from queueing.store.transaction import Transaction
from queueing.store.workloads import records

_INCOMPLETE = "There is more work than a diff plays through, so the apply may evict workloads that are not listed"


def diff(
    service: Service, bundle: Bundle, caller: Caller = SERVICE, prune: pruning.Selector | None = None
) -> schemas.Diff:
    """Raises the error that the apply would be refused with, if there is one."""
    if prune is not None:
        pruning.check_selector(prune, bundle.manifests)
    return service.database.transaction(partial(_read, bundle, caller, prune), snapshots.ISOLATION)()


def _read(
    bundle: Bundle, caller: Caller, prune: pruning.Selector | None, transaction: Transaction
) -> Callable[[], schemas.Diff]:
    """The function that it returns does the costly rest, and needs no database."""
    before, compared = transaction.catalog, apply.compare(transaction, bundle.manifests)
    check_depth(before, compared.changes)
    pruned = pruning.choose(transaction, prune, bundle.manifests, compared.changes) if prune else []
    changes = {**compared.changes, **dict.fromkeys(pruned)}
    # Under the old revision, racing workloads would count as reconciled already.
    after = before.changed(before.revision + 1, changes).with_statuses(before.status_version, compared.statuses)
    objects.refuse_to_strand(transaction, leaving_the_nodes(before, after))
    apply.refuse_to_change_races(transaction, changed_races(before, compared.changes))
    apply.refuse_misnamed_resources(after, compared.changes)
    transaction.catalog, arrivals = after, arrival_journal(after, transaction.now)
    submitted, remarks = _submit(transaction, arrivals, bundle, caller)
    transaction.catalog = before
    predict = reconfiguration.prepare(transaction, arrivals, changes, compared.statuses)

    def finish() -> schemas.Diff:
        actions = [*compared.actions, *((key, "pruned") for key in pruned)]
        changed = [
            _change(key, action, _body(before, key), _body(after, key))
            for key, action in actions
            if action != "unchanged"
        ]
        victims = predict()
        warnings = [
            *capped([*bundle.warnings, *remarks]),
            *compared.warnings,
            *apply.manifest_warnings(after, bundle.manifests),
            *(pruning.warnings(prune, bundle.manifests) if prune else ()),
            *likely_mistakes(before, after, [each.key for each in bundle.manifests]),
            *early_closings(after, [each.key for each in bundle.manifests], arrivals.now),
            *_rollout_warnings(before, changes),
            *(() if victims.is_complete else [_INCOMPLETE]),
        ]
        return schemas.Diff(changes=changed + submitted, wouldEvict=_evicted(victims), warnings=warnings)

    return finish


def _submit(
    transaction: Transaction, arrivals: Journal, bundle: Bundle, caller: Caller
) -> tuple[list[schemas.ChangedObject], list[str]]:
    """Adds the bundle's new workloads to the journal. Returns them, and warnings."""
    items = [submissions.named(each, caller=caller) for each in bundle.submissions]
    existing = records.find(transaction, [(each.submission.namespace, each.name) for each in items])
    changes, warnings, new = [], list[str](), set()
    for item in items:
        key = Key("Workload", item.submission.namespace, item.name)
        result = unsaved_result(transaction, arrivals, item, existing.get((key.namespace, key.name)))
        if result.failure:
            raise Conflict(result.failure, field="name")
        if result.created:
            new.add(result.record.workload.id)
            changes.append(_change(key, "created", None, result.record.document))
        warnings += submissions.warnings_for(item, result)
    arrivals.keep_only(new)
    return changes, warnings


def _body(catalog: Catalog, key: Key) -> Body | None:
    return stored.body if (stored := catalog.manifest(key)) else None


def _change(key: Key, action: str, before: Body | None, after: Body | None) -> schemas.ChangedObject:
    before, after = masked(before, after)
    return schemas.ChangedObject(
        kind=key.kind, namespace=key.namespace or None, name=key.name, action=action, before=before, after=after
    )


def _rollout_warnings(before: Catalog, changes: Mapping[Key, Manifest | None]) -> Iterator[str]:
    for key, manifest in changes.items():
        if key.kind != "SystemWorkload":
            continue
        if manifest is None:
            yield f"{key} would stop all its instances, which are not listed among the evictions"
        elif (stored := before.manifest(key)) is None or stored.body["spec"] != manifest.body["spec"]:
            yield f"{key} would roll out; the instances that it replaces, and the work that it preempts, are not listed"


def _evicted(victims: Victims) -> list[schemas.EvictedWorkload]:
    return [
        schemas.EvictedWorkload(
            namespace=each.workload.namespace,
            name=each.workload.name,
            clusterQueue=each.workload.cluster_queue,
            state=each.state,
            reason=each.reason,
            message=each.message,
        )
        for each in sorted(victims.found, key=lambda each: (each.workload.namespace, each.workload.name))
    ]
