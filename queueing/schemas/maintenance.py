"""The responses about maintenance windows."""

from typing import Annotated, Literal

from queueing.schemas.base import Json, Schema, optional, required
from queueing.schemas.configuration import KubernetesList


class WindowOccupant(Schema):
    namespace: str
    name: str


class MaintenanceWindowStatus(Schema):
    phase: Annotated[str, Literal["Scheduled", "Active", "Ended"]]
    flavors: list[str] = required("Those that it names, and those whose nodeLabels its nodeSelector matches")
    nodes: int = required("How many nodes its nodeSelector matches now")
    workloads: int = required("How many hold those flavors or nodes now. 0 once it has ended")
    to_evict: int = required("How many of them are admitted, and could outlast its start", alias="toEvict")
    node_names: list[str] = optional("Not in lists. The first 100", init=False)
    first_to_evict: list[WindowOccupant] = optional("Not in lists. The oldest 100", init=False)


class MaintenanceWindow(Schema):
    api_version: Literal["queueing/v1"] = required(alias="apiVersion")
    kind: Literal["MaintenanceWindow"]
    metadata: Json
    spec: Json
    status: MaintenanceWindowStatus


class MaintenanceWindowList(KubernetesList):
    windows: list[MaintenanceWindow] = required(alias="items")
