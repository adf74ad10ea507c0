"""Tracks failing nodes under a running workload. Pods move only after they have stopped, so that none runs twice."""

from collections.abc import Mapping

from msgspec.structs import replace

from queueing.model.errors import Conflict
from queueing.model.events import EventType
from queueing.model.lifecycle.concurrent_admission import reconcile
from queueing.model.lifecycle.fencing import Fence, refuse_other_runners
from queueing.model.lifecycle.grace import stopped_unheard_by
from queueing.model.lifecycle.journal import Journal
from queueing.model.lifecycle.quota import vacate
from queueing.model.states import Reason, State
from queueing.model.workload import Eviction, NodeFailure, PodSetAssignment, Workload


def note_node_failures(journal: Journal, workload: Workload, found: Mapping[str, NodeFailure]) -> None:
    """Replaces the known failures with `found`. A known one keeps its deadline, unless the new one is earlier."""
    known, failing = workload.run.failing_nodes, {}
    for node, failure in found.items():
        if before := known.get(node):
            stopped = before.stopped or failure.stopped
            stops_at = None if stopped else min(filter(None, (before.stops_at, failure.stops_at)), default=None)
            # A node that has only a NoSchedule taint left stops nothing.
            failure = replace(failure, stopped=stopped, stops_at=stops_at if failure.stops_at else None)
        if before and before.stops_at:
            failure = replace(failure, unheard_until=before.unheard_until if failure.stops_at else None)
        elif failure.stops_at and not workload.runs_on_agents:
            unheard_until = stopped_unheard_by(journal, workload, workload.grace_seconds)
            failure = replace(failure, unheard_until=unheard_until and max(unheard_until, failure.stops_at))
        if before is None or before.reason is not failure.reason:
            journal.record(workload, EventType.NODE_FAILING, failure.reason, workload.running).node = node
        failing[node] = failure
    for node in sorted(known.keys() - found.keys()):
        if known[node].stopped:
            failing[node] = known[node]  # Its pods have stopped, and must start again there or elsewhere.
        else:
            journal.record(workload, EventType.UPDATED, Reason.NODE_RECOVERED, workload.running).node = node
    if failing != known:
        journal.touch(workload)
        journal.tell_agents(workload)
        workload.run.failing_nodes = failing


def note_node_failures_heard(journal: Journal, workload: Workload) -> bool:
    """Starts the grace period on failing nodes that the runner has just heard of. Returns whether there were any."""
    heard = {
        node: replace(each, stops_at=max(each.stops_at, journal.after(workload.grace_seconds)), unheard_until=None)
        for node, each in workload.run.failing_nodes.items()
        if each.unheard_until and each.stops_at
    }
    if heard:
        journal.touch(workload)
        workload.run.failing_nodes |= heard
    return bool(heard)


def count_as_stopped(journal: Journal, workload: Workload, node: str) -> None:
    """Marks the pods on the node as stopped, and requests the pass that places them again."""
    journal.touch(workload)
    workload.run.failing_nodes[node] = replace(
        workload.run.failing_nodes[node], stopped=True, stops_at=None, unheard_until=None
    )
    journal.wake(workload.cluster_queue, Reason.NODE_FAILED).nodes.add(node)


def blame_node(workload: Workload, eviction: Eviction) -> None:
    """Turns a pod's failure into an eviction, because a pod fails when its peer's machine dies."""
    run = workload.run
    if run.pods and run.eviction and run.eviction.reason is Reason.POD_FAILED and run.ending is None:
        run.pods.failure = None
        run.eviction = replace(run.eviction, reason=eviction.reason, message=eviction.message)
        workload.reason, workload.message = eviction.reason, eviction.message
        workload.evictions += 1


def report_stopped(journal: Journal, workload: Workload, fence: Fence, node: str) -> None:
    """Handles the runner's report that its pods on a failing node have stopped."""
    refuse_other_runners(workload)
    fence.check(workload)
    running = fence.live(workload)
    if running.state is State.EVICTING or not any(node in each.nodes for each in running.assignment.values()):
        return  # The pods have been moved or evicted already, perhaps after an earlier report.
    if node not in workload.run.failing_nodes:
        raise Conflict(
            f"{workload}: node {node} is not known to be failing; start the pods there again, or requeue the workload",
            field="node",
        )
    if not workload.run.failing_nodes[node].stopped:
        count_as_stopped(journal, workload, node)
        reconcile(journal, workload)


def move_pods(journal: Journal, workload: Workload, node: str, moved: Mapping[str, PodSetAssignment]) -> None:
    """Gives the pod sets that leave the node their new assignments. This grants room, so only a pass may call it."""
    running = workload.running
    assert running is not None
    left = {name: PodSetAssignment(0, {}, {node: running.assignment[name].nodes[node]}) for name in moved}
    vacate(journal, workload, left)
    journal.wake(workload.cluster_queue, Reason.NODE_FAILED)
    running.assignment = running.assignment | dict(moved)
    del workload.run.failing_nodes[node]
    journal.record(workload, EventType.REPLACED, Reason.NODE_FAILED, running).node = node
