"""Edits a workload's size, queue or time limit. An edit has a transaction of its own, which a refusal rolls back.

Besides the workload's row, it locks what guards each cap that it could pass: the queue that it moves to, the accounts
of its budgets, and, to run for longer beside Backfill reservations, its scheduling group.
"""

from functools import partial
from math import inf
from typing import NamedTuple

from queueing import schemas
from queueing.manifests.workloads.edit_form import Edit, edited_submission
from queueing.model.access import SERVICE, Caller
from queueing.model.config.catalog import Catalog
from queueing.model.errors import Conflict
from queueing.model.fingerprint import fingerprint
from queueing.model.lifecycle import edits
from queueing.model.lifecycle.concurrent_admission import reconcile
from queueing.model.lifecycle.journal import Journal
from queueing.model.lifecycle.submit import quota_warnings
from queueing.model.record import Record
from queueing.model.visibility import Visibility
from queueing.model.workload import Workload
from queueing.scheduling.constraints.base import ReservationTime
from queueing.scheduling.explain.blockers import time_of
from queueing.scheduling.reservation_times import first_delayed, reservation_times
from queueing.service.context import Service
from queueing.service.workloads import budget_holds, pending_limits
from queueing.service.workloads.changes import Patch, apply_patch, no_such_workload
from queueing.service.workloads.views import workload_for, workload_view
from queueing.store import locks
from queueing.store.database import Contended
from queueing.store.scheduling import snapshots
from queueing.store.transaction import Transaction
from queueing.store.workloads import edits as stored_edits
from queueing.store.workloads import journals, records


class _Request(NamedTuple):
    name: records.Name
    edit: Edit
    patch: Patch
    caller: Caller


class _NeedsGroup(Exception):
    """The edit must start over, since a group's lock goes before those that it has."""

    def __init__(self, group: str) -> None:
        self.group = group


def edit(
    service: Service, namespace: str, name: str, edit: Edit, patch: Patch, caller: Caller = SERVICE
) -> schemas.Workload:
    """Applies the edit and the patch together, or neither. Raises `Locked` if it is worth trying again."""
    caller.require_namespace(namespace)
    request = _Request((namespace, name), edit, patch, caller)
    try:
        return service.workload_transaction(partial(_edit, request, None))
    except _NeedsGroup as needed:
        group = needed.group
    try:
        view, journal = service.database.plain_transaction(partial(_edit_in_group, request, group), snapshots.ISOLATION)
    finally:
        service.nudges.groups([group])  # A worker that found the group locked has left.
    service.announce(journal)
    return view


def _edit_in_group(request: _Request, group: str, transaction: Transaction) -> tuple[schemas.Workload, Journal]:
    """Takes the place of a pass, so that none makes a reservation, or backfills, by the old time limit."""
    if not locks.try_lock_group(transaction, group):
        raise locks.Locked(f"The scheduler is busy with workload {'/'.join(request.name)}'s queue; try again")
    transaction.run(locks.SHARE_CONFIGURATION_GATE)
    transaction.observe()
    journal = transaction.journal()
    try:
        return _edit(request, group, transaction, journal), journal
    except _NeedsGroup:  # Its queue has changed groups meanwhile.
        raise locks.locked_error(*request.name) from None


def _edit(request: _Request, locked_group: str | None, transaction: Transaction, journal: Journal) -> schemas.Workload:
    record = _lock(request, transaction, journal)
    workload, caller, catalog = record.workload, request.caller, journal.catalog
    request.patch.fence.check(workload)
    edits.require_editable(workload)
    reconcile(journal, workload)  # The configuration may have changed since the last pass.
    is_longer = runs_longer(workload, request.edit)
    group = backfilling_group(catalog, workload) if is_longer else None
    if group not in (None, locked_group):
        raise _NeedsGroup(str(group))
    reservations = _reservations(transaction, group, journal)
    queue, cluster_queue, place, held = (
        workload.queue,
        workload.cluster_queue,
        workload.queue_number,
        held_seconds(workload),
    )

    # The patch goes first, so that the edit is judged at the new priority: after a move, by the new queue alone.
    relabelled = apply_patch(journal, record, request.patch, caller if request.edit.queue in (None, queue) else SERVICE)
    if amend(journal, record, request.edit, caller):
        if workload.queue != queue:
            pending_limits.check_move(transaction, workload, cluster_queue)
        budget_holds.change(transaction, journal, workload, held_seconds(workload) - held, is_longer=is_longer)
        stored_edits.save(transaction, record)
    journals.save(transaction, journal, [record] if relabelled else [])
    if reservations and (delayed := first_delayed(reservations, _reservations(transaction, group, journal))):
        raise _delays(workload, delayed, Visibility(catalog, caller))

    view = workload_for(caller, workload_view(record, catalog))
    warnings = [] if workload.running else list(quota_warnings(catalog, workload))
    if workload.queue_number != place:
        warnings.append(f"{workload} goes to the back of the line, since it has moved or asks for more")
    if warnings:
        view.warnings = warnings
    return view


def amend(journal: Journal, record: Record, edit: Edit, caller: Caller) -> bool:
    """Edits the workload and its document in memory. Returns False if nothing changes."""
    workload, submission = record.workload, edited_submission(record, edit)
    if not edits.edit(journal, workload, submission, caller, sets_start=edit.not_before is not None):
        return False
    workload.run.original_document = workload.run.original_document or fingerprint(record.document)
    record.document = submission.document
    return True


def _lock(request: _Request, transaction: Transaction, journal: Journal) -> Record:
    """Reads the workload twice, since it decides which locks to take before its own."""
    name, edit = request.name, request.edit
    if (seen := records.find(transaction, [name]).get(name)) is None:
        raise no_such_workload(*name)
    if edit.queue not in (None, seen.workload.queue):
        pending_limits.lock_for_move(transaction, name[0], str(edit.queue))
    if edit.maximum_execution_time_seconds:
        budget_holds.lock(transaction, seen.workload)
    locked, held_by_others = records.try_lock(transaction, journal, [name])
    if held_by_others:
        raise locks.locked_error(*name)
    found = locked[name].workload if name in locked else None
    if found is None or (found.id, found.queue) != (seen.workload.id, seen.workload.queue):
        raise Contended
    journal.now, journal.actor = transaction.now, request.caller.name
    return locked[name]


def runs_longer(workload: Workload, edit: Edit) -> bool:
    limit = workload.terms.maximum_execution_time_seconds or inf
    return workload.running is not None and (edit.maximum_execution_time_seconds or 0) > limit


def held_seconds(workload: Workload) -> int:
    """Returns the seconds of the running attempt that budgets hold."""
    return (workload.running and workload.running.hold_seconds) or 0


def backfilling_group(catalog: Catalog, workload: Workload) -> str | None:
    group = catalog.scheduling_group_of(workload.cluster_queue)
    return group if any(catalog.queue(each).backfills for each in catalog.queues_of(group)) else None


def _reservations(transaction: Transaction, group: str | None, journal: Journal) -> dict[str, ReservationTime]:
    return reservation_times(snapshots.Pass(transaction, group).preview(), journal.now) if group else {}


def _delays(workload: Workload, reservation: ReservationTime, visibility: Visibility) -> Conflict:
    when = f" by {time_of(reservation.at)}" if reservation.at else ""
    return Conflict(
        f"{workload}: maximumExecutionTimeSeconds: Backfill has promised room{when} to "
        f"{visibility.name_of(reservation.workload)}, and the longer limit would delay that; ask for less",
        field="maximumExecutionTimeSeconds",
    )
