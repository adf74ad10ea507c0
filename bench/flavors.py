"""Measures the CPU time of a whole race on 2 flavors and on 16. Linear growth would make their ratio 8."""

import asyncio
from typing import NamedTuple

from bench.manifests import manifest, queue, workload
from bench.stack import Meter
from bench.wire import Json, Service, ServiceError, workload_path

_FEW, _MANY = 2, 16
_AT_ONCE = 50


class _Case(NamedTuple):
    mode: str = "HoldFirstAdmission"
    has_checks: bool = False
    rejects_all_but_the_last: bool = False
    migrates_through_all: bool = False
    only_the_last_is_free: bool = False
    needs_victims: bool = False


_CASES = {
    "checks": _Case(has_checks=True),
    "rejections": _Case(has_checks=True, rejects_all_but_the_last=True),
    "no-checks": _Case(),
    "preferred": _Case("TryPreferredFlavors", has_checks=True),
    "migrations": _Case("TryPreferredFlavors", has_checks=True, migrates_through_all=True),
    "last-free": _Case(only_the_last_is_free=True),
    "victims": _Case(needs_victims=True),
}


async def flavors(service: Service, meter: Meter, scale: float) -> Json:
    figures, laps = {}, max(1, round(10 * scale))
    for name, case in _CASES.items():
        few, many = [await _cpu_ms(service, meter, f"{name}-{count}", case, count, laps) for count in (_FEW, _MANY)]
        figures |= {f"{name}_{_FEW}_ms": few, f"{name}_{_MANY}_ms": many, f"{name}_ratio": round(many / few, 1)}
    return figures


async def _cpu_ms(service: Service, meter: Meter, run: str, case: _Case, count: int, laps: int) -> float:
    """Returns the CPU time of one race, in all of the service's processes."""
    names = [f"flavor-{index}" for index in range(count)]
    await service.call("POST", "/v1/apply", _manifests(run, case, names))
    if case.needs_victims:
        for name in names:
            victims = [workload(run, f"{name}-{index}") | {"allowedFlavors": [name]} for index in range(_AT_ONCE)]
            await service.batch("/v1/workloads/batch", victims)
    await _lap(service, run, case, names, "warm")
    before = meter.cpu_seconds()
    for lap in range(laps):
        await _lap(service, run, case, names, f"lap-{lap}")
    return round((meter.cpu_seconds() - before) / (laps * _AT_ONCE) * 1000, 1)


def _manifests(run: str, case: _Case, names: list[str]) -> list[Json]:
    spec: Json = {"concurrentAdmissionPolicy": {"migration": {"mode": case.mode}}}
    if case.has_checks:
        spec["admissionChecksStrategy"] = {"admissionChecks": [{"name": "capacity"}]}
    if case.needs_victims:
        spec["preemption"] = {"withinClusterQueue": "LowerPriority"}
    cluster_queue, local_queue = queue(run, names, {"nominalQuota": _AT_ONCE}, **spec)
    if case.only_the_last_is_free:
        for flavor in cluster_queue["spec"]["resourceGroups"][0]["flavors"][:-1]:
            flavor["resources"][0]["nominalQuota"] = 0
    check = manifest("AdmissionCheck", "capacity", {"controllerName": "example.com/capacity"})
    return [*(manifest("ResourceFlavor", name, {}) for name in names), check, cluster_queue, local_queue]


async def _lap(service: Service, run: str, case: _Case, names: list[str], lap: str) -> None:
    """Races a batch from submission to finish."""
    racers = [workload(run, f"{lap}-{index}", priority=1) for index in range(_AT_ONCE)]
    await service.batch("/v1/workloads/batch", racers)
    await service.settle(run)
    paths = [workload_path(f"{run}/{each['name']}") for each in racers]
    for report in _reports(case, names):
        await asyncio.gather(*(service.call("POST", f"{path}/checks/capacity", report, (200, 409)) for path in paths))
    await service.settle(run)
    for finished in await asyncio.gather(*(service.call("POST", f"{path}/finish", {}) for path in paths)):
        if finished["admittedAt"] is None:
            raise ServiceError(f"it finished without having been admitted: {finished}")
        if case.migrates_through_all and finished["evictions"] != len(names) - 1:
            raise ServiceError(f"it did not migrate through every flavor: {finished}")
    await service.settle(run)


def _reports(case: _Case, names: list[str]) -> list[Json]:
    """Unless it was rejected, the best flavor is Ready after the worst. It is then too late, or causes a migration."""
    rejections = [{"state": "Rejected", "flavor": name} for name in names[:-1]]
    worst, best = ({"state": "Ready", "flavor": name} for name in (names[-1], names[0]))
    if case.migrates_through_all:
        return [{"state": "Ready", "flavor": name} for name in reversed(names)]
    if case.rejects_all_but_the_last:
        return [*rejections, worst]
    return [worst, best] if case.has_checks else []
