"""What the workload routes take."""

from typing import Annotated, Any, Literal

import msgspec
from pydantic import AfterValidator, Field

from queueing.model.lifecycle.checks import Report
from queueing.model.lifecycle.fencing import Fence
from queueing.model.reading import Count, FreeForm, Int32, Name, Seconds, Strict, Text
from queueing.model.states import CheckState, Outcome

MAX_BATCH = 1000
MAX_OUTPUT_BYTES = 16 * 1024


def _small(output: dict[str, Any]) -> dict[str, Any]:
    if len(msgspec.json.encode(output)) > MAX_OUTPUT_BYTES:
        raise ValueError(f"is larger than {MAX_OUTPUT_BYTES >> 10} KiB; pass a reference to it instead")
    return output


class Fenced(Strict):
    uid: Annotated[Text, Field(max_length=64)] | None = Field(None, description="409 unless the workload has this uid")
    attempt: Count | None = Field(None, description="409 unless this attempt is live")
    reservation: int | None = Field(None, ge=0, lt=2**63, description="409 unless this reservation holds quota")
    runner: Annotated[Text, Field(min_length=1, max_length=253)] | None = Field(
        None, description="409 if another runner has claimed the attempt"
    )

    @property
    def fence(self) -> Fence:
        return Fence(self.uid, self.attempt, self.reservation, self.runner)


class OfAttempt(Fenced):
    attempt: Count = Field(description="409 unless this attempt is live")


class Finish(Fenced):
    outcome: Outcome | None = Field(None, description="Succeeded, unless given")


class NamedFinish(Finish):
    namespace: Name = "default"
    name: Name


class CheckReport(Fenced):
    state: Literal["Ready", "Retry", "Rejected"]
    variant: Name | None = None
    flavor: Name | None = None
    message: Annotated[Text, Field(max_length=1024)] | None = None
    output: Annotated[FreeForm, AfterValidator(_small)] | None = Field(None, description="Reaches the runner")
    retry_after_seconds: Seconds = Field(0, description="With Retry: how long the variant stays out of the line")

    def report(self, check: str) -> Report:
        state = CheckState(self.state)
        return Report(check, state, self.variant, self.flavor, self.message, self.output, self.retry_after_seconds)


class WorkloadPatch(Fenced):
    priority: Int32 | None = None
    labels: dict[str, Text | None] = Field({}, max_length=256, description="Merged into the present ones; null removes")
    reclaimable_pods: dict[str, Count] = Field({}, description="By pod set, how many pods in all are no longer needed")


class Batch(Strict):
    items: list[Any] = Field(description=f"At most {MAX_BATCH:,}")
