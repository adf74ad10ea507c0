"""A client for the service's REST API. Importing it loads no server library."""

from typing import TYPE_CHECKING

from queueing.client.asynchronous import AsyncClient
from queueing.client.attempts import AsyncAttempt, Attempt
from queueing.client.errors import (
    Conflict,
    Evicted,
    Forbidden,
    Gone,
    Invalid,
    NotAdmitted,
    NotFound,
    QueueFull,
    QueueingError,
    Retrying,
    TimedOut,
    TooLarge,
    Unauthenticated,
    Unavailable,
    Unreachable,
)
from queueing.client.results import EventPage, Log, Submitted, WorkloadPage
from queueing.client.sync import Client
from queueing.schemas import (
    Admission,
    Applied,
    AppliedObject,
    Array,
    AttemptFence,
    Blocker,
    ChangedObject,
    Charge,
    Check,
    Dependency,
    Diff,
    DrainedOccupant,
    DryRun,
    Element,
    ElementCounts,
    Estimate,
    Event,
    EvictedWorkload,
    Eviction,
    Explanation,
    FailingNode,
    Fence,
    ItemResult,
    NewToken,
    NoEstimate,
    Pod,
    PodSetAssignment,
    Problem,
    Repair,
    Rollout,
    Token,
    Usage,
    Variant,
    Violation,
    Workload,
)

if TYPE_CHECKING:
    from queueing.client.futures import AgentExecutor, CallFailed, CallFuture, RemoteTraceback
else:

    def __getattr__(name: str) -> object:
        """Loads `futures` on first use, since its libraries would take a sixth of an agent's memory."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from queueing.client import futures

        return getattr(futures, name)


__all__ = [
    "Admission",
    "AgentExecutor",
    "Applied",
    "AppliedObject",
    "Array",
    "AsyncAttempt",
    "AsyncClient",
    "Attempt",
    "AttemptFence",
    "Blocker",
    "CallFailed",
    "CallFuture",
    "ChangedObject",
    "Charge",
    "Check",
    "Client",
    "Conflict",
    "Dependency",
    "Diff",
    "DrainedOccupant",
    "DryRun",
    "Element",
    "ElementCounts",
    "Estimate",
    "Event",
    "EventPage",
    "Evicted",
    "EvictedWorkload",
    "Eviction",
    "Explanation",
    "FailingNode",
    "Fence",
    "Forbidden",
    "Gone",
    "Invalid",
    "ItemResult",
    "Log",
    "NewToken",
    "NoEstimate",
    "NotAdmitted",
    "NotFound",
    "Pod",
    "PodSetAssignment",
    "Problem",
    "QueueFull",
    "QueueingError",
    "RemoteTraceback",
    "Repair",
    "Retrying",
    "Rollout",
    "Submitted",
    "TimedOut",
    "Token",
    "TooLarge",
    "Unauthenticated",
    "Unavailable",
    "Unreachable",
    "Usage",
    "Variant",
    "Violation",
    "Workload",
    "WorkloadPage",
]
