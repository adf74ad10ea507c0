"""Lists the kinds of work that are read. To add one, write a function that yields its pod sets, and an entry here."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

from queueing.manifests.job_kinds import app_wrappers, kubeflow, kubernetes, outcomes, ray, train_jobs
from queueing.manifests.job_kinds.cursor import Runtimes, Work
from queueing.manifests.job_kinds.pod_sources import PodSource
from queueing.manifests.problems import Path, Problem, require_unique
from queueing.manifests.workloads.short_form import MAX_POD_SETS
from queueing.model.states import Outcome


@dataclass(frozen=True)
class JobKind:
    api_version: str
    plural: str
    read: app_wrappers.Reader
    suspend: Path | None = None
    """The field that keeps its pods from being created."""
    ending: Callable[[outcomes.Status], Outcome | None] = outcomes.never
    other_versions: tuple[str, ...] = ()
    """These have the same fields, as far as admission goes."""
    program: tuple[str, ...] = ()
    """The fields of its spec that say what it runs, besides its pod templates."""
    priority_class: tuple[str, ...] = ()
    """The field that names a PriorityClass, over that of its pods."""
    admits_each_pod: bool = False

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def version(self) -> str:
        return self.api_version.rpartition("/")[2]

    def pod_sets(self, value: dict[str, Any], runtimes: Runtimes | None = None) -> list[PodSource]:
        """Returns them in the order of the workload's. Raises `Problem` if the object is malformed."""
        sources = list(islice(self.read(Work(value, (), runtimes)), MAX_POD_SETS + 1))
        if not 1 <= len(sources) <= MAX_POD_SETS:
            many = f"more than {MAX_POD_SETS}" if sources else "no"
            raise Problem(f"has {many} pod sets; give 1 to {MAX_POD_SETS}", "spec")
        require_unique(((each.name, ("spec",)) for each in sources), "give each pod set its own name")
        return sources

    def outcome(self, value: Mapping[str, Any]) -> Outcome | None:
        """Returns Succeeded or Failed if the object's status says that it has finished."""
        return self.ending(status) if isinstance(status := value.get("status"), dict) else None


def _kubeflow(plural: str, field: str, *roles: str, version: str = "v1", others: tuple[str, ...] = ()) -> JobKind:
    return JobKind(
        f"kubeflow.org/{version}",
        plural,
        kubeflow.roles(field, *roles),
        ("spec", "runPolicy", "suspend"),
        outcomes.by_conditions("Succeeded"),
        other_versions=others,
        priority_class=("spec", "runPolicy", "schedulingPolicy", "priorityClass"),
    )


def _app_wrapper(work: Work) -> Iterable[PodSource]:
    readers = {name: kind.read for name, kind in JOB_KINDS.items() if name != "AppWrapper"}
    return app_wrappers.app_wrapper(work, readers.get)


_SUSPEND = ("spec", "suspend")

JOB_KINDS: Mapping[str, JobKind] = {
    "Job": JobKind("batch/v1", "jobs", kubernetes.job, _SUSPEND, outcomes.by_conditions("Complete")),
    "JobSet": JobKind(
        "jobset.x-k8s.io/v1alpha2", "jobsets", kubernetes.job_set, _SUSPEND, outcomes.by_conditions("Completed")
    ),
    "RayJob": JobKind(
        "ray.io/v1",
        "rayjobs",
        ray.job,
        _SUSPEND,
        outcomes.of_ray_job,
        other_versions=("v1alpha1",),
        program=("entrypoint", "runtimeEnv", "runtimeEnvYAML"),
    ),
    "RayCluster": JobKind("ray.io/v1", "rayclusters", ray.cluster, _SUSPEND, other_versions=("v1alpha1",)),
    "PyTorchJob": _kubeflow("pytorchjobs", "pytorchReplicaSpecs", "Master", "Worker"),
    "TFJob": _kubeflow("tfjobs", "tfReplicaSpecs", "Chief", "Master", "PS", "Worker", "Evaluator"),
    "XGBoostJob": _kubeflow("xgboostjobs", "xgbReplicaSpecs", "Master", "Worker"),
    "PaddleJob": _kubeflow("paddlejobs", "paddleReplicaSpecs", "Master", "Worker"),
    "JAXJob": _kubeflow("jaxjobs", "jaxReplicaSpecs", "Worker"),
    "MXJob": _kubeflow(
        "mxjobs", "mxReplicaSpecs", "Scheduler", "Server", "Worker", "TunerTracker", "TunerServer", "Tuner"
    ),
    "MPIJob": _kubeflow("mpijobs", "mpiReplicaSpecs", "Launcher", "Worker", version="v2beta1", others=("v1",)),
    "TrainJob": JobKind(
        "trainer.kubeflow.org/v1alpha1",
        "trainjobs",
        train_jobs.train_job,
        _SUSPEND,
        outcomes.by_conditions("Complete"),
        program=("runtimeRef", "trainer", "initializer"),
    ),
    "AppWrapper": JobKind(
        "workload.codeflare.dev/v1beta2", "appwrappers", _app_wrapper, _SUSPEND, outcomes.of_app_wrapper
    ),
    "Deployment": JobKind("apps/v1", "deployments", kubernetes.replicas, admits_each_pod=True),
    "StatefulSet": JobKind("apps/v1", "statefulsets", kubernetes.replicas),
    "Pod": JobKind("v1", "pods", kubernetes.pod, ending=outcomes.by_phase),
}
