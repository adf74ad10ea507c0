"""Reads the status of a SystemWorkload's rollout, promotes it and undoes it."""

from collections.abc import Collection

from queueing import schemas
from queueing.model.access import SERVICE, Caller, Right
from queueing.model.config.manifest import Key
from queueing.model.errors import Conflict
from queueing.model.instances import KIND
from queueing.model.lifecycle.journal import Journal
from queueing.rollouts.state import Rollout
from queueing.rollouts.status import versions_of
from queueing.service.config.apply import no_such_object
from queueing.service.context import Service
from queueing.service.rollouts import reconcile
from queueing.store import locks
from queueing.store.config import objects
from queueing.store.rollouts import state
from queueing.store.transaction import Transaction


def statuses(transaction: Transaction, keys: Collection[Key]) -> dict[Key, schemas.Rollout]:
    stored = state.statuses(transaction, keys) if keys else {}
    # The stored status is as old as the last reconciling, which may have been that of an earlier release.
    return {key: schemas.Rollout.of(status | versions_of(rollout)) for key, (rollout, status) in stored.items()}


def status(service: Service, namespace: str, name: str, caller: Caller = SERVICE) -> schemas.Rollout:
    caller.require_namespace(namespace)
    return service.database.transaction(lambda transaction: _status(transaction, Key(KIND, namespace, name)))


def promote(
    service: Service, namespace: str, name: str, version: int | None = None, caller: Caller = SERVICE
) -> schemas.Rollout:
    """Goes on from the canaries. `version` is the one that the caller means, and promoting it again changes nothing."""
    key = _authorised_key(namespace, name, caller)

    def work(transaction: Transaction, journal: Journal) -> schemas.Rollout:
        locks.lock_rollout(transaction, key, wait=True)
        rollout = _rollout(transaction, key)
        _check_version(key, rollout, version)
        if rollout.promoted_at is None:
            journal.actor = caller.name
            reconcile.advance(transaction, journal, key, rollout, promoting=True)
        return _status(transaction, key)

    return service.workload_transaction(work)


def undo(
    service: Service, namespace: str, name: str, version: int | None = None, caller: Caller = SERVICE
) -> schemas.Rollout:
    """Goes back to the status's `undoTo`. A call that names the `version` to be undone is safe to repeat."""
    key = _authorised_key(namespace, name, caller)

    def work(transaction: Transaction) -> tuple[schemas.Rollout, set[str]]:
        objects.begin(transaction)
        rollout, woken = _rollout(transaction, key), set[str]()
        if version is None or version != rollout.reverted_from:
            _check_version(key, rollout, version)
            woken = reconcile.go_back(transaction, key, rollout, by_operator=True)
        return _status(transaction, key), woken

    view, woken = service.database.plain_transaction(work)
    service.nudges.groups(woken)
    return view


def _authorised_key(namespace: str, name: str, caller: Caller) -> Key:
    caller.require(Right.ADMINISTER)
    caller.require_namespace(namespace)
    return Key(KIND, namespace, name)


def _rollout(transaction: Transaction, key: Key) -> Rollout:
    if (rollout := state.find(transaction, key)) is None or rollout.deleted:
        raise no_such_object(key)
    return rollout


def _status(transaction: Transaction, key: Key) -> schemas.Rollout:
    if (view := statuses(transaction, [key]).get(key)) is None:
        raise no_such_object(key)
    return view


def _check_version(key: Key, rollout: Rollout, version: int | None) -> None:
    if version not in (None, rollout.version):
        raise Conflict(f"{key} is at version {rollout.version}, not {version}; look at it again", field="version")
