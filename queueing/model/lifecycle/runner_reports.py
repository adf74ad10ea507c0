"""Handles what the runner of an attempt reports: heartbeats, readiness, and that its work has stopped."""

from datetime import datetime

from queueing.model.errors import Conflict
from queueing.model.events import EventType
from queueing.model.lifecycle.checkpoints import note_checkpoint
from queueing.model.lifecycle.concurrent_admission import reconcile
from queueing.model.lifecycle.fencing import Fence, refuse_other_runners
from queueing.model.lifecycle.grace import note_heard
from queueing.model.lifecycle.journal import Journal
from queueing.model.lifecycle.late_results import accepted_end, within_outage
from queueing.model.lifecycle.node_failures import note_node_failures_heard
from queueing.model.lifecycle.quota import evict, release_admission
from queueing.model.lifecycle.timers import lose_runner
from queueing.model.states import Reason, State
from queueing.model.workload import Eviction, Workload


def heartbeat(
    journal: Journal,
    workload: Workload,
    fence: Fence,
    stopping: bool | None = None,
    sent_at: datetime | None = None,
    checkpointed_at: datetime | None = None,
) -> None:
    """Renews the lease. The first heartbeat claims the attempt for its runner.

    Steady heartbeats do not change the workload, so they never make a pass stale. One with a new checkpoint does.

    The answer tells the runner of an eviction, and counts as heard. An answer can be lost, so a runner may prevent that
    by saying that it is not `stopping`.
    """
    refuse_other_runners(workload)
    fence.check(workload)
    run = workload.run
    if claims := not run.claimed or (fence.runner is not None and run.runner is None):
        journal.touch(workload)
        run.claimed, run.runner, run.lost = True, fence.runner, None
    heard_of_eviction = stopping is not False and note_heard(journal, workload)
    heard_of_nodes = note_node_failures_heard(journal, workload)
    journal.renew_lease(workload, within_outage(journal, sent_at))
    if checkpointed_at is not None:
        note_checkpoint(journal, workload, checkpointed_at)
    if claims or heard_of_eviction or heard_of_nodes:
        reconcile(journal, workload)


def ready(journal: Journal, workload: Workload, fence: Fence) -> None:
    refuse_other_runners(workload)
    fence.check(workload)
    mark_ready(journal, workload)


def mark_ready(journal: Journal, workload: Workload) -> None:
    if workload.run.ready:
        return
    journal.record(workload, EventType.READY, Reason.READY, workload.running)
    if workload.starting:
        journal.wake(workload.cluster_queue, Reason.READY)
    workload.run.ready, workload.run.ready_by, workload.starting = True, None, False
    reconcile(journal, workload)


def release(journal: Journal, workload: Workload, fence: Fence, ended_at: datetime | None = None) -> None:
    """Releases the quota of an evicted attempt whose work has stopped."""
    refuse_other_runners(workload)
    if _was_released(workload, fence):
        return
    fence.check(workload)
    running = fence.live(workload)
    if running.state is not State.EVICTING:
        raise Conflict(f"{workload} was not told to stop; to give up attempt {workload.attempt}, finish or requeue it")
    journal.touch(workload)
    workload.run.released_attempt = workload.attempt
    release_admission(journal, workload, running, accepted_end(journal, workload, within_outage(journal, ended_at)))
    reconcile(journal, workload)


def requeue(journal: Journal, workload: Workload, fence: Fence, ended_at: datetime | None = None) -> None:
    """Evicts an attempt that has lost its machine. There is no grace period, since nothing is left to stop.

    If agents or a bridge run it, the caller cannot know that, so it is stopped like any other evicted attempt.
    """
    if _was_released(workload, fence):
        return
    fence.check(workload)
    journal.touch(workload)
    workload.run.released_attempt = workload.attempt
    may_run = workload.runs_on_agents or workload.runs_in_kubernetes
    stopped_at = None if may_run else accepted_end(journal, workload, within_outage(journal, ended_at))
    evict(journal, workload, fence.live(workload), Eviction(Reason.REQUEUED), stopped_at=stopped_at)
    reconcile(journal, workload)


def abandon(journal: Journal, workload: Workload, fence: Fence, ended_at: datetime | None = None) -> None:
    """Ends an attempt whose runner and work are gone, as if its lease had expired."""
    refuse_other_runners(workload)
    if workload.state is State.FINISHED:
        fence.check_uid(workload)
        return
    fence.check(workload)
    if workload.running is not None:
        fence.live(workload)
    lose_runner(
        journal, workload, "its runner is gone", accepted_end(journal, workload, within_outage(journal, ended_at))
    )


def _was_released(workload: Workload, fence: Fence) -> bool:
    fence.check_uid(workload)
    return fence.attempt is not None and fence.attempt == workload.run.released_attempt
