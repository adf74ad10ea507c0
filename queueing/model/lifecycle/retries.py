"""Puts a workload back in line after a failed attempt, for as long as it has retries left."""

from datetime import datetime

from queueing.model.lifecycle.concurrent_admission import reconcile
from queueing.model.lifecycle.journal import Journal
from queueing.model.lifecycle.quota import release_admission, release_reservation
from queueing.model.states import Reason, State
from queueing.model.workload import Eviction, Workload

DEFAULT_BACKOFF_SECONDS = 10


def may_retry(workload: Workload) -> bool:
    """Whether a failure with the workload's present exit code is not its last word."""
    run, terms = workload.run, workload.terms
    if not terms.retries or run.ending is not None:
        return False
    if _was_told_to_stop(workload):
        return True
    is_named = terms.retry_on_exit_codes is None or run.exit_code in terms.retry_on_exit_codes
    return is_named and run.failures < terms.retries


def retry(journal: Journal, workload: Workload, ended_at: datetime) -> None:
    """Ends the live attempt, which has failed. The workload goes to the back of the line, with its whole time limit."""
    run, running = workload.run, workload.running
    assert running is not None
    journal.touch(workload)
    run.failed_attempt = workload.attempt
    if _was_told_to_stop(workload):
        release_admission(journal, workload, running, ended_at)
        reconcile(journal, workload)
        return
    run.failures += 1
    cause = run.pods.failure.message if run.pods and run.pods.failure else f"attempt {workload.attempt} failed"
    eviction = Eviction(Reason.RETRYING, f"{cause}; retry {run.failures} of {workload.terms.retries}")
    for variant in workload.variants:
        if variant.state is State.QUOTA_RESERVED:
            release_reservation(journal, workload, variant, eviction)
    workload.reason, workload.message, run.eviction = eviction.reason, eviction.message, eviction
    run.ready_by = run.must_end_by = run.protected_until = None
    run.failing_nodes = {}
    release_admission(journal, workload, running, ended_at)
    _start_over(journal, workload)


def retry_lost_attempt(journal: Journal, workload: Workload) -> None:
    """Counts the late failure of an attempt that the service had given up. The workload is back in line already."""
    assert workload.run.lost is not None
    journal.touch(workload)
    workload.run.failures += 1
    workload.run.failed_attempt, workload.run.lost = workload.run.lost.attempt, None


def _start_over(journal: Journal, workload: Workload) -> None:
    backoff, number = workload.terms.retry_backoff_seconds, journal.draw()
    workload.run.requeue_at = journal.after(DEFAULT_BACKOFF_SECONDS if backoff is None else backoff)
    workload.run.execution_seconds, workload.run.queue_number = 0, number
    for variant in workload.variants:
        variant.queue_number = number
    reconcile(journal, workload)


def _was_told_to_stop(workload: Workload) -> bool:
    """Work that fails while it is being evicted has most likely failed for that, and so uses up no retry."""
    eviction = workload.run.eviction
    return eviction is not None and eviction.reason is not Reason.POD_FAILED
