"""The responses to Kubernetes bridges."""

from datetime import datetime
from typing import Annotated

from queueing.model.states import Outcome, State
from queueing.schemas.base import Json, Schema, optional, required
from queueing.schemas.workloads import KubernetesJob


class Bridge(Schema):
    name: str
    cluster: str = required("The uid of its cluster's namespace kube-system")
    flavors: list[str]
    namespaces: list[str] = required("Those whose Jobs it creates")
    silent_since: datetime | None = required(alias="silentSince")
    warnings: list[str] = optional("On a registration only", init=False)


class BridgeList(Schema):
    bridges: list[Bridge] = required(alias="items")


class WorkloadName(Schema):
    namespace: str
    name: str


class BridgeChanges(Schema):
    workloads: list[WorkloadName] = required("Those to look up again", alias="items")
    cursor: str


class BridgePodSet(Schema):
    count: int
    node_selector: dict[str, str] = required("Of its flavors and its topology domain", alias="nodeSelector")
    tolerations: list[Json] = required("Those of its flavors")
    hostnames: list[str] = required("If it is placed: the kubernetes.io/hostname of each of its nodes")


class BridgeWorkload(Schema):
    """What a bridge needs to know of a workload."""

    namespace: str
    name: str
    uid: str
    queue: str
    state: Annotated[str, State]
    reason: str
    message: str | None
    ending: Annotated[str, Outcome] | None = required("Set once it has been told to finish")
    attempt: int | None = required("The live one")
    claimed: bool
    ready: bool
    job: KubernetesJob | None = required("The gated Job, or the dispatched one that has claimed the attempt")
    digest: str | None = required("What the bridge gave with a gated Job. Null for a dispatched one")
    flavors: list[str]
    pod_sets: dict[str, BridgePodSet] = required("Those of the live attempt", alias="podSets")
    reclaimable_pods: dict[str, int] = required(alias="reclaimablePods")
    manifest: Json | None = optional("For a dispatched workload, until its attempt is claimed", init=False)


class BridgeWorkloads(Schema):
    workloads: list[BridgeWorkload] = required("Those of the names that are the bridge's", alias="items")


class BridgeSummary(Schema):
    summary: str


class MirroredNodes(Schema):
    nodes: int = required("How many are mirrored")
    warnings: list[str]
