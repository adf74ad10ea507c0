"""A node in trouble under a running workload. Its pods there move only once they have stopped, never to run twice."""

from collections.abc import Mapping

from msgspec.structs import replace

from queueing.model.errors import Conflict
from queueing.model.events import EventType
from queueing.model.lifecycle.concurrent_admission import reconcile
from queueing.model.lifecycle.fencing import Fence
from queueing.model.lifecycle.grace import stopped_unheard_by
from queueing.model.lifecycle.journal import Journal
from queueing.model.lifecycle.quota import vacate
from queueing.model.states import Reason, State
from queueing.model.workload import NodeFailure, PodSetAssignment, Workload


def note_node_failures(journal: Journal, workload: Workload, found: Mapping[str, NodeFailure]) -> None:
    """`found` is all that is wrong now. Trouble that was known keeps its deadline, unless the new one is earlier."""
    known, ailing = workload.run.failing_nodes, {}
    for node, ailment in found.items():
        if before := known.get(node):
            stopped = before.stopped or ailment.stopped
            stops_at = None if stopped else min(filter(None, (before.stops_at, ailment.stops_at)), default=None)
            # A node that has only a NoSchedule taint left stops nothing.
            ailment = replace(ailment, stopped=stopped, stops_at=stops_at if ailment.stops_at else None)
        if before and before.stops_at:
            ailment = replace(ailment, unheard_until=before.unheard_until if ailment.stops_at else None)
        elif ailment.stops_at:
            unheard_until = stopped_unheard_by(journal, workload, workload.grace_seconds)
            ailment = replace(ailment, unheard_until=unheard_until and max(unheard_until, ailment.stops_at))
        if before is None or before.reason is not ailment.reason:
            journal.record(workload, EventType.NODE_FAILING, ailment.reason, workload.running).node = node
        ailing[node] = ailment
    for node in sorted(known.keys() - found.keys()):
        if known[node].stopped:
            ailing[node] = known[node]  # Too late: those pods need a new start, there or elsewhere.
        else:
            journal.record(workload, EventType.UPDATED, Reason.NODE_RECOVERED, workload.running).node = node
    if ailing != known:
        journal.touch(workload)
        workload.run.failing_nodes = ailing


def note_node_failures_heard(journal: Journal, workload: Workload) -> bool:
    """Gives a runner that has just heard of failing nodes its grace period. Returns whether any was news."""
    news = {
        node: replace(each, stops_at=max(each.stops_at, journal.after(workload.grace_seconds)), unheard_until=None)
        for node, each in workload.run.failing_nodes.items()
        if each.unheard_until and each.stops_at
    }
    if news:
        journal.touch(workload)
        workload.run.failing_nodes |= news
    return bool(news)


def count_as_stopped(journal: Journal, workload: Workload, node: str) -> None:
    journal.touch(workload)
    workload.run.failing_nodes[node] = replace(
        workload.run.failing_nodes[node], stopped=True, stops_at=None, unheard_until=None
    )
    journal.wake(workload.cluster_queue, Reason.NODE_FAILED).nodes.add(node)


def report_stopped(journal: Journal, workload: Workload, fence: Fence, node: str) -> None:
    """The runner says that its pods on a failing node have stopped."""
    fence.check(workload)
    running = fence.live(workload)
    if running.state is State.EVICTING or not any(node in each.nodes for each in running.assignment.values()):
        return  # They have been seen to, perhaps after an earlier report.
    if node not in workload.run.failing_nodes:
        raise Conflict(
            f"{workload}: node {node} is not known to be failing; start the pods there again, or requeue the workload",
            field="node",
        )
    if not workload.run.failing_nodes[node].stopped:
        count_as_stopped(journal, workload, node)
        reconcile(journal, workload)


def move_pods(journal: Journal, workload: Workload, node: str, moved: Mapping[str, PodSetAssignment]) -> None:
    """`moved` has the new assignments of the pod sets that left the node. Only a pass may, as this grants room."""
    running = workload.running
    assert running is not None
    left = {name: PodSetAssignment(0, {}, {node: running.assignment[name].nodes[node]}) for name in moved}
    vacate(journal, workload, left)
    journal.wake(workload.cluster_queue, Reason.NODE_FAILED)
    running.assignment = running.assignment | dict(moved)
    del workload.run.failing_nodes[node]
    journal.record(workload, EventType.REPLACED, Reason.NODE_FAILED, running).node = node
