"""Runs the suite for one seed: it starts a cluster, injects the faults under load, lets the work end, and audits."""

import asyncio
import json
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager, closing, contextmanager, nullcontext
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random
from typing import NamedTuple

from bench.chaos import disks
from bench.chaos.audit import audit, unexercised
from bench.chaos.balancer import Balancer
from bench.chaos.cluster import Cluster, running_cluster
from bench.chaos.command_load import CommandLoad
from bench.chaos.command_queues import AGENTS
from bench.chaos.faults import FAULTS, Need, needs_of
from bench.chaos.fleet import running_fleet
from bench.chaos.history import History
from bench.chaos.injection import FaultContext
from bench.chaos.load import FULL, Load, Pace
from bench.chaos.targeting import FaultMissed
from bench.wire import ServiceError
from queueing.store.database import Database
from queueing.store.operations.invariants import violations

_RECOVER_SECONDS, _EXERCISE_SECONDS, _DRAIN_SECONDS = 30, 120, 60
"""A step that takes longer than its limit fails the run."""
_BETWEEN_FAULTS_SECONDS = 0.3
_NEXT_SWEEP = timedelta(seconds=1)


class Options(NamedTuple):
    apis: int = 2
    workers: int = 2
    pace: Pace = FULL
    has_commands: bool = True


class Recovery(NamedTuple):
    fault: str
    admitting: float
    """Seconds until a probe that began after the fault is done. See `Load.probe`."""
    healthy: float
    """Seconds until every process works again, counted from the fault or the end of a freeze. See `is_healthy`."""
    running: float | None
    """Seconds until, besides, every agent has run a new command."""
    proof: str


@dataclass
class Outcome:
    recoveries: list[Recovery] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    history: History = field(default_factory=History)


def run_seed(
    seed: int, faults: Sequence[str], folder: Path, options: Options, say: Callable[[str], None] = print
) -> Outcome:
    outcome, random = Outcome(), Random(f"{seed} faults")
    needs = needs_of(faults)
    # The executor waits for a fault that is under way, so nothing is signalled after the cluster has stopped.
    with (
        _own_disks(folder, needs),
        running_cluster(folder, options.apis, options.workers, Need.LINKS in needs) as cluster,
        running_fleet(folder, cluster, Need.AGENT_CLOCKS in needs) if options.has_commands else nullcontext() as fleet,
        ThreadPoolExecutor(1, "faults") as thread,
    ):
        context = FaultContext(cluster, Balancer([api.url for api in cluster.apis], cluster.token), random, fleet)
        try:
            asyncio.run(
                _Run(context, thread, outcome, say).play(seed, random.sample(faults, len(faults)), options.pace)
            )
        except* (FaultMissed, ServiceError) as errors:
            outcome.problems += map(str, errors.exceptions)
        else:
            if fleet:
                outcome.history.evidence = fleet.evidence.notes()
            problems, outcome.counts = audit(outcome.history)
            outcome.problems[:0] = [*problems, *_broken_invariants(cluster, "at the end")]
    parts = [*cluster.parts, *(fleet.children if fleet else ())]
    unclean = [part for part in parts if part.exit_status != 0 and not outcome.problems]
    outcome.problems += [f"At the end, SIGTERM gave {part.name} status {part.exit_status}" for part in unclean]
    outcome.problems += _logged_errors([*(part.log for part in parts), *([fleet.machine_log] if fleet else ())])
    return outcome


def _broken_invariants(cluster: Cluster, when: str) -> list[str]:
    with closing(Database(cluster.postgres.url())) as database:
        return [f"Broken {when}: {each.rule}: {each.subject}" for each in violations(database)]


@contextmanager
def _own_disks(folder: Path, needs: set[Need]) -> Iterator[None]:
    names = [*(AGENTS if Need.AGENT_DISKS in needs else ()), *(["postgres"] if Need.POSTGRES_DISK in needs else ())]
    with ExitStack() as mounts:
        for name in names:
            mounts.enter_context(disks.mounted(folder / name))
        yield


class _Run:
    def __init__(
        self, context: FaultContext, thread: ThreadPoolExecutor, outcome: Outcome, say: Callable[[str], None]
    ) -> None:
        self._context = context
        self._thread = thread
        self._outcome = outcome
        self._say = say
        self._commands: CommandLoad | None = None

    async def play(self, seed: int, faults: Sequence[str], pace: Pace) -> None:
        with closing(self._context.balancer):
            async with asyncio.TaskGroup() as group:
                load = Load(seed, self._context.balancer, group, pace)
                self._outcome.history = load.history
                async with _within(_RECOVER_SECONDS, lambda: "Nothing was admitted"):
                    await load.start()
                    await self._wait_until_healthy(time.monotonic())
                if fleet := self._context.fleet:
                    balancer, pause = self._context.balancer, pace.command_seconds
                    commands = self._commands = CommandLoad(seed, balancer, group, fleet, load.history, pause)
                    async with _within(2 * _RECOVER_SECONDS, lambda: "No command ran"):
                        await commands.start()
                is_exercised = False
                for name in faults:
                    await asyncio.sleep(_BETWEEN_FAULTS_SECONDS)
                    self._outcome.recoveries.append(found := await self._inject(name, load))
                    times = (each for each in (found.admitting, found.healthy, found.running) if each is not None)
                    self._say(f"  {name:26} {' '.join(f'{each:5.1f} s' for each in times)}  {found.proof}")
                    # Most invariants are about work that holds quota or waits, and at the end there is none.
                    broken = await asyncio.to_thread(_broken_invariants, self._context.cluster, f"after {name}")
                    self._outcome.problems += broken
                    # An audit holds up the heartbeats, and that of a whole run would outlast the short lease.
                    is_exercised = is_exercised or self._is_exercised(load)
                if not is_exercised:
                    await _exercised(load.history, self._commands)
                load.close()
                if self._commands:
                    async with _within(_DRAIN_SECONDS, lambda: f"{sorted(commands.unfinished)[:10]} did not end"):
                        await commands.drain()
                async with _within(_DRAIN_SECONDS, lambda: f"Workloads {sorted(load.unfinished)[:10]} did not end"):
                    await load.drain()

    def _is_exercised(self, load: Load) -> bool:
        if self._commands:
            self._commands.read_evidence()
        return not unexercised(load.history)

    async def _inject(self, name: str, load: Load) -> Recovery:
        cleanup, began = ExitStack(), datetime.now(UTC)
        try:
            injection = await asyncio.wrap_future(
                self._thread.submit(cleanup.enter_context, FAULTS[name](self._context))
            )
            async with _within(_RECOVER_SECONDS, lambda: f"After {name}, admission did not go on"):
                await load.probe()
        except BaseException as error:
            self._thread.submit(cleanup.__exit__, type(error), error, None)
            raise
        admitting = time.monotonic() - injection.at
        await asyncio.wrap_future(self._thread.submit(cleanup.close))
        since = time.monotonic() if injection.stays_frozen else injection.at
        async with _within(2 * _RECOVER_SECONDS, lambda: f"After {name}, not every process came back"):
            await self._wait_until_healthy(since)
        if injection.keeps_locks:
            load.history.frozen_locks.append((began, datetime.now(UTC) + _NEXT_SWEEP))
        healthy, running = time.monotonic() - since, None
        if self._commands:
            async with _within(_RECOVER_SECONDS, lambda: f"After {name}, not every agent ran a command"):
                await self._commands.probe()
            running = time.monotonic() - since
        return Recovery(name, admitting, healthy, running, injection.proof)

    async def _wait_until_healthy(self, since: float) -> None:
        wall_clock = time.time() - (time.monotonic() - since)
        while not await asyncio.to_thread(self._context.cluster.is_healthy, wall_clock):
            await asyncio.sleep(0.05)


async def _exercised(history: History, commands: CommandLoad | None = None) -> None:
    """Waits until the load has exercised everything. On a slow machine, the faults may end before that."""
    async with _within(_EXERCISE_SECONDS, lambda: f"The load had no {', '.join(missing)}"):
        while missing := unexercised(history):
            await asyncio.sleep(1)
            if commands:
                commands.read_evidence()


@asynccontextmanager
async def _within(seconds: float, complaint: Callable[[], str]) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(seconds):
            yield
    except TimeoutError:
        raise ServiceError(f"{complaint()} in {seconds} s") from None


def _logged_errors(logs: Sequence[Path]) -> Iterator[str]:
    """Yields the logged errors with a traceback. Each is a bug even if a retry hid it; outages log warnings."""
    for log in logs:
        for line in log.read_text(errors="replace").splitlines():
            entry = json.loads(line) if line.startswith("{") and line.endswith("}") else {}
            if line.startswith("Traceback") or (entry.get("level") in ("error", "critical") and "exception" in entry):
                yield f"{log.stem} logged: {entry.get('message', line)[:200]} {entry.get('exception', '')[-200:]}"
