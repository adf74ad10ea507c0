"""Validates the result of an admission check, whether it comes in a report or in its webhook's answer."""

from typing import Annotated, Any, Literal

import msgspec
from pydantic import AfterValidator, Field

from queueing.manifests.fields import FreeForm, Seconds, Text
from queueing.manifests.strict import Strict
from queueing.model.lifecycle.check_reports import Report
from queueing.model.states import CheckState

MAX_MESSAGE = 1024
MAX_OUTPUT_BYTES = 16 * 1024


def _small(output: dict[str, Any]) -> dict[str, Any]:
    if len(msgspec.json.encode(output)) > MAX_OUTPUT_BYTES:
        raise ValueError(f"is larger than {MAX_OUTPUT_BYTES >> 10} KiB; pass a reference to it instead")
    return output


class Verdict(Strict):
    state: Literal["Ready", "Retry", "Rejected"]
    message: Annotated[Text, Field(max_length=MAX_MESSAGE)] | None = None
    output: Annotated[FreeForm, AfterValidator(_small)] | None = Field(None, description="Reaches the runner")
    retry_after_seconds: Seconds = Field(0, description="With Retry: how long the variant stays out of the line")

    def report(self, check: str) -> Report:
        return Report(
            check,
            CheckState(self.state),
            message=self.message,
            output=self.output,
            retry_after_seconds=self.retry_after_seconds,
        )


class HookVerdict(Verdict):
    # A hook answers at once, so without a delay Retry would spin.
    retry_after_seconds: Seconds = 1
