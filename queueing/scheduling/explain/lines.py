"""Explains the lines of a whole scheduling group on one snapshot, with one workload standing for each shape."""

from datetime import datetime
from typing import NamedTuple

from queueing.model.access import SERVICE
from queueing.model.states import State
from queueing.model.visibility import Visibility
from queueing.model.workload import Workload
from queueing.scheduling.explain.blockers import Blocker, Explanation
from queueing.scheduling.explain.summary import Precedence, leading
from queueing.scheduling.explain.workload import explain_in, state_for
from queueing.scheduling.snapshot import Snapshot

_FROM_THE_CONFIGURATION = frozenset(
    {
        "ClusterQueueStopped",
        "LocalQueueStopped",
        "NamespaceNotSelected",
        "FlavorNotFound",
        "TopologyNotFound",
        "AdmissionCheckNotFound",
        "CohortCycle",
    }
)
"""The view works these out when it is read, so they end the moment that the configuration is mended."""


class LineReason(NamedTuple):
    subject: int
    """A shape, or the id of a workload."""
    is_shape: bool
    cluster_queue: str
    precedence: Precedence
    reason: str | None
    """None for a workload that has yet to be explained, and for which its shape cannot speak."""
    message: str | None


class _WithoutHolders(Visibility):
    """No message names the queues and workloads that use a quota, and to list them would be most of the cost."""

    def sees(self, kind: str, name: str, namespace: str = "") -> bool:
        return kind != "ClusterQueue"


class LineExplainer:
    def __init__(self, snapshot: Snapshot, now: datetime) -> None:
        self._snapshot = snapshot
        self._state = state = state_for(snapshot, now)
        self._visibility = _WithoutHolders(snapshot.catalog, SERVICE)
        found = [*(each.workload for each in state.heads().values()), *snapshot.workloads]
        self.exceptions = {each.id: each for each in found if each.state is State.PENDING}
        """The workloads that differ from the rest of their shape: heads, and those with a claim or a reservation."""
        self.whole_lines: dict[str, Blocker] = {}
        """By ClusterQueue, a blocker that has been found to hold for all its line but the exceptions."""

    @property
    def is_lasting(self) -> bool:
        """Whether its reasons hold until the group's next pass, or a change of the configuration or of a node.

        If not, they may depend on the time, on heartbeats, or on what other groups spend of a budget.
        """
        queues = map(self._snapshot.catalog.queue, self._state.group.forest.queues)
        return not self._snapshot.workloads and not any(
            each.is_timed or each.by_usage or each.preemption.minimum_runtime_seconds for each in queues
        )

    def of_exception(self, workload: Workload) -> LineReason:
        found = self._explain(workload)
        precedence, blocker = leading(found.blockers, found.hopeless)
        return LineReason(workload.id, False, workload.cluster_queue, precedence, blocker.reason, blocker.message)

    def of_shapes(self, workload: Workload) -> list[LineReason]:
        """Each variant gets a reason of its own, since others of its shape may race with other variants."""
        found, queue, reasons = self._explain(workload), workload.cluster_queue, []
        is_strict = self._snapshot.catalog.queue(queue).strict_fifo
        for each in found.blockers:
            if each.reason in ("AdmissionBlocked", "BehindPreemptor") or (is_strict and each.reason == "BehindInLine"):
                self.whole_lines.setdefault(queue, each)
        for variant in workload.variants:
            if variant.shape is not None:
                own = [each for each in found.blockers if each.variant in (None, variant.name)]
                precedence, blocker = leading(own, found.hopeless)
                reasons.append(LineReason(variant.shape, True, queue, precedence, blocker.reason, blocker.message))
        return reasons

    def _explain(self, workload: Workload) -> Explanation:
        found = explain_in(self._state, workload, self._visibility)
        blockers = [each for each in found.blockers if each.reason not in _FROM_THE_CONFIGURATION]
        return Explanation(blockers, found.hopeless)


def unexplained(workload: Workload) -> LineReason:
    return LineReason(workload.id, False, workload.cluster_queue, Precedence.NOTHING, None, None)
