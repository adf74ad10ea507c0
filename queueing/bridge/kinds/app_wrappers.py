"""An AppWrapper. Its components cannot change, so each takes its flavors in `podSetInfos`, one for each pod set."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from queueing.bridge.kinds.base import Change, Kind, condition, with_flavors
from queueing.bridge.paths import Path, value_at
from queueing.manifests.job_kinds.app_wrappers import has_containers
from queueing.manifests.job_kinds.pod_sources import PodSource
from queueing.manifests.job_kinds.table import JOB_KINDS
from queueing.model.kubernetes import POD_LABEL
from queueing.schemas import BridgeWorkload, Json

_INFERRED = ("Job", "JobSet", "PyTorchJob", "RayCluster", "RayJob", "Pod", "Deployment", "StatefulSet")
"""The operator finds the pod sets of these by itself."""


class AppWrapper(Kind):
    def refusal(self, body: Json) -> str | None:
        for each in value_at(body, "spec", "components") or ():
            kind = str(value_at(each, "template", "kind"))
            has_pods = kind in JOB_KINDS or has_containers(value_at(each, "template", "spec"))
            if has_pods and kind not in _INFERRED and not each.get("podSets"):
                return f"its operator would give the pods of its {kind} no flavor; declare that component's podSets"
        return super().refusal(body)

    def changes_to_start(self, body: Json, sources: Sequence[PodSource], workload: BridgeWorkload) -> Iterator[Change]:
        by_component = defaultdict[Path, list[Json]](list)
        for source in sources:
            if source.path is not None:
                # The operator adds these to what the template has.
                added = with_flavors({}, workload.pod_sets[source.name])
                by_component[source.path[:3]].append({"labels": {POD_LABEL: workload.uid}} | added)
        for component, infos in by_component.items():
            yield (*component, "podSetInfos"), infos

    def confirms_suspension(self, body: Json) -> bool:
        return bool(value_at(body, "status", "phase") == "Suspended")

    def is_ready(self, body: Json) -> bool:
        return condition(body, "PodsReady") is not None
