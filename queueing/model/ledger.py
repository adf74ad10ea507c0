"""Entries of the ledger, which records who held how much quota and when. They outlive the workload, for chargeback."""

from datetime import datetime

from msgspec import Struct

from queueing.model.amounts import Amounts
from queueing.model.states import RUNNING, Reason
from queueing.model.workload import Eviction, Variant, Workload


class PastHolding(Struct, kw_only=True):
    """Quota that a variant held and has released."""

    workload_id: int
    uid: str
    namespace: str
    name: str
    owner: str
    queue: str
    cluster_queue: str
    priority: int
    variant: str
    flavor: str | None
    reservation: int | None
    attempt: int | None
    usage: Amounts
    """For PodsReclaimed, only the part that was given back; the rest of the holding goes on."""
    submitted_at: datetime
    first_queued_at: datetime | None
    reserved_at: datetime | None
    admitted_at: datetime | None
    checkpointed_at: datetime | None
    ended_at: datetime
    hold_seconds: int | None
    reason: Reason
    preemptor_namespace: str | None
    preemptor_name: str | None


class Correction(Struct, frozen=True):
    """Moves the end of a past holding back, because a late result showed that its work had finished earlier."""

    reservation: int
    lost_at: datetime
    """The end that is stored now, which identifies the row together with the reservation."""
    ended_at: datetime


def past_holding(workload: Workload, variant: Variant, usage: Amounts, cause: Eviction, now: datetime) -> PastHolding:
    admitted_at = workload.admitted_at if variant.state in RUNNING else None
    return PastHolding(
        workload_id=workload.id,
        uid=workload.uid,
        namespace=workload.namespace,
        name=workload.name,
        owner=workload.owner,
        queue=workload.queue,
        cluster_queue=workload.cluster_queue,
        priority=workload.priority,
        variant=variant.name,
        flavor=variant.flavor,
        reservation=variant.reservation,
        attempt=workload.attempt if admitted_at else None,
        usage=usage,
        submitted_at=workload.created_at,
        first_queued_at=workload.run.first_queued_at,
        reserved_at=variant.reserved_at,
        admitted_at=admitted_at,
        checkpointed_at=variant.checkpointed_at,
        # A transaction reads the time before it waits for the row, and so may be behind the one that it waited for.
        ended_at=max(now, admitted_at or variant.reserved_at or now),
        hold_seconds=variant.hold_seconds,
        reason=cause.reason,
        preemptor_namespace=cause.preemptor.namespace if cause.preemptor else None,
        preemptor_name=cause.preemptor.name if cause.preemptor else None,
    )
