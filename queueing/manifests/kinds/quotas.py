"""The Cohort manifest, and the resource groups and weights that it has in common with a ClusterQueue."""

from collections.abc import Iterator
from decimal import Context
from fractions import Fraction
from typing import Self

from pydantic import Field, field_validator, model_validator

from queueing.manifests.fields import LabelKey, Name, OptionalName, Quantity
from queueing.manifests.metadata import Named
from queueing.manifests.problems import Path, Problem, require_unique, within
from queueing.manifests.strict import Part
from queueing.model.config.rules import DEFAULT_WEIGHT
from queueing.model.quantity import exact, to_quantity, to_units

_DIGITS = Context(prec=100)  # No quantity has as many digits, so dividing is exact.


class Quota(Part):
    name: LabelKey
    nominal_quota: Quantity
    borrowing_limit: Quantity | None = None
    lending_limit: Quantity | None = None

    @model_validator(mode="after")
    def _as_accounted(self) -> Self:
        self.nominal_quota = self._canonical(self.nominal_quota, "nominalQuota")
        self.borrowing_limit = self.borrowing_limit and self._canonical(self.borrowing_limit, "borrowingLimit")
        self.lending_limit = self.lending_limit and self._canonical(self.lending_limit, "lendingLimit")
        return self

    def _canonical(self, quantity: str, field: str) -> str:
        with within(field):
            return to_quantity(self.name, to_units(self.name, quantity))


class FlavorQuotas(Part):
    name: Name
    resources: list[Quota] = Field(min_length=1, max_length=64)


class ResourceGroup(Part):
    covered_resources: list[LabelKey] = Field(min_length=1, max_length=64)
    flavors: list[FlavorQuotas] = Field(min_length=1, max_length=64, fail_fast=True)

    @model_validator(mode="after")
    def _flavors_list_the_covered_resources(self) -> Self:
        require_unique((name, ("coveredResources", index)) for index, name in enumerate(self.covered_resources))
        for index, flavor in enumerate(self.flavors):
            if [quota.name for quota in flavor.resources] != self.covered_resources:
                message = (
                    f"must match coveredResources; list exactly {', '.join(self.covered_resources)}, in that order"
                )
                raise Problem(message, "flavors", index, "resources")
        return self


def decimal_weight(weight: str) -> str:
    amount = exact(weight)
    if amount and not Fraction(1, 10**9) < amount <= 10**18:
        raise Problem(f"must be 0, or above 1e-9 and at most 1e18, not {weight.strip()}")
    written = format(_DIGITS.divide(amount.numerator, amount.denominator), "f")
    return written if len(written) <= 40 else written[:40].rstrip("0").rstrip(".")


class FairSharing(Part):
    weight: Quantity = str(DEFAULT_WEIGHT)

    @field_validator("weight")
    @classmethod
    def _as_decimal(cls, weight: str) -> str:
        return decimal_weight(weight)


class QuotaSpec(Part):
    resource_groups: list[ResourceGroup] = Field(default_factory=list, max_length=16, fail_fast=True)
    fair_sharing: FairSharing = Field(default_factory=FairSharing)

    @model_validator(mode="after")
    def _nothing_appears_twice(self) -> Self:
        groups = list(enumerate(self.resource_groups))
        require_unique(
            (
                (name, ("resourceGroups", number, "coveredResources", index))
                for number, group in groups
                for index, name in enumerate(group.covered_resources)
            ),
            "a resource belongs to one group",
        )
        require_unique(
            (
                (flavor.name, ("resourceGroups", number, "flavors", index, "name"))
                for number, group in groups
                for index, flavor in enumerate(group.flavors)
            ),
            "list a flavor once, in one group",
        )
        return self

    def flavor_names(self) -> list[str]:
        return [flavor.name for group in self.resource_groups for flavor in group.flavors]

    def quotas(self) -> Iterator[tuple[Path, Quota]]:
        for number, group in enumerate(self.resource_groups):
            for index, flavor in enumerate(group.flavors):
                for position, quota in enumerate(flavor.resources):
                    yield ("resourceGroups", number, "flavors", index, "resources", position), quota

    def refuse_limits(self, parent_field: str) -> None:
        for path, quota in self.quotas():
            for field, limit in (("borrowingLimit", quota.borrowing_limit), ("lendingLimit", quota.lending_limit)):
                if limit is not None:
                    raise Problem(f"needs a cohort to share with; set {parent_field}, or remove it", *path, field)


class CohortSpec(QuotaSpec):
    parent_name: OptionalName = None

    @model_validator(mode="after")
    def _limits_need_a_parent(self) -> Self:
        if not self.parent_name:
            self.refuse_limits("spec.parentName")
        return self


class Cohort(Named):
    spec: CohortSpec = Field(default_factory=CohortSpec)
