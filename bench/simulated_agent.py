"""An agent that makes the calls of `queueing agent`, at the same times, and only pretends to run its pods."""

import asyncio
import random
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from bench.wire import Json, Service, ServiceError
from queueing.client.long_running import backoff_seconds, poll_seconds
from queueing.model.measurements import REPORT_SECONDS
from queueing.model.pods import POLL_SECONDS

_GATHER_SECONDS, _TIMEOUT_SECONDS, _LONG_TIMEOUT_SECONDS = 0.05, 10, 60
_IDENTITY = ("namespace", "name", "uid", "attempt", "rank")


@dataclass
class Pod:
    assigned: Json
    launched_at: float
    stops_at: float
    """When its supervisor would stop it, unless an answer renews its lease."""
    has_ended: bool = False

    @property
    def key(self) -> str:
        return f"{self.assigned['namespace']}/{self.assigned['name']}"

    def totals(self) -> Json:
        seconds = time.monotonic() - self.launched_at
        memory = {"memorySeconds": seconds, "memoryByteSeconds": seconds * 1e9, "peakMemoryBytes": 10**9}
        return {"seconds": seconds, "cpuSeconds": seconds / 2, **memory, "gpus": []}


class _Unanswered(Exception):
    pass


class SimulatedAgent:
    """It raises ServiceError if it is told to stop a pod, loses one, or lets a lease run out."""

    def __init__(
        self, service: Service, node: str, registration: Json, on_start: Callable[["SimulatedAgent", Pod], None]
    ) -> None:
        self._service, self.node, self._registration, self._on_start = service, node, registration, on_start
        self.pods: dict[str, Pod] = {}
        self.registrations = 0
        self.answered_at = 0.0
        self._is_registered = False
        self._unreported: dict[str, Json] = {}
        self._news = asyncio.Event()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            for conversation in (self._keep_asking, self._keep_reporting, self._keep_measuring):
                group.create_task(conversation())

    def end(self, pod: Pod) -> None:
        pod.has_ended = True
        self._report(pod, {"end": {"ending": "Exited", "exitCode": 0, "measured": pod.totals()}})

    async def _call(self, method: str, path: str, body: Json, seconds: float) -> Json:
        where = f"/v1/nodes/{self.node}/agent{path}"
        try:
            status, reply = await self._service.send_once(method, where, {"agent": self.node, **body}, seconds)
        except (OSError, asyncio.IncompleteReadError):
            raise _Unanswered from None
        if status == 200:
            return dict(reply)
        if status == 409 and reply.get("reason") == "NotRegistered":
            self._is_registered = False
        elif status not in (429, 503):
            raise ServiceError(f"{method} {where}: {status} {reply}")
        raise _Unanswered

    async def _keep_asking(self) -> None:
        failures, wait = 0, 0.0
        while True:
            try:
                if not self._is_registered:
                    await self._call("PUT", "", self._registration, _LONG_TIMEOUT_SECONDS)
                    self._is_registered, self.registrations, wait = True, self.registrations + 1, 0
                asked_at = time.monotonic()
                known = {id: None if pod.has_ended else pod.assigned["revision"] for id, pod in self.pods.items()}
                answer = await self._call("POST", "/pods", {"known": known, "wait": wait}, wait + _TIMEOUT_SECONDS)
            except _Unanswered:
                await _pause(failures)
                failures, wait = failures + 1, 0
                continue
            self.answered_at = time.monotonic()
            self._follow({each["id"]: each for each in answer["items"]}, asked_at)
            longest = min([POLL_SECONDS, *(each["leaseSeconds"] / 4 for each in answer["items"])])
            failures, wait = 0, poll_seconds(longest)
            if self.pods.keys() - known.keys():
                await asyncio.sleep(_GATHER_SECONDS)

    def _follow(self, listed: dict[str, Json], asked_at: float) -> None:
        for id, pod in list(self.pods.items()):
            if pod.has_ended:
                if id not in listed:
                    del self.pods[id]
            elif id not in listed or listed[id]["action"] != "Run" or pod.stops_at < time.monotonic():
                raise ServiceError(f"The pod of {pod.key} on {self.node} had to stop: {listed.get(id)}")
        for id, assigned in listed.items():
            stops_at = asked_at + assigned["terminateAfter"]
            if known := self.pods.get(id):
                known.assigned, known.stops_at = assigned, stops_at
                continue
            pod = self.pods[id] = Pod(assigned, time.monotonic(), stops_at)
            asyncio.get_running_loop().call_later(assigned["program"]["readyAfterSeconds"], self._report_start, pod)
            self._on_start(self, pod)

    def _report_start(self, pod: Pod) -> None:
        if not pod.has_ended:
            self._report(pod, {"started": True})

    def _report(self, pod: Pod, news: Json) -> None:
        self._unreported[pod.assigned["id"]] = {name: pod.assigned[name] for name in _IDENTITY} | news
        self._news.set()

    async def _keep_reporting(self) -> None:
        failures = 0
        while await self._news.wait():
            batch = dict(self._unreported)
            try:
                answer = await self._call("POST", "/reports", {"items": list(batch.values())}, _LONG_TIMEOUT_SECONDS)
            except _Unanswered:
                await _pause(failures)
                failures += 1
                continue
            failures = 0
            for id in batch.keys() - set(answer["locked"]):
                if self._unreported[id] is batch[id]:
                    del self._unreported[id]
            if answer["locked"]:
                await asyncio.sleep(0.02)
            if not self._unreported:
                self._news.clear()

    @property
    def has_reported_all(self) -> bool:
        return not self._unreported

    async def _keep_measuring(self) -> None:
        # The pods of a real fleet begin at different times, and so do their agents' reports.
        await asyncio.sleep(REPORT_SECONDS * random.random())
        while True:
            if items := [{"id": id, **pod.totals()} for id, pod in self.pods.items() if not pod.has_ended]:
                with suppress(_Unanswered):
                    await self._call("POST", "/measurements", {"items": items}, _TIMEOUT_SECONDS)
            await asyncio.sleep(REPORT_SECONDS * random.uniform(0.9, 1.1))


async def _pause(failures: int) -> None:
    await asyncio.sleep(backoff_seconds(failures, 0.05, 2))
