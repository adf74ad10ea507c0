"""Reads from an object's status whether its work has ended. A malformed status says that it has not."""

from collections.abc import Callable
from typing import Any

from queueing.model.states import Outcome

Status = dict[str, Any]


def never(status: Status) -> Outcome | None:
    return None


def by_conditions(succeeded: str, failed: str = "Failed") -> Callable[[Status], Outcome | None]:
    def read(status: Status) -> Outcome | None:
        return Outcome.SUCCEEDED if _holds(status, succeeded) else Outcome.FAILED if _holds(status, failed) else None

    return read


def by_phase(status: Status) -> Outcome | None:
    return Outcome(phase) if (phase := status.get("phase")) in ("Succeeded", "Failed") else None


def of_ray_job(status: Status) -> Outcome | None:
    if status.get("jobDeploymentStatus") not in ("Complete", "Failed", "ValidationFailed"):
        return None
    return Outcome.SUCCEEDED if status.get("jobStatus") == "SUCCEEDED" else Outcome.FAILED


def of_app_wrapper(status: Status) -> Outcome | None:
    outcome = by_phase(status)
    # A failed one keeps its pods for a while.
    return None if outcome is Outcome.FAILED and _holds(status, "ResourcesDeployed") else outcome


def _holds(status: Status, condition: str) -> bool:
    conditions = status.get("conditions")
    return isinstance(conditions, list) and any(
        isinstance(each, dict) and each.get("type") == condition and each.get("status") in ("True", True)
        for each in conditions
    )
