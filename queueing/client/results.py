"""What the service answers: its JSON as it came, with typed attributes on top.

Attributes are read when asked for, and states and reasons are plain strings, so a newer service breaks nothing.
"""

from collections import Counter
from collections.abc import Callable
from datetime import datetime
from typing import Any, Generic, NamedTuple, Required, TypedDict, TypeVar

import yaml

from queueing.model.workload import DEFAULT_GRACE_SECONDS

T = TypeVar("T")
Json = dict[str, Any]


class Result(dict[str, Any]):
    """`result.cluster_queue` is `result["clusterQueue"]`."""

    @property
    def raw(self) -> Json:
        """As a plain dict."""
        return dict(self)


# PyYAML, unlike json, refuses a subclass of dict that it has not been told of.
yaml.SafeDumper.add_multi_representer(Result, yaml.SafeDumper.represent_dict)


class _Field(Generic[T]):
    def __init__(self, read: Callable[[Any], T] = lambda value: value) -> None:
        self._read = read

    def __set_name__(self, owner: type, name: str) -> None:
        first, *others = name.split("_")
        self._key = first + "".join(map(str.title, others))

    def __get__(self, result: Result | None, owner: type) -> T:
        return self if result is None else self._read(result.get(self._key))  # type: ignore[return-value]


def _optional(read: Callable[[Any], T]) -> _Field[T | None]:
    return _Field(lambda value: None if value is None else read(value))


def _list(read: Callable[[Any], T]) -> _Field[list[T]]:
    return _Field(lambda values: [read(each) for each in values or ()])


def _map(read: Callable[[Any], T]) -> _Field[dict[str, T]]:
    return _Field(lambda values: {key: read(each) for key, each in (values or {}).items()})


class Fence(TypedDict, total=False):
    """Says which workload is meant. The call raises `Conflict` if any of the last four is no longer live."""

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


class PodSetAssignment(Result):
    count = _Field[int]()
    flavors = _map(str)
    """By resource."""
    node_labels = _map(str)
    nodes = _map(int)
    """How many pods go on each. Empty on a flavor without a topology."""
    domain = _map(str)


class FailingNode(Result):
    reason = _Field[str]()
    pod_sets = _list(str)
    stops_at = _optional(datetime.fromisoformat)


class Admission(Result):
    attempt = _Field[int]()
    variant = _Field[str]()
    outputs = _map(Json)
    """By admission check."""
    pod_sets = _map(PodSetAssignment)
    ends_at = _optional(datetime.fromisoformat)
    ready_by = _optional(datetime.fromisoformat)
    protected_until = _optional(datetime.fromisoformat)
    failing_nodes = _map(FailingNode)

    @property
    def flavors(self) -> list[str]:
        """Each flavor that it was given, once."""
        return list(dict.fromkeys(flavor for each in self.pod_sets.values() for flavor in each.flavors.values()))

    @property
    def nodes(self) -> dict[str, int]:
        """How many pods, of all its pod sets, go on each node. In order of name."""
        pods = Counter[str]()
        for each in self.pod_sets.values():
            pods.update(each.nodes)
        return dict(sorted(pods.items()))


class Check(Result):
    name = _Field[str]()
    state = _Field[str]()
    message = _optional(str)
    deadline = _optional(datetime.fromisoformat)


class Variant(Result):
    name = _Field[str]()
    flavor = _optional(str)
    state = _Field[str]()
    reservation = _optional(int)
    checks = _list(Check)
    pod_sets = _map(PodSetAssignment)
    rejected = _Field(bool)
    not_before = _optional(datetime.fromisoformat)
    aged_priority = _optional(int)


class Eviction(Result):
    grace_period_seconds = _Field[int]()
    awaits_runner = _Field[bool]()
    quota_held_until = _Field(datetime.fromisoformat)


class Workload(Result):
    namespace = _Field[str]()
    name = _Field[str]()
    uid = _Field[str]()
    owner = _Field[str]()
    queue = _Field[str]()
    cluster_queue = _Field[str]()
    priority = _Field[int]()
    labels = _map(str)
    pod_sets = _list(Json)
    lease_seconds = _optional(int)
    grace_period_seconds = _Field(lambda value: DEFAULT_GRACE_SECONDS if value is None else int(value))
    """Of an attempt that a heartbeat has claimed."""
    active = _Field[bool]()
    state = _Field[str]()
    reason = _Field[str]()
    message = _optional(str)
    outcome = _optional(str)
    evictions = _Field[int]()
    created_at = _Field(datetime.fromisoformat)
    admitted_at = _optional(datetime.fromisoformat)
    finished_at = _optional(datetime.fromisoformat)
    pinned_variant = _optional(str)
    pinned_flavor = _optional(str)
    admission = _optional(Admission)
    variants = _list(Variant)
    runner = _optional(str)
    ready = _Field[bool]()
    lease_expires_at = _optional(datetime.fromisoformat)
    grace_ends_at = _optional(datetime.fromisoformat)
    eviction = _optional(Eviction)
    stopped_by = _optional(str)
    requeue_at = _optional(datetime.fromisoformat)
    requeues = _Field[int]()
    reclaimable_pods = _map(int)
    execution_seconds = _Field[float]()

    def fence(self, runner: str) -> AttemptFence:
        """The keywords with which that runner speaks for the attempt shown here, and for no later one."""
        if (admission := self.admission) is None:
            raise ValueError(f"Workload {self.namespace}/{self.name} is {self.state}, so it has no attempt.")
        reservation = next(each.reservation for each in self.variants if each.name == admission.variant)
        return AttemptFence(
            namespace=self.namespace, uid=self.uid, attempt=admission.attempt, reservation=reservation, runner=runner
        )


class Submitted(Workload):
    warnings = _list(str)
    failure = _optional(str)
    """Why a workload that was there already will not run."""
    retried = _Field(bool)
    created: bool
    """False if it was there already, with the same content; also if a first try, whose answer was lost, made it."""


class WorkloadPage(NamedTuple):
    items: list[Workload]
    next: str | None


class Problem(Result):
    status = _Field[int]()
    title = _Field[str]()
    detail = _Field[str]()
    field = _optional(str)
    reason = _optional(str)


class ItemResult(Result):
    status = _Field[int]()
    namespace = _optional(str)
    name = _optional(str)
    uid = _optional(str)
    error = _optional(Problem)
    retried = _Field(bool)
    failure = _optional(str)
    warnings = _list(str)


class AppliedObject(Result):
    kind = _Field[str]()
    namespace = _optional(str)
    name = _Field[str]()
    action = _Field[str]()


class Applied(Result):
    results = _list(AppliedObject)
    warnings = _list(str)


class DrainedOccupant(Result):
    namespace = _Field[str]()
    name = _Field[str]()
    uid = _Field[str]()
    priority = _Field[int]()
    variant = _Field[str]()
    state = _Field[str]()
    """Evicting until it has left."""
    attempt = _optional(int)
    system_workload = _optional(str)
    pod_sets = _map(int)
    allocated = _map(str)
    action = _Field[str]()
    """evicted, leaving or kept."""


class Rollout(Result):
    namespace = _Field[str]()
    name = _Field[str]()
    version = _Field[int]()
    stable_version = _optional(int)
    reverted_from = _optional(int)
    state = _Field[str]()
    message = _Field[str]()
    started_at = _Field(datetime.fromisoformat)
    promoted_at = _optional(datetime.fromisoformat)
    deadline_at = _optional(datetime.fromisoformat)
    finished_at = _optional(datetime.fromisoformat)
    desired_total = _Field[int]()
    updated = _Field[int]()
    healthy = _Field[int]()
    outdated = _Field[int]()
    desired_canaries = _Field[int]()
    canaries = _Field[int]()
    healthy_canaries = _Field[int]()
    full = _Field[int]()
    pod_sets = _map(Json)
    """The same counts for each, and its `fullNodes`."""


class Violation(Result):
    namespace = _Field[str]()
    name = _Field[str]()
    uid = _Field[str]()
    variant = _Field[str]()
    pod_set = _Field[str]()
    node = _Field[str]()
    topology_key = _Field[str]()
    avoids = _Field[Json]()
    message = _Field[str]()
    reason = _optional(str)
    """Why it was not evicted."""


class Repair(Result):
    ran_at = _Field(datetime.fromisoformat)
    dry_run = _Field[bool]()
    evicted = _list(Violation)
    """In a dry run, those that would be."""
    unfixable = _list(Violation)


class Blocker(Result):
    reason = _Field[str]()
    message = _Field[str]()
    flavor = _optional(str)
    resource = _optional(str)
    requested = _optional(str)
    available = _optional(str)
    nodes = _map(int)
    """How many fail for which reason, or have room."""
    unmet_terms = _list(str)
    budget = _optional(str)
    requested_hours = _optional(float)
    available_hours = _optional(float)
    reserved_hours = _optional(float)
    until = _optional(datetime.fromisoformat)


class Estimate(Result):
    time = _Field(datetime.fromisoformat)
    basis = _Field[str]()


class NoEstimate(Result):
    reason = _Field[str]()
    message = _Field[str]()


class Explanation(Result):
    position = _optional(int)
    summary = _Field[str]()
    blockers = _list(Blocker)
    estimated_start = _optional(Estimate)
    no_estimate = _optional(NoEstimate)


class DryRun(Result):
    namespace = _Field[str]()
    name = _Field[str]()
    exists = _Field[bool]()
    failure = _optional(str)
    would_admit = _Field[bool]()
    waits_for = _list(str)
    pod_sets = _map(PodSetAssignment)
    would_evict = _list(Json)
    would_evict_others = _Field[int]()
    """How many more, in namespaces that the token does not see."""
    blockers = _list(Blocker)
    warnings = _list(str)


class Event(Result):
    cursor = _Field[str]()
    """Resumes the feed just after this event."""
    type = _Field[str]()
    time = _Field(datetime.fromisoformat)
    namespace = _Field[str]()
    name = _Field[str]()
    uid = _Field[str]()
    cluster_queue = _Field[str]()
    attempt = _Field[int]()
    reason = _Field[str]()
    message = _optional(str)
    variant = _optional(str)
    reservation = _optional(int)
    pod_sets = _map(PodSetAssignment)
    check = _optional(str)
    node = _optional(str)
    outcome = _optional(str)
    preemptor = _optional(Json)
    wait_seconds = _optional(float)
    actor = _optional(str)
    """The name of the token that caused it. None for what the service did by itself."""


class EventPage(NamedTuple):
    items: list[Event]
    cursor: str


class Charge(Result):
    """Of the first five, it has those that the report is grouped by."""

    namespace = _optional(str)
    owner = _optional(str)
    queue = _optional(str)
    cluster_queue = _optional(str)
    label = _optional(str)
    flavor = _Field[str]()
    resource = _Field[str]()
    hours = _Field[float]()
    """Of one core, byte or device."""


class Usage(Result):
    by = _Field[str]()
    since = _Field(datetime.fromisoformat)
    until = _Field(datetime.fromisoformat)

    @property
    def charges(self) -> list[Charge]:
        """Its `items`, a name that a dict has taken."""
        return [Charge(each) for each in self["items"]]


class Token(Result):
    name = _Field[str]()
    role = _Field[str]()
    namespaces: _Field[list[str] | None] = _optional(list)
    """None for all."""
    checks: _Field[list[str] | None] = _optional(list)
    """The only admission checks that a checker may report. None for all."""
    created_at = _optional(datetime.fromisoformat)
    created_by = _optional(str)
    expires_at = _optional(datetime.fromisoformat)


class NewToken(Token):
    token = _Field[str]()
    """The secret."""
