"""The PriorityClass, LimitRange and training runtime manifests. They count only while a manifest of work is read."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PrivateAttr, model_validator

from queueing.manifests.fields import Int32, Resources, text
from queueing.manifests.job_kinds.cursor import Cursor
from queueing.manifests.job_kinds.pod_sources import PodSource, containers_of
from queueing.manifests.job_kinds.train_jobs import RUNTIME_KINDS, plain_runtime
from queueing.manifests.metadata import Named
from queueing.manifests.problems import within
from queueing.manifests.strict import Note, Part, first_notes, notes_in, stored, validated
from queueing.manifests.workloads.annotations import OF_PODS
from queueing.manifests.workloads.templates import PodTemplate

COMPANION_KINDS = ("PriorityClass", "LimitRange", *RUNTIME_KINDS)


class PriorityClass(Named):
    dropped = Named.dropped | {"preemptionPolicy"}  # It is for Kubernetes' scheduler.

    value: Int32
    global_default: bool = False
    description: Annotated[str, Field(max_length=2048), BeforeValidator(text)] = ""

    def notes(self) -> Iterator[Note]:
        if self.global_default:
            yield ("globalDefault",), "is passed over: work that names no class gets the WorkloadPriorityClass default"


class Limit(Part):
    type: Literal["Container", "Pod", "PersistentVolumeClaim"]
    default: Resources | None = None
    default_request: Resources | None = None
    max: Resources | None = None
    min: Resources | None = None
    max_limit_request_ratio: Resources | None = None

    def notes(self) -> Iterator[Note]:
        if self.type != "PersistentVolumeClaim" and (self.max or self.min or self.max_limit_request_ratio):
            yield (), "has bounds that no workload is held to; only its defaults count"


class LimitRangeSpec(Part):
    limits: list[Limit] = Field(default_factory=list, max_length=16, fail_fast=True)


class LimitRange(Named):
    spec: LimitRangeSpec


class TrainingRuntime(Named):
    spec: dict[str, Any]
    _notes: list[Note] = PrivateAttr(default_factory=list)

    @model_validator(mode="after")
    def _only_what_decides_admission(self) -> Self:
        """Every tenant can read a ClusterTrainingRuntime, so its images, commands and env are not stored."""
        self.spec = plain_runtime(Cursor(self.spec, ("spec",)), self._plain_template)
        return self

    def _plain_template(self, source: PodSource) -> dict[str, Any]:
        path = source.path or ()
        with within(*path):
            template = validated(PodTemplate, source.template)
        self._notes += first_notes(notes_in(template, path))
        if template.metadata:
            annotations = template.metadata.annotations or {}
            template.metadata.annotations = {key: annotations[key] for key in OF_PODS if key in annotations}
            template.metadata.labels = template.metadata.pod_labels()
        plain: dict[str, Any] = stored(template)
        for container, written in zip(plain["spec"]["containers"], containers_of(source), strict=True):
            container["name"] = written["name"].text()
        return plain

    def notes(self) -> Iterator[Note]:
        return iter(self._notes)
