"""A workload with its variants: the unit that is locked, changed and stored. Only `lifecycle` changes it."""

from datetime import datetime
from math import ceil
from operator import attrgetter
from typing import Any

from msgspec import Struct, field

from queueing.model.amounts import Amounts
from queueing.model.states import HOLDING, RUNNING, VARIANT_TRANSITIONS, CheckState, Outcome, Reason, State
from queueing.model.submission import PodSet, Terms

DEFAULT_GRACE_SECONDS = 30


class PodSetAssignment(Struct, frozen=True, omit_defaults=True):
    count: int
    flavors: dict[str, str]
    """By resource."""
    nodes: dict[str, int] = {}
    """How many pods go on each. Pods that are given back keep their room, since nobody says which they were."""
    domain: dict[str, str] = {}
    """The labels, from the widest level down, of the topology domain that met its request."""


Assignment = dict[str, PodSetAssignment]
_nodes = attrgetter("nodes")


class Identity(Struct, frozen=True):
    namespace: str
    name: str
    uid: str


class Check(Struct, omit_defaults=True):
    state: CheckState = CheckState.PENDING
    message: str | None = None
    output: dict[str, Any] | None = None
    deadline: datetime | None = None
    called: bool = False
    """Its webhook was asked for this reservation, and so is owed a release call."""


class Receipt(Struct, frozen=True):
    """The checks that were Ready for a reservation which has ended, so that repeating their reports is harmless."""

    reservation: int
    checks: tuple[str, ...]


class Variant(Struct, kw_only=True):
    workload_id: int
    name: str
    cluster_queue: str
    priority: int
    """Its workload's, raised by ageing while it waits in line."""
    rank: int
    """0 is the best."""
    flavors: tuple[str, ...] | None
    """Those it may use. None leaves the choice free."""
    flavor: str | None = None
    """The one it is bound to under concurrent admission."""
    state: State = State.PENDING
    queue_number: int
    shape: int | None = None
    """Set exactly while it waits in line."""
    reservation: int | None = None
    reserved_at: datetime | None = None
    assignment: Assignment = {}
    usage: Amounts = {}
    checks: dict[str, Check] = {}
    receipt: Receipt | None = None
    preempted: bool = False
    """It was granted as its queue's preemptor."""
    rejected: bool = False
    not_before: datetime | None = None
    hold_seconds: int | None = None
    """The longest that this holding can run, if the workload has a time limit. Budgets hold that much for it."""
    ends_by: datetime | None = None
    """When its quota is sure to be free, once it runs with a time limit or is leaving."""

    @property
    def holds_quota(self) -> bool:
        return self.state in HOLDING

    @property
    def is_placed(self) -> bool:
        return any(map(_nodes, self.assignment.values()))

    def move_to(self, state: State) -> None:
        if state is not self.state and state not in VARIANT_TRANSITIONS[self.state]:
            raise RuntimeError(f"variant {self.name} of workload {self.workload_id}: {self.state} -> {state}")
        self.state = state


class Eviction(Struct, frozen=True, omit_defaults=True):
    reason: Reason
    message: str | None = None
    preemptor: Identity | None = None
    grace_seconds: int = 0
    """How long its runner has to stop, once it has heard."""
    grace_ends_at: datetime | None = None
    unheard_until: datetime | None = None
    """Set while a runner has the attempt and has not heard of the eviction. Its work must have stopped by then."""
    cutoff: datetime | None = None
    """Set by a time limit, or when another team waits for the quota. Hearing late gives no time beyond it."""

    @property
    def quota_held_until(self) -> datetime | None:
        return self.unheard_until or self.grace_ends_at


class LostAttempt(Struct, frozen=True):
    """A claimed attempt that ended without its runner's word. The runner may still bring its result."""

    attempt: int
    reservation: int
    runner: str | None
    silent_since: datetime
    """The earliest end that the runner may report."""
    lost_at: datetime
    usage: Amounts
    budgeted_until: datetime
    """Budgets were charged up to this time."""


class NodeFailure(Struct, frozen=True, omit_defaults=True):
    """What is wrong with a node that a running workload has pods on."""

    reason: Reason
    pod_sets: tuple[str, ...]
    stops_at: datetime | None = None
    """When the pods there count as stopped, if their runner has not said so before."""
    stopped: bool = False
    unheard_until: datetime | None = None
    """Set while a runner has not heard of it. Until then its pods may still run, whatever `stops_at`."""

    @property
    def deadline(self) -> datetime | None:
        return self.stops_at and (self.unheard_until or self.stops_at)


class Run(Struct, omit_defaults=True):
    """How the attempts have gone. Most workloads leave nearly all of it unset."""

    claimed: bool = False
    """The live attempt has had a heartbeat, so something runs it."""
    runner: str | None = None
    ready: bool = False
    ready_by: datetime | None = None
    must_end_by: datetime | None = None
    eviction: Eviction | None = None
    """Set exactly while it is Evicting."""
    ending: Outcome | None = None
    """It finishes with this outcome once it has stopped."""
    deleting: bool = False
    finished_attempt: int | None = None
    """The attempt that was live when it finished."""
    released_attempt: int | None = None
    """The latest attempt that its runner released or requeued."""
    lost: LostAttempt | None = None
    """Until another attempt is claimed."""
    stopped_by: str | None = None
    """The admin who deactivated it. Only an admin may activate it again."""
    first_admitted_at: datetime | None = None
    """Once the first attempt has been evicted."""
    execution_seconds: float = 0
    """Of the attempts that have ended."""
    requeues: int = 0
    requeue_at: datetime | None = None
    reclaimable_pods: dict[str, int] = {}
    labels: dict[str, str] = {}
    """A copy of the workload's, for its pods to carry."""
    repelled: bool = False
    """Other pods' anti-affinity has stood in its way, so its labels are part of its shape."""
    protected_until: datetime | None = None
    """Set while the attempt has not run for its queue's minimum, and so is nobody's victim."""
    wake_at: datetime | None = None
    """When time alone may let it in, or the rest of its shape."""
    failing_nodes: dict[str, NodeFailure] = field(default_factory=dict, name="ailing")
    """By node, while it is Admitted."""


class Workload(Struct, kw_only=True):
    id: int
    """Its submission number."""
    uid: str
    namespace: str
    name: str
    owner: str
    queue: str
    cluster_queue: str
    priority: int
    pod_sets: tuple[PodSet, ...]
    """What it still needs: the submitted pod sets, less reclaimable pods."""
    terms: Terms
    active: bool = True
    state: State = State.PENDING
    reason: Reason = Reason.SUBMITTED
    message: str | None = None
    outcome: Outcome | None = None
    attempt: int = 0
    evictions: int = 0
    pinned_variant: str | None = None
    pinned_flavor: str | None = None
    run: Run
    starting: bool = False
    """Under waitForPodsReady: it holds quota and has not yet reported ready."""
    strikes: int = 0
    strike_epoch: int | None = None
    layout: int = 0
    created_at: datetime
    admitted_at: datetime | None = None
    """Of the latest attempt."""
    finished_at: datetime | None = None
    due_at: datetime | None = None
    """Its timer: the earliest of its deadlines, the lease aside."""
    version: int = 0
    variants: list[Variant] = []
    """Best first."""

    def __str__(self) -> str:
        return f"workload {self.namespace}/{self.name}"

    @property
    def identity(self) -> Identity:
        return Identity(self.namespace, self.name, self.uid)

    @property
    def running(self) -> Variant | None:
        """The variant that is admitted or leaving."""
        for variant in self.variants:
            if variant.state in RUNNING:
                return variant
        return None

    @property
    def local_queue(self) -> str:
        return f"{self.namespace}/{self.queue}"

    @property
    def grace_seconds(self) -> int:
        """Of the live attempt. By default only work that a runner has claimed needs time to stop."""
        if (named := self.terms.grace_period_seconds) is not None:
            return named
        return DEFAULT_GRACE_SECONDS if self.run.claimed else 0

    @property
    def hold_seconds(self) -> int | None:
        """What its next attempt is planned to hold quota for: the rest of its time limit, and a named grace period."""
        if (limit := self.terms.maximum_execution_time_seconds) is None:
            return None
        return max(0, ceil(limit - self.run.execution_seconds)) + (self.terms.grace_period_seconds or 0)

    @property
    def barred(self) -> bool:
        """One preemption at a time: while a variant that preempted is still reserved, its siblings may not."""
        return any(each.preempted and each.state is State.QUOTA_RESERVED for each in self.variants)

    def variant(self, name: str) -> Variant | None:
        for variant in self.variants:
            if variant.name == name:
                return variant
        return None
