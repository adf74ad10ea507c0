"""What a pass reads, and what it decides."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple, Protocol

from msgspec import Struct, field

from queueing.model.amounts import Amounts
from queueing.model.config.budgets import Account, BudgetCharge
from queueing.model.config.catalog import Catalog
from queueing.model.lifecycle.journal import Journal
from queueing.model.node_loads import Loads
from queueing.model.wakeup import Wakeup
from queueing.model.workload import Assignment, Workload
from queueing.placement import NodeReader


class Preemptor(Struct, frozen=True, omit_defaults=True):
    """The variant that last waited for victims."""

    workload_id: int
    variant: str
    demand: Amounts
    placed: Assignment = {}
    """Where its pods are to go, if on nodes."""


class BackfillReservation(Struct, frozen=True):
    """Under Backfill, the reservation of the first variant in line that does not fit."""

    workload_id: int
    variant: str
    at: datetime | None = None
    """When time limits guarantee it room. None while work without a limit stands in its way."""
    demand: Amounts = {}


class Use(Struct, frozen=True):
    """A LocalQueue's use of its ClusterQueue. Amounts are by resource, in cores, bytes and devices."""

    at: datetime
    average: dict[str, float] = {}
    """As of then."""
    held: Amounts = {}
    """Since then."""


class QueueState(Struct):
    name: str
    usage: Amounts = {}
    preemptor: Preemptor | None = None
    booking: BackfillReservation | None = None
    past_use: dict[str, Use] = {}
    """By LocalQueue, if it orders them by that."""


class ShapeSummary(Struct, frozen=True, array_like=True):
    priority: int
    first: int
    """No variant of the shape has a lower queue number."""
    needs: dict[str, int]
    """By resource, the most that one of its pod sets cannot do without."""
    has_affinity: bool = False
    """It has affinity, so that other pods' arrival may let it in."""
    local_queue: str | None = None
    """Where each has a line of its own."""
    hold_seconds: int | None = 0
    """The same for the whole shape wherever it matters. The default, for older rows, rules nothing out."""


class StoredShape(Struct, frozen=True):
    key: int
    cluster_queue: str
    parked: bool
    summary: ShapeSummary | None = field(name="outline")
    """None until a pass has read the shape."""


class ShapePage(NamedTuple):
    shape: int
    after: int
    """A queue number."""
    limit: int


class HolderPage(NamedTuple):
    cluster_queue: str
    after: tuple[int, int]
    """A priority and a negated reservation: the order in which holders are preempted."""
    limit: int
    highest_priority: int


Found = list[list[tuple[Workload, str]]]
"""For each page, in order, its workloads, each with the name of the variant that was found."""


class Backlog(NodeReader, Protocol):
    """The part of a snapshot that is too large to read whole. Every call sees the same moment, and fresh copies."""

    def parked_shapes(self) -> list[StoredShape]: ...

    def waiting(self, pages: Sequence[ShapePage]) -> Found: ...

    def holding(self, pages: Sequence[HolderPage]) -> Found: ...

    def placed_on(self, nodes: Sequence[str]) -> list[Workload]: ...

    def ending(self, after: tuple[datetime, int], limit: int) -> list[tuple[Workload, str]]:
        """The domain's holders that have an `ends_by`, in the order of that and their reservation."""

    def held_by_local_queue(self, cluster_queue: str) -> dict[str, Amounts]: ...

    def account(self, budget: str) -> tuple[Account, list[BudgetCharge]]:
        """As stored, and what has yet to be entered in it."""


class Snapshot(Struct, kw_only=True):
    catalog: Catalog
    domain: str
    epoch: int
    queues: list[QueueState]
    wakeups: list[Wakeup]
    open_shapes: list[StoredShape]
    workloads: list[Workload]
    """At least those that are leaving, starting, a preemptor or booked."""
    to_reconcile: list[Workload] = []
    """Those that a change of configuration may affect."""
    behind: set[str] = set()
    """Queues with more such workloads than one pass takes. They admit nothing until all are done."""
    locked: set[int] = set()
    """Workloads that another transaction holds. The pass leaves them out, and keeps what they have claimed."""
    backlog: Backlog
    reads_ahead: bool = True
    """Worth it where each call to the backlog is a round trip. It changes no decision."""


class Decisions(Struct, kw_only=True):
    journal: Journal
    """Its wake-ups are those that the pass leaves behind."""
    epoch: int
    queues: list[QueueState]
    """Those that changed."""
    shapes: list[StoredShape]
    """Those that may have changed."""
    emptied_shapes: list[int]
    node_usage: Loads = {}
    """Of the nodes on which it changed."""
    accounts: list[Account] = []
    """Those that changed, with every settlement that was read entered."""


class LoadedWorkloads(dict[int, Workload]):
    def current(self, stored: Workload) -> Workload:
        """The pass's own copy, which may be ahead of the stored one."""
        return self.setdefault(stored.id, stored)
