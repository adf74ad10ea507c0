"""Tracks the nodes that an attempt's work was started on, and which of them it must leave. It does no I/O."""

import threading
from collections.abc import Callable, Collection
from datetime import datetime
from math import inf
from typing import NamedTuple

from queueing.schemas import Admission

NODE_FAILED = "NodeFailed"
"""The reason that is given if pods were replaced without a warning, as those of a deleted node are."""


class Failure(NamedTuple):
    reason: str
    deadline: float
    """By when the work there must be gone, on this machine's clock."""


class PlacementTracker:
    def __init__(self, admission: Admission) -> None:
        self.admission = admission
        """The admission that the work was started with. The service may have moved pods since."""
        self.failed: dict[str, Failure] = {}
        """A node stays here even if it recovers, because the work there may have been stopped by then."""
        self._adopted_at = -inf
        self._lock = threading.Lock()

    @property
    def deadline(self) -> float:
        return min((each.deadline for each in self.failed.values()), default=inf)

    def observe(self, latest: Admission, sent: float, deadline_for: Callable[[datetime | None], float]) -> None:
        with self._lock:
            # Answers overtake each other, and an old one would look like a move back.
            if sent >= self._adopted_at:
                found = {node: Failure(NODE_FAILED, deadline_for(None)) for node in self._lost(latest)}
                for node, each in latest.failing_nodes.items():
                    # A NoSchedule taint has no deadline, and stops nothing.
                    if each.stops_at is not None or each.reason != "NodeTainted":
                        found[node] = Failure(each.reason, deadline_for(each.stops_at))
                self.failed = found | self.failed

    def move_end(self, latest: Admission) -> None:
        """Takes up the time limit, which an edit may have changed."""
        with self._lock:
            if latest.ends_at != self.admission.ends_at:
                self.admission = Admission.of(self.admission | {"endsAt": latest["endsAt"]})

    def adopt(self, latest: Admission, stopped: Collection[str], now: float) -> None:
        """Takes up a new placement. The work on the `stopped` nodes is gone, and starts again where that says."""
        with self._lock:
            self.admission, self._adopted_at = latest, now
            self.failed = {node: each for node, each in self.failed.items() if node not in stopped}

    def _lost(self, latest: Admission) -> list[str]:
        lost = []
        pod_sets = latest.pod_sets
        for name, ours in self.admission.pod_sets.items():
            # A pod set that has been given back whole has no nodes.
            if placed := pod_sets[name].nodes:
                lost += [node for node, pods in ours.nodes.items() if placed.get(node, 0) < pods]
        return lost
