"""Reads how busy GPUs are through NVIDIA's library. Only the sampler of a pod with GPUs imports this."""

import threading
import time
from collections import deque
from collections.abc import Callable, Collection
from contextlib import suppress

import pynvml

from queueing.agent.gpus import is_partitioned
from queueing.agent.measuring.totals import GpuReading
from queueing.execution.process_tree import now
from queueing.model.measurements import BUSY_PERCENT

_RETRY_SECONDS = 60
_KEPT_READINGS = 600


def read(index: str) -> GpuReading:
    """The library must have been initialised."""
    percent = memory = None
    with suppress(pynvml.NVMLError):
        handle = pynvml.nvmlDeviceGetHandleByIndex(int(index))
        if not is_partitioned(handle):
            with suppress(pynvml.NVMLError):
                memory = _memory(handle)
            percent = _percent(handle)
    return GpuReading(now(), percent, memory if memory is not None and memory < 2**62 else None)


def _memory(handle: object) -> int:
    """Version 2 is what nvidia-smi shows. Version 1, for old drivers, adds what the driver has reserved for itself."""
    with suppress(pynvml.NVMLError):
        return int(pynvml.nvmlDeviceGetMemoryInfo(handle, version=pynvml.nvmlMemory_v2).used)
    return int(pynvml.nvmlDeviceGetMemoryInfo(handle).used)


def _percent(handle: object) -> int | None:
    """The usual figure covers only kernels, so a GPU that encodes or decodes video would look idle."""
    percent = int(pynvml.nvmlDeviceGetUtilizationRates(handle).gpu)
    for engine in (pynvml.nvmlDeviceGetEncoderUtilization, pynvml.nvmlDeviceGetDecoderUtilization):
        if percent < BUSY_PERCENT:
            with suppress(pynvml.NVMLError):  # Many GPUs have no such engine.
                percent = max(percent, engine(handle)[0])
    return percent if percent <= 100 else None


class GpuReader:
    """Reads in a thread, because the library hangs when the driver does. The GPUs then get no readings."""

    def __init__(self, every: float, warn: Callable[[str], None]) -> None:
        self._every, self._warn = every, warn
        self._wanted: Collection[str] = ()
        self._readings: deque[dict[str, GpuReading]] = deque(maxlen=_KEPT_READINGS)
        threading.Thread(target=self._run, daemon=True).start()

    def take(self, wanted: Collection[str]) -> list[dict[str, GpuReading]]:
        """Returns the readings since the last call, oldest first, and says which GPUs to read from now on."""
        self._wanted = wanted
        return [self._readings.popleft() for _ in range(len(self._readings))]

    def _run(self) -> None:
        while True:
            try:
                if self._wanted:
                    self._read_while_wanted()
                time.sleep(self._every)
            except pynvml.NVMLError as error:
                self._warn(f"The use of GPUs is not measured, because NVIDIA's library says: {error}")
                time.sleep(_RETRY_SECONDS)

    def _read_while_wanted(self) -> None:
        """It lets go of the driver afterwards, since a GPU that is open cannot be reset."""
        pynvml.nvmlInit()
        while wanted := self._wanted:
            self._readings.append({index: read(index) for index in wanted})
            time.sleep(self._every)
        pynvml.nvmlShutdown()
