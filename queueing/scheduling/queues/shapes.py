"""Pending variants and their shapes.

The variants of a shape look alike to the scheduler: if one does not fit, none does.
"""

from collections.abc import Callable
from typing import Protocol

from queueing.model.workload import Variant, Workload
from queueing.scheduling.snapshot import Ceiling, ShapeSummary, StoredShape

Prefilter = Callable[[ShapeSummary], bool]
"""Returns True for a shape that is sure not to be granted."""


class Filters(Protocol):
    """Both cover a queue's line from the shape `first` on, or with None all of it."""

    def prefilter(self, queue: str, first: ShapeSummary | None) -> Prefilter | None: ...

    def ceiling(self, queue: str, first: ShapeSummary | None) -> Ceiling:
        """A shape that needs more than this cannot be granted, as long as the line has a prefilter."""


class Shape:
    """A shape, as far as one pass has read it."""

    __slots__ = (
        "cluster_queue", "complete", "cursor", "held_back", "key", "members", "page", "parked", "stored", "subqueue",
        "summary",
    )  # fmt: skip

    def __init__(self, key: int, queue: str, stored: StoredShape | None, page: int) -> None:
        self.key = key
        self.cluster_queue = queue
        self.subqueue = queue
        self.stored = stored
        self.summary = stored.summary if stored else None
        """It is None once the shape has gained a variant, which may stand before the rest."""
        self.parked = False
        self.cursor = 0
        """The queue number of the last variant that was read."""
        self.page = page
        """How many variants to read next."""
        self.complete = False
        self.members = 0
        self.held_back = False
        """It has variants that stand in no line, because their LocalQueue is stopped or their namespace not served."""

    @property
    def is_unread(self) -> bool:
        return self.cursor == 0 and not self.complete


class PendingVariant:
    """A variant that stands in line. The first of a queue is its head."""

    __slots__ = ("place", "shape", "variant", "waits", "workload")

    def __init__(self, workload: Workload, variant: Variant, shape: Shape) -> None:
        self.workload = workload
        self.variant = variant
        self.shape = shape
        self.place = place_of(variant)
        self.waits = True

    @classmethod
    def as_head(cls, workload: Workload, variant: Variant) -> "PendingVariant":
        """Returns one that is in no line, to plan the variant as if it were its queue's head."""
        return cls(workload, variant, Shape(0, workload.cluster_queue, None, 0))


def place_of(variant: Variant) -> tuple[int, int, int]:
    """Returns a key that sorts variants in queueing order."""
    return -variant.priority, variant.queue_number, variant.rank


def least_needs(workload: Workload) -> dict[str, int]:
    """Returns, by resource, the largest minimum request among the workload's pod sets."""
    return {resource: amount for resource, (amount, _, _) in _largest_requests(workload).items()}


def _largest_requests(workload: Workload) -> dict[str, tuple[int, int, str]]:
    """Returns the same amounts, each with its pod set's request for one pod, and any level that it requires."""
    largest: dict[str, tuple[int, int, str]] = {}
    for pod_set in workload.pod_sets:
        count = pod_set.count if pod_set.min_count is None else pod_set.min_count
        level = (pod_set.topology and pod_set.topology.required) or ""
        for resource, each in pod_set.requests.items():
            largest[resource] = max(largest.get(resource, (0, 0, "")), (each * count, each, level))
    return largest


def summary_of(
    workload: Workload, variant: Variant, first: int, local_queue: str | None, free: Ceiling
) -> ShapeSummary:
    largest = _largest_requests(workload)
    needs = {resource: amount for resource, (amount, _, _) in largest.items()}
    return ShapeSummary(
        priority=variant.priority,
        first=first,
        needs=needs,
        has_affinity=any(each.affinity for each in workload.pod_sets),
        local_queue=local_queue,
        hold_seconds=workload.hold_seconds,
        has_anti_affinity=workload.has_anti_affinity,
        per_pod={resource: each for resource, (_, each, _) in largest.items()},
        flavors=variant.flavors,
        namespace=workload.namespace,
        runs_on_agents=workload.runs_on_agents,
        within={resource: level for resource, (_, _, level) in largest.items() if level},
        scarcest=max(
            (each for each in needs.items() if each[1]),
            key=lambda each: each[1] / max(1, free.get(each[0], 0)),
            default=("", 0),
        ),
        is_instance=workload.terms.system_workload is not None,
    )
