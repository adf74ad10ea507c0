"""Estimates when a waiting workload will start, by running the scheduler forward with no new arrivals.

Work with a time limit is taken to use all of it. Other work takes the median of those past runs of its queue that
lasted longer than it has run so far.
"""

from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from datetime import datetime
from itertools import count
from statistics import median

import msgspec
from msgspec import Struct

from queueing.model.config.budgets import Account, BudgetCharge
from queueing.model.config.catalog import Catalog
from queueing.model.node_loads import Loads
from queueing.model.wakeup import Wakeup
from queueing.model.workload import Workload
from queueing.scheduling.explain.dry_run import FIRST_UNUSED_NUMBER
from queueing.scheduling.snapshot import QueueState
from queueing.simulation.engine import Engine
from queueing.simulation.memory import MemoryStore

MAX_PASSES = 1000
FEWEST_RUNS = 5
"""Fewer past runs say too little about a queue."""
LATEST_RUNS = 200
"""How many of a queue's past runs callers give."""
_STEPS_A_PASS = 20

_decode_workloads = msgspec.json.Decoder(list[Workload]).decode


class Estimate(Struct, frozen=True):
    time: datetime
    basis: str
    """TimeLimits, or PastRunTimes if work without a limit is taken to end before then."""


class NoEstimate(Struct, frozen=True):
    reason: str
    message: str


TOO_FAR_AHEAD = NoEstimate("TooFarAhead", "More must happen before it starts than an estimate plays through.")
_NO_RUN_TIMES = NoEstimate(
    "NoRunTimes", f"Running work has no time limit, and its queue has fewer than {FEWEST_RUNS} recent runs to go by."
)
_NEEDS_A_CHANGE = NoEstimate("NeedsAChange", "It would still wait after all running work has ended.")


class EstimateInput(Struct, kw_only=True):
    """The input of an estimate: a scheduling group at one moment, or its front part. The estimate changes it."""

    catalog: Catalog
    group: str
    now: datetime
    epoch: int
    queues: list[QueueState]
    wakeups: list[Wakeup]
    workloads: list[Workload]
    node_usage: Loads
    accounts: list[tuple[Account, list[BudgetCharge]]]
    run_times: Mapping[str, Sequence[float]]
    """The seconds that past runs took, by ClusterQueue."""
    charges_to_come: Sequence[BudgetCharge] = ()
    """The charges of work in other groups that holds a part of these accounts."""
    lacks_holders: bool = False
    horizon: datetime | None = None
    """The time from which holders that are left out would have ended."""
    cut_lines: Mapping[str, Sequence[int]] = {}
    """By ClusterQueue, the ids at the front of each line whose rest is left out."""


def input_of(memory: MemoryStore, group: str, now: datetime, run_times: Mapping[str, Sequence[float]]) -> EstimateInput:
    """Copies a whole scheduling group of a simulation, which can then go on."""
    wakeups = dict(memory.wakeups)
    snapshot = memory.take_snapshot(group)
    memory.wakeups.clear()
    memory.wakeups.update(wakeups)
    queues = {each.name for each in snapshot.queues}
    workloads = [each for each in memory.workloads.values() if each.cluster_queue in queues]
    return EstimateInput(
        catalog=memory.catalog,
        group=group,
        now=now,
        epoch=snapshot.epoch,
        queues=deepcopy(snapshot.queues),
        wakeups=deepcopy(snapshot.wakeups),
        workloads=_decode_workloads(msgspec.json.encode(workloads)),
        node_usage=snapshot.backlog.node_usage(),
        accounts=deepcopy([snapshot.backlog.account(name) for name in memory.accounts]),
        run_times=run_times,
    )


def estimate(
    given: EstimateInput, workload_id: int, max_passes: int = MAX_PASSES, give_up: Callable[[], bool] = lambda: False
) -> Estimate | NoEstimate:
    """Estimates the start of a workload that is not running. `give_up` is asked before every step."""
    memory = MemoryStore(given.catalog, given.now)
    memory.seed(
        given.group,
        queues=given.queues,
        workloads=given.workloads,
        epoch=given.epoch,
        wakeups=given.wakeups,
        node_usage=given.node_usage,
        accounts=given.accounts,
    )
    guesses, workload, steps = _RunTimes(given), memory.workloads[workload_id], count()
    attempt = workload.attempt

    def is_over() -> bool:
        return workload.attempt > attempt or next(steps) > max_passes * _STEPS_A_PASS or give_up()

    fronts = _fronts(given, memory, workload)
    try:
        engine = Engine(memory, given.now, guesses.run_seconds, first_number=FIRST_UNUSED_NUMBER)
        for charge in given.charges_to_come:
            engine.expect(charge)
        came_to_rest = engine.run(given.horizon, is_over, max_passes)
    except OverflowError:  # Time limits of years add up to beyond the calendar.
        return TOO_FAR_AHEAD
    if workload.attempt > attempt:
        # Once the simulated front of a line has all started, the rest of that line might have taken the room.
        used_up = {queue for queue, front in fronts.items() if _started_between(front, given.now, engine.now)}
        if workload.cluster_queue in used_up or (used_up and _borrows(memory, workload)):
            return TOO_FAR_AHEAD
        has_guessed = any(id not in memory.workloads for id in guesses.made)
        return Estimate(engine.now, "PastRunTimes" if has_guessed else "TimeLimits")
    running = {id for id, each in memory.workloads.items() if each.running}
    # A budget's periods set one timer after another, so a line may never come to rest.
    only_timers_left = engine.now > given.now and running <= guesses.lacking
    if running & guesses.lacking and (came_to_rest or only_timers_left):
        return _NO_RUN_TIMES
    return _NEEDS_A_CHANGE if came_to_rest and not given.lacks_holders else TOO_FAR_AHEAD


def _fronts(given: EstimateInput, memory: MemoryStore, workload: Workload) -> dict[str, list[Workload]]:
    """Returns the fronts of the cut lines that can delay it. Its own cannot while it has the Backfill reservation."""
    booking = memory.queues[workload.cluster_queue].booking
    is_reserved = booking is not None and booking.workload_id == workload.id and booking.at is not None
    return {
        queue: [memory.workloads[id] for id in ids if id != workload.id]
        for queue, ids in given.cut_lines.items()
        if not (is_reserved and queue == workload.cluster_queue)
    }


def _started_between(workloads: Sequence[Workload], since: datetime, before: datetime) -> bool:
    return all(each.admitted_at and since <= each.admitted_at < before for each in workloads)


def _borrows(memory: MemoryStore, workload: Workload) -> bool:
    quotas, usage = memory.catalog.queue(workload.cluster_queue).quotas, memory.queues[workload.cluster_queue].usage
    return any(amount > quotas[pair].nominal for pair, amount in usage.items() if pair in quotas)


class _RunTimes:
    """Guesses the run times of work that has no time limit."""

    def __init__(self, given: EstimateInput) -> None:
        self._now = given.now
        self._runs = {queue: sorted(runs) for queue, runs in given.run_times.items() if len(runs) >= FEWEST_RUNS}
        self.made: set[int] = set()
        self.lacking: set[int] = set()

    def run_seconds(self, workload: Workload) -> float | None:
        if workload.terms.maximum_execution_time_seconds is not None or workload.run.eviction:
            return None
        if (runs := self._runs.get(workload.cluster_queue)) is None or workload.terms.system_workload:
            self.lacking.add(workload.id)
            return None
        self.made.add(workload.id)
        so_far = max(0.0, (self._now - (workload.admitted_at or self._now)).total_seconds())
        longer = runs[bisect_right(runs, so_far) :]
        # What has outrun every past run is as likely to be in its first half as in its second.
        return median(longer) if longer else 2 * so_far
