"""One reason why a workload is not running."""

from datetime import datetime
from string import ascii_letters

from msgspec import Struct

from queueing.model.quantity import to_quantity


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
    """The most that its queue could ever have, or that one node has."""
    limit: Limit | None = None
    preemption: str | None = None
    """Why it takes no victims."""
    used_by: list[UsedBy] = []
    used_by_others: str | None = None
    """By the queues that the caller may not see, together."""
    holders: list[HeldBy] = []
    nodes: dict[str, int] = {}
    """How many of the flavor's nodes fail for each reason."""
    unmet_terms: list[str] = []
    budget: str | None = None
    requested_hours: float | None = None
    available_hours: float | None = None
    reserved_hours: float | None = None
    until: datetime | None = None
    """When a budget's period ends, or a reservation is due."""

    @property
    def exceeds_every_node(self) -> bool:
        return self.reason == "InsufficientNodes" and self.maximum is not None


class Explanation(Struct, frozen=True):
    blockers: list[Blocker]
    hopeless: bool = False
    """No wait will get it admitted. Then the blockers that say so come first."""


def time_of(moment: datetime | None) -> str:
    return moment.strftime("%Y-%m-%dT%H:%M:%SZ") if moment else "an unknown time"


def readable(resource: str, units: int) -> str:
    """An amount for a message. Fields stay exact."""
    exact = to_quantity(resource, units)
    if resource == "cpu" or units < 2**20 or len(exact.rstrip(ascii_letters)) <= 4:
        return exact
    power = min((units.bit_length() - 1) // 10, 6)
    return f"about {units / 1024**power:.1f}{'KMGTPE'[power - 1]}i"


def contrasted(resource: str, one: int, other: int) -> tuple[str, str]:
    """Two amounts for a message, exact where rounding would hide that they differ."""
    rounded = readable(resource, one), readable(resource, other)
    return rounded if rounded[0] != rounded[1] else (to_quantity(resource, one), to_quantity(resource, other))
