"""The responses that say why a workload waits, who is ahead of it, and what a submission would lead to."""

from datetime import datetime
from typing import Annotated

from queueing.model.states import State
from queueing.schemas.base import Json, Schema, SparseSchema, optional, required
from queueing.schemas.workloads import AdmittedPodSet

_NEVER_FITS = "No wait will get it admitted: it, or the configuration, must change"


class HeldBy(SparseSchema):
    namespace: str
    name: str
    cluster_queue: str
    priority: int
    amount: str


class UsedBy(SparseSchema):
    cluster_queue: str
    amount: str


class Limit(SparseSchema):
    type: str = required("NominalQuota, BorrowingLimit or CohortQuota")
    kind: str
    name: str
    amount: str


class Blocker(SparseSchema):
    """One reason why a workload is not running."""

    reason: str
    message: str
    variant: str | None = optional(default=None)
    pod_set: str | None = optional(default=None)
    flavor: str | None = optional(default=None)
    resource: str | None = optional(default=None)
    check: str | None = optional(default=None)
    requested: str | None = optional(default=None)
    available: str | None = optional(default=None)
    maximum: str | None = optional("The most that its queue could ever have, or that one node has", default=None)
    limit: Annotated[Limit, dict[str, str]] | None = optional(
        "The limit that binds: type, kind, name and amount", default=None
    )
    preemption: str | None = optional("Why it takes no victims", default=None)
    used_by: Annotated[list[UsedBy], list[dict[str, str]]] = optional(
        "The ClusterQueues that use the most", default=None
    )
    used_by_others: str | None = optional("By the ClusterQueues that the token may not see, together", default=None)
    holders: Annotated[list[HeldBy], list[Json]] = optional("Some of the workloads that hold the quota", default=None)
    nodes: dict[str, int] = optional("How many of the flavor's nodes fail for which reason, or have room", default=None)
    unmet_terms: list[str] = optional("The affinity terms that no placement met", default=None)
    budget: str | None = optional(default=None)
    requested_hours: float | None = optional("What its time limit costs the budget", default=None)
    available_hours: float | None = optional("What the budget has left for it", default=None)
    reserved_hours: float | None = optional("What the budget keeps besides, for a Backfill reservation", default=None)
    window: str | None = optional("The MaintenanceWindow", default=None)
    until: datetime | None = optional(
        "When the budget's period or the window ends, or the reservation is due", default=None
    )

    @property
    def exceeds_every_node(self) -> bool:
        return self.reason == "InsufficientNodes" and self.maximum is not None


class Estimate(Schema, title="EstimatedStart"):
    time: datetime
    basis: str = required("TimeLimits or PastRunTimes")


class NoEstimate(Schema):
    reason: str
    message: str


class Explanation(Schema):
    namespace: str
    name: str
    state: Annotated[str, State]
    cluster_queue: str = required(alias="clusterQueue")
    position: int | None = required("In its ClusterQueue's line, from 1")
    summary: str
    blockers: list[Blocker]
    never_fits: bool = required(_NEVER_FITS, alias="neverFits")
    estimated_start: Estimate | None = required(alias="estimatedStart")
    no_estimate: NoEstimate | None = required("Why estimatedStart is null", alias="noEstimate")


class PendingWorkload(Schema):
    position: int
    namespace: str
    name: str
    queue: str
    state: Annotated[str, State] = required("Not Pending if it holds one flavor, and waits for another")
    priority: int
    aged_priority: int | None = required("Its priority in line, if ageing has raised that", alias="agedPriority")
    created_at: datetime = required(alias="createdAt")


class PendingPage(Schema):
    workloads: list[PendingWorkload] = required(alias="items")


class Victim(Schema):
    namespace: str
    name: str


class DryRun(Schema, title="WhatIf"):
    namespace: str
    name: str
    exists: bool = required("It was submitted before, with the same content")
    would_admit: bool = required("It would get quota now, or as soon as its victims have left", alias="wouldAdmit")
    waits_for: list[str] = required("What would still stand before its start: Victims, Checks", alias="waitsFor")
    pod_sets: Annotated[dict[str, AdmittedPodSet], dict[str, AdmittedPodSet] | None] = required(alias="podSets")
    would_evict: list[Victim] = required(alias="wouldEvict")
    would_evict_others: int = required(
        "How many more, in namespaces that the token may not see", alias="wouldEvictOthers"
    )
    blockers: list[Blocker] = required("Why it would wait")
    never_fits: bool = required(_NEVER_FITS, alias="neverFits")
    warnings: list[str] = optional(init=False)
    notice: str | None = optional("For a manifest: who would run it", init=False)
    failure: str | None = optional("Set if it exists, and has failed or will not run", init=False)
