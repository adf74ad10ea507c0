"""The responses that set what work on agents asked for against what it really used. Null means not measured."""

from datetime import datetime

from queueing.schemas.base import Schema, optional, required


class MeasuredHours(Schema):
    """Hours of one core, byte or GPU."""

    asked_hours: float = required("What was asked for, times the hours that were measured", alias="askedHours")
    used_hours: float = required(alias="usedHours")
    share: float | None = required("Used over asked. Null if none was asked for")


class MeasuredGroup(Schema):
    """It has those of the first four fields that `by` asks for. A workload has all the optional ones."""

    namespace: str | None = optional(init=False)
    owner: str | None = optional(init=False)
    queue: str | None = optional(init=False)
    cluster_queue: str | None = optional(init=False)
    name: str | None = optional(init=False)
    uid: str | None = optional(init=False)
    asked_memory_bytes: int | None = optional("The most of any one pod", init=False)
    peak_memory_bytes: int | None = optional("The most of any one pod", init=False)
    cpu: MeasuredHours | None
    memory: MeasuredHours | None
    gpu: MeasuredHours | None
    unknown_gpu_hours: float | None = required("Held, but not measured. Null without GPUs", alias="unknownGpuHours")


class MeasuredUsage(Schema):
    by: str
    since: datetime
    until: datetime = required("The window, widened to whole days in UTC")
    groups: list[MeasuredGroup] = required(alias="items")
    has_more: bool = required("Whether `limit` has left workloads out", alias="hasMore")


class MeasuredGpu(Schema):
    index: int
    utilisation: float | None = required("Its mean, from 0 to 1")
    peak_memory_bytes: int | None = required(alias="peakMemoryBytes")
    idle_seconds: float | None = required("0 if it is busy. Null if unknown, or no longer held", alias="idleSeconds")


class MeasuredPod(Schema):
    rank: int
    node: str
    has_ended: bool = required("Whether these are its last figures", alias="hasEnded")
    measured_at: datetime = required(alias="measuredAt")
    seconds: float = required("How long it had run by then")
    asked_cores: float = required(alias="askedCores")
    mean_cores: float | None = required(alias="meanCores")
    asked_memory_bytes: int = required(alias="askedMemoryBytes")
    mean_memory_bytes: int | None = required(alias="meanMemoryBytes")
    peak_memory_bytes: int | None = required(alias="peakMemoryBytes")
    gpus: list[MeasuredGpu]


class Measurements(Schema):
    total: MeasuredGroup | None = required("Of all its attempts")
    attempt: int | None = required("That of `pods`")
    pods: list[MeasuredPod] = required("Those that have been measured")
    not_measured: str | None = required("Why there are no `pods`", alias="notMeasured")


class IdleWorkload(Schema):
    namespace: str
    name: str
    uid: str
    owner: str
    queue: str
    cluster_queue: str = required(alias="clusterQueue")
    gpus: int = required("How many its measured pods hold")
    idle_gpus: int = required(alias="idleGpus")
    idle_seconds: float = required("How long all of those have been idle", alias="idleSeconds")
    nodes: list[str] = required("Those of the idle GPUs")


class IdleGpus(Schema):
    workloads: list[IdleWorkload] = required("The most idle GPU-seconds first", alias="items")
    unknown_gpus: int = required("How many more are held, and may or may not be idle", alias="unknownGpus")


class MeasurementsTaken(Schema):
    """It has no fields."""
