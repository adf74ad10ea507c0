"""What holds for a kind of work unless it says otherwise. That is all there is to JobSet and Kubeflow's v1 kinds."""

from collections.abc import Iterator, Sequence
from typing import Any

from queueing.bridge.paths import Path, value_at
from queueing.manifests.job_kinds.pod_sources import PodSource
from queueing.manifests.job_kinds.table import JOB_KINDS
from queueing.model.kubernetes import POD_LABEL
from queueing.schemas import BridgePodSet, BridgeWorkload, Json

Change = tuple[Path, Any]
"""A field and its new value."""

_MULTIKUEUE = "kueue.x-k8s.io/multikueue"


class Kind:
    """A kind whose operator makes pods from the templates in the object, unless that is suspended."""

    def __init__(self, name: str) -> None:
        self.name, self.entry = name, JOB_KINDS[name]
        self.suspend: Path = self.entry.suspend or ()

    def refusal(self, body: Json) -> str | None:
        """Returns why it could not be kept within its quota, or stopped."""
        if value_at(body, *self.suspend[:-1], "managedBy") == _MULTIKUEUE:
            return "managedBy leaves it to a controller that the bridge cannot stop; remove that"
        return None

    def runtime_ref(self, body: Json) -> tuple[str, str] | None:
        """Returns the kind and the name of the object that has its pod templates, if that is another."""
        return None

    def trial_change(self, body: Json) -> Change | None:
        """Returns a change of a field that starting it needs, and that older definitions of the kind drop."""
        return None

    def changes_to_start(self, body: Json, sources: Sequence[PodSource], workload: BridgeWorkload) -> Iterator[Change]:
        """Yields what gives its pods their flavors, and the label by which they are found."""
        for source in sources:
            if source.path is not None:
                yield (*source.path, "metadata", "labels", POD_LABEL), workload.uid
                pod = value_at(body, *source.path, "spec") or {}
                for field, value in with_flavors(pod, workload.pod_sets[source.name]).items():
                    yield (*source.path, "spec", field), value

    def confirms_suspension(self, body: Json) -> bool:
        """Whether its controller says that it has seen it suspended."""
        return condition(body, "Suspended") is not None

    def failure(self, body: Json) -> str:
        found = condition(body, "Failed") or condition(body, "Unhealthy") or body.get("status") or {}
        return ": ".join(filter(None, (f"its {self.name} failed", found.get("reason"), found.get("message"))))

    def is_ready(self, body: Json) -> bool | None:
        """Returns None if only the pods can tell."""
        return None

    def reclaimable_pods(self, original: Json) -> dict[str, int]:
        return {}

    def vouches_for_no_pods(self, body: Json) -> bool:
        """Whether the status of a finished object shows that its pods have all ended."""
        return False

    def status_to_clear(self, body: Json) -> Json:
        """Returns the patch of its status without which its templates cannot change."""
        return {}


def with_flavors(pod: Json, admitted: BridgePodSet) -> Json:
    """Returns the fields of the pod's spec to which its flavors add, each in full."""
    fields: Json = {}
    if admitted.node_selector:
        fields["nodeSelector"] = (pod.get("nodeSelector") or {}) | admitted.node_selector
    if admitted.tolerations:
        own = pod.get("tolerations") or []
        fields["tolerations"] = own + [each for each in admitted.tolerations if each not in own]
    return fields


def condition(body: Json, type: str, status: str = "True") -> Json | None:
    conditions = value_at(body, "status", "conditions") or ()
    return next((each for each in conditions if each.get("type") == type and each.get("status") == status), None)
