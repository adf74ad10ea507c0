"""Runs an ended workload again, or those elements of an array that have ended in some way."""

from collections.abc import Collection

from queueing import schemas
from queueing.model.access import Caller
from queueing.model.dependencies import Dependency
from queueing.model.errors import Conflict
from queueing.model.lifecycle import dependants, rerun
from queueing.model.lifecycle.fencing import Fence
from queueing.model.lifecycle.journal import Journal
from queueing.model.states import Outcome, State
from queueing.model.workload import Workload
from queueing.service.context import Service
from queueing.service.pipelines import arrays, follow_ups
from queueing.service.workloads.changes import no_such_workload
from queueing.service.workloads.pending_limits import PendingRoom
from queueing.service.workloads.views import workload_for, workload_view
from queueing.store import locks
from queueing.store.database import Contended
from queueing.store.pipelines import arrays as stored_arrays
from queueing.store.pipelines import dependencies
from queueing.store.pipelines.follow_ups import is_being_cancelled
from queueing.store.transaction import Transaction
from queueing.store.workloads import journals, records
from queueing.store.workloads.records import Name


def rerun_workload(service: Service, name: Name, fence: Fence, caller: Caller) -> schemas.Workload:
    """The fence's attempt, if it has one, must be the workload's latest. So a repeat does not run it a third time."""

    def work(transaction: Transaction, journal: Journal) -> schemas.Workload:
        follow_ups.begin(transaction, journal, {name[0]})
        if (found := records.find(transaction, [name]).get(name)) is None:
            raise no_such_workload(*name)
        rerun.check(transaction.catalog, found.workload, caller)
        room = PendingRoom(transaction, [found.workload])
        locked, _ = locks.lock_workloads(transaction, [found.workload.id], locks.BRIEF_SECONDS)
        if locked.get(found.workload.id) != found.workload.version:
            raise Contended
        (record,) = records.for_change(transaction, journal, locked)
        workload, journal.now, journal.actor = record.workload, transaction.now, caller.name
        fence.check_uid(workload)
        if fence.attempt not in (None, workload.attempt):
            raise Conflict(f"{workload} has had {workload.attempt} attempts, not {fence.attempt}", field="attempt")
        if workload.state is State.FINISHED and (full := room.take(workload, 1)):
            raise full
        unmet = _first_unmet(transaction, workload, str(workload))
        rerun.rerun(journal, workload)
        dependants.follow(journal, workload, unmet)
        journals.save(transaction, journal)
        return workload_for(caller, workload_view(record, journal.catalog))

    return service.workload_transaction(work)


def rerun_elements(
    service: Service, name: Name, outcomes: Collection[Outcome], fence: Fence, caller: Caller
) -> schemas.Array:
    def work(transaction: Transaction, journal: Journal) -> tuple[schemas.Array, int]:
        status = arrays.lock(transaction, journal, name, fence)
        template, subject = status.record.workload, f"array {name[0]}/{name[1]}"
        if status.is_being_deleted:
            raise Conflict(f"{subject} is being deleted")
        rerun.check_queue(transaction.catalog, template, subject, caller)
        _first_unmet(transaction, template, subject)
        room = PendingRoom(transaction, [template])
        room.take(template, 0)  # It counts now, before these reruns are among those that wait.
        if not (ids := stored_arrays.reopen(transaction, template.id, outcomes, caller.name, caller.is_admin)):
            raise Conflict(
                f"{subject} has no element that is {' or '.join(outcomes)} and can run again", field="outcomes"
            )
        if full := room.take(template, len(ids)):
            raise full
        if template.terms.after:
            dependencies.look_again(transaction, ids)
        journals.save(transaction, journal)
        return arrays.array_view(transaction, status, caller), len(ids)

    before, count = service.workload_transaction(work)
    view = arrays.after_first_follow_ups(service, before, caller)
    view.rerun = count
    return view


def _first_unmet(transaction: Transaction, workload: Workload, subject: str) -> Dependency | None:
    """Looks at its dependencies again. Raises Conflict if it would be cancelled at once."""
    if workload.array_id and is_being_cancelled(transaction, workload.array_id):
        raise Conflict(f"{subject} cannot run again while its array is being cancelled; try again in a moment")
    if workload.terms.after is None:
        return None
    dependencies.look_again(transaction, {workload.id, workload.array_id or workload.id})
    unmet = dependencies.first_unmet(transaction, [workload]).get(workload.id)
    if unmet and unmet.ended_as:
        remedy = f"run {unmet.name} again first or, if that one was deleted, submit this anew"
        raise Conflict(f"{subject} cannot run again, since {unmet.cause}; {remedy}", field="after")
    return unmet
