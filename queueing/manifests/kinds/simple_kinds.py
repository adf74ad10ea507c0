"""The ResourceFlavor, WorkloadPriorityClass and Namespace manifests."""

from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from queueing.manifests.availability import Reliability
from queueing.manifests.fields import Int32, Labels, OptionalName, text
from queueing.manifests.metadata import Envelope, Named, NamespaceMetadata
from queueing.manifests.problems import Problem
from queueing.manifests.selectors import Taint, Toleration, require_unique_taints


class ResourceFlavorSpec(Reliability):
    node_labels: Labels | None = None
    node_taints: list[Taint] = Field(default_factory=list, max_length=8)
    tolerations: list[Toleration] = Field(default_factory=list, max_length=8)
    topology_name: OptionalName = None

    @model_validator(mode="after")
    def _within_bounds(self) -> Self:
        if len(self.node_labels or ()) > 8:
            raise Problem("has too many entries; give at most 8", "nodeLabels")
        require_unique_taints(self.node_taints, "nodeTaints")
        return self


class ResourceFlavor(Named):
    spec: ResourceFlavorSpec = Field(default_factory=ResourceFlavorSpec)


class WorkloadPriorityClass(Named):
    value: Int32
    description: Annotated[str, Field(max_length=2048), BeforeValidator(text)] = ""


class Namespace(Named):
    dropped = Envelope.dropped | {"spec"}  # Its spec holds only finalizers.

    metadata: NamespaceMetadata
