"""Shows, cancels and deletes whole arrays. Workers change the elements, a batch at a time."""

from contextlib import suppress

from queueing import schemas
from queueing.model.access import Caller, Namespaces
from queueing.model.errors import NotFound, Unavailable
from queueing.model.lifecycle.fencing import Fence
from queueing.model.lifecycle.journal import Journal
from queueing.model.states import Outcome, State
from queueing.service.context import Service
from queueing.service.pipelines import follow_ups
from queueing.service.workloads.views import workload_for, workload_view
from queueing.store.pipelines import arrays
from queueing.store.pipelines.arrays import Status
from queueing.store.transaction import Transaction
from queueing.store.workloads import journals, listing, records
from queueing.store.workloads.listing import Filter
from queueing.store.workloads.records import Name


def no_such_array(namespace: str, name: str) -> NotFound:
    return NotFound(f"There is no array {namespace}/{name}; check its namespace and name")


def get(service: Service, name: Name, caller: Caller) -> schemas.Array:
    def read(transaction: Transaction) -> schemas.Array:
        if (status := arrays.status(transaction, name)) is None:
            raise no_such_array(*name)
        return array_view(transaction, status, caller)

    return service.database.transaction(read)


def add_status(service: Service, view: schemas.Workload, caller: Caller, is_new: bool) -> None:
    """Completes the answer to an array's submission, which has the form of a workload."""
    array = get(service, (view.namespace, view.name), caller)
    _take_status(view, array)
    if not is_new and (array.deleting or array.outcome in (Outcome.FAILED, Outcome.CANCELLED)):
        why = "is being deleted" if array.deleting else "has failed" if array.counts.failed else "was cancelled"
        view.failure = (
            f"array {view.namespace}/{view.name} was submitted before, and {why}; rerun it, delete it, or give this "
            "one another name"
        )


def _take_status(view: schemas.Workload, array: schemas.Array) -> None:
    view.state, view.outcome, view.finished_at = array.state, array.outcome, array.finished_at
    view.counts, view.variants = array.counts, []


def folded_page(
    service: Service, caller: Caller, filter: Filter, after: int, limit: int
) -> tuple[list[schemas.Workload], int | None]:
    """Lists workloads as `lookups.page` does, with each array in the form of a workload in place of its elements."""

    def read(transaction: Transaction) -> tuple[list[schemas.Workload], int | None]:
        ids = listing.folded_ids(transaction, filter, after, limit + 1)
        shown = ids[:limit]
        views = folded_views(transaction, shown, caller)
        return [views[id] for id in shown if id in views], shown[-1] if len(ids) > limit else None

    return service.database.transaction(read)


def folded_views(transaction: Transaction, ids: list[int], caller: Caller) -> dict[int, schemas.Workload]:
    """Returns the workloads and arrays that have these ids, all in the form of workloads."""
    views = {each.workload.id: workload_view(each, transaction.catalog) for each in records.by_id(transaction, ids)}
    for status in arrays.by_id(transaction, ids):
        view = views[status.record.workload.id] = workload_view(status.record, transaction.catalog)
        _take_status(view, array_view(transaction, status, caller))
        for field in ("awaitsDependencies", "failures"):  # Each element has its own.
            view.pop(field, None)
    return views


def page(
    service: Service, caller: Caller, namespaces: Namespaces, owner: str | None, are_open: bool, after: int, limit: int
) -> schemas.ArrayPage:
    def read(transaction: Transaction) -> schemas.ArrayPage:
        found = arrays.page(transaction, namespaces, owner, are_open, after, limit + 1)
        last = str(found[limit - 1].record.workload.id) if len(found) > limit else None
        return schemas.ArrayPage(items=[array_view(transaction, each, caller) for each in found[:limit]], next=last)

    return service.database.transaction(read)


def cancel(service: Service, name: Name, fence: Fence, caller: Caller, deletes: bool) -> schemas.Array:
    """Running elements get their grace period, and no other starts meanwhile."""

    def work(transaction: Transaction, journal: Journal) -> schemas.Array:
        status = lock(transaction, journal, name, fence)
        arrays.cancel(transaction, status.record.workload.id, caller.name, deletes=deletes)
        if deletes:
            follow_ups.look_at_array(journal, name[0], status.record.workload.id)
        journals.save(transaction, journal)
        return array_view(transaction, status._replace(is_being_deleted=deletes or status.is_being_deleted), caller)

    return after_first_follow_ups(service, service.workload_transaction(work), caller)


def lock(transaction: Transaction, journal: Journal, name: Name, fence: Fence) -> Status:
    follow_ups.begin(transaction, journal, {name[0]})
    if (status := arrays.status(transaction, name)) is None:
        raise no_such_array(*name)
    fence.check_uid(status.record.workload)
    return status


def after_first_follow_ups(service: Service, before: schemas.Array, caller: Caller) -> schemas.Array:
    """Does a batch in the request itself, so that a small array has changed by the time of the answer."""
    with suppress(Unavailable):  # The change is stored, and workers carry it out in any case.
        for _ in range(2):  # The second turn passes on the endings of the first.
            follow_ups.run(service, before.namespace, wait=True)
    try:
        return get(service, (before.namespace, before.name), caller)
    except NotFound:
        return before


def array_view(transaction: Transaction, status: Status, caller: Caller) -> schemas.Array:
    record, template, ended = status.record, status.record.workload, status.ended
    shown = workload_for(caller, workload_view(record, transaction.catalog))
    view = schemas.Array.of({"namespace": template.namespace, "name": template.name, **record.document})
    view.pod_sets, view.priority, view.labels = shown.pod_sets, template.priority, record.labels
    view.uid, view.owner, view.cluster_queue = template.uid, template.owner, template.cluster_queue
    view.state = State.FINISHED if status.outcome else State.ADMITTED if status.running else State.PENDING
    view.outcome, view.created_at, view.finished_at = status.outcome, template.created_at, status.finished_at
    view.deleting, view.active = status.is_being_deleted, template.active
    view.counts = schemas.ElementCounts(
        total=status.size,
        pending=status.size - sum(ended.values()) - status.running - status.inactive,
        running=status.running,
        inactive=status.inactive,
        succeeded=ended.get(Outcome.SUCCEEDED, 0),
        failed=ended.get(Outcome.FAILED, 0),
        cancelled=ended.get(Outcome.CANCELLED, 0),
    )
    return view
