"""Edits a whole array. The request checks the edit against the array's own values, and does the first batch.

The scheduler reads maxParallel from the array's row. That changes under the scheduling group's lock, so no pass that
read the old limit commits after it.
"""

from copy import deepcopy
from functools import partial
from itertools import count

from msgspec.structs import replace

from queueing import schemas
from queueing.manifests.workloads.edit_form import ArrayEdit
from queueing.manifests.workloads.pipelines import MAX_ARRAY_BYTES
from queueing.model.access import Caller
from queueing.model.errors import Conflict, Invalid
from queueing.model.fingerprint import fingerprint
from queueing.model.lifecycle.fencing import Fence
from queueing.model.lifecycle.journal import Journal
from queueing.model.lifecycle.submit import quota_warnings
from queueing.model.record import Record
from queueing.model.states import Reason
from queueing.service.context import Service
from queueing.service.pipelines import arrays, element_edits, follow_ups
from queueing.service.workloads import edits
from queueing.store import locks
from queueing.store.database import Contended
from queueing.store.pipelines import array_edits
from queueing.store.pipelines import arrays as stored_arrays
from queueing.store.pipelines.array_edits import StoredEdit
from queueing.store.pipelines.arrays import Status
from queueing.store.transaction import Transaction, as_json
from queueing.store.workloads.records import Name

MAX_UNDER_WAY = 5
"""Each edit adds a follow-up for every element, so a submitter may not pile them up."""
_SHOWN_REFUSALS = 3


def edit(service: Service, name: Name, edit: ArrayEdit, fence: Fence, caller: Caller) -> schemas.Array:
    def work(transaction: Transaction) -> tuple[schemas.Array, Journal, str | None]:
        transaction.observe()
        if group := _group(transaction, name) if edit.max_parallel is not None else None:
            locks.lock_groups(transaction, [group])
        transaction.run(locks.SHARE_CONFIGURATION_GATE)
        transaction.observe()
        journal = transaction.journal()
        status = arrays.lock(transaction, journal, name, fence)
        if edit.max_parallel is not None and group != _group(transaction, name):
            raise Contended
        warnings = _edit(transaction, journal, status, edit, caller)
        view = arrays.array_view(transaction, stored_arrays.status(transaction, name) or status, caller)
        if warnings:
            view.warnings = warnings
        return view, journal, group

    view, journal, group = service.database.plain_transaction(work)
    service.announce(journal)
    if group:
        service.nudges.groups([group])  # A worker that found the group locked has left.
    return view


def _group(transaction: Transaction, name: Name) -> str | None:
    found, catalog = stored_arrays.find(transaction, [name]).get(name), transaction.catalog
    if found is None or not catalog.has_queue(found.workload.cluster_queue):
        return None
    return catalog.scheduling_group_of(found.workload.cluster_queue)


def _edit(transaction: Transaction, journal: Journal, status: Status, edit: ArrayEdit, caller: Caller) -> list[str]:
    """Returns warnings."""
    array, warnings = status.record, list[str]()
    id, subject = array.workload.id, f"array {array.workload.namespace}/{array.workload.name}"
    if status.is_being_deleted:
        raise Conflict(f"{subject} is being deleted")
    if edit.changes_elements:
        if sum(status.ended.values()) == status.size or not journal.catalog.has_queue(array.workload.cluster_queue):
            raise Conflict(f"{subject} has no element that has not ended; rerun it first, or submit it anew")
        earlier = array_edits.under_way(transaction, [id]).get(id, [])
        if len(earlier) >= MAX_UNDER_WAY and not caller.is_admin:
            raise Conflict(f"{subject} has {len(earlier)} edits that are still being applied; try again in a moment")
        warnings += _edit_template(journal, status, edit, caller, subject)
        fields = edit.model_dump(mode="json", by_alias=True, exclude_unset=True, include=set(ArrayEdit.model_fields))
        array_edits.request(transaction, id, [*earlier, StoredEdit(caller, array.workload.cluster_queue, fields)])
    if edit.max_parallel is not None:
        _set_max_parallel(journal, array, edit.max_parallel or None)
        array_edits.keep_running_elements(transaction, id)
    array_edits.save(transaction, array)
    # Until its elements are edited none starts, so a small array would otherwise lose its turn for no reason.
    refusals = follow_ups.do_batch(transaction, journal, array.workload.namespace).refusals.get(id, [])
    warnings += refusals[:_SHOWN_REFUSALS]
    if (more := len(refusals) - _SHOWN_REFUSALS) > 0:
        warnings.append(f"{subject}: {more} more refusals are in its elements' events")
    return warnings


def _edit_template(journal: Journal, status: Status, edit: ArrayEdit, caller: Caller, subject: str) -> list[str]:
    """Edits a copy of the template as a waiting workload, and keeps only its new values. Returns warnings."""
    array, trial = status.record, deepcopy(status.record)
    unsaved = Journal(journal.catalog, journal.now, count(1).__next__)
    for step in element_edits.steps(unsaved, trial, edit, caller, partial(edits.amend, unsaved, trial, edit, caller)):
        step()
    size, old, new = len(as_json(trial.document)), array.workload, trial.workload
    if edit.changes_size and size > len(as_json(array.document)) and size * status.size > MAX_ARRAY_BYTES:
        raise Invalid(f"{subject}: requests: {status.size:,} elements of {size:,} bytes are too large; name fewer")
    run = replace(old.run, original_document=new.run.original_document, stopped_by=new.run.stopped_by)
    run.not_before = new.run.not_before
    array.workload = replace(old, priority=new.priority, pod_sets=new.pod_sets, terms=new.terms, active=new.active)
    array.workload.run, array.document = run, trial.document
    warnings = list(quota_warnings(journal.catalog, new)) if edit.changes_size else []
    if new.run.queue_number is not None:
        warnings.append(f"{subject} asks for more, so its waiting elements go to the back of the line")
    if status.running and edit.changes_size:
        warnings.append(f"{subject}: the elements that are running keep their requests and count")
    return warnings


def _set_max_parallel(journal: Journal, array: Record, most: int | None) -> None:
    template, indexes = array.workload, array.document["array"]["indexes"]
    template.terms = replace(template.terms, max_parallel=most)
    template.run.original_document = template.run.original_document or fingerprint(array.document)
    array.document = array.document | {"array": {"indexes": indexes} | ({"maxParallel": most} if most else {})}
    if journal.catalog.has_queue(template.cluster_queue):
        journal.wake(template.cluster_queue, Reason.UPDATED)
