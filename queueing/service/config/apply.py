"""Applies and prunes manifests, stops queues, cordons nodes, and deletes configuration objects.

An apply is all or nothing. One that changes only the statuses of nodes takes no lock of the configuration.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

from msgspec import Struct

from queueing.manifests import Bundle, edits
from queueing.manifests.bundle import capped
from queueing.model.access import SERVICE, Caller, Right
from queueing.model.config import rules
from queueing.model.config.catalog import Catalog
from queueing.model.config.changes import changed_races, changed_statuses, check_depth, configured_user
from queueing.model.config.manifest import Body, Key, Manifest
from queueing.model.config.warnings import early_closings, likely_mistakes, warnings_about
from queueing.model.errors import Conflict, Forbidden, Invalid, NotFound, QueueingError
from queueing.model.lifecycle import submit
from queueing.model.lifecycle.journal import Journal
from queueing.model.visibility import without_secrets
from queueing.rollouts.nodes import why_blocked
from queueing.service.agents.reports import give_up_pods
from queueing.service.config import pruning
from queueing.service.context import Service
from queueing.service.pipelines import submitting
from queueing.service.rollouts import reconcile
from queueing.service.workloads import submissions
from queueing.store.config import node_statuses, objects
from queueing.store.transaction import Transaction


class Applied(NamedTuple):
    actions: list[tuple[Key, str]]
    warnings: list[str]


class Comparison(Struct):
    """How the applied manifests differ from the stored ones."""

    statuses: dict[str, rules.NodeStatus]
    changes: dict[Key, Manifest] = {}
    actions: list[tuple[Key, str]] = []
    warnings: list[str] = []


class _Outcome(NamedTuple):
    applied: Applied
    woken: set[str]
    before: Catalog
    journal: Journal


def no_such_object(key: Key) -> NotFound:
    return NotFound(f"There is no {key}; check its name, or apply it first")


def apply(
    service: Service,
    bundle: Bundle,
    dry_run: bool = False,
    idempotency_key: str | None = None,
    caller: Caller = SERVICE,
    prune: pruning.Selector | None = None,
) -> Applied:
    """With `prune`, it also deletes the objects that match it and that the bundle lacks."""
    if prune is not None:
        caller.require(Right.ADMINISTER)
        pruning.check_selector(prune, bundle.manifests)
    if bundle.manifests and not caller.is_admin:
        raise Forbidden(
            f"Token {caller.name} is a {caller.role}, and may apply only Workloads and Jobs, so nothing was done; "
            f"leave out {bundle.manifests[0].key}, or ask an admin",
            field="kind",
        )
    named = [
        submissions.named(submission, idempotency_key and f"{idempotency_key}/{index}", caller)
        for index, submission in enumerate(bundle.submissions)
    ]
    database, outcome = service.database, None
    if not named and prune is None and any(each.status for each in bundle.manifests):
        outcome = database.transaction(partial(_apply_statuses, bundle, dry_run))
    # Workloads alone do not take the apply lock, so that no submitter can keep it from the admins.
    run = database.plain_transaction if bundle.manifests else database.workload_transaction
    applied, woken, before, journal = outcome or run(partial(_apply_all, bundle, named, dry_run, prune))
    if not dry_run:
        service.nudges.groups(woken)
        service.announce(journal)
    # This may read every node and cohort, so it waits until the locks are free.
    keys = [each.key for each in bundle.manifests]
    applied.warnings.extend(likely_mistakes(before, journal.catalog, keys))
    applied.warnings.extend(early_closings(journal.catalog, keys, journal.now))
    return applied


def _apply_statuses(bundle: Bundle, dry_run: bool, transaction: Transaction) -> _Outcome | None:
    """Stores nothing and returns None if the bundle changes more than the statuses of nodes."""
    seen, diff = transaction.catalog, compare(transaction, bundle.manifests)
    if diff.statuses and not (diff.changes or dry_run):
        node_statuses.begin(transaction)
        if transaction.catalog is not seen:
            diff = compare(transaction, bundle.manifests)
    if diff.changes or reconcile.corrected(transaction, bundle.manifests):
        return None
    before = transaction.catalog
    woken = node_statuses.change(transaction, diff.statuses) if diff.statuses and not dry_run else set()
    warnings = [*capped(bundle.warnings), *diff.warnings, *manifest_warnings(before, bundle.manifests)]
    return _Outcome(Applied(diff.actions, warnings), woken, before, transaction.journal())


def _apply_all(
    bundle: Bundle,
    named: Sequence[submissions.Named],
    dry_run: bool,
    prune: pruning.Selector | None,
    transaction: Transaction,
) -> _Outcome:
    """Stores the configuration first, so that workloads may come with their queues."""
    if bundle.manifests:
        objects.begin(transaction)
    before, diff = transaction.catalog, compare(transaction, bundle.manifests)
    races, woken = changed_races(before, diff.changes), set[str]()
    check_depth(before, diff.changes)
    pruned = pruning.choose(transaction, prune, bundle.manifests, diff.changes) if prune else []
    changes = {**diff.changes, **dict.fromkeys(pruned)}
    if dry_run:
        transaction.catalog = before.changed(before.revision + 1, changes)
    elif changes:
        woken = objects.change(transaction, changes)
        reconcile.note_changes(transaction, changes)
        pruning.refuse_if_work_needs(transaction, before, pruned)  # Work may have come before the gate was closed.
    # Only now is it certain that no pass is about to grant quota under the old rules.
    refuse_to_change_races(transaction, races)
    if not dry_run:
        if diff.statuses:
            woken |= node_statuses.change(transaction, diff.statuses)
        woken |= reconcile.note_applied(transaction, bundle.manifests)
    journal = transaction.journal()
    refuse_misnamed_resources(transaction.catalog, diff.changes)
    submitted, remarks = _submit(transaction, journal, named)
    warnings = [
        *capped(chain(bundle.warnings, remarks)),
        *diff.warnings,
        *manifest_warnings(journal.catalog, bundle.manifests),
    ]
    warnings += pruning.warnings(prune, bundle.manifests) if prune else ()
    if dry_run:
        transaction.discard()
    return _Outcome(
        Applied([*diff.actions, *submitted, *((key, "pruned") for key in pruned)], warnings), woken, before, journal
    )


def compare(transaction: Transaction, manifests: Sequence[Manifest]) -> Comparison:
    diff = Comparison(changed_statuses(transaction.catalog, manifests))
    for applied in manifests:
        key, stored = applied.key, transaction.catalog.manifest(applied.key)
        manifest = edits.merged(applied, stored)
        diff.warnings += edits.stop_warnings(applied, stored)
        if stored and (version := reconcile.undone_version(transaction, applied)):
            manifest = edits.with_spec(manifest, stored.body["spec"])
            diff.warnings.append(
                f"{key} keeps the spec of version {version}, since this one was undone; "
                "to roll it out again, change something in it, such as spec.labels"
            )
        if stored is None or not manifest.has_same_configuration(stored):
            diff.changes[key] = manifest
        is_changed = key in diff.changes or (applied.status and key.name in diff.statuses)
        diff.actions.append((key, "created" if stored is None else "configured" if is_changed else "unchanged"))
    return diff


def refuse_to_change_races(transaction: Transaction, queues: list[str]) -> None:
    """Reservations and pins depend on the policy that they were made under, which pending work does not."""
    if not queues or (found := objects.first_dependant(transaction, queues)) is None:
        return
    why = (
        f"holds quota; let such work finish, or run `queueing stop clusterqueue {found.cluster_queue} --drain`"
        if found.holds_quota
        else "is pinned to a flavor; let such work finish, or delete it"
    )
    raise Invalid(
        f"ClusterQueue {found.cluster_queue}: spec.concurrentAdmissionPolicy.migration cannot change while "
        f"workload {found.namespace}/{found.name} {why}, and then apply again",
        field="spec.concurrentAdmissionPolicy",
    )


def manifest_warnings(catalog: Catalog, manifests: Sequence[Manifest]) -> Iterator[str]:
    for key in (each.key for each in manifests):
        yield from warnings_about(catalog, key)
        found = catalog.of_kind(key.kind)[key].rules
        if isinstance(found, rules.SystemWorkload) and (why := why_blocked(catalog, key.namespace, found)):
            yield f"{key} starts and stops no instance while {why}"


def refuse_misnamed_resources(catalog: Catalog, changes: Mapping[Key, Manifest]) -> None:
    for key, each in changes.items():
        if isinstance(each.rules, rules.SystemWorkload):
            local = catalog.local_queue(key.namespace, each.rules.queue)
            if local and catalog.has_queue(local.cluster_queue):
                submit.refuse_misnamed(catalog.queue(local.cluster_queue), each.rules.resources, str(key))


def _submit(
    transaction: Transaction, journal: Journal, named: Sequence[submissions.Named]
) -> tuple[list[tuple[Key, str]], list[str]]:
    """Returns the action for each workload, and warnings."""
    actions, warnings = [], list[str]()
    for item, result in zip(named, submitting.enter(transaction, journal, named), strict=True):
        if isinstance(result, QueueingError):
            raise result
        # A generated name is found again only under the same idempotency key, so that is a retry too.
        if result.failure and item.submission.name and not result.retried:
            raise Conflict(result.failure, field="name")
        actions.append(
            (Key("Workload", item.submission.namespace, item.name), "created" if result.created else "unchanged")
        )
        warnings += submissions.warnings_for(item, result)
    return actions, warnings


def set_stop_policy(service: Service, key: Key, policy: rules.StopPolicy | bool) -> None:
    """Stops or resumes a queue. For a Node, `policy` says whether it is cordoned."""

    def work(transaction: Transaction) -> set[str]:
        objects.begin(transaction)  # The object is read under the apply lock, so that this undoes no apply.
        if (stored := transaction.catalog.manifest(key)) is None:
            raise no_such_object(key)
        edited = edits.with_stop(stored, policy)
        return set() if edited.has_same_configuration(stored) else objects.change(transaction, {key: edited})

    service.nudges.groups(service.database.plain_transaction(work))


def delete(service: Service, key: Key) -> Body:
    def work(transaction: Transaction) -> tuple[Body, set[str]]:
        objects.begin(transaction)
        before = transaction.catalog
        if (stored := before.manifest(key)) is None:
            if key.kind == "Cohort":  # It exists without a manifest for as long as it is named.
                _refuse_if_used(key, configured_user(before, key))
            raise no_such_object(key)
        _refuse_if_used(key, configured_user(before, key))
        woken = objects.change(transaction, {key: None})
        reconcile.note_changes(transaction, [key])
        # Only now is it certain that no pass or submission is about to add a user.
        _refuse_if_used(key, objects.stored_user(transaction, key, before))
        return without_secrets(key, stored.body), woken

    if key.kind == "Node":
        give_up_pods(service, key.name)
    body, woken = service.database.plain_transaction(work)
    service.nudges.groups(woken)
    return body


def _refuse_if_used(key: Key, user: object) -> None:
    if user is not None:
        raise Conflict(f"{key} is in use by {user}; finish, change or delete that first")
