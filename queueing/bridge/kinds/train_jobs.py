"""A TrainJob. Its pod templates are in a runtime, so it takes its flavors as one of its `runtimePatches`."""

from collections.abc import Iterator, Sequence

from queueing.bridge.kinds.base import Change, Kind, with_flavors
from queueing.bridge.paths import value_at
from queueing.manifests.job_kinds.pod_sources import PodSource
from queueing.manifests.job_kinds.train_jobs import BRIDGE_MANAGER, RUNTIME_KINDS
from queueing.model.kubernetes import POD_LABEL
from queueing.schemas import BridgeWorkload, Json

_PATCHES = ("spec", "runtimePatches")


class TrainJob(Kind):
    def runtime_ref(self, body: Json) -> tuple[str, str] | None:
        reference = value_at(body, "spec", "runtimeRef") or {}
        kind, name = reference.get("kind") or RUNTIME_KINDS[0], reference.get("name")
        return (kind, name) if kind in RUNTIME_KINDS and name else None

    def trial_change(self, body: Json) -> Change:
        return _with_patch(body, {})

    def changes_to_start(self, body: Json, sources: Sequence[PodSource], workload: BridgeWorkload) -> Iterator[Change]:
        jobs = []
        for source in sources:
            spec = with_flavors(source.template["spec"], workload.pod_sets[source.name])
            pod = {"metadata": {"labels": {POD_LABEL: workload.uid}}, "spec": spec}
            jobs.append({"name": source.name, "template": {"spec": {"template": pod}}})
        yield _with_patch(body, {"trainingRuntimeSpec": {"template": {"spec": {"replicatedJobs": jobs}}}})

    def confirms_suspension(self, body: Json) -> bool:
        # Its webhook lets no patch be removed while a Job is active.
        return super().confirms_suspension(body) and not any(each.get("active") for each in _jobs(body))

    def is_ready(self, body: Json) -> bool:
        return bool(jobs := _jobs(body)) and all(each.get("ready") or each.get("succeeded") for each in jobs)


def _with_patch(body: Json, patch: Json) -> Change:
    """It comes last, so it counts over the others."""
    others = [each for each in value_at(body, *_PATCHES) or () if each.get("manager") != BRIDGE_MANAGER]
    return _PATCHES, [*others, {"manager": BRIDGE_MANAGER} | patch]


def _jobs(body: Json) -> list[Json]:
    return value_at(body, "status", "jobsStatus") or []
