"""Applying and deleting configuration."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from queueing.manifests import Bundle
from queueing.manifests.bundle import capped
from queueing.model.access import SERVICE, Caller
from queueing.model.config.catalog import Body, Catalog
from queueing.model.config.changes import (
    changed_races,
    check_depth,
    configured_user,
    revised_body,
    warnings_about,
    without_secrets,
)
from queueing.model.config.manifest import Key, Manifest
from queueing.model.config.rules import StopPolicy
from queueing.model.config.stops import stop_warnings
from queueing.model.config.warnings import likely_slips
from queueing.model.errors import Conflict, Forbidden, Invalid, NotFound, QueueingError
from queueing.model.instances import KIND as SYSTEM_WORKLOAD
from queueing.model.lifecycle import submit
from queueing.model.lifecycle.journal import Journal
from queueing.rollouts.nodes import hindrance
from queueing.service.context import Service
from queueing.service.rollouts import reconcile
from queueing.service.workloads import submissions
from queueing.store.config import objects
from queueing.store.database import Transaction


class Applied(NamedTuple):
    actions: list[tuple[Key, str]]
    warnings: list[str]


def no_such_object(key: Key) -> NotFound:
    return NotFound(f"There is no {key}; check its name, or apply it first")


def apply(
    service: Service,
    bundle: Bundle,
    dry_run: bool = False,
    idempotency_key: str | None = None,
    caller: Caller = SERVICE,
) -> Applied:
    """All or nothing. Configuration goes first, so that workloads may come with their queues."""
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

    def work(transaction: Transaction) -> tuple[Applied, set[str], Journal, Catalog]:
        if bundle.manifests:
            objects.begin(transaction)
        before = transaction.catalog
        actions, changes, warnings = _revise(transaction, bundle.manifests)
        races, woken = changed_races(before, changes), set[str]()
        check_depth(before, changes)
        if dry_run:
            transaction.catalog = before.changed(before.revision, changes)
        elif changes:
            woken = objects.change(transaction, changes)
            reconcile.note_changes(transaction, changes)
        # Only now is it certain that no pass is about to grant quota under the old rules.
        _refuse_to_change_races(transaction, races)
        if not dry_run:
            reconcile.note_applied(transaction, bundle.manifests)
        journal = transaction.journal()
        _refuse_misnamed_resources(transaction.catalog, changes)
        submitted, remarks = _submit(transaction, journal, named)
        actions += submitted
        warnings += [text for each in bundle.manifests for text in _warnings(transaction.catalog, each.key)]
        if dry_run:
            transaction.discard()
        return Applied(actions, [*capped(chain(bundle.warnings, remarks)), *warnings]), woken, journal, before

    # Workloads alone do not take the apply lock, so that no submitter can keep it from the admins.
    run = service.database.retrying if bundle.manifests else service.database.workload_transaction
    applied, woken, journal, before = run(work)
    if not dry_run:
        service.nudges.groups(woken)
        service.announce(journal)
    # This looks at every node and cohort, so it waits until the locks are free.
    applied.warnings.extend(likely_slips(before, journal.catalog, [each.key for each in bundle.manifests]))
    return applied


def _revise(
    transaction: Transaction, manifests: Sequence[Manifest]
) -> tuple[list[tuple[Key, str]], dict[Key, Body], list[str]]:
    """The action for each manifest, the bodies to store, and warnings about what operators have set by command."""
    actions, changes, warnings = [], {}, list[str]()
    for manifest in manifests:
        key, stored = manifest.key, transaction.catalog.get(manifest.key)
        body = revised_body(manifest, stored)
        warnings += stop_warnings(manifest, stored)
        if stored and (version := reconcile.undone_version(transaction, manifest)):
            body = body | {"spec": stored["spec"]}
            warnings.append(
                f"{key} keeps the spec of version {version}, since this one was undone; "
                "to roll it out again, change something in it, such as spec.labels"
            )
        if body != stored:
            changes[key] = body
        actions.append((key, "created" if stored is None else "unchanged" if body == stored else "configured"))
    return actions, changes, warnings


def _refuse_to_change_races(transaction: Transaction, queues: list[str]) -> None:
    """Reservations and pins rest on the rules that they were made under. Waiting work can take any."""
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


def _warnings(catalog: Catalog, key: Key) -> Iterator[str]:
    yield from warnings_about(catalog, key)
    if key.kind == SYSTEM_WORKLOAD and (
        why := hindrance(catalog, key.namespace, catalog.of_kind(key.kind)[key]["spec"])
    ):
        yield f"{key} starts and stops no instance while {why}"


def _refuse_misnamed_resources(catalog: Catalog, changes: Mapping[Key, Body]) -> None:
    for key, body in changes.items():
        local = catalog.local_queue(key.namespace, body["spec"]["queue"]) if key.kind == SYSTEM_WORKLOAD else None
        if local and catalog.has_queue(local.cluster_queue):
            requests = (each for pod_set in body["spec"]["podSets"] for each in pod_set["requests"].items())
            resources = (name for name, amount in requests if amount != "0")
            submit.refuse_misnamed(catalog.queue(local.cluster_queue), resources, str(key))


def _submit(
    transaction: Transaction, journal: Journal, named: Sequence[submissions.Named]
) -> tuple[list[tuple[Key, str]], list[str]]:
    """The action for each workload, and warnings."""
    actions, warnings = [], list[str]()
    for item, result in zip(named, submissions.enter(transaction, journal, named), strict=True):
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


def set_stop_policy(service: Service, key: Key, policy: StopPolicy) -> None:
    """Read and written under the apply lock, so that it undoes no apply."""

    def work(transaction: Transaction) -> set[str]:
        objects.begin(transaction)
        if (body := transaction.catalog.get(key)) is None:
            raise no_such_object(key)
        revised = body | {"spec": body["spec"] | {"stopPolicy": policy}}
        return set() if revised == body else objects.change(transaction, {key: revised})

    service.nudges.groups(service.database.retrying(work))


def delete(service: Service, key: Key) -> Body:
    def work(transaction: Transaction) -> tuple[Body, set[str]]:
        objects.begin(transaction)
        before = transaction.catalog
        if (body := before.get(key)) is None:
            if key.kind == "Cohort":  # It exists without a manifest for as long as it is named.
                _refuse_if_used(key, configured_user(before, key))
            raise no_such_object(key)
        _refuse_if_used(key, configured_user(before, key) or _system_user(before, key))
        woken = objects.change(transaction, {key: None})
        reconcile.note_changes(transaction, [key])
        # Only now is it certain that no pass or submission is about to add a user.
        _refuse_if_used(key, objects.stored_user(transaction, key, before))
        return without_secrets(key, body), woken

    body, woken = service.database.retrying(work)
    service.nudges.groups(woken)
    return body


def _system_user(catalog: Catalog, key: Key) -> Key | None:
    """A SystemWorkload needs its queue and its class even while it has no instance, since it may make one any time."""
    for user, body in sorted(catalog.of_kind(SYSTEM_WORKLOAD).items()):
        queue, priority_class = body["spec"]["queue"], body["spec"].get("priorityClass")
        if key in (("LocalQueue", user.namespace, queue), ("WorkloadPriorityClass", "", priority_class)):
            return user
    return None


def _refuse_if_used(key: Key, user: object) -> None:
    if user is not None:
        raise Conflict(f"{key} is in use by {user}; finish, change or delete that first")
