"""Handles a workload's deadlines: grace period, time limit, waitForPodsReady, check time-outs and lease."""

from datetime import datetime

from queueing.model.lifecycle.check_reports import retry
from queueing.model.lifecycle.concurrent_admission import reconcile, run_out_of_time
from queueing.model.lifecycle.journal import Journal
from queueing.model.lifecycle.late_results import note_lost
from queueing.model.lifecycle.node_failures import blame_node, count_as_stopped
from queueing.model.lifecycle.quota import deactivate_and_evict, evict, release_admission
from queueing.model.states import CheckState, Reason, State
from queueing.model.workload import Eviction, Variant, Workload


def handle_deadlines(journal: Journal, workload: Workload) -> None:
    def passed(deadline: datetime | None) -> bool:
        return deadline is not None and deadline <= journal.now

    run = workload.run
    if running := workload.running:
        held_until = run.eviction.quota_held_until if run.eviction and not workload.awaits_bridge else None
        if held_until and passed(held_until):
            # After an outage this timer is late, and the work was not allowed to run meanwhile.
            note_lost(journal, workload, held_until)
            if run.pods:
                blame_node(workload, Eviction(Reason.NODE_FAILED, f"node {min(run.pods.live_nodes)} did not answer"))
            release_admission(journal, workload, running, held_until)
        elif passed(run.must_end_by):
            run_out_of_time(journal, workload)
        elif passed(run.ready_by):
            _pods_ready_timed_out(journal, workload, running)
    for field in ("protected_until", "wake_at"):
        if passed(getattr(run, field)):
            journal.touch(workload)
            setattr(run, field, None)
            journal.wake(workload.cluster_queue, Reason.TIME_PASSED)
    for node in [node for node, each in run.failing_nodes.items() if passed(each.deadline)]:
        count_as_stopped(journal, workload, node)
    for variant in workload.variants:
        late = [
            name for name, each in variant.checks.items() if each.state is CheckState.PENDING and passed(each.deadline)
        ]
        if late and variant.state is State.QUOTA_RESERVED:
            retry(journal, workload, variant, Eviction(Reason.CHECK_TIMEOUT, f"check {late[0]} did not answer in time"))
    reconcile(journal, workload)


def lease_ended_unheard(workload: Workload, lease_expires_at: datetime | None, now: datetime) -> datetime | None:
    """Returns when the wait for an evicted attempt's silent runner ended, if its lease had expired by then."""
    eviction = workload.run.eviction
    if eviction is None or eviction.unheard_until is None or lease_expires_at is None:
        return None
    held_until = eviction.quota_held_until
    return held_until if held_until is not None and lease_expires_at <= held_until <= now else None


def expire_lease(journal: Journal, workload: Workload, attempt: int, stopped_at: datetime | None = None) -> None:
    if workload.running is None or attempt != workload.attempt:
        return
    seconds, stopped_at = workload.terms.lease_seconds, stopped_at or journal.now
    journal.alive_at.setdefault(workload.id, journal.after(-(seconds or 0)))
    note_lost(journal, workload, stopped_at)
    lose_runner(journal, workload, f"no heartbeat for {seconds} s", stopped_at)


def lose_runner(journal: Journal, workload: Workload, message: str, stopped_at: datetime) -> None:
    """Evicts or deactivates a workload whose runner is gone. There is no grace period, since nobody would use it."""
    eviction = Eviction(Reason.LEASE_EXPIRED, message)
    if workload.terms.on_lease_expiry == "Deactivate":
        deactivate_and_evict(journal, workload, eviction, stopped_at=stopped_at)
    elif running := workload.running:
        evict(journal, workload, running, eviction, stopped_at=stopped_at)
    reconcile(journal, workload)


def _pods_ready_timed_out(journal: Journal, workload: Workload, running: Variant) -> None:
    run, policy = workload.run, journal.catalog.configuration.pods_ready
    journal.touch(workload)
    if policy is None:
        run.ready_by, workload.starting = None, False
        return
    if policy.backoff_limit is not None and run.requeues >= policy.backoff_limit:
        message = f"it did not report ready in time, after {run.requeues} requeues"
        deactivate_and_evict(journal, workload, Eviction(Reason.REQUEUING_LIMIT_EXCEEDED, message))
        return
    run.requeue_at = journal.after(
        min(policy.backoff_base_seconds * 2 ** min(run.requeues, 32), policy.backoff_max_seconds)
    )
    run.requeues += 1
    if policy.requeues_at_back:
        number = journal.draw()
        for variant in workload.variants:
            variant.queue_number = number
    message = f"it did not report ready within {policy.timeout_seconds:g} s"
    evict(journal, workload, running, Eviction(Reason.PODS_READY_TIMEOUT, message))
