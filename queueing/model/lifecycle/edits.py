"""Edits a workload: the size, queue, start and time limit of one that waits, or the time limit of one that runs.

An edit gets the checks of a submission by being submitted, to a journal that is never saved. A waiting workload that
moves, or asks for more of anything, stands where that submission would: at the back of the line.
"""

from datetime import timedelta
from itertools import count
from math import ceil, inf

from msgspec.structs import replace

from queueing.model.access import SERVICE, Caller
from queueing.model.config.rules import PLAIN_VARIANT
from queueing.model.errors import Conflict, Invalid
from queueing.model.events import EventType
from queueing.model.lifecycle.concurrent_admission import reconcile
from queueing.model.lifecycle.grace import stopped_unheard_by
from queueing.model.lifecycle.journal import Journal
from queueing.model.lifecycle.quota import release_reservation
from queueing.model.lifecycle.submit import pod_sets_of, submit
from queueing.model.maintenance import runs_into, windows_over
from queueing.model.quantity import to_quantity
from queueing.model.states import Reason, State
from queueing.model.submission import PodSet, Submission
from queueing.model.workload import EDIT_NOTICE_SECONDS, Eviction, Variant, Workload

_LIMIT = "maximumExecutionTimeSeconds"


def require_editable(workload: Workload) -> None:
    if workload.run.ending is not None:
        raise Conflict(f"{workload} has been finished and cannot be edited; rerun it, or submit a new one")
    if owner := workload.terms.system_workload:
        raise Conflict(f"{workload} is an instance of SystemWorkload {owner}; change that instead")


def edit(
    journal: Journal, workload: Workload, submission: Submission, caller: Caller = SERVICE, *, sets_start: bool = False
) -> bool:
    """Makes the workload what the submission asks for. Returns False if it is that already.

    A refusal changes nothing. Budgets, Backfill reservations and pending limits are for the caller to check.
    With `sets_start`, it also takes the submission's notBefore.
    """
    start = _new_start(journal, workload, submission) if sets_start else {}
    if not (start or _differences(workload, _as_asked(workload, submission))):
        return False
    wanted = _checked(journal, workload, submission, caller)
    differences = _differences(workload, wanted) | start
    _check_state(workload, list(differences))
    if _LIMIT in differences:
        _check_time_left(journal, workload, _limit(wanted))
        _check_windows(journal, workload, _limit(wanted))
    message, asks_for_more = ", ".join(differences.values()), _asks_for_more(workload, wanted)
    if asks_for_more or differences.keys() != {_LIMIT}:
        _release_reservations(journal, workload)
    journal.wake(workload.cluster_queue, Reason.UPDATED)
    if running := workload.running:
        _move_deadline(journal, workload, running, int(_limit(wanted)))
    else:
        if wanted.cluster_queue != workload.cluster_queue:
            _leave_cluster_queue(journal, workload)
        workload.queue, workload.cluster_queue, workload.pod_sets = wanted.queue, wanted.cluster_queue, wanted.pod_sets
        if start:
            workload.run.not_before = wanted.terms.not_before
        if asks_for_more:
            _send_to_the_back(journal, workload)
            message += "; it goes to the back of the line"
    workload.terms = wanted.terms
    journal.record(workload, EventType.UPDATED, Reason.UPDATED, workload.running, message)
    reconcile(journal, workload)
    return True


def _new_start(journal: Journal, workload: Workload, submission: Submission) -> dict[str, str]:
    """Returns the words for a change of notBefore. All times that have passed are alike."""
    old, new = (
        f"{each:%Y-%m-%dT%H:%M:%SZ}" if each and each > journal.now else "none"
        for each in (workload.run.not_before, submission.terms.not_before)
    )
    return {} if old == new else {"notBefore": f"notBefore {old} -> {new}"}


def _as_asked(workload: Workload, submission: Submission) -> Workload:
    """Returns a copy with the submission's values, before its queue has checked them or added a default."""
    pod_sets = tuple(_less_reclaimed(workload, each) for each in pod_sets_of(submission))
    return replace(workload, queue=submission.queue, pod_sets=pod_sets, terms=submission.terms)


def _checked(journal: Journal, workload: Workload, submission: Submission, caller: Caller) -> Workload:
    asked = _as_asked(workload, submission)
    # Asking for less passes no limit on submitters, even if an admin had exempted the workload from one.
    judged = caller if _asks_for_more(workload, asked) else SERVICE
    unsaved = Journal(journal.catalog, journal.now, count(1).__next__)
    accepted = submit(unsaved, submission, workload.name, workload.uid, judged)
    terms = replace(submission.terms, maximum_execution_time_seconds=accepted.terms.maximum_execution_time_seconds)
    return replace(asked, cluster_queue=accepted.cluster_queue, terms=terms)


def _less_reclaimed(workload: Workload, pod_set: PodSet) -> PodSet:
    if not (given_back := workload.run.reclaimable_pods.get(pod_set.name)):
        return pod_set
    if (left := pod_set.count - given_back) < 0:
        raise Invalid(
            f"{workload}: count: {given_back} pods of {pod_set.name} have been given back, and the count includes "
            f"them; give at least {given_back}",
            field="count",
        )
    return replace(pod_set, count=left, min_count=pod_set.min_count and min(pod_set.min_count, left))


def _limit(workload: Workload) -> float:
    return workload.terms.maximum_execution_time_seconds or inf


def _differences(before: Workload, after: Workload) -> dict[str, str]:
    """Returns, by field, the words for each change."""
    found: dict[str, tuple[object, object]] = {"queue": (before.queue, after.queue)}
    for old, new in zip(before.pod_sets, after.pod_sets, strict=True):
        prefix = f"{old.name}." if len(before.pod_sets) > 1 else ""
        found[f"{prefix}count"] = old.count, new.count
        for resource in sorted(old.requests | new.requests):
            found[f"{prefix}requests.{resource}"] = _request(old, resource), _request(new, resource)
    found[_LIMIT] = before.terms.maximum_execution_time_seconds, after.terms.maximum_execution_time_seconds
    return {
        field: f"{field} {'none' if old is None else old} -> {'none' if new is None else new}"
        for field, (old, new) in found.items()
        if old != new
    }


def _request(pod_set: PodSet, resource: str) -> str | None:
    return to_quantity(resource, pod_set.requests[resource]) if resource in pod_set.requests else None


def _asks_for_more(before: Workload, after: Workload) -> bool:
    """Another queue counts as more."""
    return (
        after.queue != before.queue
        or _limit(after) > _limit(before)
        or any(
            new.count > old.count or any(amount > old.requests.get(name, 0) for name, amount in new.requests.items())
            for old, new in zip(before.pod_sets, after.pod_sets, strict=True)
        )
    )


def _check_state(workload: Workload, fields: list[str]) -> None:
    if workload.array_id and "queue" in fields:
        raise Conflict(f"{workload}: queue: the elements of an array stay in one queue; submit it anew", field="queue")
    if workload.runs_in_kubernetes and (
        sizes := [each for each in fields if each not in ("queue", _LIMIT, "notBefore")]
    ):
        raise Conflict(
            f"{workload}: {sizes[0]}: its Job says what it needs; change that, and submit it anew", field=sizes[0]
        )
    if workload.state is State.EVICTING:
        raise Conflict(f"{workload} has been told to stop; edit it once it has", field=fields[0])
    if workload.running and (fixed := [each for each in fields if each != _LIMIT]):
        raise Conflict(
            f"{workload}: {fixed[0]}: it is running, so only its time limit, priority and labels can change; to "
            "change more, stop it, edit it and resume it",
            field=fixed[0],
        )


def _check_time_left(journal: Journal, workload: Workload, limit: float) -> None:
    run, used = workload.run, workload.run.execution_seconds
    if run.must_end_by and run.must_end_by <= journal.after(EDIT_NOTICE_SECONDS):
        raise Conflict(
            f"{workload}: {_LIMIT}: its time is up; once it has stopped, edit it and resume it", field=_LIMIT
        )
    if workload.running and workload.admitted_at:
        used += (journal.now - workload.admitted_at).total_seconds()
    # An inactive workload that has used up its limit starts it again when it is resumed.
    if workload.active and limit <= used:
        raise Conflict(
            f"{workload}: {_LIMIT}: it has run for {ceil(used)} s already, and the limit includes that time; give "
            "more, or stop or cancel it",
            field=_LIMIT,
        )


def _check_windows(journal: Journal, workload: Workload, limit: float) -> None:
    """Refuses a limit with which a maintenance window would evict an attempt that now ends in time."""
    if (running := workload.running) is None or (ends_at := workload.run.must_end_by) is None:
        return
    added = timedelta(seconds=limit - _limit(workload))
    longer = replace(workload, run=replace(workload.run, must_end_by=ends_at + added))
    for window in windows_over(journal.catalog, workload, running, journal.now):
        if runs_into(window, longer) and not runs_into(window, workload):
            raise Conflict(
                f"{workload}: {_LIMIT}: it would run into MaintenanceWindow {window.name}, which begins at "
                f"{window.start:%Y-%m-%dT%H:%M:%SZ}; ask for less",
                field=_LIMIT,
            )


def _release_reservations(journal: Journal, workload: Workload) -> None:
    """They, and the answers of their checks, were for the workload as it was."""
    for variant in workload.variants:
        if variant.state is State.QUOTA_RESERVED:
            release_reservation(journal, workload, variant, Eviction(Reason.UPDATED, "it was edited"))
        if not variant.holds_quota:
            variant.checks = {}


def _leave_cluster_queue(journal: Journal, workload: Workload) -> None:
    """Drops its variants and its pin. `reconcile` then makes the new queue's."""
    left_shapes = journal.wake(workload.cluster_queue, Reason.UPDATED).left_shapes
    left_shapes.update(each.shape for each in workload.variants if each.shape is not None)
    # The plain name tells the store that the variants were replaced, even if there were none.
    names = {PLAIN_VARIANT.name, *(each.name for each in workload.variants)}
    journal.dropped_variants.update((workload.id, name) for name in names)
    if workload.pinned_variant is not None:
        journal.record(workload, EventType.UNPINNED, Reason.UPDATED, workload.variant(workload.pinned_variant))
    workload.variants, workload.layout, workload.pinned_variant, workload.pinned_flavor = [], 0, None, None
    if lost := workload.run.lost:  # A late result would refund the new queue's budgets, which never paid.
        workload.run.lost = replace(lost, usage={})


def _send_to_the_back(journal: Journal, workload: Workload) -> None:
    workload.run.queue_number, workload.run.queued_at = journal.draw(), journal.now
    for variant in workload.variants:
        variant.queue_number = workload.queue_number
    # Parked work is tried first, or the workload would take back at once what it has given up.
    journal.wake(workload.cluster_queue, Reason.SENT_BACK)


def _move_deadline(journal: Journal, workload: Workload, running: Variant, limit: int) -> None:
    """Sets when the running attempt must end, and for how long budgets hold its cost."""
    run, began = workload.run, workload.admitted_at
    assert began is not None
    seconds = limit - run.execution_seconds
    if limit < _limit(workload) and (stopped_by := stopped_unheard_by(journal, workload, workload.grace_seconds)):
        # A runner that hears nothing goes by the old limit until its lease ends, and keeps the quota so long.
        old_end = run.must_end_by + timedelta(seconds=workload.grace_seconds) if run.must_end_by else stopped_by
        run.old_limit_until = max(min(stopped_by, old_end), run.old_limit_until or began)
    run.must_end_by = began + timedelta(seconds=seconds)
    unheard = min(ceil(((run.old_limit_until or began) - began).total_seconds()), running.hold_seconds or 0)
    running.hold_seconds = max(ceil(seconds) + (workload.terms.grace_period_seconds or 0), unheard)
