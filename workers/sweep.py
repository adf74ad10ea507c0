"""Every worker looks in Postgres for what no message has announced, so the service works without Redis, only later."""

import logging
import threading
from collections.abc import Callable
from pathlib import Path

from queueing.model.errors import Unavailable
from queueing.service import admitting, sweeping
from queueing.service.context import Service
from workers.hooks import HookCaller

log = logging.getLogger(__name__)

INTERVAL_SECONDS = 0.25
PATIENCE_SECONDS = 0.5
UPKEEP_SECONDS = 2


class Sweep:
    """Timers, overdue passes and upkeep each have a thread, so that nothing slow delays the end of a lease."""

    def __init__(self, service: Service, admits: bool, hooks: HookCaller | None, alive_file: Path | None) -> None:
        self._service = service
        self._admits = admits
        self._hooks = hooks
        self._alive_file = alive_file
        self._stopping = threading.Event()
        self._overdue: list[str] = []
        steps = [(self._look, INTERVAL_SECONDS)]
        if admits:
            steps += [(self._run_passes, INTERVAL_SECONDS), (self._keep_up, UPKEEP_SECONDS)]
        self._threads = [threading.Thread(target=self._repeat, args=step, name="sweep", daemon=True) for step in steps]

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        self._stopping.set()
        for thread in self._threads:
            thread.join(timeout=10)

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
        if not self._admits:
            return False
        self._overdue = overdue.domains
        done = [
            sweeping.fire_timers(service) if overdue.timers else 0,
            sweeping.expire_leases(service) if overdue.leases else 0,
        ]
        if overdue.events:
            sweeping.publish_events(service)
        return sweeping.BATCH in done

    def _run_passes(self) -> bool:
        domains, self._overdue = self._overdue, []
        unfinished = [each for each in domains if not self._stopping.is_set() and admitting.admit(self._service, each)]
        self._service.nudges.domains(unfinished)
        return bool(self._overdue)

    def _keep_up(self) -> bool:
        sweeping.take_sample(self._service)
        return sweeping.BATCH in (sweeping.retire_workloads(self._service), sweeping.retire_events(self._service))
