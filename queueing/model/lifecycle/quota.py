"""Reserves quota for a variant, evicts it, and releases its quota. Callers must call `reconcile` afterwards."""

from collections.abc import Collection, Iterator
from datetime import datetime

from msgspec.structs import replace

from queueing.model.amounts import Amounts, add_amounts
from queueing.model.config.budgets import BudgetCharge
from queueing.model.config.catalog import Catalog
from queueing.model.events import EventType
from queueing.model.ledger import PastHolding, past_holding
from queueing.model.lifecycle.grace import start_grace_period
from queueing.model.lifecycle.journal import Journal
from queueing.model.lifecycle.required_checks import align_checks, all_ready, drop_checks
from queueing.model.node_loads import add_loads, loads_of
from queueing.model.states import PREEMPTIONS, CheckState, Outcome, Reason, State
from queueing.model.workload import BRIEF_RUN, Assignment, Eviction, Receipt, Variant, Workload


def reserve(
    journal: Journal, workload: Workload, variant: Variant, assignment: Assignment, usage: Amounts, preempted: bool
) -> None:
    """Grants quota. Only a pass may call this, under its scheduling group's lock."""
    journal.touch(workload)
    variant.move_to(State.QUOTA_RESERVED)
    variant.reservation, variant.reserved_at = journal.draw(), journal.now
    variant.assignment, variant.usage, variant.preempted = assignment, usage, preempted
    variant.queue_number, variant.shape = workload.queue_number, None
    variant.hold_seconds = workload.hold_seconds
    if variant.is_placed:
        journal.moved.add(workload.id)
    align_checks(journal, workload, variant, journal.catalog.queue(workload.cluster_queue))
    running = workload.running
    if running is None:
        workload.reason, workload.message = Reason.QUOTA_RESERVED, None
        workload.starting = journal.catalog.configuration.pods_ready is not None
    waits_for_release = running is not None and _needs_time_to_stop(workload)
    if waits_for_release or not all_ready(variant):
        journal.record(workload, EventType.QUOTA_RESERVED, Reason.QUOTA_RESERVED, variant)
    else:
        journal.grants_without_event.add(variant.reservation)


def evict(
    journal: Journal, workload: Workload, variant: Variant, eviction: Eviction, *, stopped_at: datetime | None = None
) -> None:
    """Makes a holder give up its quota: at once, or after its grace period if it is admitted and has one.

    `stopped_at` says that the work has stopped already, so there is nothing to wait for. It is charged up to then.
    """
    if variant.state is State.QUOTA_RESERVED:
        release_reservation(journal, workload, variant, eviction)
        return
    if variant.state is State.ADMITTED:
        if workload.run.ending is None and eviction.reason is not Reason.POD_FAILED:
            workload.evictions += 1
        workload.reason, workload.message = eviction.reason, eviction.message
        workload.run.was_preempted_at_once = eviction.reason in PREEMPTIONS and _has_only_just_begun(journal, workload)
        time_is_up = workload.run.must_end_by
        workload.run.ready_by = workload.run.must_end_by = workload.run.protected_until = None
        workload.run.failing_nodes = {}
        workload.run.eviction = eviction
        if _needs_time_to_stop(workload) and stopped_at is None:
            workload.run.eviction = start_grace_period(journal, workload, eviction, time_is_up)
            variant.move_to(State.EVICTING)
            journal.wake(workload.cluster_queue, Reason.LINE_CHANGED)  # Heads count on the quota that it will release.
            event = journal.record(workload, EventType.EVICTING, eviction.reason, variant, eviction.message)
            event.preemptor = eviction.preemptor
            return
    elif stopped_at is None:
        return
    release_admission(journal, workload, variant, stopped_at or journal.now)


def _has_only_just_begun(journal: Journal, workload: Workload) -> bool:
    """An attempt that is evicted at the very time of its admission has not begun, and loses nothing."""
    assert workload.admitted_at is not None
    return workload.admitted_at < journal.now < workload.admitted_at + BRIEF_RUN


def _needs_time_to_stop(workload: Workload) -> bool:
    """Even without a grace period, a pod has stopped only when its agent or its bridge says so."""
    if workload.runs_in_kubernetes:
        return workload.awaits_bridge
    return workload.grace_seconds > 0 or workload.runs_on_agents


def evict_all(journal: Journal, workload: Workload, eviction: Eviction, *, stopped_at: datetime | None = None) -> None:
    # Reservations go first, so that Finished is the workload's last event.
    for variant in sorted(workload.variants, key=lambda each: each.state is not State.QUOTA_RESERVED):
        if variant.holds_quota:
            evict(journal, workload, variant, eviction, stopped_at=stopped_at)


def deactivate_and_evict(
    journal: Journal, workload: Workload, eviction: Eviction, *, stopped_at: datetime | None = None
) -> None:
    if workload.active and workload.run.ending is None:
        workload.active = False
        workload.run.requeue_at = None
        journal.wake(workload.cluster_queue, Reason.DEACTIVATED)
        journal.record(workload, EventType.DEACTIVATED, eviction.reason, message=eviction.message)
        workload.reason, workload.message = eviction.reason, eviction.message
    evict_all(journal, workload, eviction, stopped_at=stopped_at)


def release_reservation(
    journal: Journal, workload: Workload, variant: Variant, eviction: Eviction, keep_checks: Collection[str] = ()
) -> None:
    """Releases the quota of a variant that has not been admitted."""
    event = journal.record(workload, EventType.QUOTA_RELEASED, eviction.reason, variant, eviction.message)
    event.preemptor = eviction.preemptor
    _free(journal, workload, variant, eviction, journal.now, keep_checks)
    if workload.active and not any(each.holds_quota for each in workload.variants):
        workload.reason, workload.message = eviction.reason, eviction.message


def release_admission(journal: Journal, workload: Workload, variant: Variant, stopped_at: datetime) -> None:
    """Ends the attempt and releases its quota, once the work has stopped or its grace period is over."""
    run = workload.run
    assert run.eviction is not None and workload.admitted_at is not None
    eviction, run.eviction = run.eviction, None
    if run.ending is None:
        event = journal.record(workload, EventType.EVICTED, eviction.reason, variant, eviction.message)
        event.preemptor = eviction.preemptor
        event.exit_code = run.exit_code if eviction.reason is Reason.RETRYING else None
    else:
        record_finish(journal, workload, variant)
    run.execution_seconds += max(0.0, (stopped_at - workload.admitted_at).total_seconds())
    run.claimed, run.runner, run.ready, run.old_limit_until = False, None, False, None
    run.job = None
    if run.ending is None and workload.attempt == 1:
        run.first_admitted_at = workload.admitted_at
    race = journal.catalog.queue(workload.cluster_queue).race
    if not (race and race.keeps_flavor):
        workload.pinned_variant = workload.pinned_flavor = None
    _free(journal, workload, variant, eviction, stopped_at)
    if run.reclaimable_pods and run.ending is None and workload.pod_sets[0].dispatch_namespace:
        # Its next attempt is a new Job, which needs all its pods again.
        given_back, run.reclaimable_pods = run.reclaimable_pods, {}
        workload.pod_sets = tuple(replace(it, count=it.count + given_back.get(it.name, 0)) for it in workload.pod_sets)


def record_finish(journal: Journal, workload: Workload, variant: Variant | None) -> None:
    workload.outcome = workload.run.ending
    reason, message = how_it_finished(workload)
    event = journal.record(workload, EventType.FINISHED, reason, variant, message)
    event.outcome, event.exit_code = workload.outcome, workload.run.exit_code


def how_it_finished(workload: Workload) -> tuple[Reason, str | None]:
    pods = workload.run.pods
    if workload.run.cancelled_because:
        return Reason.DEPENDENCY_NOT_MET, workload.run.cancelled_because
    if pods and pods.failure and workload.outcome is Outcome.FAILED:
        return pods.failure.reason, pods.failure.message
    return Reason.FINISHED, workload.run.job_message


def release_quota(journal: Journal, workload: Workload, past: PastHolding, reason: Reason) -> None:
    """Tells the next pass, the ledger and the budgets that this quota is no longer held."""
    catalog, wakeup = journal.catalog, journal.wake(workload.cluster_queue, reason)
    add_amounts(wakeup.released, past.usage)
    if catalog.queue(workload.cluster_queue).by_usage:
        add_amounts(wakeup.released_by.setdefault(workload.local_queue, {}), past.usage)
    journal.past_holdings.append(past)
    for budget in catalog.budgets_of(workload.cluster_queue, workload.namespace):
        charge = BudgetCharge(budget.name, past.usage, past.hold_seconds, past.admitted_at, past.ended_at)
        charge_budget(journal, charge, already_woken=workload.cluster_queue)


def charge_budget(journal: Journal, charge: BudgetCharge, already_woken: str | None = None) -> None:
    """Records the charge, and wakes the queues under the budget, whose balance may have risen."""
    journal.charges.append(charge)
    budget = journal.catalog.budgets[charge.budget]
    if any(limit.part_of(charge.usage) for limit in budget.limits):
        for queue in sorted(journal.catalog.queues_under(budget) - {already_woken}):
            journal.wake(queue, Reason.BUDGET_SETTLED)


def vacate(journal: Journal, workload: Workload, assignment: Assignment) -> None:
    """Releases the room that these pods have on nodes. The caller must wake their queue."""
    if loads := loads_of(workload.pod_sets, assignment):
        journal.moved.add(workload.id)
        add_loads(journal.vacated, loads)
        for node in _out_of_place(journal.catalog, workload, assignment):
            # The released quota names a flavor, which no longer tells who could use this room.
            for queue in filter(None, (workload.cluster_queue, journal.catalog.queue_to_wake_for(node))):
                journal.wake(queue, Reason.NODE_RECOVERED)


def _out_of_place(catalog: Catalog, workload: Workload, assignment: Assignment) -> Iterator[str]:
    """Yields the nodes that have left the pods' flavors, or their scheduling group, since they were placed."""
    group = catalog.scheduling_group_of(workload.cluster_queue)
    for held in assignment.values():
        for node in held.nodes:
            if catalog.queue_to_wake_for(node) and (
                catalog.group_of_node(node) != group or catalog.flavors_of_node(node).isdisjoint(held.flavors.values())
            ):
                yield node


def _free(
    journal: Journal,
    workload: Workload,
    variant: Variant,
    eviction: Eviction,
    ended_at: datetime,
    keep_checks: Collection[str] = (),
) -> None:
    assert variant.reservation is not None
    vacate(journal, workload, variant.assignment)
    # Work that succeeds in its grace period has lost nothing, whatever had told it to stop.
    cause = Eviction(Reason.FINISHED) if workload.outcome == Outcome.SUCCEEDED else eviction
    release_quota(journal, workload, past_holding(workload, variant, variant.usage, cause, ended_at), eviction.reason)
    if ready := tuple(name for name, check in variant.checks.items() if check.state is CheckState.READY):
        variant.receipt = Receipt(variant.reservation, ready)
    drop_checks(journal, workload, variant, eviction.reason, keep_checks)
    variant.move_to(State.PENDING)
    variant.reservation = variant.reserved_at = variant.hold_seconds = variant.ends_by = None
    variant.assignment, variant.usage, variant.preempted, variant.checkpointed_at = {}, {}, False, None
