"""The SystemWorkload manifest. Each of its pod sets is validated as the short form that its instances will have."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Self

import msgspec
from msgspec.structs import replace
from pydantic import BeforeValidator, Field, model_validator

from queueing.manifests import fields
from queueing.manifests.metadata import Envelope, ObjectMetadata
from queueing.manifests.problems import Problem, require_unique, within
from queueing.manifests.strict import Note, Strict, stored, validated
from queueing.manifests.workloads.commands import SET_BY_AGENTS, expanded_length
from queueing.manifests.workloads.short_form import MAX_POD_SETS, ShortForm, ShortPodSet, submission_of
from queueing.model import instances
from queueing.model.submission import DEFAULT_QUEUE, Submission

WHAT_RUNS = ("image", "command", "env", "workingDir", "expandEnv")
MAX_PROGRAM_BYTES = 16 * 1024
"""It limits a pod set's image, command and environment, because every instance has a copy."""
_MAX_LABELS = fields.MAX_LABELS - len(instances.LABELS)
_NOT_PER_NODE = {
    "count": "each node runs one instance",
    "minCount": "each node runs one instance",
    "nodeName": "nodeSelector and node affinity choose the nodes",
    "topologyRequest": "nodeSelector and node affinity choose the nodes",
}


def _check_labels(labels: Mapping[str, str] | None) -> None:
    if taken := [key for key in instances.LABELS if key in (labels or ())]:
        raise Problem("is set on each instance by the service; remove it", "labels", taken[0])


class SystemPodSet(ShortPodSet):
    count: fields.Count = Field(1, exclude=True)
    image: fields.Text | None = None

    @model_validator(mode="before")
    @classmethod
    def _one_on_each_node(cls, value: Any) -> Any:
        for field, reason in _NOT_PER_NODE.items():
            if isinstance(value, dict) and value.get(field) is not None:
                raise Problem(f"has no meaning here, since {reason}; remove it", field)
        return value

    @model_validator(mode="after")
    def _has_something_to_run(self) -> Self:
        if self.working_dir and not (self.command or self.image):
            raise Problem("is for a command, and there is none; add a command, or remove it", "workingDir")
        if self.expand_env:
            with within("command"):
                expanded_length(self.command or (), self.env or {})
        return self


def is_for_agents(pod_set: SystemPodSet) -> bool:
    """Whether agents can run it. They start no containers. A stored command may have an empty program."""
    return bool(pod_set.command and pod_set.command[0] and not pod_set.image)


class Update(Strict):
    max_parallel: fields.Count = 1
    canary_percent: Annotated[int, Field(ge=0, le=100), BeforeValidator(fields.whole)] = 0
    auto_promote: bool = False
    auto_revert: bool = False
    progress_deadline_seconds: fields.PositiveSeconds = 600

    @model_validator(mode="after")
    def _needs_a_rollout(self) -> Self:
        for field, value in (("canaryPercent", self.canary_percent), ("autoRevert", self.auto_revert)):
            if value and not self.max_parallel:
                raise Problem(
                    "needs a rollout, and maxParallel 0 replaces everything without one; change one of them", field
                )
        return self


class SystemWorkloadSpec(Strict):
    queue: fields.Name = DEFAULT_QUEUE
    priority: fields.Int32 | None = None
    priority_class: fields.OptionalName = None
    labels: fields.Labels | None = None
    grace_period_seconds: fields.Seconds | None = None
    lease_seconds: fields.PositiveSeconds | None = None
    pod_sets: list[SystemPodSet] = Field(min_length=1, max_length=MAX_POD_SETS, fail_fast=True)
    update: Update = Field(default_factory=Update)

    @model_validator(mode="after")
    def _makes_instances(self) -> Self:
        names = ((each.name, ("podSets", index, "name")) for index, each in enumerate(self.pod_sets))
        require_unique(names, "give each pod set its own name")
        _check_labels(self.labels)
        spec = stored(self)
        for index, each in enumerate(self.pod_sets):
            with within("podSets", index):
                _check_labels(each.labels)
                written = _checked(instance_of(spec, index, literal_requests=False))
            each.requests, each.limits = written["requests"], written.get("limits")
        return self


def _checked(instance: Submission) -> dict[str, Any]:
    """Refuses what no instance may have, and returns the pod set in its canonical form."""
    pod_set, written = instance.pod_sets[0], instance.document["podSets"][0]
    if not any(pod_set.requests.values()):
        raise Problem('must ask for something, such as {"cpu": "100m"}, since that gives it a flavor', "requests")
    if pod_set.over_limit:
        raise Problem("exceeds its limit, so no instance would be admitted", "requests", pod_set.over_limit[0])
    if pod_set.affinity or pod_set.anti_affinity:
        raise Problem("may hold only nodeAffinity here, since an instance cannot choose its node", "affinity")
    if len(instance.labels) > _MAX_LABELS:
        raise Problem(f"and spec.labels have too many entries; give at most {_MAX_LABELS} together", "labels")
    if len(msgspec.json.encode([written.get(field) for field in WHAT_RUNS])) > MAX_PROGRAM_BYTES:
        raise Problem(
            f"has more than {MAX_PROGRAM_BYTES >> 10} KiB of image, command, env and workingDir; shorten them"
        )
    return dict(written)


def instance_of(spec: Mapping[str, Any], index: int, *, literal_requests: bool = True) -> Submission:
    """Returns what all instances of a stored pod set have in common. Its requests were judged when it was applied."""
    pod_set = spec["podSets"][index]
    shared = {field: value for field, value in spec.items() if field not in ("podSets", "update")}
    pods = {field: value for field, value in pod_set.items() if field not in WHAT_RUNS}
    try:
        submission = submission_of(
            validated(ShortForm, shared | {"podSets": [pods], "literalRequests": literal_requests})
        )
    except Problem as problem:
        raise Problem(problem.message, *problem.path[2:]) from None
    submission.document["podSets"][0] |= {field: pod_set[field] for field in WHAT_RUNS if field in pod_set}
    return replace(submission, labels=submission.labels | submission.pod_sets[0].labels)


class SystemWorkloadMetadata(ObjectMetadata):
    name: fields.ShortName  # It is a label's value on every instance.


class SystemWorkload(Envelope):
    metadata: SystemWorkloadMetadata
    spec: SystemWorkloadSpec

    def notes(self) -> Iterator[Note]:
        # These are not refused as in the short form, because a user's own runner may need them.
        for index, each in enumerate(self.spec.pod_sets):
            for name in sorted(SET_BY_AGENTS.intersection(each.env or ())) if is_for_agents(each) else ():
                yield ("spec", "podSets", index, "env", name), "is passed over where an agent runs it, which sets it"
