"""Changes workloads by name: lock their rows, run a transition on each, and save the journal.

Many changes share one transaction, and each has a result of its own. A check's report takes this way too, which makes
HoldFirstAdmission safe: of two Ready reports at once, the second reads the workload after the first has pinned it.
"""

import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from queueing import schemas
from queueing.manifests import read_labels
from queueing.model.access import SERVICE, Caller
from queueing.model.errors import Conflict, NotFound, QueueingError
from queueing.model.instances import refuse_marks
from queueing.model.lifecycle import commands, submitter_limits
from queueing.model.lifecycle.fencing import Fence
from queueing.model.lifecycle.journal import Journal
from queueing.model.record import Record
from queueing.model.workload import Workload
from queueing.service import lock_waits
from queueing.service.context import Service
from queueing.service.workloads.views import workload_for, workload_view
from queueing.store.locks import Locked, locked_error
from queueing.store.transaction import Transaction
from queueing.store.workloads import journals, records

Transition = Callable[[Journal, Workload], None]
Result = schemas.Workload | QueueingError
_NO_VIEW = schemas.Workload.of({})
_LEAST_WAIT_SECONDS = 0.01
"""Postgres takes a limit that rounds to zero as no limit."""


class Patch(NamedTuple):
    fence: Fence
    priority: int | None
    labels: Mapping[str, str | None]
    """These are merged into the present labels. None removes a label."""
    reclaimable_pods: dict[str, int]


class Change(NamedTuple):
    namespace: str
    name: str
    action: Transition | Patch
    wants_view: bool = True
    caller: Caller = SERVICE


def no_such_workload(namespace: str, name: str) -> NotFound:
    return NotFound(f"There is no workload {namespace}/{name}; check its namespace and name")


def try_change(service: Service, changes: Sequence[Change]) -> list[Result]:
    """Applies the changes without waiting. The result for a workload that another transaction holds is `Locked`."""
    return service.workload_transaction(partial(_change, changes))


def change(service: Service, changes: Sequence[Change]) -> list[Result]:
    """Commits the changes of free workloads at once, and then waits for the locked ones in the caller's thread."""
    results = try_change(service, changes)
    deadline = time.monotonic() + lock_waits.PATIENCE_SECONDS
    while (places := locked_places(results)) and (left := deadline - time.monotonic()) > _LEAST_WAIT_SECONDS:
        again = [changes[place] for place in places]
        names = [(each.namespace, each.name) for each in again]
        service.database.plain_transaction(partial(records.wait_until_free, names=names, seconds=left))
        for place, result in zip(places, try_change(service, again), strict=True):
            results[place] = result
    return results


def locked_places(results: Sequence[Result]) -> list[int]:
    return [place for place, result in enumerate(results) if isinstance(result, Locked)]


def _change(changes: Sequence[Change], transaction: Transaction, journal: Journal) -> list[Result]:
    # 1. Lock the workloads' rows, and only then read them.
    allowed = [(each.namespace, each.name) for each in changes if each.caller.covers(each.namespace)]
    locked, held_by_others = records.try_lock(transaction, journal, allowed)
    journal.now = transaction.now
    # 2. Run each transition in memory. A refusal is the result of that change alone.
    relabelled: dict[int, Record] = {}
    results: list[Result] = []
    for each in changes:
        name = each.namespace, each.name
        try:
            each.caller.require_namespace(each.namespace)
            if name in held_by_others:
                raise locked_error(*name)
            if name not in locked or locked[name].workload.id in journal.deleted:
                raise no_such_workload(*name)
            results.append(_run(journal, locked[name], each, relabelled))
        except QueueingError as error:
            results.append(error)
    # 3. Save all that changed. The commit frees the locks.
    journals.save(transaction, journal, list(relabelled.values()))
    return results


def _run(journal: Journal, record: Record, change: Change, relabelled: dict[int, Record]) -> schemas.Workload:
    journal.actor = change.caller.name
    if not isinstance(change.action, Patch):
        change.action(journal, record.workload)
    elif apply_patch(journal, record, change.action, change.caller):
        relabelled[record.workload.id] = record
    if lease := journal.leases.get(record.workload.id):
        record.lease_expires_at = lease.expires_at
    # The answer is built now, because a later change in this transaction may touch the same workload.
    return workload_for(change.caller, workload_view(record, journal.catalog)) if change.wants_view else _NO_VIEW


def apply_patch(journal: Journal, record: Record, patch: Patch, caller: Caller) -> bool:
    """Applies the whole patch or none of it. Returns True if the labels changed."""
    workload = record.workload
    patch.fence.check(workload)
    labels = read_labels({key: value for key, value in {**record.labels, **patch.labels}.items() if value is not None})
    refuse_marks(str(workload), labels, record.labels)
    if patch.reclaimable_pods:
        if owner := workload.terms.system_workload:
            raise Conflict(f"{workload} is an instance of SystemWorkload {owner}, and has no pod to spare; finish it")
        commands.check_reclaimable(workload, patch.reclaimable_pods)
    if patch.priority is not None:
        if patch.priority > workload.priority and workload.run.ending is None:
            queue = journal.catalog.queue(workload.cluster_queue)
            submitter_limits.check_priority(caller, queue, str(workload), patch.priority)
        commands.set_priority(journal, workload, patch.priority)
    if patch.reclaimable_pods:
        commands.reclaim_pods(journal, workload, patch.reclaimable_pods)
    if relabelled := labels != record.labels:
        record.labels = labels
        commands.relabel(journal, workload, labels)
    return relabelled
