"""Adds up the readings of one pod, and keeps the totals in a file."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from queueing.model.measurements import BUSY_PERCENT

LONGEST_GAP_SECONDS = 60
"""Nothing is assumed about a longer time without a reading."""
_GPU_WINDOW_SECONDS = 1
"""NVIDIA's utilisation covers up to this long, so an earlier reading may show the pod that had the GPU before."""
_LONGEST_GPU_STEP_SECONDS = 5
_SUPERVISOR_BYTES = 16 * 2**20
"""A command starts as a copy of its supervisor, so the kernel's peak for a process says nothing up to this size."""


class Reading(Struct):
    """What the kernel's counters said about a pod's processes."""

    seconds: float
    """Since the pod started."""
    cpu_seconds: float
    resident: int | None = None
    """The bytes that its processes have in memory. It is None once they have ended."""
    group_memory: tuple[int, int] | None = None
    """What its control group is charged, now and at most. Both include the files that the kernel has cached for it."""
    largest_process: int = 0


class GpuReading(NamedTuple):
    at: float
    percent: int | None
    memory: int | None
    """Each is None if NVIDIA's library does not say."""


class GpuTotals(Struct):
    read_at: float = _GPU_WINDOW_SECONDS
    """In seconds since the pod started."""
    seconds: float = 0
    busy_seconds: float = 0
    idle_seconds: float | None = None
    """How long it has been idle without a break. It is None while that is unknown."""
    peak_memory: int | None = None

    def add(self, seconds: float, percent: int | None, memory: int | None) -> None:
        if (gap := seconds - self.read_at) <= 0:
            return
        self.read_at = seconds
        if memory is not None:
            self.peak_memory = max(self.peak_memory or 0, memory)
        if percent is None or gap > LONGEST_GAP_SECONDS:
            self.idle_seconds = None
        if percent is not None:
            step = min(gap, _LONGEST_GPU_STEP_SECONDS)
            self.seconds += step
            self.busy_seconds += step * percent / 100
            self.idle_seconds = 0 if percent >= BUSY_PERCENT else (self.idle_seconds or 0) + step


class Totals(Struct):
    started_at: float = 0
    seconds: float = 0
    cpu_seconds: float = 0
    memory_seconds: float = 0
    memory_byte_seconds: float = 0
    peak_memory: int | None = None
    group_peak: int = 0
    cached: int = 0
    """These two are of the latest reading."""
    gpus: dict[str, GpuTotals] = {}

    def add(self, reading: Reading) -> None:
        gap = max(0, reading.seconds - self.seconds)
        self.seconds = max(self.seconds, reading.seconds)
        # A process that ends while the others are read is missed once.
        self.cpu_seconds = max(self.cpu_seconds, reading.cpu_seconds)
        if reading.resident is not None and gap <= LONGEST_GAP_SECONDS:
            self.memory_seconds += gap
            self.memory_byte_seconds += gap * reading.resident
        self.peak_memory = max(self.peak_memory or 0, reading.resident or 0, self._peak_in_gap(reading)) or None

    def _peak_in_gap(self, reading: Reading) -> int:
        """A pod that reads much fills its group with cached files, so those are taken off the group's own peak."""
        if reading.group_memory is None:
            return reading.largest_process if reading.largest_process > _SUPERVISOR_BYTES else 0
        charged, peak = reading.group_memory
        cached = max(0, charged - (reading.resident or 0))
        found = peak - max(cached, self.cached) if peak > self.group_peak else 0
        self.group_peak, self.cached = peak, cached
        return found

    def report(self, gpus: list[str]) -> dict[str, Any]:
        return {
            "seconds": self.seconds,
            "cpuSeconds": self.cpu_seconds,
            "memorySeconds": self.memory_seconds,
            "memoryByteSeconds": self.memory_byte_seconds,
            "peakMemoryBytes": self.peak_memory,
            "gpus": [self._gpu_report(index) for index in gpus],
        }

    def _gpu_report(self, index: str) -> dict[str, Any]:
        gpu = self.gpus.get(index) or GpuTotals()
        return {
            "index": int(index),
            "seconds": gpu.seconds,
            "busySeconds": gpu.busy_seconds,
            "idleSeconds": gpu.idle_seconds if self.seconds - gpu.read_at <= LONGEST_GAP_SECONDS else None,
            "peakMemoryBytes": gpu.peak_memory,
        }


class TotalsFolder:
    """It is apart from the pods' folders, so that the sampler never writes in one that the agent is removing."""

    def __init__(self, data_dir: Path) -> None:
        self._path = data_dir / "measurements"

    def read(self, pod: str) -> Totals | None:
        with suppress(OSError, msgspec.DecodeError):
            return msgspec.json.decode((self._path / pod).read_bytes(), type=Totals)
        return None

    def write(self, pod: str, totals: Totals) -> None:
        self._path.mkdir(mode=0o700, exist_ok=True)
        (new := self._path / f"new-{os.getpid()}").write_bytes(msgspec.json.encode(totals))
        new.replace(self._path / pod)

    def keep_only(self, pods: list[str]) -> None:
        with suppress(OSError):
            for name in set(os.listdir(self._path)).difference(pods):
                (self._path / name).unlink()
