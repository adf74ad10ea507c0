"""Turns what agents report about pods into the state of their workload.

An attempt ends when all its pods have. It succeeds if each command exited with 0 by itself, and fails with the first
that did not. If a pod was stopped or lost first, the attempt is evicted, and the workload runs again as a whole.
"""

from datetime import datetime

from msgspec import Struct

from queueing.model.lifecycle.checkpoints import note_checkpoint
from queueing.model.lifecycle.commands import finish_attempt, finish_lost_attempt
from queueing.model.lifecycle.concurrent_admission import reconcile, run_out_of_time
from queueing.model.lifecycle.journal import Journal
from queueing.model.lifecycle.late_results import accepted_end, note_lost
from queueing.model.lifecycle.node_failures import blame_node
from queueing.model.lifecycle.quota import deactivate_and_evict, evict, release_admission
from queueing.model.lifecycle.runner_reports import mark_ready
from queueing.model.pods import Ending, Failure, PodEnd, Pods, Rendezvous
from queueing.model.states import Outcome, Reason, State
from queueing.model.workload import Eviction, Variant, Workload

_REASONS = {Ending.OOM_KILLED: Reason.OOM_KILLED, Ending.START_FAILED: Reason.START_FAILED}
_EARLY_SECONDS = 2
"""An agent counts a time limit from when it sent its request, so it reaches the limit a little before the service."""


class PodReport(Struct, frozen=True):
    """All that has happened to one pod so far. Repeating it changes nothing."""

    attempt: int
    rank: int
    prepared: bool = False
    rendezvous: Rendezvous | None = None
    started: bool = False
    end: PodEnd | None = None
    ended_at: datetime | None = None
    checkpointed_at: datetime | None = None
    """Any pod speaks for the whole attempt, since often one of them saves the state of all."""


def is_placed_on(workload: Workload, node: str, attempt: int, rank: int) -> bool:
    """Whether that is a pod of the latest attempt, and on that node. An agent may report on no other."""
    pods = workload.run.pods
    return bool(pods and attempt == workload.attempt and rank < len(pods.places) and pods.places[rank].node == node)


def report(journal: Journal, workload: Workload, report: PodReport) -> None:
    """The caller has checked `is_placed_on`."""
    pods, rank = workload.run.pods, report.rank
    assert pods is not None
    if (known := pods.ended.get(rank)) and (known.ending is not Ending.LOST or report.end in (None, known)):
        return
    if report.checkpointed_at is not None and workload.running:
        note_checkpoint(journal, workload, report.checkpointed_at)
    if report.end is not None:
        _note_end(journal, workload, pods, rank, report.end)
        if running := workload.running:
            _stop_the_rest(journal, workload, running, pods, rank)
            _end_if_all_have(journal, workload, pods, report.ended_at)
        elif workload.run.lost and workload.run.ending is None and (outcome := _outcome(pods)):
            finish_lost_attempt(journal, workload, outcome, report.ended_at or journal.now)
    elif workload.state is State.ADMITTED:
        _note_progress(journal, workload, pods, report)


def lose_pods(journal: Journal, workload: Workload, node: str, eviction: Eviction) -> None:
    """Ends the attempt's pods on a node that is gone, and stops the others. The pods there must have stopped."""
    pods, running = workload.run.pods, workload.running
    assert pods is not None and running is not None
    journal.tell_agents(workload)
    for rank in list(pods.live_on(node)):
        _note_end(journal, workload, pods, rank, PodEnd(Ending.LOST, message=eviction.message))
    note_lost(journal, workload, journal.now)
    blame_node(workload, eviction)
    _evict_for_loss(journal, workload, running, eviction)
    _end_if_all_have(journal, workload, pods, None)


def _note_progress(journal: Journal, workload: Workload, pods: Pods, report: PodReport) -> None:
    if report.prepared and not pods.may_start and report.rank not in pods.prepared:
        journal.touch(workload)
        pods.prepared.add(report.rank)
        if report.rank == 0:
            pods.rendezvous = report.rendezvous
        if pods.may_start:
            journal.tell_agents(workload)
    if report.started and report.rank not in pods.started:
        journal.touch(workload)
        pods.started.add(report.rank)
        if len(pods.started | pods.ended.keys()) == len(pods.places):
            mark_ready(journal, workload)


def _note_end(journal: Journal, workload: Workload, pods: Pods, rank: int, end: PodEnd) -> None:
    journal.touch(workload)
    pods.ended[rank] = end
    # Once its peers have been told to stop, a pod's failure is probably their doing.
    is_alone = len(pods.places) == 1
    if end.is_failure and pods.failure is None and (is_alone or workload.state is State.ADMITTED):
        place = pods.places[rank]
        subject = "the command" if is_alone else f"pod {rank}"
        message = f"{subject} {end.message or f'exited with {end.exit_code}'} on node {place.node}"
        pods.failure = Failure(_REASONS.get(end.ending, Reason.FINISHED), message, end.exit_code)
    workload.run.exit_code = pods.exit_code if pods.have_ended else None


def _stop_the_rest(journal: Journal, workload: Workload, running: Variant, pods: Pods, rank: int) -> None:
    end, node = pods.ended[rank], pods.places[rank].node
    if running.state is not State.ADMITTED:
        return
    if pods.failure is not None:
        if not pods.have_ended:
            evict(journal, workload, running, Eviction(Reason.POD_FAILED, pods.failure.message))
    elif end.is_result:
        if not pods.have_ended and len(pods.started | pods.ended.keys()) == len(pods.places):
            mark_ready(journal, workload)
    elif workload.run.must_end_by and workload.run.must_end_by <= journal.after(_EARLY_SECONDS):
        run_out_of_time(journal, workload)
    else:
        # An agent that nobody has told to stop a pod does so only at a deadline that it could not renew.
        unrenewed = f"was stopped, since its agent had no answer in time (its lease is {workload.pod_lease_seconds} s)"
        message = f"its pod on node {node} {end.message or unrenewed}"
        # If none of its commands has run, even work that must not run twice may go elsewhere.
        has_not_run = end.ending is Ending.REFUSED and (len(pods.places) == 1 or not pods.may_start)
        (evict if has_not_run else _evict_for_loss)(journal, workload, running, Eviction(Reason.NODE_FAILED, message))


def _evict_for_loss(journal: Journal, workload: Workload, running: Variant, eviction: Eviction) -> None:
    """An instance of a SystemWorkload always waits for its node to come back."""
    if running.state is not State.ADMITTED:
        return
    if workload.terms.on_lease_expiry == "Deactivate" and not workload.terms.system_workload:
        deactivate_and_evict(journal, workload, Eviction(Reason.LEASE_EXPIRED, eviction.message))
    else:
        evict(journal, workload, running, eviction)


def _end_if_all_have(journal: Journal, workload: Workload, pods: Pods, ended_at: datetime | None) -> None:
    if pods.have_ended and (running := workload.running):
        if outcome := workload.run.ending or _outcome(pods):
            finish_attempt(journal, workload, outcome, ended_at)
        else:
            release_admission(journal, workload, running, accepted_end(journal, workload, ended_at))
    reconcile(journal, workload)


def _outcome(pods: Pods) -> Outcome | None:
    """Returns None while the attempt has no result of its own."""
    if not pods.have_ended:
        return None
    if pods.failure is not None:
        return Outcome.FAILED
    return Outcome.SUCCEEDED if all(each.is_result and not each.is_failure for each in pods.ended.values()) else None
