"""Measures admissions per second in Kueue's two benchmark scenarios, `baseline` and `large`.

It audits the feed as it goes: no quota is over-used, and no workload is lost or run twice.
"""

import asyncio
import statistics
import time
from collections import Counter, defaultdict
from contextlib import AsyncExitStack
from datetime import datetime
from typing import NamedTuple

from bench.manifests import manifest, queue, workload
from bench.wire import Json, Service, ServiceError, workload_path

NOMINAL, BORROWING_LIMIT = 20, 100
STALL_SECONDS = 60
MOMENT_SECONDS = 0.05


class Size(NamedTuple):
    name: str
    count: int
    every: float
    runs: float
    priority: int
    cpu: int


SCENARIOS = {  # Each has its cohorts, its queues per cohort, and what arrives in each queue.
    "baseline": (
        5,
        6,
        [
            Size("small", 350, 0.1, 0.2, 50, 1),
            Size("medium", 100, 0.5, 0.5, 100, 5),
            Size("large", 50, 1.2, 1.0, 200, 20),
        ],
    ),
    "large": (
        10,
        100,
        [
            Size("small", 35, 0.06, 0.15, 50, 1),
            Size("medium", 11, 0.3, 0.35, 100, 5),
            Size("large", 4, 0.7, 0.7, 200, 20),
        ],
    ),
}


class Losses:
    """Counts evictions, and the work that they throw away, by the service's own clock."""

    def __init__(self) -> None:
        self.evictions, self.cpu_seconds = 0, 0.0
        self.at_once = 0
        """The evictions that came within a moment of the admission."""
        self._admitted_at: dict[str, str] = {}

    def note(self, event: Json, size: Size) -> None:
        if event["type"] == "Admitted":
            self._admitted_at[event["uid"]] = event["time"]
        elif event["type"] == "Evicted":
            ran = datetime.fromisoformat(event["time"]) - datetime.fromisoformat(self._admitted_at[event["uid"]])
            self.evictions += 1
            self.at_once += ran.total_seconds() < MOMENT_SECONDS
            self.cpu_seconds += ran.total_seconds() * size.cpu


class Sender:
    """Sends submissions or finishes: one request each, or gathered into batches."""

    def __init__(self, service: Service, group: asyncio.TaskGroup, batch_path: str | None, ok: tuple[int, ...]) -> None:
        self.service, self.group, self.batch_path, self.ok = service, group, batch_path, ok
        self.waiting: list[Json] = []
        self.flushing = False

    def send(self, path: str, body: Json, identity: Json | None = None) -> None:
        if not self.batch_path:
            self.group.create_task(self.service.call("POST", path, body, self.ok))
            return
        self.waiting.append(body | (identity or {}))
        if not self.flushing:
            self.flushing = True
            self.group.create_task(self._flush(self.batch_path))

    async def _flush(self, path: str) -> None:
        while self.waiting:
            await asyncio.sleep(0.005)
            items, self.waiting = self.waiting[:1000], self.waiting[1000:]
            await self.service.batch(path, items, self.ok)
        self.flushing = False


async def throughput(
    service: Service, run: str, scenario: str, batch: bool = False, scale: float = 1, lap: int = 0
) -> Json:
    cohorts, per_cohort, sizes = SCENARIOS[scenario]
    sizes = [size._replace(count=max(1, round(size.count * scale))) for size in sizes]
    by_name = {size.name: size for size in sizes}
    cohort_of = {f"{run}-{c}-{q}": f"{run}-{c}" for c in range(cohorts) for q in range(per_cohort)}
    finisher = service.another()
    quota = {"nominalQuota": NOMINAL, "borrowingLimit": BORROWING_LIMIT}
    preemption = {"reclaimWithinCohort": "Any", "withinClusterQueue": "LowerPriority"}
    manifests = [manifest("ResourceFlavor", run, {})]
    for name, cohort in cohort_of.items():
        manifests += queue(name, [run], quota, cohortName=cohort, preemption=preemption)
    await service.call("POST", "/v1/apply", manifests)
    cursor = await service.feed_head()

    arrivals = sorted(
        ((index + 1) * size.every, namespace, f"{size.name}-{lap}-{index}")
        for namespace in cohort_of
        for size in sizes
        for index in range(size.count)
    )
    due = {(namespace, name): at for at, namespace, name in arrivals}
    running: dict[tuple[str, str], asyncio.TimerHandle] = {}
    used, waits, finished, losses = Counter[str](), defaultdict(list), set(), Losses()
    loop, start = asyncio.get_running_loop(), time.monotonic()

    async def arrive(submit: Sender) -> None:
        for at, namespace, name in arrivals:
            if (early := start + at - time.monotonic()) > 0:
                await asyncio.sleep(early)
            size = by_name[name.split("-")[0]]
            submit.send("/v1/workloads", workload(namespace, name, size.cpu, size.priority))

    async def notice_losses() -> None:
        before = None
        while before != len(finished):
            before = len(finished)
            await asyncio.sleep(STALL_SECONDS)
        raise ServiceError(f"nothing has finished for {STALL_SECONDS} s, with {len(arrivals) - before} to go")

    async with asyncio.TaskGroup() as group, AsyncExitStack() as cleanup:
        cleanup.callback(lambda: [timer.cancel() for timer in running.values()])
        submit = Sender(service, group, "/v1/workloads/batch" if batch else None, (200, 201))
        finish = Sender(finisher, group, "/v1/workloads/finish" if batch else None, (200, 409))
        group.create_task(arrive(submit))
        cleanup.callback(group.create_task(notice_losses()).cancel)
        async for event in service.feed(cursor, run):
            key = namespace, name = event["namespace"], event["name"]
            size, cohort = by_name[name.split("-")[0]], cohort_of[namespace]
            losses.note(event, size)
            if event["type"] == "Admitted":
                if key in running or key in finished:
                    raise ServiceError(f"admitted while running or after finishing: {event}")
                used.update({namespace: size.cpu, cohort: size.cpu})
                if used[namespace] > NOMINAL + BORROWING_LIMIT or used[cohort] > NOMINAL * per_cohort:
                    raise ServiceError(f"quota over-used at {event}")
                if event["attempt"] == 1:
                    waits[size.name].append(time.monotonic() - start - due[key])
                path, identity = f"{workload_path('/'.join(key))}/finish", {"namespace": namespace, "name": name}
                running[key] = loop.call_later(size.runs, finish.send, path, {"attempt": event["attempt"]}, identity)
            elif event["type"] in ("Evicted", "Finished"):
                if key not in running:
                    raise ServiceError(f"ended while not admitted: {event}")
                running.pop(key).cancel()
                used.subtract({namespace: size.cpu, cohort: size.cpu})
                if event["type"] == "Finished":
                    finished.add(key)
                    if len(finished) == len(arrivals):
                        break
        wall = time.monotonic() - start
    work = sum(size.count * size.runs * size.cpu for size in sizes) / NOMINAL
    return {
        "workloads": len(arrivals),
        "batch": batch,
        "wall_s": round(wall, 1),
        "floor_s": round(max(work, *(size.count * size.every + size.runs for size in sizes)), 1),
        "per_s": round(len(arrivals) / wall),
        "evictions": losses.evictions,
        "at_once": losses.at_once,
        "lost_percent": round(100 * losses.cpu_seconds / (work * NOMINAL * len(cohort_of)), 1),
        "retries": service.retries + finisher.retries,
        **{f"{name}_mean_wait_s": round(statistics.mean(waits[name]), 2) for name in by_name},
    }
