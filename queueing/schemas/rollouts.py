"""The responses about SystemWorkloads and their rollouts."""

from datetime import datetime
from typing import Annotated, Literal

from queueing.schemas.base import Json, Schema, required
from queueing.schemas.configuration import KubernetesList


class RolloutCounts(Schema):
    desired_total: int = required("Instances that are kept, and those that can be placed", alias="desiredTotal")
    updated: int = required("Instances of the current version")
    healthy: int = required("Those of them that have reported ready")
    outdated: int
    desired_canaries: int = required(alias="desiredCanaries")
    canaries: int
    healthy_canaries: int = required(alias="healthyCanaries")
    full: int = required("Nodes that should have an instance, and have no room for it")


class PodSetRollout(RolloutCounts):
    full_nodes: list[str] = required("The first 20", alias="fullNodes")


class RolloutVersions(Schema):
    stable_version: int | None = required("The last that succeeded, and was not undone", alias="stableVersion")
    reverted_from: int | None = required("The version that an undo or an automatic revert left", alias="revertedFrom")
    reverted_to: int | None = required("The version whose spec that restored", alias="revertedTo")
    reverted_by: Annotated[str, Literal["AutoRevert", "Undo"]] | None = required(
        "Set while it has another spec than was last applied. `state` is then that of the way back", alias="revertedBy"
    )
    undo_to: int | None = required("The version whose spec an undo would restore; null if none would", alias="undoTo")


class Rollout(RolloutCounts, RolloutVersions):
    namespace: str
    name: str
    version: int
    state: Annotated[str, Literal["Progressing", "AwaitingPromotion", "Succeeded", "Failed"]]
    message: str
    started_at: datetime = required(alias="startedAt")
    promoted_at: datetime | None = required(alias="promotedAt")
    deadline_at: datetime | None = required(alias="deadlineAt")
    finished_at: datetime | None = required(alias="finishedAt")
    pod_sets: dict[str, PodSetRollout] = required(alias="podSets")


class SystemWorkload(Schema):
    api_version: Literal["queueing/v1"] = required(alias="apiVersion")
    kind: Literal["SystemWorkload"]
    metadata: Json
    spec: Json
    status: Rollout


class SystemWorkloadList(KubernetesList):
    system_workloads: list[SystemWorkload] = required(alias="items")
