"""Validates a pod's `affinity`: the nodes that it may use, and the pods that it seeks or avoids."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, ClassVar, Self

from pydantic import BeforeValidator, Field, model_validator

from queueing.manifests.fields import LabelKey, Text, whole
from queueing.manifests.problems import Path, Problem, shown
from queueing.manifests.selectors import Expression, LabelSelector
from queueing.manifests.strict import Note, Part
from queueing.model.config.rules import HOSTNAME
from queueing.model.matching import PodTerm, Requirement

MAX_POD_TERMS = 16
"""It limits each list, because placing a pod set may try again for every preference."""
MAX_LABEL_KEYS = 16

_NO_POD = (Requirement("", "Exists"),)
"""This selector matches nothing, because no label has an empty key."""
_OWN_NAMESPACE = "is passed over: the term is about the pods of the workload's own namespace"


class NodeSelectorTerm(Part):
    passed_over: ClassVar = {"matchFields": f"it rules out no flavor or node; match the label {HOSTNAME} instead"}

    match_expressions: list[Expression] = Field(default_factory=list, max_length=64, fail_fast=True)


class NodeSelector(Part):
    node_selector_terms: list[NodeSelectorTerm] = Field(min_length=1, max_length=64, fail_fast=True)


class NodeAffinity(Part):
    dropped = frozenset({"preferredDuringSchedulingIgnoredDuringExecution"})

    required_during_scheduling_ignored_during_execution: NodeSelector | None = None


class PodAffinityTerm(Part):
    label_selector: LabelSelector | None = None
    topology_key: LabelKey
    match_label_keys: list[LabelKey] = Field(default_factory=list, max_length=MAX_LABEL_KEYS, fail_fast=True)
    mismatch_label_keys: list[LabelKey] = Field(default_factory=list, max_length=MAX_LABEL_KEYS, fail_fast=True)
    namespaces: list[Text] = Field(default_factory=list, exclude=True, fail_fast=True)
    namespace_selector: dict[str, Any] | None = Field(None, exclude=True)

    @model_validator(mode="after")
    def _keys_narrow_a_selector(self) -> Self:
        if self.label_selector is None and (self.match_label_keys or self.mismatch_label_keys):
            raise Problem("is required with matchLabelKeys or mismatchLabelKeys; {} matches every pod", "labelSelector")
        for index, key in enumerate(self.mismatch_label_keys):
            if key in self.match_label_keys:
                raise Problem(f"{shown(key)} is also in matchLabelKeys; keep one of them", "mismatchLabelKeys", index)
        return self

    def notes(self) -> Iterator[Note]:
        if self.label_selector is None:
            yield ("labelSelector",), "is missing, so the term matches no pod; {} matches every pod"
        if self.namespaces:
            yield ("namespaces",), _OWN_NAMESPACE
        if self.namespace_selector is not None:  # An empty one means all namespaces.
            yield ("namespaceSelector",), _OWN_NAMESPACE

    def term(self, labels: Mapping[str, str], weight: int = 0) -> PodTerm:
        """As in Kubernetes, keys take the values that the pod's `labels` have now, and those it lacks are ignored."""
        if self.label_selector is None:
            return PodTerm(_NO_POD, self.topology_key, weight)
        selector = (
            *self.label_selector.requirements(),
            *(Requirement(key, "In", (labels[key],)) for key in self.match_label_keys if key in labels),
            *(Requirement(key, "NotIn", (labels[key],)) for key in self.mismatch_label_keys if key in labels),
        )
        return PodTerm(selector, self.topology_key, weight)


class WeightedPodAffinityTerm(Part):
    weight: Annotated[int, Field(ge=1, le=100), BeforeValidator(whole)]
    pod_affinity_term: PodAffinityTerm


class PodAffinity(Part):
    required: list[PodAffinityTerm] = Field(
        default_factory=list,
        alias="requiredDuringSchedulingIgnoredDuringExecution",
        max_length=MAX_POD_TERMS,
        fail_fast=True,
    )
    preferred: list[WeightedPodAffinityTerm] = Field(
        default_factory=list,
        alias="preferredDuringSchedulingIgnoredDuringExecution",
        max_length=MAX_POD_TERMS,
        fail_fast=True,
    )

    def written(self) -> list[PodAffinityTerm]:
        return [*self.required, *(each.pod_affinity_term for each in self.preferred)]

    def terms(self, labels: Mapping[str, str]) -> tuple[PodTerm, ...]:
        return (
            *(each.term(labels) for each in self.required),
            *(each.pod_affinity_term.term(labels, each.weight) for each in self.preferred),
        )


class Affinity(Part):
    node_affinity: NodeAffinity | None = None
    pod_affinity: PodAffinity | None = None
    pod_anti_affinity: PodAffinity | None = None

    @model_validator(mode="after")
    def _without_empty_parts(self) -> Self:
        if self.pod_affinity and not self.pod_affinity.written():
            self.pod_affinity = None
        if self.pod_anti_affinity and not self.pod_anti_affinity.written():
            self.pod_anti_affinity = None
        if self.node_affinity and not self.node_affinity.required_during_scheduling_ignored_during_execution:
            self.node_affinity = None
        return self

    def node_terms(self) -> tuple[tuple[Requirement, ...], ...]:
        required = self.node_affinity and self.node_affinity.required_during_scheduling_ignored_during_execution
        terms = required.node_selector_terms if required else []
        return tuple(tuple(each.requirement() for each in term.match_expressions) for term in terms)

    def pod_terms(self) -> list[tuple[Path, PodAffinityTerm]]:
        """Returns each term with its path."""
        parts = {"podAffinity": self.pod_affinity, "podAntiAffinity": self.pod_anti_affinity}
        return [((name,), term) for name, part in parts.items() if part for term in part.written()]
