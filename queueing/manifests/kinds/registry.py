"""Lists the kinds and versions that are read, and decides whether any other is ignored or refused."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from queueing.manifests.job_kinds.app_wrappers import has_containers
from queueing.manifests.job_kinds.table import JOB_KINDS
from queueing.manifests.kinds.admission_checks import AdmissionCheck
from queueing.manifests.kinds.budgets import Budget
from queueing.manifests.kinds.companions import LimitRange, PriorityClass, TrainingRuntime
from queueing.manifests.kinds.configuration import Configuration
from queueing.manifests.kinds.maintenance_windows import MaintenanceWindow
from queueing.manifests.kinds.nodes import Node, Topology
from queueing.manifests.kinds.queues import ClusterQueue, LocalQueue
from queueing.manifests.kinds.quotas import Cohort
from queueing.manifests.kinds.simple_kinds import Namespace, ResourceFlavor, WorkloadPriorityClass
from queueing.manifests.kinds.system_workloads import SystemWorkload
from queueing.manifests.metadata import Envelope
from queueing.manifests.problems import Problem, nearest, shown, suggestion
from queueing.manifests.workloads.annotations import QUEUE
from queueing.manifests.workloads.jobs import Job, Submitted, Workload, WorkloadV1beta1
from queueing.manifests.workloads.other_kinds import OtherWork

_KUEUE = "kueue.x-k8s.io/v1beta2"
_TRAINER = "trainer.kubeflow.org/v1alpha1"


class Kind(NamedTuple):
    plural: str
    namespaced: bool
    api_version: str
    model: type[Envelope]


KINDS: Mapping[str, Kind] = {
    "ResourceFlavor": Kind("resourceflavors", False, _KUEUE, ResourceFlavor),
    "ClusterQueue": Kind("clusterqueues", False, _KUEUE, ClusterQueue),
    "LocalQueue": Kind("localqueues", True, _KUEUE, LocalQueue),
    "Cohort": Kind("cohorts", False, _KUEUE, Cohort),
    "AdmissionCheck": Kind("admissionchecks", False, _KUEUE, AdmissionCheck),
    "WorkloadPriorityClass": Kind("workloadpriorityclasses", False, _KUEUE, WorkloadPriorityClass),
    "Topology": Kind("topologies", False, _KUEUE, Topology),
    "Node": Kind("nodes", False, "v1", Node),
    "SystemWorkload": Kind("systemworkloads", True, "queueing/v1", SystemWorkload),
    "Budget": Kind("budgets", False, "queueing/v1", Budget),
    "MaintenanceWindow": Kind("maintenancewindows", False, "queueing/v1", MaintenanceWindow),
    "Namespace": Kind("namespaces", False, "v1", Namespace),
    "Configuration": Kind("configurations", False, f"config.{_KUEUE}", Configuration),
    "PriorityClass": Kind("priorityclasses", False, "scheduling.k8s.io/v1", PriorityClass),
    "LimitRange": Kind("limitranges", True, "v1", LimitRange),
    "ClusterTrainingRuntime": Kind("clustertrainingruntimes", False, _TRAINER, TrainingRuntime),
    "TrainingRuntime": Kind("trainingruntimes", True, _TRAINER, TrainingRuntime),
}
"""The kinds that are stored as configuration."""

_NEWEST = {name: kind.api_version for name, kind in KINDS.items()} | {"Workload": _KUEUE, "Job": "batch/v1"}
_ALPHA = ("Topology", "kueue.x-k8s.io/v1alpha1")
"""Topology has had the same fields in every version."""
_OF_SHORT_FORM = {"queue", "requests", "podSets"}
_NO_OTHER_CLUSTERS = "only `queueing bridge` sends Jobs to other clusters"
_PASSED_OVER = {
    "DeviceClass": "claimed devices are charged to no quota",
    "MultiKueueCluster": _NO_OTHER_CLUSTERS,
    "MultiKueueConfig": _NO_OTHER_CLUSTERS,
    "ProvisioningRequestConfig": "no capacity is provisioned, and its check waits for a report through the API",
    "ResourceQuota": "it limits no namespace; only ClusterQueues hold quota",
    "RuntimeClass": "its overhead, node selector and tolerations are added to no pod",
}
_HARMLESS = {
    "APIService",
    "ClusterRole",
    "ClusterRoleBinding",
    "ConfigMap",
    "CustomResourceDefinition",
    "Ingress",
    "Kustomization",
    "MutatingWebhookConfiguration",
    "NetworkPolicy",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "PodDisruptionBudget",
    "Role",
    "RoleBinding",
    "Secret",
    "Service",
    "ServiceAccount",
    "ServiceMonitor",
    "StorageClass",
    "ValidatingWebhookConfiguration",
}

_UNREAD_WORK = {"RayService", "ScheduledSparkApplication", "SparkApplication", "Workflow"}
"""Kinds of work whose name does not end in Job or JobSet, and which need not have a pod template."""
_SYSTEM_NAMESPACES = ("kube-system", "kueue-system")
"""Kueue leaves these namespaces alone, and its own controller runs in one."""


def kind_of(value: Any) -> tuple[str, bool]:
    """Returns a manifest's kind, and whether it is in a version before the newest."""
    if not isinstance(value, dict):
        raise Problem(f"must be a mapping with an apiVersion and a kind, not {shown(value)}")
    kind, version = value.get("kind"), value.get("apiVersion")
    if kind is None:
        short = "; a workload in the short form is submitted, not applied" if value.keys() & _OF_SHORT_FORM else ""
        raise Problem(f"is required; add it, as in kind: ClusterQueue{short}", "kind")
    if not isinstance(kind, str):
        raise Problem(f"must be text, not {shown(kind)}", "kind")
    if newest := _NEWEST.get(kind):
        if version is None:
            raise Problem(f"is required; add apiVersion: {newest}", "apiVersion")
        if version not in (newest, newest.replace("v1beta2", "v1beta1")) and (kind, version) != _ALPHA:
            raise Problem(f"cannot be {shown(version)} for this kind; write {newest}", "apiVersion")
        return kind, version != newest
    if kind not in _PASSED_OVER and kind not in _HARMLESS:
        # A well-formed list has been flattened by now. Passing over any other would drop all that it holds.
        if kind.endswith("List") and (kind == "List" or "spec" not in value):
            raise Problem("must be a list of objects; check its spelling and indentation", "items")
        if kind.lower() == "list" or "items" in value:
            raise Problem(f"cannot be {shown(kind)}; did you mean List?", "kind")
        ours = not isinstance(version, str) or version.startswith("queueing/") or "kueue.x-k8s.io/" in version
        if ours or not (kind.isascii() and kind.isalnum()) or nearest(kind, _NEWEST, cutoff=0.85):
            raise Problem(f"cannot be {shown(kind)}; {suggestion(kind, _NEWEST)}", "kind")
    return kind, False


def workload_model(kind: str, is_v1beta1: bool) -> type[Submitted] | None:
    if kind == "Workload":
        return WorkloadV1beta1 if is_v1beta1 else Workload
    return Job if kind == "Job" else OtherWork if kind in JOB_KINDS else None


def effect_of_passing_over(kind: str) -> str | None:
    """Returns what follows from leaving out an object of a kind that is not read, if anything does."""
    if kind in _HARMLESS:
        return None
    return _PASSED_OVER.get(kind, "this kind is not read; if it is work that needs quota, submit a Job or a Workload")


def is_other_work(kind: str, value: dict[str, Any]) -> bool:
    """Returns whether an object that is no Job or Workload describes pods to run."""
    if kind in _HARMLESS or kind in _PASSED_OVER or kind.endswith(("Template", "Runtime")):
        return False
    metadata = value["metadata"] if isinstance(value.get("metadata"), dict) else {}
    if isinstance(labels := metadata.get("labels"), dict) and QUEUE in labels:
        return True
    if metadata.get("namespace") in _SYSTEM_NAMESPACES:
        return False
    is_named_so = kind in JOB_KINDS or kind in _UNREAD_WORK or kind.lower().endswith(("job", "jobset"))
    return is_named_so or has_containers(value.get("spec"))
