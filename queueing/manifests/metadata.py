"""Validates what every manifest has around its spec, and drops the bookkeeping that Kubernetes adds."""

from typing import ClassVar, Self

from pydantic import model_validator

from queueing.manifests.fields import Annotations, Labels, Name, NamePrefix, NamespaceName, OptionalName, ShortName
from queueing.manifests.strict import Part
from queueing.model.kubernetes import BRIDGE_ANNOTATIONS

_BOOKKEEPING = frozenset(
    {
        "creationTimestamp",
        "deletionGracePeriodSeconds",
        "finalizers",
        "generation",
        "managedFields",
        "ownerReferences",
        "resourceVersion",
        "selfLink",
        "uid",
    }
)
_BOOKKEEPING_KEYS = frozenset(
    {
        "batch.kubernetes.io/controller-uid",
        "batch.kubernetes.io/job-name",
        "batch.kubernetes.io/job-tracking",
        "controller-uid",
        "kubectl.kubernetes.io/last-applied-configuration",
        "kubernetes.io/metadata.name",
        "kueue.x-k8s.io/job-uid",
        *BRIDGE_ANNOTATIONS,
    }
)


class Metadata(Part):
    dropped = _BOOKKEEPING
    passed_over: ClassVar = {"deletionTimestamp": "this was being deleted, and is read as if it were not"}

    name: OptionalName = None
    namespace: NamespaceName = "default"
    labels: Labels | None = None
    annotations: Annotations | None = None

    @model_validator(mode="after")
    def _without_bookkeeping(self) -> Self:
        for entries in (self.labels or {}, self.annotations or {}):
            for key in _BOOKKEEPING_KEYS & entries.keys():
                del entries[key]
        return self


class ObjectMetadata(Metadata):
    dropped = _BOOKKEEPING | {"generateName"}

    name: Name


class NamespaceMetadata(ObjectMetadata):
    name: ShortName


class WorkloadMetadata(Metadata):
    generate_name: NamePrefix = None


class Envelope(Part):
    # This is the base of every kind's model. The version and the kind have chosen the model by now.
    dropped = frozenset({"apiVersion", "kind", "status"})


class Named(Envelope):
    metadata: ObjectMetadata
