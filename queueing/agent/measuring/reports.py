"""The agent's part in measuring: it keeps a sampler running while pods do, and sends their totals to the service."""

import asyncio
import logging
import os
import random
import subprocess
import sys
from collections.abc import Awaitable, Callable, Iterable

import msgspec

from queueing.agent.measuring.totals import LONGEST_GAP_SECONDS, Reading, Totals, TotalsFolder
from queueing.agent.pod import Pod
from queueing.agent.settings import Settings
from queueing.client.calls import is_transient
from queueing.execution.process_tree import now
from queueing.model.errors import NotRegistered, QueueingError
from queueing.model.pods import MAX_REPORTS
from queueing.schemas import Json

log = logging.getLogger(__name__)

_SAMPLES_A_REPORT, _CHECKS_A_REPORT = 12, 30
_INHERITED = ("LD_LIBRARY_PATH", "PYTHONPATH")


def with_totals(end: Json, pod: Pod, folder: TotalsFolder) -> Json:
    """Returns a pod's end with its last totals, in place of its supervisor's reading."""
    totals = folder.read(pod.id)
    if reading := end.get("reading"):
        (totals := totals or Totals()).add(msgspec.convert(reading, Reading))
    end = {name: value for name, value in end.items() if name != "reading"}
    return end | {"measured": totals.report(pod.description.gpus)} if totals else end


class Reporter:
    def __init__(
        self, settings: Settings, pods: Iterable[Pod], send: Callable[[list[Json]], Awaitable[object]]
    ) -> None:
        self._settings, self._pods, self._send = settings, pods, send
        self._every, self._totals = settings.report_seconds, TotalsFolder(settings.data_dir)
        self._sampler: subprocess.Popen[bytes] | None = None
        self._start_at = self._send_at = 0.0
        self._warned: set[str] = set()

    async def run(self) -> None:
        """A node that has been quiet reports as soon as there are totals. Short pods alone start no sampler."""
        pause = self._every / _CHECKS_A_REPORT
        while True:
            await asyncio.sleep(pause)
            self._check_sampler()
            running = [pod for pod in self._pods if pod.launched_at is not None and pod.end is None]
            if self._sampler is None and any(now() - (pod.launched_at or 0) >= max(pause, 1) for pod in running):
                self._start_sampler()
            if now() >= self._send_at and (items := list(filter(None, map(self._item, running)))):
                # The jitter spreads out agents that began together.
                self._send_at = now() + self._every * random.uniform(0.9, 1.1)
                await self._report(items)

    def _item(self, pod: Pod) -> Json | None:
        """The first sample has no readings of GPUs yet, and totals that have stood still say nothing of the present."""
        if (totals := self._totals.read(pod.id)) is None or totals.seconds < 2 * self._every / _SAMPLES_A_REPORT:
            return None
        if now() - totals.started_at - totals.seconds > LONGEST_GAP_SECONDS:
            return None
        return {"id": pod.id} | totals.report(pod.description.gpus)

    async def _report(self, items: list[Json]) -> None:
        """It is not tried again, since the next report says all that this one did."""
        try:
            for start in range(0, len(items), MAX_REPORTS):
                await self._send(items[start : start + MAX_REPORTS])
        except NotRegistered:
            self._send_at = now() + self._every / _SAMPLES_A_REPORT
        except QueueingError as error:
            if not is_transient(error):
                self._warn(f"The service does not take measurements: {error.detail}")

    def _start_sampler(self) -> None:
        if now() < self._start_at:
            return
        arguments = [str(self._settings.data_dir), repr(self._every / _SAMPLES_A_REPORT)]
        try:
            # Its own session spares it the agent's Ctrl-C. It ends when its pipe closes, however the agent ends.
            self._sampler = subprocess.Popen(
                [sys.executable, "-P", "-m", "queueing.agent.measuring.sampler", *arguments],
                env={name: os.environ[name] for name in _INHERITED if name in os.environ},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                start_new_session=True,
            )
        except OSError as error:
            self._note_failure(f"it cannot be started: {error}")
        else:
            assert self._sampler.stdout is not None
            os.set_blocking(self._sampler.stdout.fileno(), False)

    def _check_sampler(self) -> None:
        if (sampler := self._sampler) is None:
            return
        assert sampler.stdin is not None and sampler.stdout is not None
        status = sampler.poll()
        for line in (sampler.stdout.read() or b"").decode(errors="replace").splitlines():
            self._warn(line)
        if status is not None:
            self._sampler = None
            sampler.stdin.close()
            sampler.stdout.close()
        if status:
            self._note_failure(f"it ended with status {status}")

    def _note_failure(self, cause: str) -> None:
        self._start_at = now() + self._every
        self._warn(f"Pods are not sampled until the sampler is started again, since {cause}")

    def _warn(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            log.warning("%s.", text.rstrip("."))
