"""The responses about configuration: the result of an apply, and manifests with their status."""

from datetime import datetime
from typing import Annotated, Literal

from queueing.schemas.base import Json, Schema, optional, required


class AppliedObject(Schema):
    kind: str
    namespace: str | None
    name: str
    action: Annotated[str, Literal["created", "configured", "unchanged", "pruned"]]


class Applied(Schema):
    results: list[AppliedObject]
    warnings: list[str]
    notices: list[str] = optional("Who will run the Jobs. Each text appears once", init=False)


class ChangedObject(Schema):
    kind: str
    namespace: str | None
    name: str
    action: Annotated[str, Literal["created", "configured", "pruned"]]
    before: Json | None = required("As it is stored, with secrets masked. Null if it would be created")
    after: Json | None = required("As it would be stored, likewise. Null if it would be pruned")


class EvictedWorkload(Schema):
    namespace: str
    name: str
    cluster_queue: str = required(alias="clusterQueue")
    state: str = required("Admitted, or QuotaReserved if it would lose only a reservation")
    reason: str
    message: str | None


class Diff(Schema):
    changes: list[ChangedObject]
    would_evict: list[EvictedWorkload] = required(alias="wouldEvict")
    warnings: list[str]


class Manifest(Schema):
    api_version: str = required(alias="apiVersion")
    kind: str
    metadata: Json = optional(init=False)
    spec: Json = optional(init=False)
    status: Json = optional(init=False)


class KubernetesList(Schema):
    api_version: Literal["v1"] = required(alias="apiVersion")
    kind: Literal["List"]


class ManifestList(KubernetesList):
    manifests: list[Manifest] = required(alias="items")


class LimitStatus(Schema):
    """Hours are of one core, byte or device."""

    resource: str
    flavor: str | None
    hours: float
    spent_hours: float = required("By attempts that have ended", alias="spentHours")
    held_hours: float = required("For the time limits of those that have quota", alias="heldHours")
    left_hours: float = required("Never below 0", alias="leftHours")


class BudgetStatus(Schema):
    period_start: datetime | None = required("Null, like the end, for the period Total", alias="periodStart")
    period_end: datetime | None = required(alias="periodEnd")
    limits: list[LimitStatus]


class Budget(Schema):
    api_version: Literal["queueing/v1"] = required(alias="apiVersion")
    kind: Literal["Budget"]
    metadata: Json
    spec: Json
    status: BudgetStatus


class BudgetList(KubernetesList):
    budgets: list[Budget] = required(alias="items")
