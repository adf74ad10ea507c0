"""Starts a temporary service as `queueing up` does, and measures its memory, CPU, tables and connections."""

import tempfile
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

import psutil
import psycopg

from queueing.local.folder import DataFolder
from queueing.local.signals import interrupted_once
from queueing.local.stack import Stack, running_stack

_SERVERS = ("postgres", "redis")


class Meter:
    def __init__(self, stack: Stack) -> None:
        self.addresses = stack.addresses
        self._children = stack.children
        self._find_processes()

    def _find_processes(self) -> None:
        self._processes = {child.name: psutil.Process(child.pid) for child in self._children}
        self._ours = [process for name, process in self._processes.items() if name not in _SERVERS]

    def stop(self) -> None:
        """Stops every process, Postgres and Redis included."""
        self._ours = []
        for child in reversed(self._children):
            child.stop()

    def start(self) -> None:
        """Starts them again, at the same addresses."""
        for child in self._children:
            child.start() if child.name in _SERVERS else child.launch()
        for child in self._children:
            child.wait_ready()
        self._find_processes()

    def megabytes(self) -> int:
        """Returns the resident memory of the largest API or worker process."""
        return round(max((process.memory_info().rss for process in self._ours), default=0) / 1e6)

    def cpu_seconds(self) -> float:
        """Returns the CPU time of all processes, including Postgres and Redis."""
        total = 0.0
        for parent in self._processes.values():
            for process in (parent, *parent.children(recursive=True)):
                with suppress(psutil.NoSuchProcess):
                    total += sum(process.cpu_times()[:4])
        return total

    async def percent_of_a_core(self, work: Callable[[], Awaitable[object]]) -> float:
        """Returns how much of a core all processes take while `work` runs."""
        began, before = time.monotonic(), self.cpu_seconds()
        await work()
        return round(100 * (self.cpu_seconds() - before) / (time.monotonic() - began), 1)

    def busy_tables(self) -> int:
        """Returns the megabytes of all tables and their indexes, except the tables whose rows are kept for good."""
        with psycopg.connect(self.addresses.database_url) as connection:
            sizes = connection.execute(
                """
                SELECT pg_total_relation_size(relid) FROM pg_stat_user_tables
                WHERE relname NOT IN ('past_holdings', 'samples', 'cohort_samples')
                """
            )
            return round(sum(size for (size,) in sizes) / 1e6)

    def connections(self) -> int:
        with psycopg.connect(self.addresses.database_url) as connection:
            return len(
                connection.execute("SELECT FROM pg_stat_activity WHERE application_name = 'queueing'").fetchall()
            )


@contextmanager
def temporary_service(workers: int, *, handles_signals: bool = True) -> Iterator[Meter]:
    """Starts a service that takes no setting from the environment, so that it can never touch a real database."""
    with (
        interrupted_once() if handles_signals else nullcontext(),
        tempfile.TemporaryDirectory(prefix="queueing-bench-") as folder,
        running_stack(DataFolder(Path(folder)), 0, workers, {}, print) as stack,
    ):
        yield Meter(stack)
