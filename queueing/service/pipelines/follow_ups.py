"""A worker's turn at a namespace's follow-ups: it tells dependants of endings, and changes the elements of arrays."""

import logging
from functools import partial
from typing import NamedTuple

from queueing.model import notices
from queueing.model.access import SERVICE
from queueing.model.dependencies import Dependency, Ending, follow_up_group
from queueing.model.errors import Conflict, Unavailable
from queueing.model.lifecycle import commands, dependants, rerun
from queueing.model.lifecycle.journal import Journal
from queueing.model.states import Outcome
from queueing.model.workload import Workload
from queueing.service.context import Service
from queueing.service.pipelines.element_edits import ElementEdits
from queueing.store import locks
from queueing.store.pipelines import arrays, dependencies, follow_ups
from queueing.store.pipelines.follow_ups import Action, FollowUp
from queueing.store.rollouts import wakeups
from queueing.store.transaction import Transaction
from queueing.store.workloads import journals, records

log = logging.getLogger(__name__)

BATCH = 500


class Batch(NamedTuple):
    done: int
    has_more: bool
    refusals: dict[int | None, list[str]]
    """By array, why elements did not take a part of an edit."""


def run(service: Service, namespace: str, *, wait: bool = False) -> bool:
    """Does one batch. If another transaction has the namespace, it waits for that one or returns False.

    That transaction nudges a worker when it is done.
    """
    try:
        return service.workload_transaction(partial(_run, namespace, wait))
    except Unavailable:
        raise
    except Exception:
        log.exception("The follow-ups of namespace %s failed", namespace)
        service.database.plain_transaction(partial(wakeups.postpone, group=follow_up_group(namespace)))
        return True


def begin(transaction: Transaction, journal: Journal, namespaces: set[str]) -> None:
    """Takes the namespaces' locks for a request, and passes on the endings that came before it."""
    locks.lock_follow_ups(transaction, namespaces)
    for namespace in namespaces:
        _pass_on_endings(transaction, journal, namespace)
    follow_ups.wake(transaction, journal, namespaces)


def look_at_array(journal: Journal, namespace: str, array_id: int) -> None:
    """Has a worker see whether the array can be removed. Deleting an element that has ended leaves no ending."""
    journal.endings[array_id] = Ending(namespace, array_id, array_id, None, None)


def _run(namespace: str, wait: bool, transaction: Transaction, journal: Journal) -> bool:
    group = follow_up_group(namespace)
    if wait:
        locks.lock_follow_ups(transaction, [namespace])
    elif not locks.try_lock_follow_ups(transaction, namespace):
        return False
    if (origin := wakeups.consume(transaction, group)) is None:
        return True
    _pass_on_endings(transaction, journal, namespace)
    batch = do_batch(transaction, journal, namespace, origin)
    if batch.has_more:
        wakeups.wake(transaction, [group], origin)
        if not batch.done:
            wakeups.postpone(transaction, group)
    return True


def do_batch(transaction: Transaction, journal: Journal, namespace: str, origin: int | None = None) -> Batch:
    """Does the first follow-ups, and saves the journal. The caller must hold the namespace's lock."""
    batch = follow_ups.first(transaction, namespace, BATCH)
    edits = ElementEdits(transaction, journal, namespace, batch)
    locked, held = locks.lock_workloads(transaction, {each.workload_id for each in batch}, locks.BRIEF_SECONDS)
    found = {each.workload.id: each for each in records.for_change(transaction, journal, locked)}
    unmet = dependencies.first_unmet(
        transaction, [each.workload for each in found.values() if each.workload.terms.after]
    )
    journal.now, done = transaction.now, [each for each in batch if each.workload_id not in held]
    for each in done:
        journal.actor = each.actor
        record = None if each.workload_id in journal.deleted else found.get(each.workload_id)
        if record and each.action is Action.EDIT:
            edits.apply(each, record)
        else:
            _do(journal, namespace, each, record.workload if record else None, unmet.get(each.workload_id))
    follow_ups.delete(transaction, done)
    for array_id in {each.array_id for each in done if each.action is Action.DELETE and each.array_id}:
        look_at_array(journal, namespace, array_id)
    edits.save()
    journals.save(transaction, journal, origin=origin)
    return Batch(len(done), bool(held) or len(batch) == BATCH, edits.refusals)


def _pass_on_endings(transaction: Transaction, journal: Journal, namespace: str) -> None:
    if not (endings := follow_ups.take_endings(transaction, namespace)):
        return
    array_ids = {each.array_id for each in endings if each.array_id is not None}
    changed = arrays.update_outcomes(transaction, array_ids) if array_ids else []
    if found := dependencies.note_endings(transaction, endings, array_ids):
        dependencies.request_checks(transaction, namespace, found)
    changed += arrays.remove_deleted(transaction, array_ids) if array_ids else []
    journal.notices.update(notices.of_array(namespace, name) for name in changed)


def _do(
    journal: Journal, namespace: str, follow_up: FollowUp, workload: Workload | None, unmet: Dependency | None
) -> None:
    if follow_up.action is Action.RERUN and not (workload and _rerun(journal, workload)):
        id = follow_up.workload_id  # It keeps its outcome, or its array would never end.
        journal.endings[id] = Ending(namespace, id, follow_up.array_id, follow_up.array_index, follow_up.outcome)
    elif workload is None:
        return
    elif follow_up.action is Action.DELETE:
        commands.delete(journal, workload)
    elif follow_up.action is Action.CANCEL:
        commands.finish(journal, workload, outcome=Outcome.CANCELLED)
    else:
        dependants.follow(journal, workload, unmet)


def _rerun(journal: Journal, workload: Workload) -> bool:
    """Returns False if its queue has changed so since the request that it cannot run again."""
    if workload.ended_as is not None:
        try:
            rerun.check_queue(journal.catalog, workload, str(workload), SERVICE)
        except Conflict:
            return False
        rerun.rerun(journal, workload)
    return True
