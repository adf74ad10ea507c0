"""The responses about workloads: one workload, a page of them, and the results of a batch."""

from collections import Counter
from datetime import datetime
from typing import Annotated, Literal, Required, TypedDict

from queueing.model.states import CheckState, Outcome, State
from queueing.model.workload import DEFAULT_GRACE_SECONDS
from queueing.schemas.base import Json, Schema, optional, required

_FAILURE = "On a repeated submission only: why the workload that was there already will not run"
_RETRIED = "On a repeated submission with a name only: an earlier try with this Idempotency-Key made it"


class Fence(TypedDict, total=False):
    """The keywords that say which workload a call means. It raises `Conflict` if one of the last four is stale."""

    namespace: str
    uid: str | None
    attempt: int | None
    reservation: int | None
    runner: str | None


class AttemptFence(TypedDict, total=False):
    """A `Fence` that names its attempt."""

    namespace: str
    uid: str | None
    attempt: Required[int]
    reservation: int | None
    runner: str | None


class PodSetAssignment(Schema):
    count: int
    flavors: dict[str, str] = required("By resource")
    node_labels: dict[str, str] = optional("The node labels of its flavors. Only in an admission", init=False)
    nodes: dict[str, int] = optional(
        "For a command, or on a flavor with a topology: how many pods go on each node", init=False
    )
    domain: dict[str, str] = optional("The labels of the topology domain that met its request", init=False)


class AdmittedPodSet(PodSetAssignment):
    node_labels: dict[str, str] = required("The node labels of its flavors", alias="nodeLabels")


class FailingNode(Schema):
    reason: str
    pod_sets: list[str] = required("Those whose pods there must stop", alias="podSets")
    stops_at: datetime | None = required(
        "When they count as stopped, if the runner has not said so before", alias="stopsAt"
    )


class Admission(Schema):
    attempt: int
    variant: str
    outputs: dict[str, Json] = required("By admission check")
    pod_sets: dict[str, AdmittedPodSet] = required(alias="podSets")
    ends_at: datetime | None = required("When its execution time runs out", alias="endsAt")
    ready_by: datetime | None = required("When waitForPodsReady gives up on it", alias="readyBy")
    protected_until: datetime | None = required(
        "Until when its queue's minimum runtime rules out preemption", alias="protectedUntil"
    )
    failing_nodes: dict[str, FailingNode] = required(alias="failingNodes")

    @property
    def flavors(self) -> list[str]:
        """Each flavor that it was given, once."""
        return list(dict.fromkeys(flavor for each in self.pod_sets.values() for flavor in each.flavors.values()))

    @property
    def nodes(self) -> dict[str, int]:
        """How many pods, of all its pod sets, go on each node. The nodes are in order of name."""
        pods = Counter[str]()
        for each in self.pod_sets.values():
            pods.update(each.nodes)
        return dict(sorted(pods.items()))


class Check(Schema):
    name: str
    state: Annotated[str, CheckState]
    message: str | None = optional(init=False)
    deadline: datetime | None = optional(init=False)


class Variant(Schema):
    name: str
    flavor: str | None
    state: Annotated[str, State]
    reservation: int | None
    checks: list[Check]
    pod_sets: dict[str, PodSetAssignment] = required(alias="podSets")
    rejected: bool = optional(init=False)
    not_before: datetime | None = optional(init=False)
    aged_priority: int | None = optional("Its priority in line, if ageing has raised that", init=False)


class Eviction(Schema):
    grace_period_seconds: int = required(
        "How long its runner has to stop, once it has heard", alias="gracePeriodSeconds"
    )
    awaits_runner: bool = required(
        "A runner has the attempt, and has not heard of the eviction yet", alias="awaitsRunner"
    )
    quota_held_until: datetime = required("When its quota is taken, unless it releases before", alias="quotaHeldUntil")
    outcome: Annotated[str, Outcome] | None = optional(
        "If it was cancelled or finished: the outcome that it gets once it has stopped", init=False
    )
    awaits_bridge: bool = optional(
        "Its Job keeps the quota until a bridge has seen the pods gone, so the times are only estimates", init=False
    )


class KubernetesJob(Schema):
    kind: str
    namespace: str = required("In its cluster")
    name: str
    uid: str


class Pod(Schema):
    """One run of a command on a node."""

    rank: int
    pod_set: str = required(alias="podSet")
    node: str
    state: Annotated[
        str, Literal["Starting", "Running", "Exited", "OOMKilled", "StartFailed", "Stopped", "Refused", "Lost"]
    ]
    exit_code: int | None = required(alias="exitCode")
    message: str | None


class ElementCounts(Schema):
    """Elements that have been deleted still count, by how they ended."""

    total: int
    pending: int
    running: int = required("Those that hold quota")
    inactive: int
    succeeded: int
    failed: int = required("It includes those that the service has deactivated, as at their time limit")
    cancelled: int


class Element(Schema):
    array: str
    index: int
    max_parallel: int | None = optional("The one that its array was submitted with, if any", init=False)


class Workload(Schema, title="WorkloadStatus", init=False):
    """What was submitted, in the short form, and its status."""

    # The short form brings these four fields, and whatever else was submitted.
    namespace: str = required(init=False)
    name: str = required(init=False)
    queue: str = required(init=False)
    pod_sets: list[Json] = required(init=False)
    priority: int
    labels: dict[str, str]
    active: bool
    uid: str
    owner: str = required("The token that submitted it, or whoever an admin named")
    cluster_queue: str = required(alias="clusterQueue")
    state: Annotated[str, State]
    reason: str = required("The cause of its latest change of state")
    message: str | None
    outcome: Annotated[str, Outcome] | None
    exit_code: int | None = required("That of its command in the latest attempt, once that has ended", alias="exitCode")
    evictions: int
    created_at: datetime = required(alias="createdAt")
    admitted_at: datetime | None = required(alias="admittedAt")
    checkpointed_at: datetime | None = required(
        "When the running attempt last saved its work, if it has said so", alias="checkpointedAt"
    )
    finished_at: datetime | None = required(alias="finishedAt")
    pinned_variant: str | None = required(alias="pinnedVariant")
    pinned_flavor: str | None = required(alias="pinnedFlavor")
    admission: Admission | None
    variants: list[Variant]
    runner: str | None
    ready: bool
    lease_expires_at: datetime | None = required(alias="leaseExpiresAt")
    grace_ends_at: datetime | None = required(alias="graceEndsAt")
    eviction: Eviction | None
    stopped_by: str | None = required(
        "The admin who deactivated it. Only an admin may activate it then", alias="stoppedBy"
    )
    requeue_at: datetime | None = required(alias="requeueAt")
    requeues: int
    reclaimable_pods: dict[str, int] = required(alias="reclaimablePods")
    execution_seconds: float = required("Summed over the attempts that have ended", alias="executionSeconds")
    attempts: int = optional("If agents run it: how many attempts have started", init=False)
    pods: list[Pod] = optional("If agents run it: the pods of its latest attempt, by rank", init=False)
    bridge: str | None = optional("If it is for Kubernetes: the bridge that has it now, if any", init=False)
    job: KubernetesJob | None = optional("If it is for Kubernetes: its Job, if it has one now", init=False)
    manifest: Json | None = optional("The Job that a bridge creates. Only for its owner and admins", init=False)
    counts: ElementCounts | None = optional("Only for an array: on its submission, or with `foldArrays`", init=False)
    element: Element | None = optional("If it is an element of an array", init=False)
    awaits_dependencies: bool = optional("If it has `after`: whether it is still kept out of the queue", init=False)
    failures: int | None = optional("If it has `retries`: how many it has used", init=False)
    warnings: list[str] = optional("On a submission or an edit only", init=False)
    notice: str | None = optional("On submission of a manifest only: who will run it", init=False)
    failure: str | None = optional(_FAILURE, init=False)
    retried: bool = optional(_RETRIED, init=False)

    @property
    def lease_seconds(self) -> int | None:
        return self.get("leaseSeconds")

    @property
    def grace_period_seconds(self) -> int:
        """The grace period of an attempt that a heartbeat has claimed."""
        return DEFAULT_GRACE_SECONDS if (seconds := self.get("gracePeriodSeconds")) is None else int(seconds)

    def fence(self, runner: str) -> AttemptFence:
        """Returns the keywords with which that runner reports on the attempt shown here, and on no later one."""
        if (admission := self.admission) is None:
            raise ValueError(f"Workload {self.namespace}/{self.name} is {self.state}, so it has no attempt.")
        reservation = next(each.reservation for each in self.variants if each.name == admission.variant)
        return AttemptFence(
            namespace=self.namespace, uid=self.uid, attempt=admission.attempt, reservation=reservation, runner=runner
        )


class WorkloadPage(Schema):
    workloads: list[Workload] = required(alias="items")
    next: str | None


class Problem(Schema):
    """An error, as RFC 9457 describes it."""

    type: str
    title: str
    status: int
    detail: str = required("Names the object, the field and the remedy")
    field: str | None = optional(init=False)
    reason: str | None = optional("`QueueFull` tells a full queue from any other 409", init=False)


class ItemResult(Schema):
    status: int
    namespace: str | None
    name: str | None
    uid: str | None = optional(init=False)
    error: Problem | None = optional(init=False)
    warnings: list[str] = optional(init=False)
    notice: str | None = optional("For a manifest: who will run it", init=False)
    failure: str | None = optional(_FAILURE, init=False)
    retried: bool = optional(_RETRIED, init=False)


class BatchResults(Schema):
    results: list[ItemResult]
