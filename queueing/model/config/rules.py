"""Configuration in the form that decisions read. `compiling` builds it from stored manifests."""

from decimal import Decimal
from typing import Literal

from msgspec import Struct

from queueing.model.amounts import Pair
from queueing.model.matching import Requirement, Taint, Toleration

StopPolicy = Literal["None", "Hold", "HoldAndDrain"]
PreemptionPolicy = Literal["Never", "LowerPriority", "LowerOrNewerEqualPriority", "Any"]
HOSTNAME = "kubernetes.io/hostname"
HALF_LIFE_SECONDS, SAMPLING_SECONDS = 168 * 3600, 300
RECLAIM_SECONDS = 900
"""The longest that a preemptor waits for another team's victim, unless its queue allows longer grace periods."""


class Flavor(Struct, frozen=True):
    name: str
    node_labels: dict[str, str]
    taints: tuple[Taint, ...]
    """Only those that keep work away: NoSchedule and NoExecute."""
    tolerations: tuple[Toleration, ...]
    topology: str | None
    """With one, its pods are placed on nodes."""
    availability: Decimal | None


class Machine(Struct, frozen=True):
    """A Node manifest. The quota tree has nodes too, hence the other word."""

    name: str
    labels: dict[str, str]
    """Always with HOSTNAME."""
    taints: tuple[Taint, ...]
    """Only those that keep work away."""
    allocatable: dict[str, int]
    ready: bool
    cordoned: bool
    availability: Decimal | None


class Quota(Struct, frozen=True):
    nominal: int
    borrowing_limit: int | None
    lending_limit: int | None


class Cohort(Struct, frozen=True):
    name: str
    parent: str | None = None
    quotas: dict[Pair, Quota] = {}
    weight: float = 1.0


class ResourceGroup(Struct, frozen=True):
    resources: tuple[str, ...]
    flavors: tuple[str, ...]


class CheckRule(Struct, frozen=True):
    name: str
    on_flavors: frozenset[str] | None
    """None when it covers every flavor of its queue."""
    timeout_seconds: int | None
    calls_webhook: bool


class VariantRule(Struct, frozen=True):
    name: str
    flavors: tuple[str, ...] | None
    """None leaves the choice free."""
    is_migration_target: bool = False
    create_delay_seconds: int = 0
    max_delete_delay_seconds: int | None = None


PLAIN_VARIANT = VariantRule("default", None)


class RacePolicy(Struct, frozen=True):
    holds_first_admission: bool
    keeps_flavor: bool
    max_reserved_variants: int | None


class Preemption(Struct, frozen=True):
    within_queue: PreemptionPolicy
    reclaim: PreemptionPolicy
    while_borrowing: bool
    max_priority_threshold: int | None
    minimum_runtime_seconds: int
    """Of the queue's own workloads, before anyone may preempt them."""

    @property
    def is_on(self) -> bool:
        return self.within_queue != "Never" or self.reclaim != "Never"


class Ageing(Struct, frozen=True):
    interval_seconds: int
    step: int
    max_priority: int


class Fungibility(Struct, frozen=True):
    stops_when_borrowing: bool
    stops_when_preempting: bool
    prefers_preemption: bool


class ClusterQueue(Struct, frozen=True, kw_only=True):
    name: str
    cohort: str | None
    groups: tuple[ResourceGroup, ...]
    group_of: dict[str, int]
    """The index of the group that covers each resource."""
    quotas: dict[Pair, Quota]
    weight: float
    strict_fifo: bool
    backfills: bool
    is_timed: bool
    """Time limits bear on its decisions: it is under a Budget, or a queue of its tree backfills."""
    ageing: Ageing | None
    by_usage: bool
    """Its LocalQueues go in the order of their past use."""
    namespace_selector: tuple[Requirement, ...]
    stop_policy: StopPolicy
    preemption: Preemption
    fungibility: Fungibility
    checks: tuple[CheckRule, ...]
    race: RacePolicy | None
    variants: dict[str, VariantRule]
    """Best first."""
    placing: frozenset[str]
    """Its flavors that have a topology."""
    availability: dict[str, Decimal]
    """Of its other flavors, where they declare one."""
    layout: int
    """A fingerprint of what its workloads' variants and shapes rest on. One made under another needs a new look."""
    default_execution_seconds: int | None
    maximum_execution_seconds: int | None
    max_submitter_priority: int | None
    max_submitter_grace_period_seconds: int | None
    max_pending_workloads: int | None
    inactive: tuple[str, str] | None
    """The reason and a message, when it admits nothing."""
    is_shared: bool = False
    """Its workloads compete with those of another queue or another namespace."""
    default_submitter_priority: int | None = None
    """The cap that holds without `max_submitter_priority`."""


class LocalQueue(Struct, frozen=True):
    cluster_queue: str
    weight: float
    stop_policy: StopPolicy
    max_pending_workloads: int | None


class PodsReadyPolicy(Struct, frozen=True):
    timeout_seconds: float
    blocks_admission: bool
    requeues_at_back: bool
    backoff_limit: int | None
    backoff_base_seconds: int
    backoff_max_seconds: int


class UsagePolicy(Struct, frozen=True):
    half_life_seconds: float
    sampling_seconds: float
    weights: dict[str, float]


class Configuration(Struct, frozen=True):
    usage: UsagePolicy
    fair_strategies: tuple[str, ...]
    """Empty when fair sharing is off."""
    pods_ready: PodsReadyPolicy | None
    keep_finished_seconds: float | None
    keep_events_seconds: float | None
