"""The agent's two conversations with the service: it asks for the node's pods, and it reports on them.

Both go on through any outage. Meanwhile the supervisors hold the pods to the deadlines of the last answer.
"""

import asyncio
import logging
import random
import re
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from math import inf

from queueing.agent.disks import CHECK_SECONDS, Disks
from queueing.agent.measuring.reports import Reporter
from queueing.agent.pod import Pod
from queueing.agent.pods import Pods
from queueing.agent.refill import Refill
from queueing.agent.settings import Settings
from queueing.client import agent_operations
from queueing.client.asynchronous import AsyncClient
from queueing.client.calls import is_transient
from queueing.client.long_running import backoff_seconds, poll_seconds, wait_for_event
from queueing.execution.process_tree import now
from queueing.model.errors import NodeTaken, NotRegistered, QueueingError
from queueing.model.pods import MAX_REPORTED_BYTES, MAX_REPORTS, POLL_SECONDS, SILENT_SECONDS
from queueing.schemas import Json

log = logging.getLogger(__name__)

_LONGEST_PAUSE_SECONDS = 2
_GATHER_SECONDS = 0.05
_ITEM = re.compile(r"items\[(\d+)\]")
_YOUNG_SECONDS, _YOUNG_TICK_SECONDS, _TICK_SECONDS = 10, 0.2, 1
"""Output is collected more often while a pod is new, since someone is probably watching."""


class Connection:
    def __init__(self, client: AsyncClient, settings: Settings, id: str, on_answer: Callable[[], None]) -> None:
        self._client, self._settings, self._id, self._on_answer = client, settings, id, on_answer
        self._news = asyncio.Event()
        self._registered = asyncio.Event()
        self._reported = asyncio.Event()
        self._refill = Refill()
        self._disks = Disks(settings.data_dir)
        self._pods = Pods(settings, self._disks, self._news.set)
        self._trouble: dict[str, str] = {}
        self._held_back: set[Pod] = set()

    async def run(self) -> None:
        """Returns only by an error: the service refuses the first registration, or has given the node to another."""
        self._pods.take_up()
        measuring = Reporter(self._settings, self._pods, self._send_measurements).run()
        tasks = [asyncio.create_task(each) for each in (self._keep_reporting(), self._keep_asking(), measuring)]
        try:
            for ended in (await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED))[0]:
                ended.result()
        finally:
            for task in tasks:
                task.cancel()

    async def _send_measurements(self, items: list[Json]) -> None:
        await self._client._perform(agent_operations.report_measurements(self._settings.node, self._id, items))

    async def leave(self) -> None:
        """Tells the service to place nothing more here. The pods run on."""
        if running := [pod for pod in self._pods if pod.control is not None]:
            log.warning("Pods that run on until their lease ends: %d. Start the agent to take them up.", len(running))
        if self._registered.is_set():
            with suppress(QueueingError):
                await self._client._perform(agent_operations.leave(self._settings.node, self._id))

    async def _keep_asking(self) -> None:
        began, has_registered, failures, wait = now(), False, 0, 0.0
        while True:
            try:
                if (problem := self._disks.problem()) != self._pods.problem or not self._registered.is_set():
                    await self._register(problem)
                    has_registered, wait = True, 0
                asked_at, known = now(), self._pods.known()
                assigned = await self._client._perform(
                    agent_operations.assigned_pods(self._settings.node, self._id, known, wait)
                )
            except NotRegistered:
                self._registered.clear()
                await _pause(failures)
                failures, wait = failures + 1, 0
            except QueueingError as error:
                if isinstance(error, NodeTaken):
                    self._pods.follow([], (), now())  # What is left of an earlier time has no quota.
                if _is_final(error, has_registered, now() - began):
                    raise
                self._note_trouble("asking", error)
                await _pause(failures)
                failures, wait = failures + 1, 0
            else:
                self._note_trouble("asking", None)
                self._pods.follow(assigned, known, asked_at)
                self._on_answer()
                longest = CHECK_SECONDS if problem else POLL_SECONDS
                # An answer may be as old as the wait, and the next one comes a wait later.
                failures, wait = 0, poll_seconds(min([longest, *(each.lease_seconds / 4 for each in assigned)]))
                started = sum(pod.launched_at is not None and pod.id not in known for pod in self._pods)
                self._refill.note_started(started)
                if started and not self._refill.is_awaited:
                    # Very short pods end meanwhile, and the question would take the CPU from them and their report.
                    self._reported.clear()
                    await wait_for_event(self._reported, _GATHER_SECONDS)

    async def _register(self, problem: str | None) -> None:
        settings = self._settings
        registration = {
            "agent": self._id,
            "namespaces": sorted(settings.accounts),
            "labels": settings.labels,
            "allocatable": settings.hardware.allocatable,
            "limitsEnforced": settings.cgroups is not None,
            "version": _version(),
            "problem": problem,
        }
        answer = await self._client._perform(agent_operations.register(settings.node, registration))
        self._registered.set()
        self._pods.problem = problem
        if problem:
            log.warning("Node %s takes no new work for now, since %s.", settings.node, problem)
            return
        amounts = ", ".join(f"{name}={amount}" for name, amount in settings.hardware.allocatable.items())
        log.info("Node %s is ready, with %s, for %s", settings.node, amounts, ", ".join(settings.accounts))
        if not answer.flavors:
            log.warning("No flavor's nodeLabels match this node, so it gets no work yet. Check its --label.")
        if answer.cordoned:
            log.warning("The node is cordoned, so it gets no work until `queueing uncordon %s`.", settings.node)

    async def _keep_reporting(self) -> None:
        failures = 0
        while True:
            await self._registered.wait()
            await self._refill.wait()
            await self._gather()
            self._news.clear()
            if not (batch := self._batch()):
                await wait_for_event(self._news, self._tick())
                continue
            self._refill.note_ended(sum("end" in each for each in batch.values()))
            try:
                operation = agent_operations.report_pods(self._settings.node, self._id, list(batch.values()))
                locked = await self._client._perform(operation)
            except QueueingError as error:
                if item := _ITEM.match(error.field or ""):
                    self._hold_back(list(batch)[int(item[1])], error)
                    continue
                if not (is_transient(error) or isinstance(error, NotRegistered)):  # The asking tells of those.
                    self._note_trouble("reporting", error)
                await _pause(failures)
                failures += 1
                continue
            self._trouble.pop("reporting", None)
            self._reported.set()
            for pod, report in batch.items():
                if pod.id not in locked:
                    pod.note_taken(report)
            failures = 0
            if len(locked) == len(batch):
                await asyncio.sleep(0.02)
            elif not (locked or self._has_backlog(batch)):
                await wait_for_event(self._news, self._tick())

    def _hold_back(self, pod: Pod, error: QueueingError) -> None:
        """The service refuses a whole batch for one report, which must not keep the other pods' results from it."""

        def offer_again() -> None:
            self._held_back.discard(pod)
            self._news.set()

        log.warning("The report on %s is refused, and is sent again in a minute: %s", pod, error.detail)
        self._held_back.add(pod)
        asyncio.get_running_loop().call_later(60, offer_again)

    async def _gather(self) -> None:
        """Lets very short pods that began together end together, since most of a report's cost is fixed."""
        if (left := _GATHER_SECONDS - self._youngest_age()) <= 0:
            return
        with suppress(TimeoutError):
            async with asyncio.timeout(left):
                while self._youngest_age() < _GATHER_SECONDS:
                    self._news.clear()
                    await self._news.wait()

    def _youngest_age(self) -> float:
        """Returns for how long the newest running pod has run, or infinity if none runs."""
        return now() - max((pod.launched_at for pod in self._pods if pod.launched_at and pod.end is None), default=-inf)

    def _batch(self) -> dict[Pod, Json]:
        """Pods that have ended go first, because their quota waits for it."""
        batch: dict[Pod, Json] = {}
        room = MAX_REPORTED_BYTES
        for pod in sorted(self._pods, key=lambda each: (each.end is None, random.random())):
            if len(batch) < MAX_REPORTS and pod not in self._held_back and (report := pod.news(room)):
                batch[pod] = report
                room = max(0, room - len(report.get("output", {}).get("data", "")))
        return batch

    def _has_backlog(self, batch: dict[Pod, Json]) -> bool:
        sent = sum(len(each.get("output", {}).get("data", "")) for each in batch.values())
        is_full = len(batch) == MAX_REPORTS or sent >= MAX_REPORTED_BYTES
        return is_full or any(pod.end is not None and not pod.is_delivered for pod in self._pods)

    def _tick(self) -> float | None:
        age = self._youngest_age()
        return None if age == inf else _YOUNG_TICK_SECONDS if age < _YOUNG_SECONDS else _TICK_SECONDS

    def _note_trouble(self, conversation: str, error: QueueingError | None) -> None:
        """Logs a trouble when it begins and when it ends."""
        if error is None and self._trouble.pop(conversation, ""):
            log.info("The service answers again")
        elif error is not None and self._trouble.get(conversation) != error.detail:
            self._trouble[conversation] = error.detail
            log.warning("%s. The agent keeps trying.", error.detail.rstrip("."))


def _is_final(error: QueueingError, has_registered: bool, seconds: float) -> bool:
    """A refusal at the start is a mistake in the set-up. Later the agent holds on, to deliver its pods' results."""
    if isinstance(error, NodeTaken):
        # An agent that was killed counts as alive for a while, and its pods until their lease ends.
        return has_registered or (error.field == "name" and seconds > 1.5 * SILENT_SECONDS)
    return not has_registered and (not is_transient(error) or "is not trusted" in error.detail)


async def _pause(failures: int) -> None:
    await asyncio.sleep(backoff_seconds(failures, 0.05, _LONGEST_PAUSE_SECONDS))


def _version() -> str:
    for distribution in ("queueing", "queueing-client"):
        with suppress(PackageNotFoundError):
            return version(distribution)
    return ""
