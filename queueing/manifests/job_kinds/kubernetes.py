"""The pod sets of Kubernetes' own kinds, and of a JobSet."""

from collections.abc import Iterator

from queueing.manifests.job_kinds.cursor import Cursor
from queueing.manifests.job_kinds.pod_sources import PodSource, source_at


def pods_at_once(job_spec: Cursor) -> int:
    parallelism = job_spec["parallelism"].count(1)
    return min(parallelism, job_spec["completions"].count(parallelism))


def job(work: Cursor) -> Iterator[PodSource]:
    yield source_at(work["spec"]["template"], "main", pods_at_once(work["spec"]))


def job_set(work: Cursor) -> Iterator[PodSource]:
    for each in work["spec"]["replicatedJobs"].required().entries():
        spec = each["template"]["spec"]
        yield source_at(spec["template"], each["name"].pod_set_name(), each["replicas"].count(1) * pods_at_once(spec))


def replicas(work: Cursor) -> Iterator[PodSource]:
    yield source_at(work["spec"]["template"], "main", work["spec"]["replicas"].count(1))


def pod(work: Cursor) -> Iterator[PodSource]:
    metadata = {field: work["metadata"].mapping().get(field) for field in ("labels", "annotations")}
    yield PodSource("main", 1, {"metadata": metadata, "spec": work["spec"].required().mapping()}, work.path)
