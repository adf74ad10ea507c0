"""What all faults share. Each one proves that it took effect, and yields while the service recovers.

They block, so they run on a thread beside the load. They signal only the run's own processes.
"""

import signal
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from random import Random
from typing import NamedTuple

import psutil

from bench.chaos.balancer import Balancer
from bench.chaos.cluster import Cluster
from bench.chaos.fleet import Fleet
from bench.chaos.targeting import WAIT_SECONDS, FaultMissed
from queueing.local.child import Child
from queueing.local.waiting import eventually


class FaultContext(NamedTuple):
    cluster: Cluster
    balancer: Balancer
    random: Random
    fleet: Fleet | None
    """It is None in a run without commands."""


class Injection(NamedTuple):
    at: float
    """Recovery is timed from here."""
    proof: str
    stays_frozen: bool = False
    """True if a part stays frozen or cut off, so that the cluster cannot be healthy until the fault ends."""
    keeps_locks: bool = False


Fault = Callable[[FaultContext], AbstractContextManager[Injection]]


def end(cluster: Cluster, child: Child, *numbers: signal.Signals) -> str:
    """Signals the process, and returns the supervisor's message about its exit."""
    earlier = len(cluster.reports)
    for number in numbers:
        child.send(number)

    def report() -> str:
        return next((each for each in cluster.reports[earlier:] if each.startswith(f"{child.name} ")), "")

    if not eventually(report, WAIT_SECONDS):
        raise FaultMissed(f"{child.name} outlived {numbers[0].name}")
    return report().partition(";")[0]


def postgres_processes(cluster: Cluster) -> list[psutil.Process]:
    postmaster = psutil.Process(cluster.postgres.pid)
    return [postmaster, *postmaster.children()]


def signal_all(processes: list[psutil.Process], send: Callable[[psutil.Process], None]) -> None:
    """Signals through psutil, which refuses a pid that another process has taken over."""
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            send(process)


def new_log(child: Child) -> Callable[[], str]:
    """Returns a function that gives what the child has logged from now on, across its restarts."""
    start = child.log.stat().st_size

    def read() -> str:
        with child.log.open("rb") as log:
            log.seek(start)
            return log.read().decode(errors="replace")

    return read


def hold(since: float, seconds: float) -> None:
    """Lets a fault last for at least that long."""
    time.sleep(max(0, since + seconds - time.monotonic()))
