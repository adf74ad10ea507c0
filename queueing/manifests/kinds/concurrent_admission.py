"""The concurrentAdmissionPolicy of a ClusterQueue manifest, under which a workload tries several flavors at once."""

from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from queueing.manifests.fields import Name, OptionalName, PositiveCount, Seconds
from queueing.manifests.problems import Problem, require_unique, shown, suggestion
from queueing.manifests.strict import Part

MAX_VARIANTS = 16


class ExplicitVariant(Part):
    name: Name
    allowed_resource_flavors: list[Name] = Field(min_length=1, max_length=256)
    create_delay_seconds: Seconds | None = None
    max_delete_delay_seconds: Seconds | None = None


class Constraints(Part):
    last_acceptable_flavor_name: OptionalName = None
    explicit_variants: list[ExplicitVariant] | None = Field(None, min_length=1, max_length=MAX_VARIANTS)

    @model_validator(mode="after")
    def _one_way_to_name_variants(self) -> Self:
        variants = self.explicit_variants or []
        require_unique((variant.name, ("explicitVariants", index, "name")) for index, variant in enumerate(variants))
        if variants and self.last_acceptable_flavor_name:
            raise Problem("cannot be combined with explicitVariants; remove one of them", "lastAcceptableFlavorName")
        return self


class Migration(Part):
    mode: Literal["HoldFirstAdmission", "TryPreferredFlavors"]
    after_eviction: Literal["RaceAgain", "KeepFlavor"] = "RaceAgain"
    constraints: Constraints | None = None

    @field_validator("mode", mode="before")
    @classmethod
    def _one_spelling(cls, mode: Any) -> Any:
        return "HoldFirstAdmission" if mode == "RetainFirstAdmission" else mode

    @model_validator(mode="after")
    def _fields_suit_the_mode(self) -> Self:
        if self.constraints and not (self.constraints.last_acceptable_flavor_name or self.variants()):
            self.constraints = None
        if self.mode == "TryPreferredFlavors":
            if self.after_eviction == "KeepFlavor":
                raise Problem("can be KeepFlavor only with HoldFirstAdmission; change one of them", "afterEviction")
            return self
        only_migrating = "is valid only with TryPreferredFlavors; remove it, or change the mode"
        if self.constraints and self.constraints.last_acceptable_flavor_name:
            raise Problem(only_migrating, "constraints", "lastAcceptableFlavorName")
        for index, variant in enumerate(self.variants()):
            if variant.max_delete_delay_seconds is not None:
                raise Problem(only_migrating, "constraints", "explicitVariants", index, "maxDeleteDelaySeconds")
        return self

    def variants(self) -> list[ExplicitVariant]:
        return (self.constraints.explicit_variants if self.constraints else None) or []

    def check_flavors(self, listed: list[str]) -> None:
        if self.constraints and (last := self.constraints.last_acceptable_flavor_name):
            _require_listed(last, listed, "constraints", "lastAcceptableFlavorName")
        for number, variant in enumerate(self.variants()):
            path = ("constraints", "explicitVariants", number, "allowedResourceFlavors")
            named = [(flavor, (*path, index)) for index, flavor in enumerate(variant.allowed_resource_flavors)]
            require_unique(named)
            for flavor, where in named:
                _require_listed(flavor, listed, *where)


class ConcurrentAdmissionPolicy(Part):
    migration: Migration
    max_reserved_variants: PositiveCount | None = None


def _require_listed(flavor: str, listed: list[str], *path: str | int) -> None:
    if flavor not in listed:
        raise Problem(f"{shown(flavor)} is not a flavor of this queue; {suggestion(flavor, listed)}", *path)
