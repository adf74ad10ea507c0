"""A workload: a batch job that waits in a queue for quota, runs, and finishes.

- A *variant* is one way to place the workload. Normally there is one. Under concurrent admission there are several,
  usually one per flavor, and they race. Quota is reserved for a variant, which is then a *holder*.
- A variant is *admitted*, and may run, once all of its admission checks are Ready. Only one is admitted at a time.
- The *pin* binds the workload to the variant that won, so that it does not move to another.
- An *attempt* lasts from an admission until its quota is released. The *runner* is the program that does its work.

A workload and its variants are locked, changed and stored together. The transitions are in `lifecycle`. Fields are
stored under their encoded names, as columns or JSON keys, so those names must stay.
"""

from datetime import UTC, datetime, timedelta
from math import ceil
from operator import attrgetter
from typing import Any

from msgspec import Struct, field

from queueing.model.amounts import Amounts
from queueing.model.kubernetes import JobRef
from queueing.model.pods import LEASE_SECONDS, Pods
from queueing.model.states import (
    DEACTIVATED_BY_SERVICE,
    HOLDING,
    RUNNING,
    VARIANT_TRANSITIONS,
    CheckState,
    Outcome,
    Reason,
    State,
)
from queueing.model.submission import PodSet, Terms

DEFAULT_GRACE_SECONDS = 30
EDIT_NOTICE_SECONDS = 1
"""A time limit cannot be raised this close to its end, since the runner might not hear in time."""
VictimOrder = tuple[int, int, int]
_EPOCH, _MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)


class PodSetAssignment(Struct, frozen=True, omit_defaults=True):
    """What one pod set was granted: a number of pods, their flavors and, if they are placed, their nodes."""

    count: int
    flavors: dict[str, str]
    """The flavor of each resource."""
    nodes: dict[str, int] = {}
    """The number of pods on each node. Reclaimable pods keep their room, since nobody says which pods they were."""
    domain: dict[str, str] = {}
    """The labels of the topology domain that met the pod set's request, from the widest level down."""


Assignment = dict[str, PodSetAssignment]
"""By the name of the pod set."""
_nodes = attrgetter("nodes")


class Identity(Struct, frozen=True):
    """Names one workload. The uid tells it from earlier workloads of the same name."""

    namespace: str
    name: str
    uid: str


class Check(Struct, omit_defaults=True):
    """The state of one admission check for one reservation."""

    state: CheckState = CheckState.PENDING
    message: str | None = None
    output: dict[str, Any] | None = None
    deadline: datetime | None = None
    """When the check times out if it is still Pending."""
    called: bool = False
    """True once its webhook has been asked to provision. It must get a release call when the reservation ends."""


class Receipt(Struct, frozen=True):
    """Remembers which checks were Ready when a reservation ended, so that a repeat of such a report is no error."""

    reservation: int
    checks: tuple[str, ...]


class Variant(Struct, kw_only=True):
    """One way to place a workload. It queues, reserves quota and passes admission checks on its own."""

    workload_id: int
    name: str
    cluster_queue: str
    priority: int
    """The workload's priority, raised by ageing while the variant is queued."""
    rank: int
    """Its place in the ClusterQueue's order of preference, where 0 is the most preferred."""
    flavors: tuple[str, ...] | None
    """The flavors that it may use. None allows any."""
    flavor: str | None = None
    """Under concurrent admission, its flavor, if it has exactly one."""
    state: State = State.PENDING
    queue_number: int
    """Orders variants of equal priority, lowest first. It is the workload's, unless a retry sent it to the back."""
    shape: int | None = None
    """A hash of what the scheduler reads of it, so variants with one shape fit alike. Set only while it is queued."""
    reservation: int | None = None
    """The number of its current grant of quota, which is never reused. Set only while it holds quota."""
    reserved_at: datetime | None = None
    assignment: Assignment = {}
    usage: Amounts = {}
    """The quota that it holds."""
    checks: dict[str, Check] = {}
    receipt: Receipt | None = None
    preempted: bool = False
    """True if it preempted other workloads to get its current reservation."""
    rejected: bool = False
    """True if an admission check rejected it. It stays out of the race until the workload is activated again."""
    not_before: datetime | None = None
    """It is not queued before this time, because of a check's retry delay or its own creation delay."""
    hold_seconds: int | None = None
    """The longest that it can run on this reservation, if the workload has a time limit. Budgets hold that much."""
    ends_by: datetime | None = None
    """The latest time at which its quota is released. Set while it runs with a time limit, or is Evicting."""
    checkpointed_at: datetime | None = None
    """When its running attempt last saved its work, if it has said so. An eviction loses only what came after."""

    @property
    def victim_order(self) -> VictimOrder:
        """Sorts holders for preemption: lower priority first, then the later checkpoint or grant.

        The index `variants_holding` has the same order.
        """
        assert self.reservation is not None and self.reserved_at is not None
        return self.priority, (_EPOCH - (self.checkpointed_at or self.reserved_at)) // _MICROSECOND, -self.reservation

    @property
    def holds_quota(self) -> bool:
        return self.state in HOLDING

    @property
    def is_placed(self) -> bool:
        """Whether any of its pods has been assigned a node."""
        return any(map(_nodes, self.assignment.values()))

    def move_to(self, state: State) -> None:
        if state is not self.state and state not in VARIANT_TRANSITIONS[self.state]:
            raise RuntimeError(f"variant {self.name} of workload {self.workload_id}: {self.state} -> {state}")
        self.state = state


class Eviction(Struct, frozen=True, omit_defaults=True):
    """Why a variant must give up its quota and, if it is running, how long it has to stop. See `lifecycle.grace`."""

    reason: Reason
    message: str | None = None
    preemptor: Identity | None = None
    grace_seconds: int = 0
    """How long the runner has to stop, from when it hears of the eviction."""
    grace_ends_at: datetime | None = None
    unheard_until: datetime | None = None
    """Set until the runner hears of the eviction. If it never does, its work must have stopped by this time."""
    cutoff: datetime | None = None
    """The grace period ends by this time, however late the runner hears. Limits, windows and preemptors set it."""

    @property
    def quota_held_until(self) -> datetime | None:
        return self.unheard_until or self.grace_ends_at


class LostAttempt(Struct, frozen=True):
    """An attempt that the service ended while its runner was silent. The runner may still report a result."""

    attempt: int
    reservation: int
    runner: str | None
    silent_since: datetime
    """When the runner was last known to be alive. A late result cannot be dated earlier."""
    lost_at: datetime
    usage: Amounts
    budgeted_until: datetime
    """Budgets were charged up to this time."""


class NodeFailure(Struct, frozen=True, omit_defaults=True):
    """A problem with a node on which an admitted workload has pods."""

    reason: Reason
    pod_sets: tuple[str, ...]
    stops_at: datetime | None = None
    """When the pods there count as stopped, unless the runner reports that sooner."""
    stopped: bool = False
    unheard_until: datetime | None = None
    """Set until the runner hears of the failure. The pods may run until this time, even past `stops_at`."""

    @property
    def deadline(self) -> datetime | None:
        return self.stops_at and (self.unheard_until or self.stops_at)


BRIEF_RUN = timedelta(seconds=1)


class Run(Struct, omit_defaults=True):
    """The state of a workload's current attempt, and what is kept of earlier ones. Most workloads set little of it."""

    claimed: bool = False
    """True once the current attempt has had a heartbeat, or is given to agents. Its work may then be running."""
    runner: str | None = None
    ready: bool = False
    ready_by: datetime | None = None
    """Under waitForPodsReady, the attempt is evicted unless it reports ready by this time."""
    must_end_by: datetime | None = None
    """When the current attempt reaches the workload's maximum execution time."""
    old_limit_until: datetime | None = None
    """After an edit has shortened the time limit, a runner that has not heard of it may go on until this time."""
    eviction: Eviction | None = None
    """Set only while the workload is Evicting."""
    ending: Outcome | None = None
    """Set when the workload is told to finish. It gets this outcome once its work has stopped."""
    deleting: bool = False
    """True if the workload is to be deleted once it has finished."""
    finished_attempt: int | None = None
    """The attempt that was running when the workload finished."""
    released_attempt: int | None = None
    """The latest attempt that its runner released or requeued."""
    lost: LostAttempt | None = None
    """Kept until a runner claims another attempt."""
    stopped_by: str | None = None
    """The admin who deactivated the workload. Only an admin may activate it again."""
    first_admitted_at: datetime | None = None
    """Set when the first attempt is evicted, since the next admission overwrites `Workload.admitted_at`."""
    execution_seconds: float = 0
    """The total running time of the attempts that have ended."""
    requeues: int = 0
    """How often waitForPodsReady has timed out. After each time, the workload backs off until `requeue_at`."""
    requeue_at: datetime | None = None
    reclaimable_pods: dict[str, int] = {}
    """By pod set, the number of pods that are no longer needed."""
    labels: dict[str, str] = {}
    """A copy of the workload's labels, which its pods carry for pod affinity."""
    repelled: bool = False
    """True once other pods' anti-affinity has kept it waiting. Its labels are then part of its shape."""
    protected_until: datetime | None = None
    """The attempt cannot be preempted before this time, when it will have run for its queue's minimum."""
    was_preempted_at_once: bool = False
    """The last eviction was a preemption within `BRIEF_RUN` of the admission. The next preemptor waits that long."""
    wake_at: datetime | None = None
    """When to run the scheduler again, because by then this workload, or others of its shape, may fit."""
    failing_nodes: dict[str, NodeFailure] = field(default_factory=dict, name="ailing")
    """By the name of the node. It is empty unless the workload is Admitted."""
    pods: Pods | None = None
    """If agents run the workload, the pods of its latest attempt."""
    bridge: str | None = None
    """If it runs in Kubernetes, the bridge of its latest attempt."""
    job: JobRef | None = None
    """The Job with which that bridge has claimed the current attempt."""
    job_message: str | None = None
    """What the bridge last said about the Job: why it cannot start, or why it has ended."""
    exit_code: int | None = None
    """That of the latest attempt, once its pods have ended."""
    queue_number: int | None = None
    """Set once an edit, a retry or a rerun has sent it to the back of the line. It replaces its id."""
    queued_at: datetime | None = None
    """When it joined the line, if an edit, a retry, a rerun, `after` or `notBefore` made that later than submission."""
    first_queued_at: datetime | None = None
    """What `queued_at` was at its first admission. The views count its wait from then."""
    original_document: int | None = None
    """Once it has been edited, a fingerprint of the document that was submitted."""
    failures: int = 0
    """How many of its retries it has used."""
    failed_attempt: int | None = None
    """The latest attempt that failed and was followed by a retry."""
    awaits_dependencies: bool = False
    not_before: datetime | None = None
    """It stays out of the queue until this time, which it was submitted with."""
    cancelled_because: str | None = None
    """Set if the service cancelled it, for a dependency that cannot be met."""
    revision: int | None = None
    """If it races, a revision of the configuration that it was reconciled with. If this lags, that only costs time."""
    is_unannounced: bool = False
    """Its Submitted event is still to be written. An element's comes with its next, so no array floods the feed."""


class Workload(Struct, kw_only=True):
    """A submitted job with its variants. Its `state` is derived from theirs, in `lifecycle.status`."""

    id: int
    """Increases in order of submission."""
    uid: str
    namespace: str
    name: str
    owner: str
    queue: str
    """The name of its LocalQueue."""
    cluster_queue: str
    priority: int
    pod_sets: tuple[PodSet, ...]
    """What it still needs: the submitted pod sets, less reclaimable pods."""
    terms: Terms
    """The options that it was submitted with, such as its time limit, lease and grace period."""
    active: bool = True
    """False while it is deactivated, which keeps it out of the queue."""
    state: State = State.PENDING
    reason: Reason = Reason.SUBMITTED
    message: str | None = None
    outcome: Outcome | None = None
    attempt: int = 0
    """How often it has been admitted, which is also the number of the latest attempt."""
    evictions: int = 0
    pinned_variant: str | None = None
    """While this is set, no other variant can be admitted. See `lifecycle.concurrent_admission`."""
    pinned_flavor: str | None = None
    run: Run
    starting: bool = False
    """Under waitForPodsReady, true while it holds quota and has not yet reported ready."""
    strikes: int = 0
    """How often it has picked new victims to preempt. This is limited, so that cycles of preemption end."""
    strike_epoch: int | None = None
    """The epoch of that count. A change from outside the scheduler starts a new epoch, which resets the count."""
    layout: int = 0
    """The `ClusterQueue.layout` that its variants were made for. When the two differ, the variants are updated."""
    created_at: datetime
    admitted_at: datetime | None = None
    """When the latest attempt began."""
    finished_at: datetime | None = None
    due_at: datetime | None = None
    """The earliest of its deadlines, at which a worker handles it. The lease's expiry is stored separately."""
    version: int = 0
    """Raised by every transaction that changes it, so that the scheduler can tell that its copy is stale."""
    array_id: int | None = None
    array_index: int | None = None
    has_dependants: bool = False
    variants: list[Variant] = []
    """The most preferred comes first."""

    def __str__(self) -> str:
        return f"workload {self.namespace}/{self.name}"

    @property
    def identity(self) -> Identity:
        return Identity(self.namespace, self.name, self.uid)

    @property
    def running(self) -> Variant | None:
        """The variant that is Admitted or Evicting, if there is one."""
        for variant in self.variants:
            if variant.state in RUNNING:
                return variant
        return None

    @property
    def queue_number(self) -> int:
        """Its place among equal priorities, to which its variants return after an eviction."""
        return self.run.queue_number or self.id

    @property
    def queued_at(self) -> datetime:
        """The time from which it ages."""
        return self.run.queued_at or self.created_at

    @property
    def ended_as(self) -> Outcome | None:
        """Its outcome, as its array and its dependants see it."""
        has_failed = self.state is State.INACTIVE and self.reason in DEACTIVATED_BY_SERVICE
        return self.outcome or (Outcome.FAILED if has_failed else None)

    @property
    def local_queue(self) -> str:
        return f"{self.namespace}/{self.queue}"

    @property
    def runs_on_agents(self) -> bool:
        return self.pod_sets[0].agent_namespace is not None

    @property
    def runs_in_kubernetes(self) -> bool:
        return self.terms.kubernetes is not None

    @property
    def bridge(self) -> str | None:
        """The bridge that gates it, or that has the live attempt of a dispatched workload."""
        if (work := self.terms.kubernetes) is None:
            return None
        return work.bridge or (self.run.bridge if self.running else None)

    @property
    def job(self) -> JobRef | None:
        return self.run.job or (self.terms.kubernetes.job if self.terms.kubernetes else None)

    @property
    def awaits_bridge(self) -> bool:
        """Whether its Job may be running. No timer frees the quota then. See `lifecycle.bridge_reports`."""
        return self.run.job is not None

    @property
    def has_anti_affinity(self) -> bool:
        """Whether anti-affinity, its own or that of other pods, is known to limit where its pods may go."""
        return self.run.repelled or any(each.anti_affinity for each in self.pod_sets)

    def has_ended_on(self, node: str, holder: Variant) -> bool:
        """Whether agents run the holder, and it has no pod left on the node."""
        return holder.state in RUNNING and self.run.pods is not None and node not in self.run.pods.live_nodes

    @property
    def pod_lease_seconds(self) -> int:
        """How long an agent that gets no answer lets the workload's pods run."""
        return self.terms.lease_seconds or LEASE_SECONDS

    @property
    def grace_seconds(self) -> int:
        """The grace period of the current attempt. Unless one was submitted, only claimed work gets time to stop."""
        if (named := self.terms.grace_period_seconds) is not None:
            return named
        return DEFAULT_GRACE_SECONDS if self.run.claimed else 0

    @property
    def hold_seconds(self) -> int | None:
        """The longest that the next attempt can hold quota: the time left of its limit, plus any grace period set."""
        if (limit := self.terms.maximum_execution_time_seconds) is None:
            return None
        return max(0, ceil(limit - self.run.execution_seconds)) + (self.terms.grace_period_seconds or 0)

    @property
    def has_preempting_variant(self) -> bool:
        """Whether a variant that preempted is still QuotaReserved. If so, no other variant may preempt."""
        for variant in self.variants:  # noqa: SIM110 (each plan asks it, and a generator costs three times as much)
            if variant.preempted and variant.state is State.QUOTA_RESERVED:
                return True
        return False

    def variant(self, name: str) -> Variant | None:
        for variant in self.variants:
            if variant.name == name:
                return variant
        return None
