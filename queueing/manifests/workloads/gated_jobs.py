"""Reads a Job that a bridge has found in its cluster."""

from typing import Any

from msgspec.structs import replace

from queueing.manifests.kinds.companions import TrainingRuntime
from queueing.manifests.problems import Problem
from queueing.manifests.strict import validated
from queueing.manifests.workloads.annotations import RUN
from queueing.manifests.workloads.companions import Companions
from queueing.manifests.workloads.kubernetes_jobs import JOB_CONTROLLER
from queueing.manifests.workloads.submissions import read_submission
from queueing.model.errors import Invalid
from queueing.model.kubernetes import KubernetesWork
from queueing.model.submission import Submission


def read_gated(
    manifest: dict[str, Any],
    namespace: str,
    name: str,
    work: KubernetesWork,
    companions: Companions,
    runtime: dict[str, Any] | None = None,
) -> Submission:
    """Returns the workload `name` that stands for it. A TrainJob's `runtime` counts over any that was applied."""
    assert work.job is not None
    metadata = manifest.get("metadata")
    if manifest.get("kind") != work.job.kind or not isinstance(metadata, dict):
        raise Invalid(f"The manifest of workload {namespace}/{name} must be a whole {work.job.kind}", field="manifest")
    controller = spec.get("managedBy") if isinstance(spec := manifest.get("spec"), dict) else None
    if work.job.kind == "Job" and controller not in (None, JOB_CONTROLLER):
        raise Invalid(
            "spec.managedBy leaves the Job to a controller that the bridge cannot stop", field="spec.managedBy"
        )
    # It runs where it is. A bridge's token must not be a way to have agents or other clusters run anything.
    if isinstance(annotations := metadata.get("annotations"), dict):
        metadata = metadata | {"annotations": {key: value for key, value in annotations.items() if key != RUN}}
    if runtime is not None:
        try:
            plain = validated(TrainingRuntime, {"metadata": {"name": "runtime"}, "spec": runtime.get("spec")})
        except Problem as problem:
            raise problem.about(f"The runtime of workload {namespace}/{name}") from None
        companions = companions.with_runtime({"spec": plain.spec})
    submission = read_submission(manifest | {"metadata": metadata | {"namespace": namespace}}, companions)
    return replace(submission, name=name, generate_name=None, terms=replace(submission.terms, kubernetes=work))
