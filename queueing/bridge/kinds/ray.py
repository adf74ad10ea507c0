"""KubeRay's kinds."""

from queueing.bridge.kinds.base import Kind, condition
from queueing.bridge.paths import value_at
from queueing.schemas import Json

_AUTOSCALES = "its autoscaler would add pods that have no quota; remove enableInTreeAutoscaling"


class RayCluster(Kind):
    def refusal(self, body: Json) -> str | None:
        return _AUTOSCALES if value_at(body, "spec", "enableInTreeAutoscaling") else super().refusal(body)

    def confirms_suspension(self, body: Json) -> bool:
        # Once it is resumed, `state` may stay as it was until the pods are ready. Older releases have nothing else.
        if condition(body, "RayClusterSuspended", "False"):
            return False
        return bool(condition(body, "RayClusterSuspended") or value_at(body, "status", "state") == "suspended")


class RayJob(Kind):
    def refusal(self, body: Json) -> str | None:
        if value_at(body, "spec", "rayClusterSpec", "enableInTreeAutoscaling"):
            return _AUTOSCALES
        if value_at(body, "spec", "rayClusterSpec") and not value_at(body, "spec", "shutdownAfterJobFinishes"):
            return "its cluster would outlast it; set shutdownAfterJobFinishes to true"
        return super().refusal(body)

    def confirms_suspension(self, body: Json) -> bool:
        return bool(value_at(body, "status", "jobDeploymentStatus") == "Suspended")
