"""The pod sets of a RayCluster and a RayJob."""

from collections.abc import Iterator
from typing import Any

from queueing.manifests.fields import MAX_INT32
from queueing.manifests.job_kinds.cursor import Cursor
from queueing.manifests.job_kinds.pod_sources import PodSource, containers_of, source_at, with_containers
from queueing.manifests.problems import shown, suggestion, within
from queueing.manifests.strict import validated
from queueing.manifests.workloads.pods import Requirements

# KubeRay gives these resources to the containers that it adds.
_AUTOSCALER = {"limits": {"cpu": "500m", "memory": "512Mi"}}
_SUBMITTER = {"requests": {"cpu": "500m", "memory": "200Mi"}, "limits": {"cpu": "1", "memory": "1Gi"}}
_MODES = ("K8sJobMode", "HTTPMode", "InteractiveMode", "SidecarMode")


def cluster(work: Cursor) -> Iterator[PodSource]:
    yield _head(work["spec"])
    yield from _workers(work["spec"])


def job(work: Cursor) -> Iterator[PodSource]:
    spec = work["spec"]
    if spec["clusterSelector"]:
        raise spec["clusterSelector"].problem("leaves the RayJob no pods of its own; submit that RayCluster instead")
    if (mode := spec["submissionMode"].text() or "K8sJobMode") not in _MODES:
        raise spec["submissionMode"].problem(f"cannot be {shown(mode)}; {suggestion(mode, _MODES)}")
    head = _head(spec["rayClusterSpec"].required())
    yield _with_sidecar(head, _SUBMITTER) if mode == "SidecarMode" else head
    yield from _workers(spec["rayClusterSpec"])
    if mode == "K8sJobMode":
        if template := spec["submitterPodTemplate"]:
            yield source_at(template, "submitter", 1)
        else:
            yield PodSource("submitter", 1, {"spec": {"containers": [{"resources": _SUBMITTER}]}}, None)


def _head(spec: Cursor) -> PodSource:
    head = source_at(spec["headGroupSpec"].required()["template"], "head", 1)
    if not spec["enableInTreeAutoscaling"].is_true():
        return head
    resources = spec["autoscalerOptions"]["resources"]
    given = resources.mapping()
    with within(*resources.path):
        validated(Requirements, given)
    return _with_sidecar(head, _AUTOSCALER if resources.value is None else given)


def _workers(spec: Cursor) -> Iterator[PodSource]:
    for group in spec["workerGroupSpecs"].entries():
        wanted = max(group["replicas"].count(0), group["minReplicas"].count(0))
        count = min(wanted, group["maxReplicas"].count(MAX_INT32)) * max(group["numOfHosts"].count(1), 1)
        yield source_at(group["template"], group["groupName"].pod_set_name(), count)


def _with_sidecar(source: PodSource, resources: dict[str, Any]) -> PodSource:
    return with_containers(source, [*(each.value for each in containers_of(source)), {"resources": resources}])
