"""The pod sets of a TrainJob: those of its runtime's JobSet, with the TrainJob's sizes and overrides."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from queueing.manifests.job_kinds import kubernetes
from queueing.manifests.job_kinds.cursor import Cursor, Work
from queueing.manifests.job_kinds.pod_sources import PodSource, containers_of, with_containers
from queueing.manifests.problems import shown, suggestion, within
from queueing.manifests.strict import validated
from queueing.manifests.workloads.pods import Requirements

RUNTIME_KINDS = ("ClusterTrainingRuntime", "TrainingRuntime")
_STEP = "trainer.kubeflow.org/trainjob-ancestor-step"
BRIDGE_MANAGER = "queueing/bridge"
_OF_ADMISSIONS = ("kueue.x-k8s.io/manager", BRIDGE_MANAGER)
"""The patches of these managers hold the flavors of an earlier admission."""


def train_job(work: Work) -> Iterator[PodSource]:
    runtime, trainer = _runtime_of(work)["spec"], work["spec"]["trainer"]
    policy, nodes = runtime["mlPolicy"], trainer["numNodes"]
    is_mpi, launcher_is_node = policy["mpi"].value is not None, policy["mpi"]["runLauncherAsNode"].is_true()
    sources = list(kubernetes.job_set(runtime["template"]))
    training = _training_jobs(runtime)
    sized = {"node"} & {each.name for each in sources} if is_mpi else training
    if nodes and not sized:
        raise nodes.problem(f"counts no pods, since no job of the runtime has the label {_STEP}: trainer; add that")
    overrides = list(_overrides(work["spec"]))
    for source in _with_resources(sources, trainer["resourcesPerNode"], launcher_is_node):
        count = source.count
        if source.name in training and policy:
            count = policy["numNodes"].count(1)
        if source.name in sized and nodes:
            count = max(nodes.count(1) - 1, 1) if launcher_is_node else nodes.count(1)
        template = source.template
        for target, metadata, spec in overrides:
            if target == source.name:
                template = _overridden(template, metadata, spec)
        yield replace(source, count=count, template=template, path=None)


def plain_runtime(spec: Cursor, plain_template: Callable[[PodSource], dict[str, Any]]) -> dict[str, Any]:
    """Returns a runtime's spec with only what `train_job` reads, in one spelling."""
    policy, training = spec["mlPolicy"], _training_jobs(spec)
    jobs = [
        {
            "name": each.name,
            "template": {
                "metadata": {"labels": {_STEP: "trainer"} if each.name in training else {}},
                "spec": {"parallelism": each.count, "template": plain_template(each)},
            },
        }
        for each in kubernetes.job_set(spec["template"])
    ]
    plain: dict[str, Any] = {"template": {"spec": {"replicatedJobs": jobs}}}
    if policy:
        plain["mlPolicy"] = {"numNodes": policy["numNodes"].count(1)}
        if policy["mpi"].value is not None:
            plain["mlPolicy"]["mpi"] = {"runLauncherAsNode": policy["mpi"]["runLauncherAsNode"].is_true()}
    return plain


def _runtime_of(work: Work) -> Cursor:
    reference = work["spec"]["runtimeRef"].required()
    kind, name = reference["kind"].text() or RUNTIME_KINDS[0], reference["name"].required().text()
    if kind not in RUNTIME_KINDS:
        raise reference["kind"].problem(f"cannot be {shown(kind)}; {suggestion(kind, RUNTIME_KINDS)}")
    if not (work.runtimes and (runtime := work.runtimes(kind, name))):
        raise reference["name"].problem(
            f"{shown(name)} is no known {kind}, and that has the pods; put it in the same file, or have it applied"
        )
    return Cursor(runtime)


def _training_jobs(runtime: Cursor) -> set[str]:
    return {
        each["name"].pod_set_name()
        for each in runtime["template"]["spec"]["replicatedJobs"].entries()
        if each["template"]["metadata"]["labels"].mapping().get(_STEP) == "trainer"
    }


def _with_resources(sources: list[PodSource], resources: Cursor, launcher_is_node: bool) -> list[PodSource]:
    if not (given := resources.mapping()):
        return sources
    with within(*resources.path):
        validated(Requirements, given)
    names = ("node", "launcher") if launcher_is_node else ("node",)
    containers = [[each.mapping() for each in containers_of(source)] for source in sources]
    if not any(each.get("name") in names for of_pod in containers for each in of_pod):
        raise resources.problem("reaches no pod, since no container of the runtime is named node; name one so")
    return [
        with_containers(source, [_merged(each, given) if each.get("name") in names else each for each in of_pod])
        for source, of_pod in zip(sources, containers, strict=True)
    ]


def _merged(container: dict[str, Any], resources: dict[str, Any]) -> dict[str, Any]:
    """The runtime's amounts stay, for each resource that the TrainJob leaves out."""
    own = container.get("resources") or {}
    amounts = {field: (own.get(field) or {}) | (resources.get(field) or {}) for field in ("requests", "limits")}
    return container | {"resources": own | resources | amounts}


def _overrides(spec: Cursor) -> Iterator[tuple[str, Cursor, Cursor]]:
    """Yields a job's name with metadata and a pod spec. Releases of the operator have had three fields for this."""
    for each in spec["podSpecOverrides"].entries():
        yield from ((name, Cursor(None), each) for name in _targets(each))
    for each in spec["podTemplateOverrides"].entries():
        metadata, pod = each["metadata"], each["spec"]
        yield from ((name, metadata, pod) for name in _targets(each))
    for each in spec["runtimePatches"].entries():
        if each["manager"].text() not in _OF_ADMISSIONS:
            for job in each["trainingRuntimeSpec"]["template"]["spec"]["replicatedJobs"].entries():
                template = job["template"]["spec"]["template"]
                yield job["name"].text(), template["metadata"], template["spec"]


def _targets(override: Cursor) -> set[str]:
    return {job["name"].text() for job in override["targetJobs"].entries()}


def _overridden(template: dict[str, Any], metadata: Cursor, spec: Cursor) -> dict[str, Any]:
    own_metadata, own = template.get("metadata") or {}, template.get("spec") or {}
    merged = {key: (own_metadata.get(key) or {}) | metadata[key].mapping() for key in ("labels", "annotations")}
    replaced = {key: spec[key].value for key in ("affinity", "tolerations") if spec[key]}
    selector = (own.get("nodeSelector") or {}) | spec["nodeSelector"].mapping()
    return {"metadata": merged, "spec": own | replaced | {"nodeSelector": selector}}
