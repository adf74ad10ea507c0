"""The responses that report figures: usage for chargeback, and the overviews that the web page draws."""

from datetime import datetime
from typing import Annotated, Literal

from queueing.model.config.rules import StopPolicy
from queueing.schemas.base import Schema, optional, required

NodeState = Literal["Ready", "Cordoned", "NotReady"]


class Charge(Schema):
    """It has those of the first five fields that `by` asks for."""

    namespace: str | None = optional(init=False)
    owner: str | None = optional(init=False)
    queue: str | None = optional(init=False)
    cluster_queue: str | None = optional(init=False)
    label: str | None = optional("The label's value; null for work without it", init=False)
    flavor: str
    resource: str
    hours: float = required("Of one core, byte or device")


class Usage(Schema):
    by: str
    since: datetime
    until: datetime
    charges: list[Charge] = required(alias="items")


class QuotaUse(Schema):
    """Numbers in natural units: cores, bytes, devices."""

    flavor: str
    resource: str
    used: float
    reserved: float = required("The part of used that still waits for checks")
    borrowed: float = required("The part of used beyond nominal, or beyond a cohort's effectiveTotal")
    borrowing_limit: float | None = required(alias="borrowingLimit")
    lending_limit: float | None = required(alias="lendingLimit")


class QueueQuotaUse(QuotaUse):
    nominal: float


class CohortQuotaUse(QuotaUse):
    effective_total: float = required("Its own nominal quota, plus that of everything below it", alias="effectiveTotal")


class WorkloadCounts(Schema):
    pending: int
    reserved: int
    admitted: int
    evicting: int
    inactive: int


class QueueCounts(Schema):
    name: str
    stop_policy: Annotated[str, StopPolicy] = required(alias="stopPolicy")
    workloads: WorkloadCounts
    oldest_pending_seconds: float | None = required(alias="oldestPendingSeconds")


class QueueProblem(Schema):
    reason: str
    message: str


class ClusterQueueFigures(QueueCounts):
    cohort: str | None
    problem: QueueProblem | None = required("Why it admits nothing")
    quotas: list[QueueQuotaUse]


class PastUse(Schema):
    weight: float
    average: dict[str, float] = required("What it has held, by resource, decayed to now")
    weighted_usage: float | None = required(
        "The lowest goes first. Null at weight 0, which goes last", alias="weightedUsage"
    )


class LocalQueueFigures(QueueCounts):
    namespace: str
    past_use: PastUse | None = required("Under admission fair sharing", alias="pastUse")


class ClusterQueueOverview(ClusterQueueFigures):
    local_queues: list[LocalQueueFigures] = required(alias="localQueues")


class CohortFigures(Schema):
    name: str
    parent: str | None
    quotas: list[CohortQuotaUse]


class NamespaceFigures(Schema):
    name: str
    workloads: WorkloadCounts
    oldest_pending_seconds: float | None = required(alias="oldestPendingSeconds")
    oldest_pending_in: str | None = required("The ClusterQueue in which that one waits", alias="oldestPendingIn")


class Overview(Schema):
    cohorts: list[CohortFigures]
    cluster_queues: list[ClusterQueueFigures] = required(alias="clusterQueues")
    namespaces: list[NamespaceFigures] = required("The token's that have a LocalQueue or work in those ClusterQueues")


class DepthPoint(Schema):
    time: datetime
    pending: int
    reserved: int
    admitted: int
    evicting: int


class UsagePoint(Schema):
    time: datetime
    nominal: float = required("Of the ClusterQueues; a cohort's own quota is not counted")
    used: float


class UsageSeries(Schema):
    flavor: str
    resource: str
    points: list[UsagePoint]


class Percentiles(Schema):
    workloads: int = required("How many were first admitted")
    p50_seconds: float | None = required(alias="p50Seconds")
    p95_seconds: float | None = required(alias="p95Seconds")


class WaitPoint(Percentiles):
    time: datetime = required("The start of the step")


class Waits(Percentiles):
    points: list[WaitPoint]


class OverviewHistory(Schema):
    start: datetime
    end: datetime
    step_seconds: int = required(alias="stepSeconds")
    depth: list[DepthPoint]
    utilisation: list[UsageSeries]
    waits: Waits


class AgentFigures(Schema):
    namespaces: list[str] = required("Those whose commands it runs, as far as the token has them")
    limits_enforced: bool = required("Whether it holds pods to their cpu and memory", alias="limitsEnforced")


class NodeFigures(Schema):
    """Numbers by resource, in natural units: cores, bytes, devices."""

    name: str
    state: Annotated[str, NodeState] = required("NotReady even if it is also cordoned")
    cordoned: bool
    draining: bool = required("It is cordoned, and all its workloads but those of SystemWorkloads are Evicting")
    flavors: list[str] = required("Those that place pods on it")
    domain: dict[str, str] = required("Its labels that are a level of some topology")
    pods: int
    allocatable: dict[str, float]
    allocated: dict[str, float]
    agent: AgentFigures | None = optional("If an agent has registered the node", init=False)


class TopologyLevels(Schema):
    name: str
    levels: list[str] = required("Node labels, from the widest down")


class NodesOverview(Schema):
    topologies: list[TopologyLevels]
    nodes: list[NodeFigures]


class OverviewCounts(Schema):
    nodes: int
    system_workloads: int = required(alias="systemWorkloads")
