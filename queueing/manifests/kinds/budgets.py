"""The Budget manifest, which limits the resource-hours that a queue or a namespace may use in a period."""

from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from queueing.manifests.fields import LabelKey, OptionalName, Quantity, ShortName
from queueing.manifests.metadata import Named
from queueing.manifests.problems import Problem, require_unique
from queueing.manifests.strict import Part
from queueing.model.quantity import MAX_UNITS, exact

MAX_LIMITS = 64


class Limit(Part):
    resource: LabelKey
    flavor: OptionalName = None
    hours: Quantity

    @field_validator("hours")
    @classmethod
    def _bounded(cls, hours: str) -> str:
        if exact(hours) > MAX_UNITS:
            raise Problem(f"is too large; write at most {MAX_UNITS}")
        return hours.strip()


class BudgetSpec(Part):
    cluster_queue: OptionalName = None
    namespace: ShortName | None = None
    period: Literal["Day", "Week", "Month", "Total"]
    limits: list[Limit] = Field(min_length=1, max_length=MAX_LIMITS, fail_fast=True)

    @model_validator(mode="after")
    def _has_one_scope(self) -> Self:
        if self.cluster_queue and self.namespace:
            raise Problem("cannot be combined with clusterQueue; keep one of them, or apply two Budgets", "namespace")
        if not (self.cluster_queue or self.namespace):
            raise Problem("or namespace is required; say whose use is limited", "clusterQueue")
        require_unique(
            (f"{each.resource} on {each.flavor or 'every flavor'}", ("limits", index))
            for index, each in enumerate(self.limits)
        )
        return self


class Budget(Named):
    spec: BudgetSpec
