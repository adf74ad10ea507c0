"""Handles what a bridge reports about the Jobs in its cluster.

A bridge claims an attempt before it unsuspends the Job. Until then nothing runs, so an eviction frees the quota at
once. Afterwards the Job runs on whatever becomes of its bridge. So no timer frees the quota: only the bridge's report
that the pods are gone does, or an admin's force.
"""

from msgspec import Struct
from msgspec.structs import replace

from queueing.model.config.bridges import why_not_started
from queueing.model.errors import Conflict
from queueing.model.kubernetes import Action, JobRef
from queueing.model.lifecycle import commands
from queueing.model.lifecycle.concurrent_admission import reconcile
from queueing.model.lifecycle.fencing import Fence
from queueing.model.lifecycle.journal import Journal
from queueing.model.lifecycle.quota import evict, release_admission
from queueing.model.lifecycle.runner_reports import mark_ready
from queueing.model.states import Outcome, Reason, State
from queueing.model.workload import Eviction, Workload


class Report(Struct, frozen=True):
    bridge: str
    action: Action
    fence: Fence
    job: JobRef | None = None
    outcome: Outcome | None = None
    message: str | None = None
    reclaimable_pods: dict[str, int] = {}


def take(journal: Journal, workload: Workload, report: Report) -> None:
    """A report about anything but the live attempt, or a gated workload as a whole, raises Conflict."""
    fence, gated_job = report.fence, workload.terms.kubernetes and workload.terms.kubernetes.job
    if workload.bridge != report.bridge:
        raise Conflict(f"{workload} does not belong to bridge {report.bridge}")
    if fence.attempt is None and not (gated_job and report.action in (Action.FINISH, Action.CANCEL, Action.DELETE)):
        raise Conflict(f"{workload}: the report {report.action} must name its attempt", field="attempt")
    fence.check(workload)
    match report.action:
        case Action.CLAIM:
            _claim(journal, workload, report.job)
        case Action.BLOCKED:
            if workload.state is State.ADMITTED:
                journal.touch(workload)
                workload.run.job_message = workload.message = report.message
        case Action.READY:
            mark_ready(journal, workload)
        case Action.RECLAIM:
            commands.reclaim_pods(journal, workload, report.reclaimable_pods, by_bridge=True)
        case Action.REQUEUE:
            evict(journal, workload, fence.live(workload), Eviction(Reason.REQUEUED, report.message))
            reconcile(journal, workload)
        case Action.RELEASE:
            _release(journal, workload, fence)
        case Action.FINISH:
            _finish(journal, workload, report)
        case Action.CANCEL:
            _note_ending(workload, report.message)
            commands.finish(journal, workload, outcome=Outcome.CANCELLED)
        case Action.DELETE:
            commands.delete(journal, workload)


def give_up_unclaimed(journal: Journal, workload: Workload) -> None:
    """Requeues an attempt that its bridge has not claimed and will not start, so that another cluster can have it."""
    running = workload.running
    if running and not workload.run.claimed and (why := why_not_started(journal.catalog, workload, running)):
        evict(journal, workload, running, Eviction(Reason.REQUEUED, why))
        reconcile(journal, workload)


def for_simulation(workload: Workload) -> Workload:
    """Returns it as work that ends with its grace period, since a simulation has no bridge to report that."""
    if not workload.runs_in_kubernetes:
        return workload
    due_at = workload.run.eviction.quota_held_until if workload.run.eviction else workload.due_at
    return replace(workload, terms=replace(workload.terms, kubernetes=None), due_at=due_at)


def _claim(journal: Journal, workload: Workload, job: JobRef | None) -> None:
    run = workload.run
    if workload.state is not State.ADMITTED:
        raise Conflict(f"{workload} has been told to stop, so its Job must not start", field="attempt")
    if job is None or workload.job not in (None, job):
        raise Conflict(f"{workload}: attempt {workload.attempt} belongs to another Job", field="job")
    if not run.claimed:
        journal.touch(workload)
        run.claimed, run.runner, run.job = True, f"bridge {workload.bridge}", job
        run.job_message = workload.message = None
        reconcile(journal, workload)


def _release(journal: Journal, workload: Workload, fence: Fence) -> None:
    if (running := fence.live(workload)).state is not State.EVICTING:
        raise Conflict(f"{workload} was not told to stop; to give up attempt {workload.attempt}, finish or requeue it")
    journal.touch(workload)
    release_admission(journal, workload, running, journal.now)
    reconcile(journal, workload)


def _finish(journal: Journal, workload: Workload, report: Report) -> None:
    outcome = workload.run.ending or report.outcome or Outcome.SUCCEEDED
    if workload.run.claimed and report.fence.attempt is not None and report.job != workload.job:
        raise Conflict(f"{workload}: attempt {workload.attempt} belongs to another Job", field="job")
    _note_ending(workload, report.message)
    if report.fence.attempt is None:
        commands.finish(journal, workload, outcome=outcome)
    else:
        commands.finish_attempt(journal, workload, outcome, None)


def _note_ending(workload: Workload, message: str | None) -> None:
    if workload.run.ending is None:
        workload.run.job_message = message
