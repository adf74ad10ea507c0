"""What users can do to a workload: finish, delete, deactivate, activate, reprioritise, relabel or shrink it."""

from datetime import datetime

from msgspec.structs import replace

from queueing.model.access import SERVICE, Caller
from queueing.model.amounts import Amounts, add_amounts, pair
from queueing.model.errors import Conflict, Forbidden, Invalid
from queueing.model.events import EventType
from queueing.model.ledger import past_holding
from queueing.model.lifecycle import late_results, retries
from queueing.model.lifecycle.concurrent_admission import erase, reconcile
from queueing.model.lifecycle.fencing import UNFENCED, Fence
from queueing.model.lifecycle.journal import Journal
from queueing.model.lifecycle.quota import deactivate_and_evict, evict_all, release_quota, vacate
from queueing.model.states import Outcome, Reason, State
from queueing.model.workload import Eviction, Variant, Workload


def finish(
    journal: Journal,
    workload: Workload,
    fence: Fence = UNFENCED,
    outcome: Outcome | None = None,
    *,
    ended_at: datetime | None = None,
    force: bool = False,
    exit_code: int | None = None,
) -> None:
    """Finishes the workload. If it is running, it first gets its grace period.

    There is none with `force`, or if a runner names its attempt, which says that the work has stopped.
    """
    fence.check_uid(workload)
    run = workload.run
    is_from_runner = fence.attempt is not None and not (workload.runs_on_agents or workload.runs_in_kubernetes)
    if workload.state is State.FINISHED:
        _repeat_finish(workload, fence, outcome)
    elif is_from_runner and fence.attempt == run.failed_attempt and outcome is Outcome.FAILED:
        return  # It repeats a failure that has led to a retry.
    elif is_from_runner and ended_at is not None and late_results.is_for_lost_attempt(workload, fence):
        run.exit_code = exit_code
        finish_lost_attempt(journal, workload, outcome or Outcome.SUCCEEDED, ended_at)
    elif is_from_runner:
        fence.check(workload)
        run.exit_code = exit_code
        finish_attempt(journal, workload, outcome or run.ending or Outcome.SUCCEEDED, ended_at)
    else:
        fence.check(workload)
        if run.ending is None or force:
            attempt = workload.attempt if workload.running else None
            _end(journal, workload, run.ending or outcome or Outcome.SUCCEEDED, attempt, journal.now if force else None)


def finish_attempt(journal: Journal, workload: Workload, outcome: Outcome, ended_at: datetime | None) -> None:
    """Finishes the workload, because the work of its live attempt has ended. A failure may lead to a retry instead."""
    ended_at = late_results.accepted_end(journal, workload, ended_at)
    if outcome is Outcome.FAILED and retries.may_retry(workload):
        retries.retry(journal, workload, ended_at)
        return
    _end(journal, workload, outcome, workload.attempt, ended_at)
    workload.finished_at = ended_at


def finish_lost_attempt(journal: Journal, workload: Workload, outcome: Outcome, ended_at: datetime) -> None:
    """Finishes the workload with the late result of an attempt that the service had given up."""
    assert workload.run.lost is not None
    attempt, ended_at = workload.run.lost.attempt, late_results.correct_charges(journal, workload, ended_at)
    if outcome is Outcome.FAILED and retries.may_retry(workload):
        retries.retry_lost_attempt(journal, workload)
        return
    # No runner has claimed a later attempt, so there is nothing to wait for.
    _end(journal, workload, outcome, attempt, journal.now)
    workload.finished_at = ended_at


def _end(
    journal: Journal, workload: Workload, outcome: Outcome, attempt: int | None, stopped_at: datetime | None
) -> None:
    journal.touch(workload)
    workload.run.ending, workload.run.finished_attempt, workload.run.lost = outcome, attempt, None
    evict_all(journal, workload, Eviction(Reason.FINISHED), stopped_at=stopped_at)
    reconcile(journal, workload)


def _repeat_finish(workload: Workload, fence: Fence, outcome: Outcome | None) -> None:
    """Accepts a repeated finish, unless it comes from another attempt or gives another outcome."""
    if fence.attempt is None:
        return
    if fence.attempt != workload.run.finished_attempt:
        fence.live(workload)
    if outcome not in (None, workload.outcome):
        raise Conflict(f"{workload} has already finished as {workload.outcome}, which cannot change", field="outcome")


def delete(journal: Journal, workload: Workload, fence: Fence = UNFENCED, *, force: bool = False) -> None:
    fence.check(workload)
    if workload.state is State.FINISHED:
        erase(journal, workload)
        return
    journal.touch(workload)
    workload.run.deleting = True
    finish(journal, workload, outcome=Outcome.CANCELLED, force=force)


def deactivate(
    journal: Journal, workload: Workload, fence: Fence = UNFENCED, *, caller: Caller = SERVICE, force: bool = False
) -> None:
    fence.check(workload)
    _refuse_if_ended(workload, "deactivated")
    if caller.is_admin and caller.name != workload.run.stopped_by:
        journal.touch(workload)
        workload.run.stopped_by = caller.name
    deactivate_and_evict(journal, workload, Eviction(Reason.DEACTIVATED), stopped_at=journal.now if force else None)
    reconcile(journal, workload)


def activate(journal: Journal, workload: Workload, fence: Fence = UNFENCED, *, caller: Caller = SERVICE) -> None:
    fence.check(workload)
    _refuse_if_ended(workload, "activated")
    if (admin := workload.run.stopped_by) and not caller.is_admin:
        raise Forbidden(f"{workload} was stopped by the admin token {admin}; ask an admin to resume it")
    if workload.active and not any(variant.rejected for variant in workload.variants):
        return
    if not workload.active:
        workload.active, workload.run.requeues, workload.run.stopped_by = True, 0, None
        limit = workload.terms.maximum_execution_time_seconds
        if workload.reason is Reason.MAXIMUM_EXECUTION_TIME_EXCEEDED or (
            limit and workload.run.execution_seconds >= limit
        ):
            # The time limit starts again. An Evicting attempt adds its time when it is released, so subtract that now.
            began = workload.admitted_at if workload.running else None
            workload.run.execution_seconds = -(journal.now - began).total_seconds() if began else 0
            # It goes to the back, or two such workloads could keep a queue to themselves for ever.
            number, workload.run.queued_at = journal.draw(), journal.now
            for variant in workload.variants:
                variant.queue_number = number
    if not any(variant.holds_quota for variant in workload.variants):
        workload.reason, workload.message = Reason.ACTIVATED, None
    for variant in workload.variants:
        variant.rejected = False
    journal.record(workload, EventType.ACTIVATED, Reason.ACTIVATED)
    reconcile(journal, workload)


def set_priority(journal: Journal, workload: Workload, priority: int) -> None:
    if priority == workload.priority:
        return
    _refuse_if_ended(workload, "given another priority")
    journal.record(workload, EventType.UPDATED, Reason.UPDATED, message=f"priority {workload.priority} -> {priority}")
    workload.priority = priority
    # If it holds quota, a waiting workload may now be able to preempt it.
    journal.wake(workload.cluster_queue, Reason.UPDATED)
    reconcile(journal, workload)


def relabel(journal: Journal, workload: Workload, labels: dict[str, str]) -> None:
    journal.record(workload, EventType.UPDATED, Reason.UPDATED, message="labels changed")
    workload.run.labels = labels
    if any(variant.is_placed for variant in workload.variants):
        journal.wake(workload.cluster_queue, Reason.UPDATED)  # Other pods' affinity terms may match differently.
    reconcile(journal, workload)


def check_reclaimable(workload: Workload, counts: dict[str, int], *, by_bridge: bool = False) -> None:
    """Raises an error unless `reclaim_pods` can accept these counts."""
    _refuse_if_ended(workload, "shrunk")
    if workload.runs_in_kubernetes and not by_bridge:
        raise Conflict(f"{workload} runs in Kubernetes, so its bridge gives pods back", field="reclaimablePods")
    if workload.runs_on_agents:
        raise Conflict(
            f"{workload} has a command, so all its pods keep their quota until it ends", field="reclaimablePods"
        )
    pod_sets = {pod_set.name: pod_set for pod_set in workload.pod_sets}
    for name, count in counts.items():
        field = f"reclaimablePods.{name}"
        if name not in pod_sets:
            raise Invalid(f"{workload}: {field}: no such pod set; it has {', '.join(pod_sets)}", field=field)
        before = workload.run.reclaimable_pods.get(name, 0)
        if count > (total := pod_sets[name].count + before):
            raise Invalid(f"{workload}: {field}: {count} is more than the pod set's {total} pods", field=field)
        if count < before:
            raise Conflict(f"{workload}: {field}: {before} pods are already given back; it cannot fall", field=field)


def reclaim_pods(journal: Journal, workload: Workload, counts: dict[str, int], *, by_bridge: bool = False) -> None:
    """Releases the quota of pods that are no longer needed. `counts` are totals, so a repeat changes nothing."""
    check_reclaimable(workload, counts, by_bridge=by_bridge)
    run = workload.run
    more = {name: count - run.reclaimable_pods.get(name, 0) for name, count in counts.items()}
    if not any(more.values()):
        return
    run.reclaimable_pods = run.reclaimable_pods | counts
    workload.pod_sets = tuple(
        replace(each, count=left, min_count=each.min_count and min(each.min_count, left))
        for each in workload.pod_sets
        for left in [each.count - more.get(each.name, 0)]
    )
    for variant in workload.variants:
        if variant.holds_quota:
            _shrink(journal, workload, variant)
    message = ", ".join(f"{count} of {name}" for name, count in counts.items()) + " given back"
    journal.record(workload, EventType.UPDATED, Reason.PODS_RECLAIMED, workload.running, message)
    reconcile(journal, workload)


def _shrink(journal: Journal, workload: Workload, variant: Variant) -> None:
    freed: Amounts = {}
    assignment = dict(variant.assignment)
    for pod_set in workload.pod_sets:
        held = assignment[pod_set.name]
        # A partly admitted pod set keeps its pods for as long as that many are still needed.
        if (surplus := held.count - pod_set.count) > 0:
            assignment[pod_set.name] = replace(held, count=pod_set.count, nodes=held.nodes if pod_set.count else {})
            if not pod_set.count:
                vacate(journal, workload, {pod_set.name: held})
            per_pod = pod_set.requests | {"pods": 1}
            add_amounts(
                freed, {pair(flavor, name): per_pod.get(name, 0) * surplus for name, flavor in held.flavors.items()}
            )
    variant.assignment, variant.usage = assignment, dict(variant.usage)
    if variant is workload.running:
        workload.run.failing_nodes = {
            node: replace(each, pod_sets=left)
            for node, each in workload.run.failing_nodes.items()
            if (left := tuple(name for name in each.pod_sets if node in assignment[name].nodes))
        }
    add_amounts(variant.usage, freed, -1)
    journal.wake(workload.cluster_queue, Reason.PODS_RECLAIMED)
    if freed:
        past = past_holding(workload, variant, freed, Eviction(Reason.PODS_RECLAIMED), journal.now)
        release_quota(journal, workload, past, Reason.PODS_RECLAIMED)


def _refuse_if_ended(workload: Workload, verb: str) -> None:
    if workload.run.ending is not None:
        raise Conflict(f"{workload} has been finished and cannot be {verb}; rerun it, or submit a new one")
