"""Measures large arrays, and dependencies at two sizes, whose cost a workload should be the same."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from bench.manifests import manifest, queue, workload
from bench.stack import Meter
from bench.turnover import submit_all, turnover
from bench.wire import Json, Service, ServiceError, workload_path


async def array(service: Service, meter: Meter, count: int) -> Json:
    """Measures another queue's turnover before the array, while it is accepted, while it waits, and while it ends."""
    path = "/v1/namespaces/array/arrays/sweep"
    await _open(service, "array", 100)
    figures = {"empty_p50_ms": (await turnover(service, "empty"))["p50_ms"]}

    async def submit() -> None:
        await service.call("POST", "/v1/workloads", workload("array", "sweep") | {"array": {"indexes": f"1-{count}"}})

    async def cancel() -> None:
        await service.call("POST", f"{path}/cancel", {})
        while not (await service.call("GET", f"{path}?waitFor=Finished&timeout=30"))["outcome"]:
            pass

    figures |= await _beside_turnover(service, "accept", submit)
    figures["waiting_p50_ms"] = (await turnover(service, "waiting"))["p50_ms"]
    return figures | await _beside_turnover(service, "cancel", cancel) | {"peak_mb": meter.megabytes()}


async def _beside_turnover(service: Service, name: str, action: Callable[[], Awaitable[None]]) -> Json:
    async def timed() -> float:
        start = time.monotonic()
        await action()
        return round(time.monotonic() - start, 1)

    seconds, other = await asyncio.gather(timed(), turnover(service.another(), name, rounds=30))
    return {f"{name}_s": seconds, f"{name}_p50_ms": other["p50_ms"], f"{name}_p95_ms": other["p95_ms"]}


async def chain(service: Service, meter: Meter, count: int) -> Json:
    async def run(namespace: str, length: int) -> None:
        steps = [workload(namespace, f"w-{n}") | _after(range(max(0, n - 1), n)) for n in range(length)]
        for first in range(0, length, 1000):
            await service.batch("/v1/workloads/batch", steps[first : first + 1000])
        for step in steps:
            await _wait_for_admission(service, namespace, step["name"])
            await service.call("POST", f"{workload_path(namespace + '/' + step['name'])}/finish", {})

    return await _at_two_sizes(service, meter, count, run)


async def fan_in(service: Service, meter: Meter, count: int) -> Json:
    """The workloads finish in small batches, so that the one that waits for them is looked at many times."""

    async def run(namespace: str, width: int) -> None:
        await submit_all(service, namespace, width, lambda _: "1")
        await service.call("POST", "/v1/workloads", workload(namespace, "last") | _after(range(width)))
        await service.settle(namespace)
        for first in range(0, width, 10):
            names = [{"namespace": namespace, "name": f"w-{n}"} for n in range(first, min(width, first + 10))]
            if names[-1]["name"] == f"w-{width - 1}":
                await service.settle(namespace)
                early = await service.call("GET", workload_path(f"{namespace}/last"))
                if early["state"] != "Pending":
                    raise ServiceError("it started before its last dependency had ended")
            await service.batch("/v1/workloads/finish", names)
        await _wait_for_admission(service, namespace, "last")

    return await _at_two_sizes(service, meter, count, run)


async def _at_two_sizes(service: Service, meter: Meter, count: int, run: Callable[[str, int], Awaitable[None]]) -> Json:
    figures: Json = {}
    for namespace, size in (("tenth", count // 10), ("whole", count)):
        await _open(service, namespace, size + 1)
        start, cpu = time.monotonic(), meter.cpu_seconds()
        await run(namespace, size)
        figures[f"{namespace}_s"] = round(time.monotonic() - start, 1)
        figures[f"{namespace}_cpu_ms_each"] = round((meter.cpu_seconds() - cpu) * 1000 / size, 2)
    return figures


async def _open(service: Service, name: str, cpu: int) -> None:
    await service.call(
        "POST", "/v1/apply", [manifest("ResourceFlavor", name, {}), *queue(name, [name], {"nominalQuota": cpu})]
    )


def _after(indexes: range) -> Json:
    return {"after": [{"name": f"w-{each}"} for each in indexes]}


async def _wait_for_admission(service: Service, namespace: str, name: str) -> None:
    found = await service.call("GET", f"{workload_path(f'{namespace}/{name}')}?waitFor=Admitted&timeout=50")
    if found["state"] != "Admitted":
        raise ServiceError(f"{name} is {found['state']}, though its dependencies have ended")
