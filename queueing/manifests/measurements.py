"""Validates what an agent has measured of a pod. Every figure is a total since the pod started."""

from typing import Annotated

from pydantic import AfterValidator, Field

from queueing.manifests import fields
from queueing.manifests.strict import Strict
from queueing.model.pods import MAX_GPUS

# Postgres refuses to divide a number that is nearly zero, and one such row would stop everyone's sums.
_ROUNDED = AfterValidator(lambda amount: round(amount, 6))
_Seconds = Annotated[float, Field(ge=0, le=fields.MAX_SECONDS), _ROUNDED]
_Total = Annotated[float, Field(ge=0, le=1e30), _ROUNDED]
_Bytes = Annotated[int, Field(ge=0, lt=2**62)]


class GpuMeasurement(Strict):
    index: int = Field(ge=0, lt=MAX_GPUS)
    seconds: _Seconds = Field(0, description="How much of the pod's time its readings cover")
    busy_seconds: _Seconds = Field(0, description="Those seconds, each weighted by the utilisation")
    idle_seconds: _Seconds | None = Field(None, description="How long it has been idle. Null if that is unknown")
    peak_memory_bytes: _Bytes | None = None


class Measurement(Strict):
    seconds: _Seconds = Field(description="How long the pod has run")
    cpu_seconds: _Total
    memory_seconds: _Seconds = Field(0, description="How much of that time the samples of memory cover")
    memory_byte_seconds: _Total = 0
    peak_memory_bytes: _Bytes | None = None
    gpus: list[GpuMeasurement] = Field([], max_length=MAX_GPUS, fail_fast=True)


class PodMeasurement(Measurement):
    id: Annotated[fields.Text, Field(max_length=128, description="That of an assigned pod")]
