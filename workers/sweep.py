"""Every worker looks in Postgres for what no message has announced, so the service works without Redis, only later."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress

from queueing.model.errors import Unavailable
from queueing.service import measuring, repairing, sweeping
from queueing.service.context import Service
from workers.hooks import HookCaller
from workers.passes import Passes
from workers.presence import Presence

log = logging.getLogger(__name__)

BRISK_SECONDS, IDLE_SECONDS = 0.25, 1
"""Between looks. Timers run for whole seconds, so even an idle worker sees one coming."""
STAY_BRISK_SECONDS = 10
"""After finding a wake-up whose nudge was lost, since the next may be lost too."""
PATIENCE_SECONDS = 0.5
UPKEEP_SECONDS = 2
_DRAIN_SECONDS = 10


class Sweep:
    """Timers, overdue passes and upkeep each have a thread, so that nothing slow delays the end of a lease."""

    def __init__(self, service: Service, passes: Passes | None, hooks: HookCaller | None, presence: Presence) -> None:
        self._service = service
        self._passes = passes
        self._hooks = hooks
        self._presence = presence
        self._stopping = threading.Event()
        self._overdue: tuple[list[str], float] = [], 0
        self._latest: Iterator[str] = iter(())
        self._found_overdue = threading.Event()
        self._needs_upkeep = False
        self._brisk_until = 0.0
        steps = [self._look] if passes is None else [self._look, self._run_passes, self._keep_up, self._free_locks]
        self._threads = [
            threading.Thread(target=self._repeat, args=(step,), name="sweep", daemon=True) for step in steps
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
            measuring.store_passes(self._service)
            self._presence.withdraw()

    def _repeat(self, step: Callable[[], float]) -> None:
        """A step returns the seconds until the next."""
        complaint = None
        while not self._stopping.is_set():
            pause: float = BRISK_SECONDS
            try:
                pause = step()
                complaint = None
            except Unavailable as error:
                if error.detail != complaint:
                    log.warning("The sweep is waiting: %s", error)
                complaint = error.detail
            except Exception:
                log.exception("The sweep failed")
                pause = IDLE_SECONDS
            self._stopping.wait(pause)

    def _look(self) -> float:
        service = self._service
        overdue = sweeping.overdue(service, PATIENCE_SECONDS)
        self._presence.show()
        if overdue.hook_calls and self._hooks is not None:
            self._hooks.look()
        if self._passes is not None:
            self._needs_upkeep = overdue.upkeep
            if overdue.domains:
                self._overdue = overdue.domains, overdue.waited_seconds
                self._latest = iter(overdue.latest)
                self._brisk_until = time.monotonic() + STAY_BRISK_SECONDS
                self._found_overdue.set()
            if overdue.rollouts:
                sweeping.wake_rollouts(service)
            fired = sweeping.fire_timers(service) if overdue.timers else 0
            expired = sweeping.expire_leases(service) if overdue.leases else 0
            if sweeping.BATCH in (fired, expired):
                return 0
        if time.monotonic() < self._brisk_until:
            return BRISK_SECONDS
        soon = IDLE_SECONDS if overdue.next_seconds is None else overdue.next_seconds
        return min(max(soon, BRISK_SECONDS), IDLE_SECONDS)

    def _run_passes(self) -> float:
        self._found_overdue.wait()
        self._found_overdue.clear()
        domains, waited = self._overdue
        for oldest in domains:
            # A change of the Configuration wakes every domain, so new work gets every other turn.
            for domain in (next(self._latest, None), oldest):
                if domain and self._passes is not None and not self._stopping.is_set():
                    self._passes.for_sweep(domain, waited)
        return 0

    def _free_locks(self) -> float:
        """Apart from the other steps, any of which may be waiting for such a lock."""
        sweeping.free_frozen_locks(self._service)
        return UPKEEP_SECONDS

    def _keep_up(self) -> float:
        service = self._service
        measuring.store_passes(service)
        repairing.repair_if_due(service)
        if not self._needs_upkeep:
            return UPKEEP_SECONDS
        sweeping.take_sample(service)
        measuring.count_events(service, at_least=sweeping.COUNT_EVENTS_AT)
        retired = sweeping.retire_workloads(service), measuring.retire_counted_events(service)
        return 0 if sweeping.BATCH in retired else UPKEEP_SECONDS
