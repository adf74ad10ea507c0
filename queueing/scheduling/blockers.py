"""One reason why a workload is not running."""

from msgspec import Struct


class HeldBy(Struct, frozen=True, rename="camel"):
    namespace: str
    name: str
    cluster_queue: str
    priority: int
    amount: str


class UsedBy(Struct, frozen=True, rename="camel"):
    cluster_queue: str
    amount: str


class Limit(Struct, frozen=True, rename="camel"):
    """The limit that binds."""

    type: str
    """NominalQuota, BorrowingLimit or CohortQuota."""
    kind: str
    name: str
    amount: str


class Blocker(Struct, omit_defaults=True, rename="camel"):
    reason: str
    message: str
    variant: str | None = None
    pod_set: str | None = None
    flavor: str | None = None
    resource: str | None = None
    check: str | None = None
    requested: str | None = None
    available: str | None = None
    maximum: str | None = None
    """The most that its queue could ever have."""
    limit: Limit | None = None
    preemption: str | None = None
    """Why it takes no victims."""
    used_by: list[UsedBy] = []
    holders: list[HeldBy] = []
