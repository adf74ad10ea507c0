"""The request bodies, apart from manifests and workloads, which `queueing.manifests` reads."""

from datetime import datetime, timedelta
from functools import partial
from typing import Annotated, Any, Self

from msgspec.structs import replace
from pydantic import AfterValidator, AwareDatetime, BeforeValidator, Field, model_validator

from queueing.manifests import Count, Int32, Name, Strict, Text
from queueing.manifests.check_reports import Verdict
from queueing.manifests.fields import MAX_LABELS, PositiveSeconds, ShortName, short_name
from queueing.manifests.problems import Problem, within
from queueing.manifests.workloads.edit_form import Edit
from queueing.manifests.workloads.short_form import MAX_POD_SETS
from queueing.model.access import Caller, Right, Role
from queueing.model.lifecycle import commands
from queueing.model.lifecycle.check_reports import Report
from queueing.model.lifecycle.fencing import Fence
from queueing.model.states import Outcome
from queueing.service.workloads.changes import Transition

MAX_BATCH = 1000
MAX_NAMESPACES = MAX_CHECKS = MAX_FLAVORS = 256

Runner = Annotated[Text, Field(min_length=1, max_length=253)]


def _at_most(most: int) -> BeforeValidator:
    """Limits a mapping's size before its entries are validated. Pydantic's own limit is checked afterwards."""

    def check(value: Any) -> Any:
        if isinstance(value, dict) and len(value) > most:
            raise Problem(f"has too many entries; give at most {most}")
        return value

    return BeforeValidator(check)


def _by_pod_set(counts: dict[str, int]) -> dict[str, int]:
    """Validates the keys as pod set names. Pydantic's own check would add `[key]` to the field in the error."""
    for name in counts:
        with within(name):
            short_name(name)
    return counts


ReclaimablePods = Annotated[dict[str, Count], _at_most(MAX_POD_SETS), AfterValidator(_by_pod_set)]


class Fenced(Strict):
    uid: Annotated[Text, Field(max_length=64)] | None = Field(None, description="409 unless the workload has this uid")
    attempt: Count | None = Field(None, description="409 unless this attempt is live")
    reservation: int | None = Field(None, ge=0, lt=2**63, description="409 unless this reservation holds quota")
    runner: Runner | None = Field(None, description="409 if another runner has claimed the attempt")

    @property
    def fence(self) -> Fence:
        return Fence(self.uid, self.attempt, self.reservation, self.runner)


class OfAttempt(Fenced):
    attempt: Count = Field(description="409 unless this attempt is live")


class Heartbeat(OfAttempt):
    stopping: bool | None = Field(
        None, description="Whether the runner knows of an eviction. Without it, the answer counts as telling it"
    )
    sent_at: AwareDatetime | None = Field(
        None, description="By the service's clock. A heartbeat that arrives late then does not prolong the charge"
    )
    checkpointed_at: AwareDatetime | None = Field(
        None,
        description="When the work was last saved, by the service's clock. A time in the future counts as now, and one "
        "before the attempt began is ignored",
    )


EndedAt = Annotated[
    AwareDatetime | None,
    Field(description="When the work ended, by the service's clock. It is charged up to then, or its last heartbeat"),
]


class Ended(OfAttempt):
    ended_at: EndedAt = None


class Abandon(Fenced):
    runner: Runner = Field(description="409 if another runner has claimed the attempt")
    ended_at: EndedAt = None


class Forceable(Fenced):
    force: bool = Field(False, description="For admins: free the quota now, without waiting for the work to stop")


class Finish(Forceable):
    outcome: Outcome | None = Field(None, description="Succeeded, unless given")
    ended_at: EndedAt = None
    exit_code: Int32 | None = Field(None, description="That of the attempt's work. `retryOnExitCodes` goes by it")

    @model_validator(mode="after")
    def _ends_an_attempt(self) -> Self:
        if self.attempt is None and (self.ended_at or self.exit_code is not None):
            raise Problem("needs the attempt that ended; add attempt", "endedAt" if self.ended_at else "exitCode")
        return self

    def transition(self, caller: Caller) -> Transition:
        if self.force:
            caller.require(Right.FORCE)
        return partial(
            commands.finish,
            fence=self.fence,
            outcome=self.outcome,
            ended_at=self.ended_at,
            force=self.force,
            exit_code=self.exit_code,
        )


class NamedFinish(Finish):
    namespace: Name = Field("default", description="A token with one namespace gets its own")
    name: Name


class CheckReport(Fenced, Verdict):
    variant: Name | None = None
    flavor: Name | None = None

    def report(self, check: str) -> Report:
        return replace(super().report(check), variant=self.variant, flavor=self.flavor)


class WorkloadPatch(Fenced, Edit):
    priority: Int32 | None = None
    labels: Annotated[dict[str, Text | None], _at_most(2 * MAX_LABELS)] = Field(
        {}, description="Merged into the present ones; null removes"
    )
    reclaimable_pods: ReclaimablePods = Field({}, description="By pod set, how many pods in all are no longer needed")


class Stop(Strict):
    drain: bool = Field(False, description="Also evict the work that it has admitted")


class Resume(Strict):
    pass


class TokenRequest(Strict):
    name: Name
    role: Role
    namespaces: Annotated[list[ShortName], Field(min_length=1, max_length=MAX_NAMESPACES)] | None = Field(
        None, description="Required for a submitter, and refused for an admin. Without it, every namespace"
    )
    checks: Annotated[list[Name], Field(min_length=1, max_length=MAX_CHECKS)] | None = Field(
        None, description="The only admission checks that a checker may report. Without it, every check"
    )
    flavors: Annotated[list[Name], Field(min_length=1, max_length=MAX_FLAVORS)] | None = Field(
        None, description="The flavors that a bridge may serve. Without it, none: it only gates its cluster's Jobs"
    )
    expires_in_seconds: PositiveSeconds | None = None
    expires_at: AwareDatetime | None = None

    @model_validator(mode="after")
    def _one_expiry(self) -> Self:
        if self.expires_in_seconds and self.expires_at:
            raise Problem("cannot go with expiresInSeconds; give one of them", "expiresAt")
        return self

    @property
    def expiry(self) -> datetime | timedelta | None:
        return timedelta(seconds=self.expires_in_seconds) if self.expires_in_seconds else self.expires_at


class Batch(Strict):
    items: list[Any] = Field(description=f"At most {MAX_BATCH:,}")
