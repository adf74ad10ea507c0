"""Validates a topology request, which says how close together a pod set's pods must be."""

from typing import Self

from pydantic import Field, model_validator

from queueing.manifests.fields import LabelKey
from queueing.manifests.problems import Problem
from queueing.manifests.strict import Part
from queueing.model import submission

NO_SLICES = "the pod set is placed as a whole, not in slices"
NO_GROUPS = "each pod set gets its flavor and its topology domain by itself"


class TopologyRequest(Part):
    """One of the three. A level is named by its node label."""

    dropped = frozenset({"podIndexLabel", "subGroupCount", "subGroupIndexLabel"})
    passed_over = {"podSetGroupName": NO_GROUPS} | dict.fromkeys(
        ("podSetSliceRequiredTopology", "podSetSliceSize", "podsetSliceRequiredTopologyConstraints"), NO_SLICES
    )

    required: LabelKey | None = Field(None, description="All the pods go in one domain of this level.")
    preferred: LabelKey | None = Field(None, description="The same if possible, or else at a wider level.")
    unconstrained: bool | None = Field(None, description="The pods go on any nodes that have room.")

    @model_validator(mode="after")
    def _one_demand(self) -> Self:
        if len(given := list(self.written())) > 1:
            raise Problem(f"cannot be combined with a {given[0]} topology; keep one of them", given[1])
        return self

    def written(self) -> dict[str, str | bool]:
        """Returns the canonical form, which is empty if it asks for nothing."""
        given = {"required": self.required, "preferred": self.preferred, "unconstrained": self.unconstrained}
        return {field: value for field, value in given.items() if value}

    def request(self) -> submission.TopologyRequest | None:
        return submission.TopologyRequest(self.required, self.preferred) if self.written() else None
