"""An event in a workload's life, as it is stored. The event feed sends the same JSON."""

from datetime import datetime
from enum import StrEnum

from msgspec import Struct

from queueing.model.states import Outcome, Reason
from queueing.model.workload import Assignment, Identity


class EventType(StrEnum):
    SUBMITTED = "Submitted"
    QUOTA_RESERVED = "QuotaReserved"
    QUOTA_RELEASED = "QuotaReleased"
    CHECK_REPORTED = "CheckReported"
    ADMITTED = "Admitted"
    READY = "Ready"
    NODE_FAILING = "NodeFailing"
    REPLACED = "Replaced"
    EVICTING = "Evicting"
    EVICTED = "Evicted"
    UNPINNED = "Unpinned"
    DEACTIVATED = "Deactivated"
    ACTIVATED = "Activated"
    UPDATED = "Updated"
    FINISHED = "Finished"
    DELETED = "Deleted"


class Event(Struct, kw_only=True, omit_defaults=True, rename="camel"):
    type: EventType
    time: datetime
    namespace: str
    name: str
    uid: str
    cluster_queue: str
    attempt: int
    reason: Reason
    message: str | None = None
    variant: str | None = None
    reservation: int | None = None
    pod_sets: Assignment | None = None
    check: str | None = None
    node: str | None = None
    wait_seconds: float | None = None
    max_parallel: int | None = None
    outcome: Outcome | None = None
    exit_code: int | None = None
    preemptor: Identity | None = None
    actor: str | None = None
