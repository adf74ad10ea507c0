"""Configuration in the form that decisions read. `queueing.manifests.compiler` builds it from manifests."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from decimal import Decimal
from typing import ClassVar, Literal

from msgspec import Struct

from queueing.model.amounts import Pair
from queueing.model.config.budgets import Budget
from queueing.model.config.maintenance import MaintenanceWindow
from queueing.model.fingerprint import fingerprint
from queueing.model.matching import Requirement, Taint, Toleration

StopPolicy = Literal["None", "Hold", "HoldAndDrain"]
PreemptionPolicy = Literal["Never", "LowerPriority", "LowerOrNewerEqualPriority", "Any"]
HOSTNAME = "kubernetes.io/hostname"
DEFAULT_WEIGHT = 1
HALF_LIFE_SECONDS, SAMPLING_SECONDS = 168 * 3600, 300
RECLAIM_SECONDS = 900
"""The longest that a preemptor waits for another team's victim, unless its queue allows longer grace periods."""
WEBHOOK_CHECK_TIMEOUT_SECONDS = 900
"""The timeout of a webhook's check that names none. It is not stored, so checks of earlier releases get it too."""
PROVISIONER = "queueing/provisioner"
"""The controllerName of a check whose flavors get their machines after the reservation."""
PROVISIONER_CHECK_TIMEOUT_SECONDS = 900


class Flavor(Struct, frozen=True):
    kind: ClassVar = "ResourceFlavor"

    name: str
    node_labels: dict[str, str] = {}
    taints: tuple[Taint, ...] = ()
    """Only the taints that keep work away are here: NoSchedule and NoExecute."""
    tolerations: tuple[Toleration, ...] = ()
    topology: str | None = None
    """If it has a topology, its pods are placed on nodes."""
    availability: Decimal | None = None
    bridge: str | None = None
    """The bridge that serves it. The catalog fills this in."""


class Topology(Struct, frozen=True):
    kind: ClassVar = "Topology"

    levels: tuple[str, ...]
    """The node labels, from the widest down."""


class NodeStatus(Struct, frozen=True):
    """What a node reports about itself. It is not configuration, and changes without a new revision."""

    json: str
    allocatable: dict[str, int]
    ready: bool
    silent_since: datetime | None = None
    """If it is not ready because its agent is silent, when that was last answered."""
    problem: str | None = None
    """If it is not ready although its agent answers, why. Its running pods are then in no danger."""


class Dedication(Struct, frozen=True, rename="camel"):
    """The pod set of one reservation for which a provisioner has made a node."""

    check: str
    reservation: int
    pod_set: str
    flavor: str


class Agent(Struct, frozen=True):
    """What a node's agent has registered. No manifest can set it."""

    namespaces: frozenset[str]
    """It runs the commands of these only."""
    labels: dict[str, str] = {}
    dedication: Dedication | None = None
    """If it is set, nothing else runs on the node, since that is destroyed when the reservation ends."""


class Machine(Struct, frozen=True):
    """A Node as placement sees it."""

    kind: ClassVar = "Node"

    name: str
    labels: dict[str, str]
    """They always include HOSTNAME."""
    taints: tuple[Taint, ...] = ()
    """Only the taints that keep work away are here."""
    cordoned: bool = False
    availability: Decimal | None = None
    agent: Agent | None = None
    # The fleet fills these in from the node's status.
    allocatable: dict[str, int] = {}
    ready: bool = False
    problem: str | None = None


class Bridge(Struct, frozen=True):
    """What a Kubernetes bridge has registered. It is stored as it is, and no manifest can set it."""

    kind: ClassVar = "Bridge"

    name: str
    cluster: str
    flavors: tuple[str, ...]
    namespaces: tuple[str, ...]
    """It creates the Jobs of these only."""
    silent_since: datetime | None = None


class Quota(Struct, frozen=True):
    nominal: int
    borrowing_limit: int | None
    lending_limit: int | None


class Cohort(Struct, frozen=True):
    kind: ClassVar = "Cohort"

    name: str
    parent: str | None = None
    quotas: dict[Pair, Quota] = {}
    weight: float = float(DEFAULT_WEIGHT)
    flavors: tuple[str, ...] = ()


class ResourceGroup(Struct, frozen=True):
    resources: tuple[str, ...]
    flavors: tuple[str, ...]


class Webhook(Struct, frozen=True):
    url: str
    secrets: list[str]
    timeout_seconds: int


class AdmissionCheck(Struct, frozen=True):
    kind: ClassVar = "AdmissionCheck"

    controller: str
    timeout_seconds: int | None
    webhook: Webhook | None = None


class CheckRule(Struct, frozen=True):
    """An admission check as one ClusterQueue requires it."""

    name: str
    on_flavors: frozenset[str] | None
    """It is None when the check covers every flavor of the queue."""
    # The catalog fills these in from the AdmissionCheck.
    timeout_seconds: int | None = None
    calls_webhook: bool = False
    provisions: bool = False


class VariantRule(Struct, frozen=True):
    name: str
    flavors: tuple[str, ...] | None
    """None allows every flavor."""
    is_migration_target: bool = False
    create_delay_seconds: int = 0
    max_delete_delay_seconds: int | None = None


def layout_of(variants: Iterable[VariantRule], availability: Mapping[str, Decimal], *more: object) -> int:
    named = [(variant.name, variant.flavors) for variant in variants]
    return fingerprint([*named, *sorted(availability.items()), *filter(None, more)])


PLAIN_VARIANT = VariantRule("default", None)
PLAIN_LAYOUT = layout_of([PLAIN_VARIANT], {})
"""Only a queue without concurrent admission has this layout, and a workload there never gains a variant."""


class RacePolicy(Struct, frozen=True):
    """A ClusterQueue's concurrentAdmissionPolicy."""

    holds_first_admission: bool
    keeps_flavor: bool
    max_reserved_variants: int | None
    last_acceptable_flavor: str | None
    explicit_variants: tuple[VariantRule, ...]


class Preemption(Struct, frozen=True):
    within_queue: PreemptionPolicy
    reclaim: PreemptionPolicy
    while_borrowing: bool
    max_priority_threshold: int | None
    minimum_runtime_seconds: int
    """The queue's own workloads run this long before anyone may preempt them."""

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
    kind: ClassVar = "ClusterQueue"

    name: str
    cohort: str | None
    groups: tuple[ResourceGroup, ...]
    group_of: dict[str, int]
    """The index of the resource group that covers each resource."""
    flavors: tuple[str, ...]
    quotas: dict[Pair, Quota]
    weight: float
    strict_fifo: bool
    backfills: bool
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
    """The most preferred comes first."""
    migration_targets: frozenset[str]
    """The names of the variants that a running workload may move to."""
    migration_seconds: dict[str, int]
    """For the variants that have such a limit, how long after its admission a workload may still move to them."""
    default_execution_seconds: int | None
    maximum_execution_seconds: int | None
    max_submitter_priority: int | None
    max_submitter_grace_period_seconds: int | None
    max_pending_workloads: int | None

    # The rest depends on other objects, so `Catalog.queue` fills it in.
    is_timed: bool = False
    """Time limits bear on its decisions: it is under a Budget or a window, or a queue of its cohort tree backfills."""
    windows: tuple[MaintenanceWindow, ...] = ()
    """The maintenance windows that may close its flavors or nodes, earliest first. One may just have ended."""
    placing: frozenset[str] = frozenset()
    """Its flavors that have a topology."""
    has_agents: bool = False
    """An agent serves the namespace of one of its LocalQueues, so any of its flavors may place pods."""
    provisioned: frozenset[str] = frozenset()
    """Its flavors that a provisioner's check covers. A command there reserves quota before it has nodes."""
    availability: dict[str, Decimal] = {}
    """The availability that its other flavors declare."""
    layout: int = 0
    """A fingerprint of what its workloads' variants and shapes depend on. A workload with another is reconciled."""
    inactive: tuple[str, str] | None = None
    """The reason and a message, when it admits nothing."""
    is_shared: bool = False
    """Its workloads compete with those of another queue or another namespace."""
    default_submitter_priority: int | None = None
    """The cap that holds without `max_submitter_priority`."""


class LocalQueue(Struct, frozen=True):
    kind: ClassVar = "LocalQueue"

    cluster_queue: str
    weight: float
    stop_policy: StopPolicy
    max_pending_workloads: int | None


class PriorityClass(Struct, frozen=True):
    kind: ClassVar = "WorkloadPriorityClass"

    value: int


class Companion(Struct, frozen=True):
    """A PriorityClass, a LimitRange or a training runtime. Only the reader of manifests uses it, and no decision."""

    kind: ClassVar = ""  # It serves several kinds, so none is looked up by this type.


class Namespace(Struct, frozen=True):
    kind: ClassVar = "Namespace"

    labels: dict[str, str]


class SystemWorkload(Struct, frozen=True):
    """What a SystemWorkload needs from the rest of the configuration. Its rollout has the whole spec."""

    kind: ClassVar = "SystemWorkload"

    queue: str
    priority: int | None
    priority_class: str | None
    resources: tuple[str, ...]
    """The resources that its pod sets request."""
    is_for_agents: bool
    """Agents can run every pod set, so it needs no topology."""


class PodsReadyPolicy(Struct, frozen=True):
    timeout_seconds: float
    blocks_admission: bool
    requeues_at_back: bool
    backoff_limit: int | None
    backoff_base_seconds: int
    backoff_max_seconds: int


class UsagePolicy(Struct, frozen=True):
    half_life_seconds: float = float(HALF_LIFE_SECONDS)
    sampling_seconds: float = float(SAMPLING_SECONDS)
    weights: dict[str, float] = {}


class RepairPolicy(Struct, frozen=True):
    interval_seconds: int | None = None
    """It is None when anti-affinity repair runs only on request."""
    dry_run: bool = False
    per_node: int | None = None
    per_namespace: int | None = None
    per_run: int | None = None
    node_fit: bool = False


class Configuration(Struct, frozen=True):
    kind: ClassVar = "Configuration"

    usage: UsagePolicy = UsagePolicy()
    fair_strategies: tuple[str, ...] = ()
    """It is empty when fair sharing is off."""
    pods_ready: PodsReadyPolicy | None = None
    keep_finished_seconds: float | None = None
    keep_events_seconds: float | None = None
    keep_logs_seconds: float = 30 * 24 * 3600
    max_log_bytes: int = 2 * 2**30
    """For each namespace."""
    repair: RepairPolicy = RepairPolicy()


Rules = (
    AdmissionCheck
    | Bridge
    | Budget
    | ClusterQueue
    | Cohort
    | Companion
    | Configuration
    | Flavor
    | LocalQueue
    | Machine
    | MaintenanceWindow
    | Namespace
    | PriorityClass
    | SystemWorkload
    | Topology
)
"""What one manifest compiles to."""
