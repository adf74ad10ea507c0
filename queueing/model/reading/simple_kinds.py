"""ResourceFlavor, WorkloadPriorityClass and Namespace."""

from typing import Annotated, ClassVar, Self

from pydantic import BeforeValidator, Field, model_validator

from queueing.model.reading.fields import Int32, Labels, text
from queueing.model.reading.metadata import Envelope, Named, NamespaceMetadata
from queueing.model.reading.problems import Problem, require_unique
from queueing.model.reading.selectors import Taint, Toleration
from queueing.model.reading.strict import Part

NO_TOPOLOGY = "workloads are admitted on quota alone, whether or not their pods would fit a rack, block or node"


class ResourceFlavorSpec(Part):
    passed_over: ClassVar = {"topologyName": NO_TOPOLOGY}

    node_labels: Labels | None = None
    node_taints: list[Taint] = Field(default_factory=list, max_length=8)
    tolerations: list[Toleration] = Field(default_factory=list, max_length=8)

    @model_validator(mode="after")
    def _within_bounds(self) -> Self:
        if len(self.node_labels or ()) > 8:
            raise Problem("has too many entries; give at most 8", "nodeLabels")
        require_unique(
            ((f"{taint.key}:{taint.effect}", ("nodeTaints", index)) for index, taint in enumerate(self.node_taints)),
            "give one taint for each key and effect",
        )
        return self


class ResourceFlavor(Named):
    spec: ResourceFlavorSpec = Field(default_factory=ResourceFlavorSpec)


class WorkloadPriorityClass(Named):
    value: Int32
    description: Annotated[str, Field(max_length=2048), BeforeValidator(text)] = ""


class Namespace(Named):
    dropped = Envelope.dropped | {"spec"}  # it holds only finalizers

    metadata: NamespaceMetadata
