"""The scheduler's input and output: the snapshot that a pass reads, and the decisions that it returns."""

from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from typing import NamedTuple, Protocol

from msgspec import Struct, field

from queueing.model.amounts import Amounts
from queueing.model.arrays import ArrayRules
from queueing.model.config.budgets import Account, BudgetCharge
from queueing.model.config.catalog import Catalog
from queueing.model.lifecycle.journal import Journal
from queueing.model.node_loads import Loads
from queueing.model.wakeup import Wakeup
from queueing.model.workload import Assignment, VictimOrder, Workload
from queueing.placement import NodeReader


class Preemptor(Struct, frozen=True, omit_defaults=True):
    """A stored claim: a variant that waits for its victims to leave, and what is kept for it meanwhile."""

    workload_id: int
    variant: str
    demand: Amounts
    assignment: Assignment = {}
    """Its flavors and, if its pods need any, its nodes."""
    awaited: tuple[tuple[int, int], ...] = ()
    """The holders that it waits for, each as a workload's id and a reservation."""
    queue_number: int | None = None
    """Its `Run.queue_number`. The claim lapses when an edit changes that."""
    evicts_at: datetime | None = None
    """See `Claim.evicts_at`."""


class BudgetClaim(Struct, frozen=True):
    """The cost that budgets keep for a waiting variant. Other groups read it too, since they may share a budget."""

    workload_id: int
    variant: str
    namespace: str
    priority: int
    cost: Amounts
    is_of_preemptor: bool
    """If not, the variant waits for other workloads' holds to be settled."""


class BackfillReservation(Struct, frozen=True):
    """Under Backfill, the reservation of the first variant in line that does not fit."""

    workload_id: int
    variant: str
    at: datetime | None = None
    """When time limits guarantee it room. It is None while work without a limit is in the way."""
    demand: Amounts = {}
    queue_number: int | None = None
    """Its `Run.queue_number`. The reservation lapses when an edit changes that."""


class Use(Struct, frozen=True):
    """A LocalQueue's past use of its ClusterQueue. Averages are by resource, in cores, bytes and devices."""

    at: datetime
    average: dict[str, float] = {}
    """The decaying average at the time `at`."""
    held: Amounts = {}
    """What it has held since then."""


class QueueState(Struct):
    """What the scheduler stores for one ClusterQueue. The fields are named after their columns."""

    name: str
    usage: Amounts = {}
    preemptors: list[Preemptor] = []
    budget_claims: list[BudgetClaim] = []
    booking: BackfillReservation | None = None
    past_use: dict[str, Use] = {}
    """By LocalQueue, if the queue orders its LocalQueues by past use."""

    def workload_ids(self) -> Iterator[int]:
        """Yields the workloads that it refers to."""
        for preemptor in self.preemptors:
            yield preemptor.workload_id
            yield from (id for id, _ in preemptor.awaited)
        yield from (each.workload_id for each in self.budget_claims)
        if self.booking:
            yield self.booking.workload_id


class ShapeSummary(Struct, frozen=True, array_like=True):
    """What the prefilter needs to know of a shape. It is stored as an array, so new fields go last."""

    priority: int
    first: int
    """No variant of the shape has a lower queue number."""
    needs: dict[str, int]
    """By resource, the largest minimum request among its pod sets."""
    has_affinity: bool = False
    """It has pod affinity, so the arrival of other pods may let it in."""
    local_queue: str | None = None
    """It is set only where each LocalQueue has its own line."""
    hold_seconds: int | None = 0
    """The whole shape shares it wherever it matters."""
    has_anti_affinity: bool = False
    """Anti-affinity, its own or that of other pods, may be what keeps it out."""
    per_pod: dict[str, int] = {}
    """By resource, the request of one pod of the pod set that `needs` has it from."""
    flavors: tuple[str, ...] | None = None
    namespace: str = ""
    runs_on_agents: bool = False
    within: dict[str, str] = {}
    """By resource, the topology level that the same pod set requires, if any."""
    scarcest: tuple[str, int] = ("", 0)
    """The one of `needs` that was furthest from fitting when the shape was last read. The store indexes it."""
    is_instance: bool = False
    """It is of a SystemWorkload, and so waits for no budget."""


Ceiling = dict[str, int]
"""By resource, the most that any one pod set could be granted."""
ShapePlace = tuple[int, int, int]
"""A shape's negated priority, its first queue number and its key."""
BEFORE_EVERY_PRIORITY = -(1 << 32)


class StoredShape(Struct, frozen=True):
    """The row of a shape: pending variants that the scheduler cannot tell apart, so that all fit or none does."""

    key: int
    cluster_queue: str
    parked: bool
    summary: ShapeSummary | None = field(name="outline")
    """It is None until a pass has read the shape."""

    @property
    def place(self) -> ShapePlace:
        """A shape without a summary may hold the head, so it comes first."""
        if (summary := self.summary) is None:
            return BEFORE_EVERY_PRIORITY, 0, self.key
        return -summary.priority, summary.first, self.key

    def may_fit_under(self, ceiling: Ceiling) -> bool:
        resource, amount = self.summary.scarcest if self.summary else ("", 0)
        return amount <= ceiling.get(resource, 0)


class ShapePage(NamedTuple):
    """A request for the next pending variants of a shape."""

    shape: int
    after: int
    """A queue number."""
    limit: int


class HolderPage(NamedTuple):
    """A request for the next holders of a queue."""

    cluster_queue: str
    after: VictimOrder
    limit: int
    highest_priority: int
    flavors: frozenset[str] | None
    """If it is set, the page has only those that hold quota of one of these."""


Found = list[list[tuple[Workload, str]]]
"""For each page, in order, its workloads, each with the name of the variant that was found."""


class Backlog(NodeReader, Protocol):
    """Reads the parts of a snapshot that are too large to load whole.

    Every call sees the same moment, and returns fresh copies. The pages of one call may share a workload.
    """

    def parked_shapes(self, queues: Collection[str], limit: int) -> list[StoredShape]:
        """Returns the first parked shapes of each queue, by `place`."""

    def parked_after(self, queue: str, after: ShapePlace, ceiling: Ceiling | None, limit: int) -> list[StoredShape]:
        """Returns the queue's next parked shapes. With a ceiling, it skips those that cannot fit under it."""

    def parked_with_affinity(self) -> list[StoredShape]:
        """Returns the group's parked shapes that have affinity or anti-affinity, or no summary."""

    def waiting(self, pages: Sequence[ShapePage]) -> Found: ...

    def holding(self, pages: Sequence[HolderPage]) -> Found: ...

    def placed_on(self, nodes: Sequence[str]) -> list[Workload]: ...

    def ending(self, after: tuple[datetime, int], limit: int) -> list[tuple[Workload, str]]:
        """Returns the group's holders that have an `ends_by`, ordered by that and by reservation."""

    def held_by_local_queue(self, cluster_queue: str) -> dict[str, Amounts]: ...

    def account(self, budget: str) -> tuple[Account, list[BudgetCharge]]:
        """Returns the stored account, and the charges that have yet to be entered in it."""

    def holding_elements(self, array_id: int) -> list[int]:
        """Returns the ids of the array's elements that hold quota."""

    def array_rules(self, array_id: int) -> ArrayRules | None:
        """Returns None if the array is not stored, as in a dry run."""

    def is_being_cancelled(self, array_id: int) -> bool: ...

    def budget_claims(self, queues: Collection[str]) -> list[BudgetClaim]:
        """Returns the budget claims of those queues, which may be in any group."""


class Snapshot(Struct, kw_only=True):
    """One scheduling group at one moment."""

    catalog: Catalog
    group: str
    epoch: int
    """It changes with each outside change, which resets the strikes of preemptors."""
    queues: list[QueueState]
    wakeups: list[Wakeup]
    open_shapes: list[StoredShape]
    """The shapes that are not parked."""
    workloads: list[Workload]
    """It includes all that are leaving or starting, and all of the group that its queues' states refer to."""
    to_reconcile: list[Workload] = []
    """The workloads that a change of configuration may affect."""
    behind: set[str] = set()
    """The queues with more such workloads than one pass takes. They admit nothing until all are done."""
    locked: set[int] = set()
    """The workloads that another transaction has locked. The pass skips them, and keeps their claims."""
    backlog: Backlog
    has_arrays: bool = True
    """It may be False if no element of an array waits in the group, which saves a constraint."""
    reads_ahead: bool = True
    """Whether to read larger pages, which pays where each read is a round trip. It changes no decision."""
    waits_for_brief_runs: bool = True
    """A dry run looks past that second."""


class Decisions(Struct, kw_only=True):
    """All that the store must save after a pass."""

    journal: Journal
    """Its wake-ups are those that the pass leaves behind."""
    epoch: int
    queues: list[QueueState]
    """The queues that changed."""
    shapes: list[StoredShape]
    """The shapes that may have changed."""
    emptied_shapes: list[int]
    node_usage: Loads = {}
    """The new usage of each node on which it changed."""
    accounts: list[Account] = []
    """The accounts that changed. Every charge that the pass read is entered in them."""


class LoadedWorkloads(dict[int, Workload]):
    """The workloads that a pass has read, by id."""

    def current(self, stored: Workload) -> Workload:
        """Returns the pass's own copy, which may be newer than the stored one."""
        return self.setdefault(stored.id, stored)
