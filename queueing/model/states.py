"""The states of workloads, variants and admission checks, and the reasons that events give for changes."""

from enum import StrEnum


class State(StrEnum):
    PENDING = "Pending"
    QUOTA_RESERVED = "QuotaReserved"
    ADMITTED = "Admitted"
    EVICTING = "Evicting"
    INACTIVE = "Inactive"
    FINISHED = "Finished"


HOLDING = frozenset({State.QUOTA_RESERVED, State.ADMITTED, State.EVICTING})
"""The states in which a variant holds quota."""
RUNNING = frozenset({State.ADMITTED, State.EVICTING})
"""The states in which a variant's work may be running."""

VARIANT_TRANSITIONS: dict[State, frozenset[State]] = {
    State.PENDING: frozenset({State.QUOTA_RESERVED, State.INACTIVE, State.FINISHED}),
    State.QUOTA_RESERVED: frozenset({State.ADMITTED, State.PENDING}),
    State.ADMITTED: frozenset({State.EVICTING, State.PENDING}),
    State.EVICTING: frozenset({State.PENDING}),
    State.INACTIVE: frozenset({State.PENDING, State.FINISHED}),
    State.FINISHED: frozenset(),
}
"""A variant that holds quota can leave only to Pending, which only a release does. So no quota leaks."""


class Outcome(StrEnum):
    SUCCEEDED = "Succeeded"
    FAILED = "Failed"
    CANCELLED = "Cancelled"


StateOrOutcome = StrEnum("StateOrOutcome", [(each.name, each.value) for each in (*State, *Outcome)])  # type: ignore[misc]
"""A filter for lists of workloads. An outcome selects the finished workloads that have it."""


class CheckState(StrEnum):
    PENDING = "Pending"
    READY = "Ready"
    RETRY = "Retry"
    REJECTED = "Rejected"


class Reason(StrEnum):
    SUBMITTED = "Submitted"
    QUOTA_RESERVED = "QuotaReserved"
    ADMITTED = "Admitted"
    READY = "Ready"
    ACTIVATED = "Activated"
    UPDATED = "Updated"
    FINISHED = "Finished"
    DELETED = "Deleted"
    DEACTIVATED = "Deactivated"
    IN_CLUSTER_QUEUE = "InClusterQueue"
    IN_COHORT_RECLAMATION = "InCohortReclamation"
    IN_COHORT_RECLAIM_WHILE_BORROWING = "InCohortReclaimWhileBorrowing"
    IN_COHORT_FAIR_SHARING = "InCohortFairSharing"
    LOST_RACE = "LostRace"
    MIGRATED = "Migrated"
    CHECK_READY = "CheckReady"
    CHECK_RETRY = "CheckRetry"
    CHECK_REJECTED = "CheckRejected"
    CHECK_TIMEOUT = "CheckTimeout"
    CLUSTER_QUEUE_STOPPED = "ClusterQueueStopped"
    LOCAL_QUEUE_STOPPED = "LocalQueueStopped"
    FLAVOR_REMOVED = "FlavorRemoved"
    LEASE_EXPIRED = "LeaseExpired"
    REQUEUED = "Requeued"
    PODS_RECLAIMED = "PodsReclaimed"
    PODS_READY_TIMEOUT = "PodsReadyTimeout"
    REQUEUING_LIMIT_EXCEEDED = "RequeuingLimitExceeded"
    MAXIMUM_EXECUTION_TIME_EXCEEDED = "MaximumExecutionTimeExceeded"
    NODE_DELETED = "NodeDeleted"
    NODE_NOT_READY = "NodeNotReady"
    NODE_TAINTED = "NodeTainted"
    BELOW_MIN_AVAILABILITY = "BelowMinAvailability"
    NODE_RECOVERED = "NodeRecovered"
    NODE_FAILED = "NodeFailed"
    NODE_DRAINED = "NodeDrained"
    MAINTENANCE = "MaintenanceWindow"
    ANTI_AFFINITY_VIOLATED = "AntiAffinityViolated"
    POD_FAILED = "PodFailed"
    OOM_KILLED = "OOMKilled"
    START_FAILED = "StartFailed"
    RETRYING = "Retrying"
    RERUN = "Rerun"
    DEPENDENCIES_MET = "DependenciesMet"
    DEPENDENCY_NOT_MET = "DependencyNotMet"
    RECONFIGURED = "Reconfigured"
    # The rest only cause wake-ups.
    LINE_CHANGED = "LineChanged"
    SENT_BACK = "SentBack"
    CONTINUED = "Continued"
    LINE_UNFINISHED = "LineUnfinished"
    TIME_PASSED = "TimePassed"
    BUDGET_SETTLED = "BudgetSettled"


PREEMPTIONS = frozenset(
    {
        Reason.IN_CLUSTER_QUEUE,
        Reason.IN_COHORT_RECLAMATION,
        Reason.IN_COHORT_RECLAIM_WHILE_BORROWING,
        Reason.IN_COHORT_FAIR_SHARING,
    }
)
DEACTIVATED_BY_SERVICE = (
    Reason.CHECK_REJECTED,
    Reason.LEASE_EXPIRED,
    Reason.MAXIMUM_EXECUTION_TIME_EXCEEDED,
    Reason.REQUEUING_LIMIT_EXCEEDED,
)
"""An Inactive workload with one of these reasons has failed, unless somebody activates it."""
