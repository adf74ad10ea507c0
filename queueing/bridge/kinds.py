"""What the bridge needs to know of each kind of work: what holds for any in the table, and what is special to a Job."""

from collections.abc import Mapping

from queueing.bridge.paths import Path, value_at
from queueing.manifests.job_kinds.table import JOB_KINDS
from queueing.schemas import Json


class Kind:
    """A kind whose operator makes pods from the templates in the object, unless that is suspended."""

    pins_nodes = False
    """Whether a suspended object's node affinity may change. Operators allow less than Kubernetes does."""

    def __init__(self, name: str) -> None:
        self.name, self.entry = name, JOB_KINDS[name]
        self.suspend: Path = self.entry.suspend or ()

    def confirms_suspension(self, body: Json) -> bool:
        """Whether its controller says that it has seen it suspended."""
        words = (value_at(body, "status", field) for field in ("jobDeploymentStatus", "state"))
        return condition(body, "Suspended") is not None or any(str(each).lower() == "suspended" for each in words)

    def failure(self, body: Json) -> str:
        found = condition(body, "Failed") or {}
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

    def resized(self, body: Json, counts: Mapping[str, int]) -> list[tuple[Path, int]]:
        """Returns the changes that keep it to the admitted number of pods."""
        return []


class BatchJob(Kind):
    pins_nodes = True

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

    def resized(self, body: Json, counts: Mapping[str, int]) -> list[tuple[Path, int]]:
        is_short = counts["main"] < _pods_needed(body, _succeeded(body))
        return [(("spec", "parallelism"), counts["main"])] if is_short else []


KINDS: Mapping[str, Kind] = {
    name: (BatchJob if name == "Job" else Kind)(name)
    for name, entry in JOB_KINDS.items()
    if entry.suspend and not entry.has_fixed_templates
}
"""The kinds that can be gated."""


def condition(body: Json, type: str) -> Json | None:
    """Returns the condition if it holds."""
    conditions = value_at(body, "status", "conditions") or ()
    return next((each for each in conditions if each.get("type") == type and each.get("status") == "True"), None)


def _succeeded(body: Json) -> int:
    return int(value_at(body, "status", "succeeded") or 0)


def _pods_needed(body: Json, succeeded: int) -> int:
    parallelism = body["spec"].get("parallelism", 1)
    return int(max(0, min(parallelism, body["spec"].get("completions", parallelism) - succeeded)))
