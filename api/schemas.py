"""What the routes answer, for the OpenAPI document. The tests hold real answers against these."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from queueing.model.access import Role
from queueing.model.events import EventType
from queueing.model.states import CheckState, Outcome, State

_FAILURE = "On a repeated submission only: why the workload that was there already will not run"
_RETRIED = "On a repeated submission with a name only: an earlier try with this Idempotency-Key made it"


class Answer(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, extra="allow", defer_build=True)


class Problem(Answer):
    type: str
    title: str
    status: int
    detail: str = Field(description="Names the object, the field and the remedy")
    field: str | None = None
    reason: str | None = Field(None, description="`QueueFull` tells a full queue from any other 409")


class PodSetAssignment(Answer):
    count: int
    flavors: dict[str, str] = Field(description="By resource")
    nodes: dict[str, int] = Field({}, description="On a flavor with a topology: how many pods go on each node")
    domain: dict[str, str] = Field({}, description="The labels of the topology domain that met its request")


class AdmittedPodSet(PodSetAssignment):
    node_labels: dict[str, str]


class FailingNode(Answer):
    reason: str
    pod_sets: list[str] = Field(description="Those whose pods there must stop")
    stops_at: datetime | None = Field(description="When they count as stopped, if the runner has not said so before")


class Admission(Answer):
    attempt: int
    variant: str
    outputs: dict[str, dict[str, Any]] = Field(description="By admission check")
    pod_sets: dict[str, AdmittedPodSet]
    ends_at: datetime | None = Field(description="When its execution time runs out")
    ready_by: datetime | None = Field(description="When waitForPodsReady gives up on it")
    protected_until: datetime | None = Field(description="Until when its queue's minimum runtime rules out preemption")
    failing_nodes: dict[str, FailingNode]


class Check(Answer):
    name: str
    state: CheckState
    message: str | None = None
    deadline: datetime | None = None


class Variant(Answer):
    name: str
    flavor: str | None
    state: State
    reservation: int | None
    checks: list[Check]
    pod_sets: dict[str, PodSetAssignment]
    rejected: bool = False
    not_before: datetime | None = None
    aged_priority: int | None = Field(None, description="Its priority in line, if ageing has raised that")


class Eviction(Answer):
    grace_period_seconds: int = Field(description="How long its runner has to stop, once it has heard")
    awaits_runner: bool = Field(description="A runner has the attempt, and has not heard of the eviction yet")
    quota_held_until: datetime = Field(description="When its quota is taken, unless it releases before")


class WorkloadStatus(Answer):
    """What was submitted, in the short form, and how it stands."""

    namespace: str
    name: str
    queue: str
    priority: int
    labels: dict[str, str]
    pod_sets: list[dict[str, Any]]
    active: bool
    uid: str
    owner: str = Field(description="The token that submitted it, or whoever an admin named")
    cluster_queue: str
    state: State
    reason: str = Field(description="The cause of its latest change of state")
    message: str | None
    outcome: Outcome | None
    evictions: int
    created_at: datetime
    admitted_at: datetime | None
    finished_at: datetime | None
    pinned_variant: str | None
    pinned_flavor: str | None
    admission: Admission | None
    variants: list[Variant]
    runner: str | None
    ready: bool
    lease_expires_at: datetime | None
    grace_ends_at: datetime | None
    eviction: Eviction | None
    stopped_by: str | None = Field(description="The admin who deactivated it. Only an admin may activate it then")
    requeue_at: datetime | None
    requeues: int
    reclaimable_pods: dict[str, int]
    execution_seconds: float = Field(description="Summed over the attempts that have ended")
    warnings: list[str] = Field([], description="On submission only")
    failure: str | None = Field(None, description=_FAILURE)
    retried: bool = Field(False, description=_RETRIED)


class WorkloadPage(Answer):
    items: list[WorkloadStatus]
    next: str | None


class ItemResult(Answer):
    status: int
    namespace: str | None
    name: str | None
    uid: str | None = None
    error: Problem | None = None
    warnings: list[str] = []
    failure: str | None = Field(None, description=_FAILURE)
    retried: bool = Field(False, description=_RETRIED)


class BatchResults(Answer):
    results: list[ItemResult]


class AppliedObject(Answer):
    kind: str
    namespace: str | None
    name: str
    action: Literal["created", "configured", "unchanged"]


class Applied(Answer):
    results: list[AppliedObject]
    warnings: list[str]


class Manifest(Answer):
    api_version: str
    kind: str
    metadata: dict[str, Any] = {}
    spec: dict[str, Any] = {}
    status: dict[str, Any] = {}


class ManifestList(Answer):
    api_version: Literal["v1"]
    kind: Literal["List"]
    items: list[Manifest]


class LimitStatus(Answer):
    """Hours are of one core, byte or device."""

    resource: str
    flavor: str | None
    hours: float
    spent_hours: float = Field(description="By attempts that have ended")
    held_hours: float = Field(description="For the time limits of those that have quota")
    left_hours: float = Field(description="Never below 0")


class BudgetStatus(Answer):
    period_start: datetime | None = Field(description="Null, like the end, for the period Total")
    period_end: datetime | None
    limits: list[LimitStatus]


class Budget(Answer):
    api_version: Literal["queueing/v1"]
    kind: Literal["Budget"]
    metadata: dict[str, Any]
    spec: dict[str, Any]
    status: BudgetStatus


class BudgetList(Answer):
    api_version: Literal["v1"]
    kind: Literal["List"]
    items: list[Budget]


class Occupant(Answer):
    """One variant of a workload, as far as it is on one node."""

    namespace: str
    name: str
    uid: str
    priority: int
    variant: str
    state: State = Field(description="The variant's")
    attempt: int | None = Field(description="Null for a variant that only has a reservation")
    system_workload: str | None = Field(description="The SystemWorkload whose instance it is")
    pod_sets: dict[str, int] = Field(description="How many pods of each are there")
    allocated: dict[str, str]


class NodeStatus(Answer):
    allocatable: dict[str, str] = {}
    conditions: list[dict[str, Any]] = []
    allocated: dict[str, str] = Field(description="The requests of all pods there, whoever's they are")
    pods: int
    flavors: list[str] = Field(description="Those with a topology that it is a node of")
    workloads: list[Occupant] = Field([], description="Not in lists. The oldest 1,000 that the token may see")


class Node(Answer):
    api_version: Literal["v1"]
    kind: Literal["Node"]
    metadata: dict[str, Any]
    spec: dict[str, Any] = {}
    status: NodeStatus


class NodeList(Answer):
    api_version: Literal["v1"]
    kind: Literal["List"]
    items: list[Node]


class DrainedOccupant(Occupant):
    action: Literal["evicted", "leaving", "kept"] = Field(
        description="Evicted by this call; told to stop before it; or left alone, as an instance of a SystemWorkload"
    )


class Drained(Answer):
    node: str
    items: list[DrainedOccupant] = Field(description="Those whose `state` is Evicting have yet to leave")


class RolloutCounts(Answer):
    desired_total: int = Field(description="Instances that are kept, and those that can be placed")
    updated: int = Field(description="Instances of the current version")
    healthy: int = Field(description="Those of them that have reported ready")
    outdated: int
    desired_canaries: int
    canaries: int
    healthy_canaries: int
    full: int = Field(description="Nodes that should have an instance, and have no room for it")


class PodSetRollout(RolloutCounts):
    full_nodes: list[str] = Field(description="The first 20")


class Rollout(RolloutCounts):
    namespace: str
    name: str
    version: int
    stable_version: int | None
    reverted_from: int | None = Field(description="The version that an undo or an automatic revert left")
    state: Literal["Progressing", "AwaitingPromotion", "Succeeded", "Failed"]
    message: str
    started_at: datetime
    promoted_at: datetime | None
    deadline_at: datetime | None
    finished_at: datetime | None
    pod_sets: dict[str, PodSetRollout]


class SystemWorkload(Answer):
    api_version: Literal["queueing/v1"]
    kind: Literal["SystemWorkload"]
    metadata: dict[str, Any]
    spec: dict[str, Any]
    status: Rollout


class SystemWorkloadList(Answer):
    api_version: Literal["v1"]
    kind: Literal["List"]
    items: list[SystemWorkload]


class AvoidedPod(Answer):
    name: str = Field(description="Its workload's, in the same namespace")
    pod_set: str
    node: str


class Violation(Answer):
    namespace: str
    name: str
    uid: str
    variant: str
    pod_set: str
    node: str
    topology_key: str
    avoids: AvoidedPod
    message: str
    reason: str | None = Field(None, description="Why it was not evicted")


class Repair(Answer):
    ran_at: datetime
    dry_run: bool
    evicted: list[Violation] = Field(description="In a dry run, those that would be")
    unfixable: list[Violation]


class Event(Answer):
    cursor: str = Field(description="Resumes the feed just after this event")
    type: EventType
    time: datetime
    namespace: str
    name: str
    uid: str
    cluster_queue: str
    attempt: int
    reason: str
    message: str | None = None
    variant: str | None = None
    reservation: int | None = None
    pod_sets: dict[str, PodSetAssignment] | None = None
    check: str | None = None
    node: str | None = None
    outcome: Outcome | None = None
    preemptor: dict[str, str] | None = Field(None, description="Left out if it is in another tenant's namespace")
    actor: str | None = Field(None, description="The token whose request caused it. Absent if the service acted")
    wait_seconds: float | None = Field(None, description="On a first admission: since submission")


class History(Answer):
    items: list[Event]


class EventPage(History):
    cursor: str


class Settled(Answer):
    settled: bool


class Identity(Answer):
    name: str
    role: Role
    namespaces: list[str] | None = Field(description="Null for all")
    checks: list[str] | None = Field(description="The only admission checks that a checker may report. Null for all")
    expires_at: datetime | None


class Token(Identity):
    created_at: datetime
    created_by: str


class NewToken(Token):
    token: str = Field(description="Shown only this once")


class TokenList(Answer):
    items: list[Token]
