"""Measures the CPU time of a race on 2 flavors and on 16. Linear growth would make their ratio 8."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from itertools import product
from typing import NamedTuple

from bench.manifests import manifest, queue, workload
from bench.stack import Meter
from bench.wire import Json, Service, ServiceError, workload_path

_FEW, _MANY = 2, 16
_LAPS = {_FEW: 8, _MANY: 2}
"""A short race needs more, since CPU time is counted in ticks of 10 ms."""
_AT_ONCE = 50
_PREFER = "TryPreferredFlavors"


class _Lap(NamedTuple):
    """A batch of workloads that race side by side."""

    service: Service
    run: str
    flavors: list[str]
    racers: list[str]

    async def post(self, names: Iterable[str], action: str, body: Json, ok: tuple[int, ...] = (200,)) -> list[Json]:
        paths = (f"{workload_path(f'{self.run}/{name}')}/{action}" for name in names)
        return await asyncio.gather(*(self.service.call("POST", path, body, ok) for path in paths))

    async def report(self, state: str, flavor: str, ok: tuple[int, ...] = (200,)) -> None:
        await self.post(self.racers, "checks/capacity", {"state": state, "flavor": flavor}, ok)

    async def settle(self) -> None:
        await self.service.settle(self.run)

    def fillers(self, flavor: str) -> list[str]:
        return [f"{self.racers[0]}-{flavor}-{index}" for index in range(_AT_ONCE)]


async def _nothing(lap: _Lap) -> None:
    pass


async def _worst_then_best(lap: _Lap) -> None:
    """The best flavor is then too late, or causes a migration."""
    await lap.report("Ready", lap.flavors[-1])
    await lap.report("Ready", lap.flavors[0], (200, 409))


async def _from_worst_to_best(lap: _Lap) -> None:
    for flavor in reversed(lap.flavors):
        await lap.report("Ready", flavor)


async def _from_worst_to_best_with_releases(lap: _Lap) -> None:
    for attempt, flavor in enumerate(reversed(lap.flavors)):
        await lap.report("Ready", flavor)
        if attempt:
            await lap.post(lap.racers, "release", {"attempt": attempt})


async def _freed_from_worst_to_best(lap: _Lap) -> None:
    for flavor in reversed(lap.flavors):
        await lap.post(lap.fillers(flavor), "finish", {})
        await lap.settle()


def _all_but_the_last(verdict: str, *, settles: bool) -> Callable[[_Lap], Awaitable[None]]:
    async def play(lap: _Lap) -> None:
        for flavor in lap.flavors[:-1]:
            await lap.report(verdict, flavor)
            if settles:
                await lap.settle()
        await lap.report("Ready", lap.flavors[-1])

    return play


class _Case(NamedTuple):
    play: Callable[[_Lap], Awaitable[None]] = _nothing
    mode: str = "HoldFirstAdmission"
    has_checks: bool = False
    migrates_through_all: bool = False
    only_the_last_is_free: bool = False
    is_full: bool = False
    preempts: bool = False
    cap: int | None = None
    grace_seconds: int | None = None


_CASES = {
    "checks": _Case(_worst_then_best, has_checks=True),
    "no-checks": _Case(),
    "preferred": _Case(_worst_then_best, _PREFER, has_checks=True),
    "last-free": _Case(only_the_last_is_free=True),
    "victims": _Case(is_full=True, preempts=True),
    "rejections": _Case(_all_but_the_last("Rejected", settles=False), has_checks=True),
    "migrations": _Case(_from_worst_to_best, _PREFER, has_checks=True, migrates_through_all=True),
    "grace-periods": _Case(
        _from_worst_to_best_with_releases, _PREFER, has_checks=True, migrates_through_all=True, grace_seconds=600
    ),
    "retries": _Case(_all_but_the_last("Retry", settles=True), has_checks=True),
    "freed": _Case(_freed_from_worst_to_best, _PREFER, migrates_through_all=True, is_full=True),
    "cap": _Case(_all_but_the_last("Rejected", settles=True), has_checks=True, cap=1),
    "preemptions": _Case(_all_but_the_last("Rejected", settles=True), has_checks=True, is_full=True, preempts=True),
}


async def flavors(service: Service, meter: Meter, scale: float) -> Json:
    figures, laps = {}, {count: max(1, round(each * scale)) for count, each in _LAPS.items()}
    for name, case in _CASES.items():
        few, many = [await _cpu_ms(service, meter, f"{name}-{count}", case, count, laps[count]) for count in laps]
        figures |= {f"{name}_{_FEW}_ms": few, f"{name}_{_MANY}_ms": many, f"{name}_ratio": round(many / few, 1)}
    return figures


async def reservations(service: Service, meter: Meter, scale: float) -> Json:
    """From the submission of a batch until each of its variants has a reservation, and waits for its check."""
    size, laps = max(1, round(1000 * scale)), range(4)
    seconds = dict.fromkeys((_FEW, _MANY), 0.0)
    for count in seconds:
        names = [f"flavor-{index}" for index in range(count)]
        manifests = _manifests(f"on-{count}", _Case(has_checks=True), names, quota=size * len(laps))
        await service.call("POST", "/v1/apply", manifests)
    for lap, count in product(laps, seconds):
        run, before = f"on-{count}", meter.cpu_seconds()
        await service.batch("/v1/workloads/batch", [workload(run, f"w-{lap}-{index}") for index in range(size)])
        await service.settle(run)
        await service.feed_head()  # Numbering the events is part of the cost.
        seconds[count] += meter.cpu_seconds() - before if lap else 0  # The first lap only fills caches.
        last = await service.call("GET", workload_path(f"{run}/w-{lap}-{size - 1}"))
        if [each["state"] for each in last["variants"]] != ["QuotaReserved"] * count:
            raise ServiceError(f"not every variant was reserved: {last}")
    few, many = (each / (size * (len(laps) - 1)) * 1000 for each in seconds.values())
    return {f"on_{_FEW}_ms": round(few, 2), f"on_{_MANY}_ms": round(many, 2), "ratio": round(many / few, 1)}


async def _cpu_ms(service: Service, meter: Meter, run: str, case: _Case, count: int, laps: int) -> float:
    """Returns the CPU time of one race, in all of the service's processes. The first lap only fills caches."""
    names, seconds = [f"flavor-{index}" for index in range(count)], []
    await service.call("POST", "/v1/apply", _manifests(run, case, names))
    for number in range(laps + 1):
        lap = _Lap(service, run, names, [f"lap-{number}-{index}" for index in range(_AT_ONCE)])
        if case.is_full and not (number and case.preempts):  # Victims come back by themselves.
            await _fill(lap)
        before = meter.cpu_seconds()
        await _race(lap, case)
        seconds.append(meter.cpu_seconds() - before)
    return round(sum(seconds[1:]) / (laps * _AT_ONCE) * 1000, 1)


def _manifests(run: str, case: _Case, names: list[str], quota: int = _AT_ONCE) -> list[Json]:
    spec: Json = {"concurrentAdmissionPolicy": {"migration": {"mode": case.mode}}}
    if case.cap:
        spec["concurrentAdmissionPolicy"]["maxReservedVariants"] = case.cap
    if case.has_checks:
        spec["admissionChecksStrategy"] = {"admissionChecks": [{"name": "capacity"}]}
    if case.preempts:
        spec["preemption"] = {"withinClusterQueue": "LowerPriority"}
    cluster_queue, local_queue = queue(run, names, {"nominalQuota": quota}, **spec)
    if case.only_the_last_is_free:
        for flavor in cluster_queue["spec"]["resourceGroups"][0]["flavors"][:-1]:
            flavor["resources"][0]["nominalQuota"] = 0
    check = manifest("AdmissionCheck", "capacity", {"controllerName": "example.com/capacity"})
    return [*(manifest("ResourceFlavor", name, {}) for name in names), check, cluster_queue, local_queue]


async def _fill(lap: _Lap) -> None:
    for flavor in lap.flavors:
        fillers = [workload(lap.run, name) | {"allowedFlavors": [flavor]} for name in lap.fillers(flavor)]
        await lap.service.batch("/v1/workloads/batch", fillers)
    await lap.settle()


async def _race(lap: _Lap, case: _Case) -> None:
    """Takes the racers from submission to finish."""
    grace = {"gracePeriodSeconds": case.grace_seconds} if case.grace_seconds else {}
    await lap.service.batch("/v1/workloads/batch", [workload(lap.run, name, priority=1) | grace for name in lap.racers])
    await lap.settle()
    await case.play(lap)
    await lap.settle()
    for finished in await lap.post(lap.racers, "finish", {"attempt": len(lap.flavors)} if grace else {}):
        if finished["admittedAt"] is None:
            raise ServiceError(f"it finished without having been admitted: {finished}")
        if case.migrates_through_all and finished["evictions"] != len(lap.flavors) - 1:
            raise ServiceError(f"it did not migrate through every flavor: {finished}")
    await lap.settle()
