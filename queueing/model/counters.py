"""The counters and histograms among the Prometheus metrics, and how events add to them.

They are stored in Postgres, so every process reports the same values and a restart loses nothing.
"""

from bisect import bisect_left
from math import inf
from typing import NamedTuple

from queueing.model.events import EventType
from queueing.model.states import PREEMPTIONS, Reason


class Metric(NamedTuple):
    name: str
    about: str
    labels: tuple[str, ...] = ()
    bounds: tuple[float, ...] = ()
    """The upper bounds of a histogram's buckets. Stored counts refer to them, so a released bound must stay."""


_DURATIONS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)
_ROUND_WAITS = (0.01, 0.05, 0.25, 30, 60, 120, 300, 600, 1800, 3600, 7200, 14400, 43200, 86400, 259200)
_KUEUES_WAITS = (1, *(2.5 * 2**doublings for doublings in range(15)))
_WAITS = tuple(sorted((*_ROUND_WAITS, *_KUEUES_WAITS)))

ADMITTED = Metric("admitted_workloads_total", "Admissions, repeated ones included", ("cluster_queue",))
FINISHED = Metric("finished_workloads_total", "Workloads finished", ("cluster_queue", "outcome"))
EVICTED = Metric("evicted_workloads_total", "Admissions lost", ("cluster_queue", "reason", "underlying_cause"))
RETRIED = Metric("retried_workloads_total", "Failed attempts that were followed by a retry", ("cluster_queue",))
PREEMPTED = Metric(
    "preempted_workloads_total", "Admissions and reservations preempted", ("preempting_cluster_queue", "reason")
)
ADMISSION_WAIT = Metric("admission_wait_time_seconds", "The wait for first admission", ("cluster_queue",), _WAITS)
PASSES = Metric("passes_total", "Passes of the scheduler over a domain", ("result",))
PASS_DURATION = Metric("pass_duration_seconds", "How long a pass took, its commit included", ("result",), _DURATIONS)
WAKEUP_LAG = Metric("wakeup_lag_seconds", "How long a pass's oldest wake-up had waited for it", (), _DURATIONS)
METRICS = (ADMITTED, FINISHED, EVICTED, RETRIED, PREEMPTED, ADMISSION_WAIT, PASSES, PASS_DURATION, WAKEUP_LAG)
PASS_RESULTS = ("ok", "stale", "failed")

# Maps an event's reason to Kueue's labels `reason` and `underlying_cause`. Other reasons are published unchanged.
_KUEUES_EVICTION_LABELS: dict[str, tuple[str, str]] = {
    **dict.fromkeys(PREEMPTIONS, ("Preempted", "")),
    Reason.CHECK_RETRY: ("AdmissionCheck", ""),
    Reason.CHECK_TIMEOUT: ("AdmissionCheck", ""),
    Reason.CHECK_REJECTED: ("Deactivated", "AdmissionCheck"),
    Reason.MAXIMUM_EXECUTION_TIME_EXCEEDED: ("Deactivated", "MaximumExecutionTimeExceeded"),
    Reason.REQUEUING_LIMIT_EXCEEDED: ("Deactivated", "RequeuingLimitExceeded"),
    Reason.PODS_READY_TIMEOUT: ("PodsReadyTimeout", "WaitForStart"),
    Reason.MIGRATED: ("FlavorMigration", ""),
    Reason.NODE_FAILED: ("NodeFailures", ""),
}


def published_labels(metric: Metric, stored: tuple[str, ...]) -> tuple[str, ...]:
    """Returns the labels to publish for stored ones. Only evictions differ, which get Kueue's labels.

    Evictions are stored with the event's reason second. Some rows of release 0.1.0 have a broader reason there, and the
    event's third.
    """
    if metric is not EVICTED:
        return stored
    queue, reason = stored[0], stored[2] or stored[1]
    return queue, *_KUEUES_EVICTION_LABELS.get(reason, (reason, ""))


class Cell(NamedTuple):
    """One bucket of one time series."""

    metric: str
    labels: tuple[str, ...]
    bound: float
    """The bucket's upper bound. A counter has one bucket, without a bound."""


class AlikeEvents(NamedTuple):
    """A number of events that have the same labels and fall into the same bucket."""

    type: str
    cluster_queue: str
    reason: str
    outcome: str | None
    preempting_queue: str | None
    wait_bound: float | None
    events: int
    wait_seconds: float | None


class Counts:
    """Values of counters and histograms in memory: those that were read, or increments that are to be stored."""

    def __init__(self) -> None:
        self.cells: dict[Cell, tuple[int, float]] = {}
        """The number of observations in each bucket, and their sum."""

    def add(self, cell: Cell, count: int, total: float = 0) -> None:
        before = self.cells.get(cell, (0, 0))
        self.cells[cell] = before[0] + count, before[1] + total

    def count(self, metric: Metric, *labels: str, times: int = 1) -> None:
        self.add(Cell(metric.name, labels, inf), times)

    def observe(self, metric: Metric, value: float, *labels: str) -> None:
        bound = (*metric.bounds, inf)[bisect_left(metric.bounds, value)]
        self.add(Cell(metric.name, labels, bound), 1, value)

    def count_events(self, alike: AlikeEvents) -> None:
        queue, times = alike.cluster_queue, alike.events
        if alike.type == EventType.ADMITTED:
            self.count(ADMITTED, queue, times=times)
        elif alike.type == EventType.FINISHED:
            self.count(FINISHED, queue, alike.outcome or "", times=times)
        elif alike.type == EventType.EVICTED and alike.reason == Reason.RETRYING:
            self.count(RETRIED, queue, times=times)
        elif alike.type == EventType.EVICTED:
            self.count(EVICTED, queue, alike.reason, "", times=times)
        if alike.reason in PREEMPTIONS:
            self.count(PREEMPTED, alike.preempting_queue or "", alike.reason, times=times)
        if alike.wait_seconds is not None:
            self.add(Cell(ADMISSION_WAIT.name, (queue,), alike.wait_bound or inf), times, alike.wait_seconds)
