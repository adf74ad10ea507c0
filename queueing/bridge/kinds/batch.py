"""A Job. Only it can be admitted in part, give pods back, and be kept to its nodes."""

from collections.abc import Iterator, Sequence

from queueing.bridge.kinds.base import Change, Kind
from queueing.bridge.paths import copy_of, set_at, value_at
from queueing.manifests.job_kinds.pod_sources import PodSource
from queueing.model.config.rules import HOSTNAME
from queueing.schemas import BridgeWorkload, Json

_AFFINITY = ("spec", "template", "spec", "affinity")
_TERMS = ("nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms")


class BatchJob(Kind):
    def changes_to_start(self, body: Json, sources: Sequence[PodSource], workload: BridgeWorkload) -> Iterator[Change]:
        yield from super().changes_to_start(body, sources, workload)
        admitted = workload.pod_sets["main"]
        if admitted.count < _pods_needed(body, _succeeded(body)):
            yield ("spec", "parallelism"), admitted.count
        if admitted.hostnames:
            yield _AFFINITY, _kept_to(value_at(body, *_AFFINITY) or {}, admitted.hostnames)

    def is_ready(self, body: Json) -> bool:
        status = body.get("status") or {}
        done = status.get("succeeded", 0) + len(value_at(status, "uncountedTerminatedPods", "succeeded") or ())
        return bool(status.get("ready", 0) + done >= _pods_needed(body, succeeded=0))

    def reclaimable_pods(self, original: Json) -> dict[str, int]:
        spare = _pods_needed(original, succeeded=0) - _pods_needed(original, _succeeded(original))
        return {"main": spare} if spare else {}

    def vouches_for_no_pods(self, body: Json) -> bool:
        # Releases that do not count terminating pods leave that field out.
        return value_at(body, "status", "terminating") == 0 and not value_at(body, "status", "active")

    def status_to_clear(self, body: Json) -> Json:
        return {"startTime": None} if value_at(body, "status", "startTime") else {}


def _kept_to(own: Json, hostnames: list[str]) -> Json:
    affinity, on_its_nodes = copy_of(own), {"key": HOSTNAME, "operator": "In", "values": hostnames}
    # One term of several is enough for a node, so each must have the requirement.
    terms = value_at(affinity, *_TERMS) or [{}]
    narrowed = [it | {"matchExpressions": [*it.get("matchExpressions", ()), on_its_nodes]} for it in terms]
    set_at(affinity, _TERMS, narrowed)
    return affinity


def _succeeded(body: Json) -> int:
    return int(value_at(body, "status", "succeeded") or 0)


def _pods_needed(body: Json, succeeded: int) -> int:
    parallelism = body["spec"].get("parallelism", 1)
    return int(max(0, min(parallelism, body["spec"].get("completions", parallelism) - succeeded)))
