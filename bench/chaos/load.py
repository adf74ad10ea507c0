"""Simulated clients that load the service: submitters, runners, a provisioner and an admin. They follow the feed."""

import asyncio
import itertools
import time
from collections import Counter, defaultdict
from collections.abc import Coroutine
from random import Random
from typing import Any, NamedTuple

from bench.chaos import quotas
from bench.chaos.balancer import Answer, Balancer, NoAnswer
from bench.chaos.history import History, ObservedPin, Report, Request
from bench.wire import Json, ServiceError, workload_path

_GATHER_SECONDS = 0.03
_POLL_SECONDS = 0.05
"""The pause between retries while a recovery is being timed."""
_SHORT_LEASE, _LONG_LEASE = 6, 20
"""The short lease is shorter than a freeze of Postgres, so it survives only if the outage stops the leases' clock."""
_HEARTBEAT_SECONDS, _HEARTBEAT_TIMEOUT_SECONDS = 0.5, 2
_STEADY = {"steady-1": _SHORT_LEASE, "steady-2": _SHORT_LEASE, "steady-3": _LONG_LEASE}
"""These workloads run through every fault, in the queue that evicts nobody."""


class Pace(NamedTuple):
    backlog: int
    """A queue with fewer unfinished workloads gets more."""
    submit_seconds: float
    edit_seconds: float
    longest_run_seconds: float
    """Fewer workloads must run for longer, to use up the same quota."""
    command_seconds: float
    """The mean pause of a user between two commands."""


FULL, LIGHT = Pace(20, 0.025, 0.3, 1, 0.2), Pace(14, 0.2, 1.5, 25, 1.5)


class Load:
    def __init__(self, seed: int, balancer: Balancer, group: asyncio.TaskGroup, pace: Pace) -> None:
        self.history = History()
        self.unfinished: set[str] = set()
        self._seed = seed
        self._balancer = balancer
        self._group = group
        self._pace = pace
        self._edits = Random(f"{seed} edits")
        self._tree = quotas.random_tree(self._edits)
        self._is_open = True
        self._clients: set[asyncio.Task[None]] = set()
        self._reserved: dict[str, list[int]] = {}
        self._admitted: dict[str, asyncio.Event] = defaultdict(asyncio.Event)
        self._running: dict[str, asyncio.Task[None]] = {}
        self._finishing: list[Json] = []
        self._reader = group.create_task(self._follow_feed())

    async def start(self) -> None:
        await self.probe()
        random = Random(f"{self._seed} steady")
        await self._submit([self._workload(random, name, quotas.EDITS) for name in _STEADY])
        self._start(self._keep_submitting())
        self._start(self._keep_editing())

    async def probe(self) -> None:
        """Edits every queue, and waits until the marker is admitted and every scheduling group has caught up."""
        while not (marker := await self._edit(quotas.random_tree(self._edits))):
            await asyncio.sleep(_POLL_SECONDS)
        await self._admitted[marker].wait()
        await self._settle()

    def close(self) -> None:
        self._is_open = False

    async def drain(self) -> None:
        """Waits for all work to end, and then completes the history."""
        while True:
            while self._clients or self.unfinished:
                await asyncio.sleep(_POLL_SECONDS)
            await self._settle()
            head = (await self._balancer.send("GET", "/v1/events?after=now")).body["cursor"]
            if not (self._clients or self.unfinished) and head == self.history.live[-1]["cursor"]:
                break
        self._reader.cancel()
        self.history.workloads = await self._balancer.apis[0].workloads(quotas.NAMESPACE)
        cursor = "0"
        while (page := (await self._balancer.send("GET", f"/v1/events?after={cursor}&limit=1000")).body)["items"]:
            self.history.stored += page["items"]
            cursor = page["cursor"]

    def _start(self, client: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = self._group.create_task(client)
        self._clients.add(task)
        task.add_done_callback(self._clients.discard)
        return task

    async def _settle(self) -> None:
        while not (await self._balancer.send("GET", "/v1/settled?timeout=5", pause=_POLL_SECONDS)).body["settled"]:
            pass

    async def _keep_editing(self) -> None:
        while self._is_open:
            await self._edit(quotas.edited(self._edits, self._tree))
            await asyncio.sleep(self._pace.edit_seconds)

    async def _edit(self, tree: quotas.Tree) -> str | None:
        """Applies an edit once. A late second copy would change the quotas without leaving a mark in the feed."""
        name = f"edit-{len(self.history.edits)}"
        self._tree = self.history.edits[name] = tree
        self.history.sent[name] = Request(quotas.EDITS, 1)
        try:
            _accepted(await self._balancer.once("POST", "/v1/apply", [*quotas.manifests(tree), quotas.marker(name)]))
        except NoAnswer:
            return None
        self.history.acknowledged[name] = None
        return name

    async def _keep_submitting(self) -> None:
        random, numbers = Random(f"{self._seed} submissions"), itertools.count()
        while self._is_open:
            backlogs = Counter(self.history.sent[name].queue for name in self.unfinished)
            if queues := [queue for queue in quotas.QUEUES if backlogs[queue] < self._pace.backlog]:
                count = random.randint(2, 20) if random.random() < 0.05 else 1
                items = [self._workload(random, f"w-{next(numbers)}", random.choice(queues)) for _ in range(count)]
                # Some submissions go to two processes at once, as from a client that retries too soon.
                for _ in range(2 if random.random() < 0.1 else 1):
                    self._start(self._submit(items))
            await asyncio.sleep(self._pace.submit_seconds)

    def _workload(self, random: Random, name: str, queue: str) -> Json:
        request = Request(queue, random.randint(1, quotas.LARGEST_REQUEST))
        self.history.sent[name] = request
        self.unfinished.add(name)
        if self._is_abandoned(name):
            lease = 2
        elif lease := _STEADY.get(name) or random.choice([_SHORT_LEASE, _LONG_LEASE, *8 * [0]]):
            self.history.renewed_leases[name] = lease
        return {
            "namespace": quotas.NAMESPACE,
            "name": name,
            "queue": request.queue,
            "requests": {"cpu": request.cpu},
            "priority": random.choice([0, 0, 1, 2]),
            "gracePeriodSeconds": random.choice([0, 0, 1]),
            **({"leaseSeconds": lease, "onLeaseExpiry": "Requeue"} if lease else {}),
        }

    def _is_abandoned(self, name: str) -> bool:
        """Returns whether the workload's first runner dies, so that only its lease can free its quota."""
        return name.startswith("w-") and Random(f"{self._seed} {name}").random() < 0.02

    async def _submit(self, items: list[Json]) -> None:
        if len(items) == 1:
            results = [_accepted(await self._balancer.send("POST", "/v1/workloads", items[0]))]
        else:
            results = _accepted(await self._balancer.send("POST", "/v1/workloads/batch", {"items": items}))["results"]
        for item, result in zip(items, results, strict=True):
            if result.get("status", 200) not in (200, 201):
                raise ServiceError(f"{item['name']} was refused: {result}")
            self.history.acknowledged.setdefault(item["name"], result.get("uid"))

    async def _follow_feed(self) -> None:
        cursor = "0"
        while True:
            path = f"/v1/events?after={cursor}&wait=1&limit=1000"
            page = (await self._balancer.send("GET", path, timeout=2, pause=_POLL_SECONDS)).body
            cursor = page["cursor"]
            self.history.live += page["items"]
            for event in page["items"]:
                if event["namespace"] == quotas.NAMESPACE:
                    self._on_event(event)

    def _on_event(self, event: Json) -> None:
        name, attempt = event["name"], event["attempt"]
        random = Random(f"{self._seed} {name} {attempt} {event['type']}")
        match event["type"]:
            case "Submitted":
                self.unfinished.add(name)
            case "QuotaReserved" if event["clusterQueue"] == quotas.PINNING:
                if name not in self._reserved:
                    self._start(self._report_ready(name, random))
                self._reserved.setdefault(name, []).append(event["reservation"])
            case "Admitted":
                self._admitted[name].set()
                if name in self.history.renewed_leases:
                    self._start(self._send_heartbeats(name, attempt))
                if attempt > 1 or not self._is_abandoned(name):
                    self._running[name] = self._start(self._run(name, attempt, random))
            case "Evicting" | "Evicted":
                # One runner in five misses the eviction, and reports its finish when that may be too late.
                if random.random() < 0.8 and (runner := self._running.pop(name, None)):
                    runner.cancel()
                    if event["type"] == "Evicting":
                        self._start(self._release(name, attempt, random))
            case "Finished":
                self.unfinished.discard(name)

    async def _send_heartbeats(self, name: str, attempt: int) -> None:
        """Sends heartbeats until the service answers that the attempt is over."""
        body = {"attempt": attempt, "runner": "chaos"}
        while (await self._post(name, "heartbeat", body, timeout=_HEARTBEAT_TIMEOUT_SECONDS)).status == 200:
            self.history.heartbeats += 1
            await asyncio.sleep(_HEARTBEAT_SECONDS)

    async def _run(self, name: str, attempt: int, random: Random) -> None:
        while name in _STEADY and self._is_open:
            await asyncio.sleep(_POLL_SECONDS)
        longest = 1 if self._is_abandoned(name) else self._pace.longest_run_seconds  # Its lease is never renewed.
        ends_at = time.monotonic() + random.uniform(0, longest if self._is_open else 0.1)
        await asyncio.sleep(min(ends_at - time.monotonic(), 1))
        while self._is_open and time.monotonic() < ends_at:
            await asyncio.sleep(1)
        if self.history.sent[name].queue == quotas.PINNING:
            await self._post(name, "heartbeat", {"attempt": attempt})
        if random.random() < 0.7:
            if (await self._post(name, "finish", {"attempt": attempt})).status == 200:
                self.history.finishes.append((name, attempt))
            return
        self._finish_later({"namespace": quotas.NAMESPACE, "name": name, "attempt": attempt})

    def _finish_later(self, item: Json) -> None:
        if not self._finishing:
            self._start(self._finish_together())
        self._finishing.append(item)

    async def _finish_together(self) -> None:
        await asyncio.sleep(0.2)
        items, self._finishing = self._finishing, []
        results = _accepted(await self._balancer.send("POST", "/v1/workloads/finish", {"items": items}))["results"]
        for item, result in zip(items, results, strict=True):
            if result["status"] == 200:
                self.history.finishes.append((item["name"], item["attempt"]))
            elif result["status"] == 503:  # Its workload is locked.
                self._finish_later(item)
            elif result["status"] != 409:
                raise ServiceError(f"The finish of {item['name']} was refused: {result}")

    async def _release(self, name: str, attempt: int, random: Random) -> None:
        await asyncio.sleep(random.uniform(0, 0.3))
        await self._post(name, "release", {"attempt": attempt})

    async def _report_ready(self, name: str, random: Random) -> None:
        """Reports Ready for all the workload's reservations at once, spread over the API processes."""
        await asyncio.sleep(_GATHER_SECONDS)

        async def report(api: int, reservation: int) -> Report:
            body = {"state": "Ready", "reservation": reservation}
            answer = await self._post(name, f"checks/{quotas.CHECK}", body, api=api)
            return Report(name, reservation, answer.api, answer.status == 200, answer.was_repeated)

        reports = itertools.starmap(report, enumerate(self._reserved.pop(name), random.randrange(100)))
        self.history.races.append(await asyncio.gather(*reports))

    async def _post(self, name: str, verb: str, body: Json, **how: Any) -> Answer:
        answer = await self._balancer.send("POST", f"{workload_path(f'{quotas.NAMESPACE}/{name}')}/{verb}", body, **how)
        if answer.status == 200 and answer.body["clusterQueue"] == quotas.PINNING and answer.body["admission"]:
            shown = ObservedPin(name, answer.body["admission"]["attempt"], answer.body["pinnedFlavor"])
            self.history.observed_pins.append(shown)
        return answer


def _accepted(answer: Answer) -> Any:
    if answer.status == 409:
        raise ServiceError(f"Refused: {answer.body}")
    return answer.body
