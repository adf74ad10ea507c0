"""Applying and deleting configuration."""

from collections.abc import Sequence
from typing import NamedTuple

from queueing.model.catalog import Body
from queueing.model.errors import Conflict, NotFound, QueueingError
from queueing.model.lifecycle.journal import Journal
from queueing.model.manifest import Key
from queueing.model.reading import Bundle
from queueing.model.revising import configured_user, revised_body, warnings_about, without_secrets
from queueing.service import submitting
from queueing.service.context import Service
from queueing.store import configuration
from queueing.store.database import Transaction


class Applied(NamedTuple):
    actions: list[tuple[Key, str]]
    warnings: list[str]


def no_such_object(key: Key) -> NotFound:
    return NotFound(f"There is no {key}; check its name, or apply it first")


def apply(service: Service, bundle: Bundle, dry_run: bool = False, idempotency_key: str | None = None) -> Applied:
    """All or nothing. Configuration goes first, so that workloads may come with their queues."""
    named = [
        submitting.named(submission, idempotency_key and f"{idempotency_key}/{index}")
        for index, submission in enumerate(bundle.submissions)
    ]

    def work(transaction: Transaction) -> tuple[Applied, set[str], Journal]:
        configuration.begin(transaction)
        actions, changes, woken = [], {}, set()
        for manifest in bundle.manifests:
            stored = transaction.catalog.get(manifest.key)
            if (body := revised_body(manifest, stored)) != stored:
                changes[manifest.key] = body
            actions.append(
                (manifest.key, "created" if stored is None else "unchanged" if body == stored else "configured")
            )
        if dry_run:
            transaction.catalog = transaction.catalog.changed(transaction.catalog.revision, changes)
        elif changes:
            woken = configuration.change(transaction, changes)
        journal = transaction.journal()
        actions += _submit(transaction, journal, named)
        warnings = [text for each in bundle.manifests for text in warnings_about(transaction.catalog, each.key)]
        if dry_run:
            transaction.discard()
        return Applied(actions, [*bundle.warnings, *warnings]), woken, journal

    applied, woken, journal = service.database.retrying(work)
    if not dry_run:
        service.nudges.domains(woken)
        service.announce(journal)
    return applied


def _submit(transaction: Transaction, journal: Journal, named: Sequence[submitting.Named]) -> list[tuple[Key, str]]:
    actions = []
    for item, result in zip(named, submitting.enter(transaction, journal, named), strict=True):
        if isinstance(result, QueueingError):
            raise result
        actions.append(
            (Key("Workload", item.submission.namespace, item.name), "created" if result.created else "unchanged")
        )
    return actions


def delete(service: Service, key: Key) -> Body:
    def work(transaction: Transaction) -> tuple[Body, set[str]]:
        configuration.begin(transaction)
        before = transaction.catalog
        if (body := before.get(key)) is None:
            raise no_such_object(key)
        _refuse_if_used(key, configured_user(before, key))
        woken = configuration.change(transaction, {key: None})
        # Only now is it certain that no pass or submission is about to add a user.
        _refuse_if_used(key, configuration.stored_user(transaction, key, before))
        return without_secrets(key, body), woken

    body, woken = service.database.retrying(work)
    service.nudges.domains(woken)
    return body


def _refuse_if_used(key: Key, user: object) -> None:
    if user is not None:
        raise Conflict(f"{key} is in use by {user}; finish, change or delete that first")
