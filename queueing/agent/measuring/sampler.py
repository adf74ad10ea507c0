"""The sampler process: it reads what each running pod uses, and adds that to the pod's totals.

It finds the pods in the data folder, and ends when there are none, or when its agent has closed its standard input.
Each line that it prints is a warning for the agent's log.
"""

import os
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from queueing.agent.cgroups import Parents, PodGroup
from queueing.agent.measuring.processes import Processes
from queueing.agent.measuring.totals import GpuReading, GpuTotals, Reading, Totals, TotalsFolder
from queueing.agent.pod_folder import PodFolder, Start
from queueing.execution.process_tree import now, wait_readable

if TYPE_CHECKING:
    from queueing.agent.measuring.gpu_readings import GpuReader

_GPU_SECONDS = 1
_SHARE_OF_A_CORE = 0.02
"""On a machine with very many or very large processes, samples are taken less often."""
_LONGEST_PAUSE_SECONDS = 45


class _Running(NamedTuple):
    id: str
    folder: PodFolder
    start: Start
    group: PodGroup | None
    gpus: list[str]


class Sampler:
    def __init__(self, data_dir: Path, every: float) -> None:
        self._pods, self._totals, self._every = data_dir / "pods", TotalsFolder(data_dir), every
        self._gpu_reader: GpuReader | None = None

    def sample(self) -> bool:
        """Returns whether any pod is left, even one that has ended and is still to be reported."""
        self._totals.keep_only(ids := os.listdir(self._pods))
        running = list(filter(None, map(self._if_running, ids)))
        gpu_readings, processes = self._gpu_readings(running), Processes()
        for pod in running:
            totals = self._totals.read(pod.id) or Totals(pod.start.at)
            totals.add(_reading(pod, processes))
            for index in pod.gpus:
                gpu = totals.gpus.setdefault(index, GpuTotals())
                for at, percent, memory in (each[index] for each in gpu_readings if index in each):
                    gpu.add(at - pod.start.at, percent, memory)
            # If it has ended meanwhile, its supervisor and its GPUs may already have another pod.
            if pod.folder.has_supervisor():
                with suppress(OSError):  # The agent tells of a full disk.
                    self._totals.write(pod.id, totals)
        return bool(ids)

    def _if_running(self, id: str) -> _Running | None:
        folder = PodFolder(str(self._pods / id))
        if (start := folder.start()) is None or not folder.has_supervisor() or not (stored := folder.description()):
            return None
        group = PodGroup(Parents(*stored["cgroups"]), id) if stored["cgroups"] else None
        return _Running(id, folder, start, group, stored["gpus"])

    def _gpu_readings(self, running: list[_Running]) -> list[dict[str, GpuReading]]:
        if (wanted := {index for pod in running for index in pod.gpus}) and self._gpu_reader is None:
            from queueing.agent.measuring.gpu_readings import GpuReader

            self._gpu_reader = GpuReader(min(self._every, _GPU_SECONDS), lambda text: print(text, flush=True))
        return self._gpu_reader.take(wanted) if self._gpu_reader else []


def _reading(pod: _Running, processes: Processes) -> Reading:
    group, supervisor = pod.group, pod.start.supervisor
    if group is None or (cpu_seconds := group.cpu_seconds()) is None:
        cpu_seconds = processes.cpu_seconds(supervisor) - pod.start.earlier_cpu_seconds
    if group is None or (resident := group.resident()) is None:
        return Reading(now() - pod.start.at, cpu_seconds, processes.resident(supervisor))
    return Reading(now() - pod.start.at, cpu_seconds, resident, group.memory())


def main(data_dir: Path, every: float) -> None:
    sampler = Sampler(data_dir, every)
    while True:
        began = time.thread_time()
        if not sampler.sample():
            return
        pause = min(max(every, (time.thread_time() - began) / _SHARE_OF_A_CORE), _LONGEST_PAUSE_SECONDS)
        if wait_readable([sys.stdin.fileno()], pause):
            return


if __name__ == "__main__":
    main(Path(sys.argv[1]), float(sys.argv[2]))
