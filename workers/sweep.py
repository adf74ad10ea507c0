"""The sweep: each worker polls Postgres for due timers, for upkeep, and for wake-ups whose Celery task was lost.

Because of it, the service keeps working without Redis, only with more delay.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import TypeVar

from queueing.model.errors import Unavailable
from queueing.service.agents import logs, measurements, registration
from queueing.service.bridges.registration import notice_silent_bridges
from queueing.service.context import Service
from queueing.service.operations import upkeep
from queueing.service.reporting import counting, pending_reasons
from queueing.service.scheduling import repair
from queueing.workers.liveness import Liveness
from queueing.workers.pacing import PassRunner
from queueing.workers.webhooks import HookCaller

log = logging.getLogger(__name__)

T = TypeVar("T")

FAST_SECONDS, IDLE_SECONDS = 0.25, 1
"""The pauses between polls. Even an idle worker sees a timer coming that runs for a second or more."""
STAY_FAST_SECONDS = 10
"""How long to poll fast after finding a wake-up whose nudge was lost, since the next may be lost too."""
PATIENCE_SECONDS = 0.5
UPKEEP_SECONDS = 2
CLEAR_EVERY_SECONDS = 60
_DRAIN_SECONDS = 10


class Sweep:
    """Timers, overdue passes and upkeep each have a thread, so that nothing slow delays the end of a lease."""

    def __init__(
        self, service: Service, passes: PassRunner | None, hooks: HookCaller | None, liveness: Liveness
    ) -> None:
        self._service = service
        self._passes = passes
        self._hooks = hooks
        self._liveness = liveness
        self._stopping = threading.Event()
        self._overdue: tuple[list[str], float] = [], 0
        self._latest: Iterator[str] = iter(())
        self._found_overdue = threading.Event()
        self._needs_upkeep = False
        self._has_agents = True
        self._fast_until = 0.0
        self._next_clearing = time.monotonic() + CLEAR_EVERY_SECONDS
        self._next_explaining = 0.0
        self._logged_errors: dict[str, str] = {}
        steps = {"poll": self._poll}
        if passes is not None:
            steps |= {"run passes": self._run_passes, "upkeep": self._do_upkeep, "free locks": self._free_locks}
        self._threads = [
            threading.Thread(target=self._repeat, args=each, name="sweep", daemon=True) for each in steps.items()
        ]

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._found_overdue.set()
        deadline = time.monotonic() + _DRAIN_SECONDS
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))
        with suppress(Unavailable):
            counting.store_passes(self._service)
            self._liveness.deregister()

    def _repeat(self, name: str, step: Callable[[], float]) -> None:
        """The step returns the seconds until its next run. The name is for the log."""
        while not self._stopping.is_set():
            pause = self._attempt(name, step)
            self._stopping.wait(FAST_SECONDS if pause is None else pause)

    def _attempt(self, name: str, step: Callable[[], T]) -> T | None:
        """Returns None if the step fails, so that later steps still run. A repeated error is logged once."""
        try:
            result = step()
        except Exception as error:
            if self._logged_errors.get(name) != (summary := f"{type(error).__name__}: {error}"):
                self._logged_errors[name] = summary
                if isinstance(error, Unavailable):
                    log.warning("The sweep is waiting (%s): %s", name, error)
                else:
                    log.exception("The sweep failed (%s)", name)
            return None
        self._logged_errors.pop(name, None)
        return result

    def _poll(self) -> float:
        service = self._service
        overdue = upkeep.overdue(service, PATIENCE_SECONDS)
        if overdue.hook_calls and self._hooks is not None:
            self._hooks.call_due()
        has_more = False
        if self._passes is not None:
            self._needs_upkeep, self._has_agents = overdue.upkeep, overdue.agents
            if overdue.groups:
                self._overdue = overdue.groups, overdue.waited_seconds
                self._latest = iter(overdue.latest)
                self._fast_until = time.monotonic() + STAY_FAST_SECONDS
                self._found_overdue.set()
            for name, is_due, step in (
                ("rollouts", overdue.rollouts, upkeep.wake_rollouts),
                ("timers", overdue.timers, upkeep.fire_timers),
                ("leases", overdue.leases, upkeep.expire_leases),
            ):
                if is_due:
                    has_more |= self._attempt(name, partial(step, service)) == upkeep.BATCH
        self._attempt("sign of life", self._liveness.report)
        if has_more:
            return 0
        if time.monotonic() < self._fast_until:
            return FAST_SECONDS
        soon = IDLE_SECONDS if overdue.next_seconds is None else overdue.next_seconds
        return min(max(soon, FAST_SECONDS), IDLE_SECONDS)

    def _run_passes(self) -> float:
        self._found_overdue.wait()
        self._found_overdue.clear()
        groups, waited = self._overdue
        for oldest in groups:
            # A change of the Configuration wakes every group, so new work gets every other turn.
            for group in (next(self._latest, None), oldest):
                if group and self._passes is not None and not self._stopping.is_set():
                    self._attempt("pass", partial(self._passes.for_sweep, group, waited))
        return 0

    def _free_locks(self) -> float:
        """This has a thread of its own, because any other step may be waiting for a frozen session's lock."""
        upkeep.free_frozen_locks(self._service)
        return UPKEEP_SECONDS

    def _do_upkeep(self) -> float:
        service = self._service
        self._attempt("pass metrics", partial(counting.store_passes, service))
        if self._has_agents:
            self._attempt("silent agents", partial(registration.notice_silent_agents, service))
        if service.database.catalog.bridges:  # Each poll brings this process's catalog up to date.
            self._attempt("silent bridges", partial(notice_silent_bridges, service))
        self._attempt("repair", partial(repair.repair_if_due, service))
        is_behind = self._has_agents and self._attempt("measurements", partial(measurements.sum_changes, service))
        if time.monotonic() >= self._next_clearing:
            self._next_clearing = time.monotonic() + CLEAR_EVERY_SECONDS
            self._attempt("leftovers", partial(upkeep.clear_leftovers, service))
            for name, batch in (
                ("old logs", logs.retire),
                ("old measurements", measurements.retire),
                ("ledger sums", upkeep.sum_ledger),
            ):
                if self._attempt(name, partial(batch, service)):
                    self._next_clearing = time.monotonic()
        if not self._needs_upkeep:
            return 0 if is_behind else UPKEEP_SECONDS
        self._attempt("sample", partial(upkeep.take_sample, service))
        self._attempt("ended windows", partial(upkeep.end_windows, service))
        self._attempt("event counts", partial(counting.count_events, service, at_least=upkeep.COUNT_EVENTS_AT))
        self._attempt("statistics", partial(upkeep.refresh_statistics, service))
        retired = (
            self._attempt("old workloads", partial(upkeep.retire_workloads, service)),
            self._attempt("old events", partial(counting.retire_counted_events, service)),
        )
        if time.monotonic() >= self._next_explaining:
            rest = self._attempt("pending reasons", partial(pending_reasons.refresh, service))
            self._next_explaining = time.monotonic() + (rest or 0)
        return 0 if is_behind or upkeep.BATCH in retired else UPKEEP_SECONDS
