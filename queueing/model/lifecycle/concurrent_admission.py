"""Concurrent admission: a workload's variants race, the first that is ready is admitted, and the workload is pinned.

Under HoldFirstAdmission, a check's Ready report takes these steps:

1. The route `report_check` in api/routes/lifecycle.py receives it.
2. `service.workloads.changes` calls `records.try_lock`, which takes the workload's row lock
   (`store.locks.try_lock_workloads`), and then reads it.
3. `check_reports.report` records the verdict, and calls `reconcile` below.
4. `_resolve_race` admits the first ready variant, pins the workload to it, and releases the other variants.

`reconcile` is the only way to Admitted, and its result is stored only under that lock. So of two Ready reports at
once, the second sees the pin that the first has set, and is refused.
"""

from queueing.model.config.bridges import bridge_for, why_not_started
from queueing.model.config.rules import ClusterQueue
from queueing.model.events import EventType
from queueing.model.lifecycle.journal import Journal
from queueing.model.lifecycle.machines import will_get_nodes
from queueing.model.lifecycle.maintenance import leave_windows
from queueing.model.lifecycle.new_admissions import note_admission, take_back
from queueing.model.lifecycle.quota import (
    deactivate_and_evict,
    evict,
    how_it_finished,
    record_finish,
    release_reservation,
)
from queueing.model.lifecycle.required_checks import align_checks, all_ready
from queueing.model.lifecycle.status import add_check_deadlines, competing, is_at_cap, update_status
from queueing.model.lifecycle.variants import align_variants, drop_removed_variants
from queueing.model.pods import Place, Pods
from queueing.model.states import CheckState, Reason, State
from queueing.model.workload import Eviction, Variant, Workload


def reconcile(journal: Journal, workload: Workload) -> None:
    """Brings the workload into line with its quota, its checks and the configuration.

    Every transition ends with it, unless `join_race` stands in for it.
    """
    if workload.state is State.FINISHED:
        return
    queue = journal.catalog.queue(workload.cluster_queue)
    if workload.layout != queue.layout:
        align_variants(journal, workload, queue)
    _obey_stop_policies(journal, workload, queue)
    if journal.catalog.windows:
        leave_windows(journal, workload)
    limit = workload.terms.maximum_execution_time_seconds
    if limit and workload.run.execution_seconds >= limit and workload.running is None:
        run_out_of_time(journal, workload)  # It reached its time limit during the grace period.
    if _reserved(workload):
        _resolve_race(journal, workload, queue)
    if queue.race is not None:
        drop_removed_variants(journal, workload, queue)
        workload.run.revision = journal.catalog.revision
    if workload.run.ending is not None and workload.running is None:
        _mark_finished(journal, workload)
    update_status(journal, workload, queue)


def catch_up(journal: Journal, workload: Workload) -> None:
    """Reconciles a workload that has just been read, unless neither the configuration nor the time can affect it."""
    if is_behind(journal, workload):
        reconcile(journal, workload)


def is_behind(journal: Journal, workload: Workload) -> bool:
    """Whether the configuration or the time may have affected the workload since it was reconciled."""
    is_due = workload.due_at is not None and workload.due_at <= journal.now
    return is_due or workload.run.revision != journal.catalog.revision


def join_race(workload: Workload, variant: Variant, queue: ClusterQueue) -> bool:
    """Stands in for `reconcile` when a new reservation only waits for its checks, and affects no other variant.

    The workload must have been reconciled in this journal or not be behind, and have had no other change since.
    Returns False, and changes nothing, if `reconcile` is needed after all.
    """
    if workload.state is State.PENDING or variant.preempted or all_ready(variant) or is_at_cap(workload, queue):
        return False
    if queue.windows or (workload.runs_on_agents and not will_get_nodes(variant, queue)):
        return False
    variant.priority = workload.priority  # Ageing must not protect a holder from preemption.
    add_check_deadlines(workload, variant, queue)
    return True


def _resolve_race(journal: Journal, workload: Workload, queue: ClusterQueue) -> None:
    _release_losers(journal, workload, queue)
    if workload.run.revision != journal.catalog.revision:  # Otherwise each got its checks when it was reserved.
        for variant in _reserved(workload):
            align_checks(journal, workload, variant, queue)
    if workload.runs_on_agents or workload.runs_in_kubernetes:
        _release_stranded(journal, workload, queue)
    winner = next(filter(all_ready, _reserved(workload)), None)
    if winner is None or queue.inactive is not None:
        return
    # A variant that is taken back is released below, with the other losers.
    if (running := workload.running) and not take_back(journal, workload, running):
        evict(journal, workload, running, Eviction(Reason.MIGRATED, f"moving to {winner.name}"))
        if running.holds_quota:
            return  # The winner stays reserved, so that the workload never runs twice at once.
    note_admission(journal, workload, winner)
    if queue.race is not None and queue.race.holds_first_admission:
        _pin(workload, winner, queue.race.keeps_flavor)
    _admit(journal, workload, winner, queue)
    _release_losers(journal, workload, queue)


def _release_stranded(journal: Journal, workload: Workload, queue: ClusterQueue) -> None:
    """Releases the reservations on which nobody would run the workload."""
    for variant in _reserved(workload):
        if workload.runs_on_agents and not will_get_nodes(variant, queue):
            eviction = Eviction(Reason.RECONFIGURED, "no check provisions its machines any more")
            release_reservation(journal, workload, variant, eviction)
        elif workload.runs_in_kubernetes and (why := why_not_started(journal.catalog, workload, variant)):
            release_reservation(journal, workload, variant, Eviction(Reason.RECONFIGURED, why))


def _pin(workload: Workload, variant: Variant, keep_flavor: bool) -> None:
    if workload.pinned_variant is not None:
        return
    held = tuple(dict.fromkeys(flavor for each in variant.assignment.values() for flavor in each.flavors.values()))
    workload.pinned_variant, workload.pinned_flavor = variant.name, variant.flavor or next(iter(held), None)
    if keep_flavor and held:
        variant.flavors = held  # A variant of several flavors must come back to those that have its checkpoints.


def _admit(journal: Journal, workload: Workload, variant: Variant, queue: ClusterQueue) -> None:
    """`new_admissions.take_back` must undo all that this sets."""
    variant.move_to(State.ADMITTED)
    workload.attempt += 1
    workload.admitted_at = journal.now
    workload.reason, workload.message = Reason.ADMITTED, None
    if limit := workload.terms.maximum_execution_time_seconds:
        workload.run.must_end_by = journal.after(limit - workload.run.execution_seconds)
    if minimum := queue.preemption.minimum_runtime_seconds:
        workload.run.protected_until = journal.after(minimum)
    pods_ready = journal.catalog.configuration.pods_ready
    workload.starting = pods_ready is not None
    workload.run.ready_by = journal.after(pods_ready.timeout_seconds) if pods_ready else None
    if workload.runs_on_agents:
        _give_to_agents(workload, variant)
    elif workload.runs_in_kubernetes:
        workload.run.bridge, workload.run.job_message = bridge_for(journal.catalog, workload, variant), None
    journal.renew_lease(workload)
    event = journal.record(workload, EventType.ADMITTED, Reason.ADMITTED, variant)
    if workload.attempt == 1:
        workload.run.first_queued_at = workload.run.queued_at
        event.wait_seconds = max(0.0, (journal.now - workload.queued_at).total_seconds())
        event.max_parallel = workload.terms.max_parallel


def _give_to_agents(workload: Workload, variant: Variant) -> None:
    """The attempt counts as claimed at once, because an agent may start a pod as soon as it reads of it."""
    places = tuple(
        Place(pod_set.name, node)
        for pod_set in workload.pod_sets
        for node, count in sorted(variant.assignment[pod_set.name].nodes.items())
        for _ in range(count)
    )
    run = workload.run
    run.pods, run.claimed, run.lost, run.exit_code = Pods(places), True, None, None


def _release_losers(journal: Journal, workload: Workload, queue: ClusterQueue) -> None:
    running = workload.running
    if running is None or running.state is State.EVICTING or not (reserved := _reserved(workload)):
        return
    in_the_race = competing(workload, queue, journal.now)
    for variant in reserved:
        if variant.name not in in_the_race:
            release_reservation(journal, workload, variant, Eviction(Reason.LOST_RACE, f"{running.name} was admitted"))


def run_out_of_time(journal: Journal, workload: Workload) -> None:
    message = f"it ran for its limit of {workload.terms.maximum_execution_time_seconds} s"
    deactivate_and_evict(journal, workload, Eviction(Reason.MAXIMUM_EXECUTION_TIME_EXCEEDED, message))


def _reserved(workload: Workload) -> list[Variant]:
    return [variant for variant in workload.variants if variant.state is State.QUOTA_RESERVED]


def _obey_stop_policies(journal: Journal, workload: Workload, queue: ClusterQueue) -> None:
    local = journal.catalog.local_queue(workload.namespace, workload.queue)
    if queue.stop_policy == "None" and (local is None or local.stop_policy == "None"):
        return
    for policy, reason in (
        (queue.stop_policy, Reason.CLUSTER_QUEUE_STOPPED),
        (local.stop_policy if local else "None", Reason.LOCAL_QUEUE_STOPPED),
    ):
        if policy == "None":
            continue
        eviction = Eviction(reason, f"stopPolicy is {policy}")
        for variant in _reserved(workload):
            release_reservation(journal, workload, variant, eviction, _checks_to_keep(variant, queue))
        if policy == "HoldAndDrain" and (running := workload.running):
            evict(journal, workload, running, eviction)


def _checks_to_keep(variant: Variant, queue: ClusterQueue) -> set[str]:
    """Returns the Ready checks that stay Ready when a stopped queue releases the reservation."""
    # A webhook or a provisioner gives its capacity back, so its Ready no longer stands.
    ready = {name for name, check in variant.checks.items() if check.state is CheckState.READY and not check.called}
    return ready.intersection(rule.name for rule in queue.checks if rule.on_flavors is None and not rule.provisions)


def _mark_finished(journal: Journal, workload: Workload) -> None:
    if workload.outcome is None:  # Otherwise `release_admission` has recorded the event.
        record_finish(journal, workload, None)
    workload.finished_at = journal.now
    workload.reason, workload.message = how_it_finished(workload)
    workload.pinned_variant = workload.pinned_flavor = None
    journal.wake(workload.cluster_queue, Reason.FINISHED)
    if workload.run.deleting:
        erase(journal, workload)


def erase(journal: Journal, workload: Workload) -> None:
    journal.record(workload, EventType.DELETED, Reason.DELETED)
    journal.deleted.add(workload.id)
