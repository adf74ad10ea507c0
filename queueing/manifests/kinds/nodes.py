"""The Node and Topology manifests.

A stored change of a node wakes the scheduler, so only what decides placement is kept: exports that differ in nothing
else are equal.
"""

from collections.abc import Iterator
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, PlainValidator, model_validator

from queueing.manifests import fields
from queueing.manifests.availability import Reliability
from queueing.manifests.metadata import Envelope, Named, ObjectMetadata
from queueing.manifests.problems import Problem, require_unique, within
from queueing.manifests.selectors import Taint, require_unique_taints
from queueing.manifests.strict import KubernetesPart, Note, Part, validated
from queueing.model.config.rules import HOSTNAME
from queueing.model.quantity import to_quantity, to_units

MAX_NODE_LABELS = 512
"""Feature discovery gives a node a label for each flag of its processor."""
MAX_NODE_RESOURCES = 256
MAX_TAINTS = 64
MAX_CONDITIONS = 128
MAX_LEVELS = 16

_CORDON_TAINT = "node.kubernetes.io/unschedulable"


def _labels(value: object) -> dict[str, str]:
    return fields.mapping(value, fields.label_value, MAX_NODE_LABELS)


def _amounts(value: object) -> dict[str, str]:
    amounts = fields.mapping(value, fields.checked_quantity, MAX_NODE_RESOURCES)
    for resource, amount in amounts.items():
        with within(resource):
            amounts[resource] = to_quantity(resource, to_units(resource, amount))
    return amounts


def _capitalized(value: object) -> str:
    """Unquoted, True and False arrive as booleans."""
    return fields.text(value).capitalize()


Allocatable = Annotated[dict[str, str], PlainValidator(_amounts, json_schema_input_type=dict[str, str | float])]


class NodeMetadata(ObjectMetadata):
    dropped = ObjectMetadata.dropped | {"annotations"}

    labels: Annotated[dict[str, str], PlainValidator(_labels)] | None = None


class NodeSpec(Reliability, KubernetesPart):
    dropped = frozenset({"agent", "configSource", "externalID", "podCIDR", "podCIDRs", "providerID"})

    unschedulable: bool | None = None
    taints: list[Taint] = Field(default_factory=list, max_length=MAX_TAINTS, fail_fast=True)

    @model_validator(mode="after")
    def _in_one_order(self) -> Self:
        require_unique_taints(self.taints, "taints")
        if self.unschedulable:
            # Kubernetes mirrors a cordon in this taint. Kept, it would fail the node's pods, and outlast an uncordon.
            self.taints = [taint for taint in self.taints if taint.key != _CORDON_TAINT]
        self.taints.sort(key=lambda taint: (taint.key, taint.effect))
        return self


class Condition(KubernetesPart):
    dropped = frozenset({"lastHeartbeatTime", "lastTransitionTime", "message", "reason"})

    type: Annotated[str, BeforeValidator(_capitalized)]
    status: Annotated[Literal["True", "False", "Unknown"], BeforeValidator(_capitalized)]


class NodeStatus(KubernetesPart):
    dropped = frozenset(
        {
            *("addresses", "config", "daemonEndpoints", "declaredFeatures", "features", "images", "nodeInfo"),
            *("phase", "runtimeHandlers", "volumesAttached", "volumesInUse"),
            *("agent", "allocated", "flavors", "pods", "workloads"),  # What GET adds.
        }
    )

    allocatable: Allocatable | None = None
    capacity: Allocatable | None = Field(None, exclude=True)
    conditions: list[Condition] = Field(default_factory=list, max_length=MAX_CONDITIONS, fail_fast=True)

    @model_validator(mode="after")
    def _only_what_decides(self) -> Self:
        self.allocatable = self.allocatable or self.capacity
        ready = {index: each for index, each in enumerate(self.conditions) if each.type == "Ready"}
        require_unique(("Ready", ("conditions", index, "type")) for index in ready)
        self.conditions = [*ready.values()] or [validated(Condition, {"type": "Ready", "status": "True"})]
        return self

    def notes(self) -> Iterator[Note]:
        if not self.allocatable:
            yield ("allocatable",), "is missing, so no pod that requests anything fits; add it, as in {cpu: 8}"


class Node(Envelope):
    dropped = Envelope.dropped - {"status"}

    metadata: NodeMetadata
    spec: NodeSpec = Field(default_factory=NodeSpec)
    status: NodeStatus = Field(default_factory=NodeStatus)


class Level(Part):
    node_label: fields.LabelKey


class TopologySpec(Part):
    levels: list[Level] = Field(min_length=1, max_length=MAX_LEVELS, fail_fast=True)

    @model_validator(mode="after")
    def _from_the_widest_down(self) -> Self:
        labels = [level.node_label for level in self.levels]
        require_unique((label, ("levels", index, "nodeLabel")) for index, label in enumerate(labels))
        if HOSTNAME in labels[:-1]:
            place = ("levels", labels.index(HOSTNAME), "nodeLabel")
            raise Problem(f"can be {HOSTNAME} only at the last level; list the levels from the widest down", *place)
        return self


class Topology(Named):
    spec: TopologySpec
