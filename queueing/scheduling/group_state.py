"""A scheduling group during a pass: its quota, pending queues, holders and nodes, with all decisions so far applied."""

from collections.abc import Container
from functools import cached_property

from queueing.model.lifecycle.journal import Journal
from queueing.model.maintenance import Calendar
from queueing.model.workload import Workload
from queueing.placement import NodeSnapshot
from queueing.scheduling.flavors.fit import FitChecker
from queueing.scheduling.holders import Holders
from queueing.scheduling.preemption.candidates import Candidates
from queueing.scheduling.preemption.claims import Claim, QuotaClaims
from queueing.scheduling.queues.pending import PendingQueues
from queueing.scheduling.queues.shapes import PendingVariant
from queueing.scheduling.quota.past_use import PastUse
from queueing.scheduling.quota.tree import forest_of
from queueing.scheduling.quota.usage import Usage
from queueing.scheduling.snapshot import LoadedWorkloads, Snapshot

MAX_STRIKES = 3
"""How often a workload may choose new victims in one epoch. An outside change starts a new epoch."""
MAX_CLAIMS = 1000
"""A queue with this many waiting preemptors evicts nobody else, since every pass reads them all."""


class GroupState:
    """Constraints read this, and it does not refer to them. `PassState` keeps both up to date."""

    def __init__(self, snapshot: Snapshot, journal: Journal) -> None:
        self.snapshot = snapshot
        self.journal = journal
        self.catalog = catalog = snapshot.catalog
        self.forest = forest_of(catalog, snapshot.group)
        self.workloads = LoadedWorkloads()
        self.calendar = Calendar(catalog, journal.now)
        self.admitting = self.forest.active - snapshot.behind if snapshot.behind else self.forest.active
        """The names of the queues that may admit in this pass."""
        self.past_use = PastUse(catalog, snapshot.queues, journal.now)
        self.pending = PendingQueues(snapshot, journal, self.workloads, self.admitting, self.past_use)
        self.holders = Holders(snapshot.backlog, self.workloads, self.forest)
        self.has_nodes = catalog.places_pods(snapshot.group)
        self.held = Usage.empty(self.forest.nodes)
        """The quota of every holder, including those that are leaving."""
        self.quota = QuotaClaims(self.held, self.holders)
        self.claims: dict[str, dict[int, Claim]] = {}
        """By queue and workload. `Preemptors` maintains it."""
        self.epoch = snapshot.epoch
        self.starting: set[int] = set()
        """The workloads that hold quota and have not yet reported ready."""
        self.has_new_pods = False
        """Pods were placed since the last wake, which may satisfy the affinity of parked work."""
        for stored in snapshot.queues:
            self.held.add(self.forest.queues[stored.name], stored.usage)

    @cached_property
    def nodes(self) -> NodeSnapshot:
        return NodeSnapshot(self.catalog, self.snapshot.backlog, self.calendar)

    def claim_of(self, workload: Workload) -> Claim | None:
        claims = self.claims.get(workload.cluster_queue)
        return claims.get(workload.id) if claims else None

    def has_too_many_claims(self, workload: Workload) -> bool:
        claims = self.claims.get(workload.cluster_queue, ())
        return len(claims) >= MAX_CLAIMS and workload.id not in claims

    def is_gated(self, workload: Workload) -> bool:
        """Whether blockAdmission makes it wait for another workload to report ready."""
        policy = self.catalog.configuration.pods_ready
        return bool(policy and policy.blocks_admission and self.starting and workload.id not in self.starting)

    def strikes(self, workload: Workload) -> int:
        return workload.strikes if workload.strike_epoch == self.epoch else 0

    def add_strike(self, workload: Workload) -> None:
        """Counts one choice of new victims. Preemptions can form a cycle, and MAX_STRIKES ends it."""
        if workload.strike_epoch is None:
            self.epoch = self.journal.draw()  # A newcomer may rightly set off further preemption.
        self.journal.touch(workload)
        workload.strikes, workload.strike_epoch = self.strikes(workload) + 1, self.epoch

    def fit_checker(self, head: PendingVariant, usage: Usage, gone: Container[int], may_preempt: bool) -> FitChecker:
        """`gone` holds the reservations that `usage` already counts as released."""
        only_leaving = may_preempt and (
            self.strikes(head.workload) >= MAX_STRIKES
            or head.workload.has_preempting_variant
            or self.has_too_many_claims(head.workload)
        )
        if only_leaving and not any(self.holders.leaving.values()):
            may_preempt = False  # There is nobody to search.
        candidates = Candidates(
            self.forest,
            self.holders,
            head.variant,
            priority=head.workload.priority,
            gone=gone,
            only_leaving=only_leaving,
        )
        return FitChecker(candidates, usage, self.catalog.configuration.fair_strategies, may_preempt)
