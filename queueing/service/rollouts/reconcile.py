"""Reconciles one SystemWorkload: plans its rollout and stores the steps, under the rollout's lock."""

import logging
import uuid
from collections.abc import Iterable
from datetime import timedelta
from functools import cache, partial

from queueing.manifests.edits import with_spec
from queueing.model.config.manifest import Key, Manifest
from queueing.model.errors import Unavailable
from queueing.model.instances import KIND, rollout_group
from queueing.model.lifecycle.journal import Journal
from queueing.model.states import HOLDING
from queueing.rollouts import planner, versions
from queueing.rollouts.state import Action, Phase, Rollout, Step
from queueing.rollouts.status import status_of
from queueing.rollouts.steps import StepExecutor
from queueing.service.context import Service
from queueing.store import locks
from queueing.store.config import objects
from queueing.store.database import Contended, StatementFailed
from queueing.store.rollouts import state, wakeups
from queueing.store.transaction import Transaction

log = logging.getLogger(__name__)

STEPS_AT_ONCE = 500
_AFTER_A_FAULT = timedelta(seconds=30)


def reconcile_if_woken(service: Service, key: Key) -> bool:
    """Reconciles the rollout if it has wake-ups. Returns False if another worker has it, which then checks again."""
    group = rollout_group(key.namespace, key.name)

    def work(transaction: Transaction, journal: Journal) -> tuple[bool, int | None]:
        if not locks.lock_rollout(transaction, key, wait=False) and state.find(transaction, key):
            return False, None
        origin = wakeups.consume(transaction, group)
        if origin is None or (rollout := state.find(transaction, key)) is None:
            return True, None
        # The gate does not keep nodes' statuses still, and a consumed wake-up may announce a newer one.
        transaction.observe()
        if not versions.must_revert(advance(transaction, journal, key, rollout, origin).rollout):
            return True, None
        # Going back changes the configuration, whose locks come first. This wake-up covers a crash before then.
        wakeups.wake(transaction, [group], origin)
        return True, origin

    try:
        had_it, reverts = service.workload_transaction(work)
        if reverts:
            service.nudges.groups(service.database.plain_transaction(partial(_revert, key)))
    except Exception as error:
        if isinstance(error, Unavailable) and not isinstance(error, StatementFailed):
            raise  # It is no fault of this rollout's.
        log.exception("Reconciling %s failed", key, extra={"domain": group})
        service.database.transaction(partial(_postpone, key, error))
        return True
    return had_it


def advance(
    transaction: Transaction,
    journal: Journal,
    key: Key,
    rollout: Rollout,
    origin: int | None = None,
    promoting: bool = False,
) -> planner.Plan:
    """Plans the rollout, and takes the first steps. The caller holds the rollout's lock."""
    slots, phases = state.slots_of(transaction, key)
    loads_on = cache(partial(state.loads_of_others, transaction, key))
    plan = planner.plan(
        rollout,
        slots,
        phases,
        transaction.catalog,
        lambda nodes: loads_on(frozenset(nodes)),
        transaction.now,
        promoting,
        cache(partial(state.holdings, transaction, key)),
    )
    if rollout.deleted and not slots:
        state.delete(transaction, key)
        return plan
    if steps := plan.steps[:STEPS_AT_ONCE]:
        _take(transaction, journal, key, plan.rollout, steps, phases, origin)
    # An instance that changes wakes its rollout by itself.
    if not journal.rollouts and (len(steps) < len(plan.steps) or any(each.action is not Action.NOTE for each in steps)):
        wakeups.wake(transaction, [rollout_group(key.namespace, key.name)], origin)
    state.save(transaction, plan)
    return plan


def _take(
    transaction: Transaction,
    journal: Journal,
    key: Key,
    rollout: Rollout,
    steps: list[Step],
    phases: dict[int, Phase],
    origin: int | None,
) -> None:
    touched = [step.slot for step in steps if step.action is not Action.NOTE]
    ids = {id for slot in touched for id in (slot.workload_id, slot.leaving_id, slot.ended_id) if id in phases and id}
    locked = state.lock_instances(transaction, ids)
    for step in steps:
        found = locked.get(step.slot.workload_id or 0)
        if found and found.state in HOLDING and step.action is Action.START and not phases[found.id].holds_room:
            raise Contended  # It was admitted meanwhile, so stopping it is no longer free.
    journal.now, arrivals = transaction.now, transaction.journal()
    executor = StepExecutor(rollout, locked, journal, arrivals, lambda: str(uuid.uuid4()))
    for step in steps:
        executor.take(step)
    state.save_steps(transaction, key, executor, journal, arrivals, origin)
    # Both are stored, and only the first is announced.
    journal.wakeups |= arrivals.wakeups
    journal.rollouts |= arrivals.rollouts


def undone_version(transaction: Transaction, manifest: Manifest) -> int | None:
    """Returns the version that runs instead, if an operator has undone this manifest's spec."""
    rollout = state.find(transaction, manifest.key) if manifest.key.kind == KIND else None
    return rollout.version if rollout and versions.stays_undone(rollout, manifest.body["spec"]) else None


def corrected(transaction: Transaction, manifests: Iterable[Manifest]) -> list[Key]:
    """Returns the SystemWorkloads that have gone back to an earlier spec, and whose manifest now has that spec."""
    return [
        each.key
        for each in manifests
        if each.key.kind == KIND
        and (rollout := state.find(transaction, each.key))
        and rollout.applied
        and rollout.specs[rollout.version] == each.body["spec"]
    ]


def note_applied(transaction: Transaction, manifests: Iterable[Manifest]) -> set[str]:
    """Forgets the undone spec of each corrected file, so that it counts as a change if it is applied again.

    Returns the groups that it woke, since their messages still tell of the revert.
    """
    woken = set()
    for key in corrected(transaction, manifests):
        state.forget(transaction, key)
        woken.add(rollout_group(key.namespace, key.name))
    if woken:
        wakeups.wake(transaction, woken)
    return woken


def note_changes(transaction: Transaction, changed: Iterable[Key]) -> None:
    """Starts or ends the rollouts of changed manifests. The caller has the gate, so none is being reconciled."""
    for key in (each for each in changed if each.kind == KIND):
        before, manifest = state.find(transaction, key), transaction.catalog.manifest(key)
        if manifest is None:
            assert before is not None
            _store(transaction, versions.end(before))
        elif before is None or before.deleted or before.specs[before.version] != manifest.body["spec"]:
            _store(transaction, versions.begin(before, key.namespace, key.name, manifest.body["spec"], transaction.now))


def go_back(transaction: Transaction, key: Key, rollout: Rollout, *, by_operator: bool = False) -> set[str]:
    """Rewrites the manifest's spec, so that it says what runs. Needs the apply lock. Returns the groups woken."""
    earlier = versions.go_back(rollout, transaction.now, by_operator=by_operator)
    manifest = transaction.catalog.of_kind(KIND)[key]
    woken = objects.change(transaction, {key: with_spec(manifest, earlier.specs[earlier.version])})
    # Only now are the workers kept out, and one may just have found that the version succeeded.
    if (latest := state.find(transaction, key)) is None or latest.stable != rollout.stable:
        raise Contended
    _store(transaction, earlier)
    return woken


def _revert(key: Key, transaction: Transaction) -> set[str]:
    objects.begin(transaction)
    rollout = state.find(transaction, key)
    return go_back(transaction, key, rollout) if rollout and versions.must_revert(rollout) else set()


def _store(transaction: Transaction, rollout: Rollout) -> None:
    state.save(transaction, planner.Plan(rollout, [], None if rollout.deleted else status_of(rollout), [], None))


def _postpone(key: Key, error: Exception, transaction: Transaction) -> None:
    """Puts off a rollout that keeps failing, so that it leaves the workers to others."""
    message = f"Reconciling it failed with {type(error).__name__}, and it is being retried; see the workers' logs"
    state.postpone(transaction, key, transaction.now + _AFTER_A_FAULT, message)
    wakeups.consume(transaction, rollout_group(key.namespace, key.name))
