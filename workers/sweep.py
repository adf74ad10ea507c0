"""Every worker looks in Postgres for what no message has announced, so the service works without Redis, only later."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from queueing.model.errors import Unavailable
from queueing.service import measuring, sweeping
from queueing.service.context import Service
from workers.hooks import HookCaller
from workers.passes import Passes

log = logging.getLogger(__name__)

INTERVAL_SECONDS = 0.25
PATIENCE_SECONDS = 0.5
UPKEEP_SECONDS = 2
COUNT_EVENTS_AT = 50_000


class Sweep:
    """Timers, overdue passes and upkeep each have a thread, so that nothing slow delays the end of a lease."""

    def __init__(
        self, service: Service, passes: Passes | None, hooks: HookCaller | None, alive_file: Path | None
    ) -> None:
        self._service = service
        self._passes = passes
        self._hooks = hooks
        self._alive_file = alive_file
        self._stopping = threading.Event()
        self._overdue: list[str] = []
        steps = [(self._look, INTERVAL_SECONDS)]
        if passes is not None:
            steps += [(self._run_passes, INTERVAL_SECONDS), (self._keep_up, UPKEEP_SECONDS)]
        self._threads = [threading.Thread(target=self._repeat, args=step, name="sweep", daemon=True) for step in steps]

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        self._stopping.set()
        for thread in self._threads:
            thread.join(timeout=10)
        with suppress(Unavailable):
            measuring.store_passes(self._service)

    def _repeat(self, step: Callable[[], bool], interval: float) -> None:
        """A step returns True when it has left work for the next."""
        complaint = None
        while not self._stopping.is_set():
            more = False
            try:
                more = step()
                complaint = None
            except Unavailable as error:
                if error.detail != complaint:
                    log.warning("The sweep is waiting: %s", error)
                complaint = error.detail
            except Exception:
                log.exception("The sweep failed")
                self._stopping.wait(1)
            if not more:
                self._stopping.wait(interval)

    def _look(self) -> bool:
        service = self._service
        overdue = sweeping.overdue(service, PATIENCE_SECONDS)
        if self._alive_file is not None:
            self._alive_file.touch()
        if overdue.hook_calls and self._hooks is not None:
            self._hooks.look()
        if self._passes is None:
            return False
        self._overdue = overdue.domains
        done = [
            sweeping.fire_timers(service) if overdue.timers else 0,
            sweeping.expire_leases(service) if overdue.leases else 0,
        ]
        return sweeping.BATCH in done

    def _run_passes(self) -> bool:
        domains, self._overdue = self._overdue, []
        for domain in domains:
            if self._passes is not None and not self._stopping.is_set():
                self._passes.for_sweep(domain)
        return bool(self._overdue)

    def _keep_up(self) -> bool:
        service = self._service
        sweeping.take_sample(service)
        measuring.store_passes(service)
        # A scrape counts the events itself. This only keeps it from having many to count, so the batches can be large.
        measuring.count_events(service, at_least=COUNT_EVENTS_AT)
        return sweeping.BATCH in (sweeping.retire_workloads(service), measuring.retire_counted_events(service))
