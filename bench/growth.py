"""Benchmarks that check that the service gets no slower or larger as it fills up.

Most compare turnover before and after.
"""

import asyncio
import itertools
import statistics
import time
from collections.abc import Awaitable, Callable

from bench.manifests import manifest, queue, workload
from bench.stack import Meter
from bench.throughput import throughput
from bench.turnover import percentile, submit_all, turnover
from bench.wire import Json, Service, ServiceError, workload_path


async def _against_empty(service: Service, meter: Meter, filled: Callable[[], Awaitable[Json]]) -> Json:
    empty, peak = (await turnover(service, "empty"))["p50_ms"], 0
    filling = asyncio.ensure_future(filled())
    while not filling.done():
        await asyncio.wait([filling], timeout=0.5)
        peak = max(peak, meter.megabytes())
    full = filling.result()
    return full | {"empty_p50_ms": empty, "ratio": round(full["p50_ms"] / empty, 2), "peak_mb": peak}


async def pending(service: Service, meter: Meter, count: int) -> Json:
    return await _against_empty(service, meter, lambda: turnover(service, "full", count))


async def finished(service: Service, meter: Meter, count: int) -> Json:
    """Measures turnover in a queue in which `count` workloads have really run and finished."""

    async def filled() -> Json:
        await service.call(
            "POST",
            "/v1/apply",
            [manifest("ResourceFlavor", "full", {}), *queue("full", ["full"], {"nominalQuota": 1000})],
        )
        for first in range(0, count, 1000):
            items = [workload("full", f"done-{index}") for index in range(first, min(count, first + 1000))]
            await service.batch("/v1/workloads/batch", items)
            await service.settle("full")
            await service.batch("/v1/workloads/finish", [{"namespace": "full", "name": each["name"]} for each in items])
        return await turnover(service, "full")

    return await _against_empty(service, meter, filled)


async def running(service: Service, meter: Meter, count: int) -> Json:
    """Measures turnover while `count` workloads borrow in 50 queues of the cohort, and then a lender's reclaim."""
    preemption = {"withinClusterQueue": "LowerPriority", "reclaimWithinCohort": "LowerPriority"}
    each, names = count // 50, [f"busy-{index}" for index in range(50)]

    async def filled() -> Json:
        lender = {
            "coveredResources": ["cpu"],
            "flavors": [{"name": "full", "resources": [{"name": "cpu", "nominalQuota": each * 50}]}],
        }
        manifests = [manifest("ResourceFlavor", "full", {}), manifest("Cohort", "all", {"resourceGroups": [lender]})]
        for name in names:
            manifests += queue(name, ["full"], {"nominalQuota": 0}, cohortName="all", preemption=preemption)
        await service.call("POST", "/v1/apply", manifests)
        for name in names:
            await submit_all(service, name, each, lambda _: "1")
            await service.settle(name)
        if (await service.call("GET", "/v1/workloads?state=Pending&limit=1"))["items"]:
            raise ServiceError("not all of them were admitted")
        figures = await turnover(service, "full", cohortName="all", preemption=preemption)
        return figures | {"reclaim_p50_ms": await _reclaim(service, names[0], preemption)}

    return await _against_empty(service, meter, filled)


async def _reclaim(service: Service, borrower: str, preemption: Json) -> float:
    """Returns the median time from submission to admission, when a victim must be found among all the borrowers."""
    owner = queue("owner", ["full"], {"nominalQuota": 1}, cohortName="all", preemption=preemption)
    await service.call("POST", "/v1/apply", owner)
    events, gaps = service.feed(await service.feed_head(), ""), []
    for index in range(30):
        # The victim is new each time, since one that was just preempted would first get to run for a second.
        await service.call("POST", "/v1/workloads", workload(borrower, f"victim-{index}"))
        await service.settle(borrower)
        before, evicted = time.monotonic(), False
        await service.call("POST", "/v1/workloads", workload("owner", f"w-{index}", 1, 1))
        while (event := await anext(events))["type"] != "Admitted" or event["namespace"] != "owner":
            evicted |= event["type"] == "Evicted"
        gaps.append(time.monotonic() - before)
        if not evicted:
            raise ServiceError("the lender was admitted without a victim")
        for each in (f"{borrower}/victim-{index}", f"owner/w-{index}"):
            await service.call("POST", f"{workload_path(each)}/finish", {})
    return percentile(gaps, 0.5)


async def distinct(service: Service, meter: Meter, count: int) -> Json:
    """Measures turnover when no two pending workloads share a shape."""
    quota = {"nominalQuota": f"{4 * count}m"}
    return await _against_empty(
        service,
        meter,
        lambda: turnover(service, "full", count, rounds=30, size=lambda i: f"{2 * count + 1 + i}m", quota=quota),
    )


async def flooded(service: Service, meter: Meter, scale: float) -> Json:
    """Measures a quiet queue's turnover while the `large` scenario takes all that the machine has."""

    async def filled() -> Json:
        flood = asyncio.ensure_future(throughput(service.another(), "flood", "large", batch=True, scale=scale))
        await anext(service.feed(await service.feed_head(), "flood"))
        quiet = await turnover(service, "quiet", rounds=20)
        if flood.done():
            raise ServiceError("the flood ended before the quiet queue was measured")
        await flood
        return quiet

    return await _against_empty(service, meter, filled)


async def waiting(service: Service, meter: Meter, count: int) -> Json:
    """Measures `count` clients that each wait for their own workload, which are then all admitted at once."""
    stopped = queue("full", ["full"], {"nominalQuota": count}, stopPolicy="Hold")
    await service.call("POST", "/v1/apply", [manifest("ResourceFlavor", "full", {}), *stopped])
    await submit_all(service, "full", count, lambda _: "1")
    clients = service.another(connections=count)
    waits = asyncio.gather(
        *(clients.call("GET", f"{workload_path(f'full/w-{i}')}?waitFor=Admitted&timeout=50") for i in range(count))
    )
    figures = await turnover(service, "other") | {"connections": meter.connections(), "peak_mb": meter.megabytes()}
    start = time.monotonic()
    await service.call("POST", "/v1/apply", queue("full", ["full"], {"nominalQuota": count}, stopPolicy="None"))
    if any(each["state"] != "Admitted" for each in await waits):
        raise ServiceError("a waiting client was not told of its admission")
    return figures | {"all_told_s": round(time.monotonic() - start, 2)}


async def idle(service: Service, meter: Meter, seconds: float) -> Json:
    await turnover(service, "before", 1000)
    await asyncio.sleep(5)
    return {"percent_of_a_core": await meter.percent_of_a_core(lambda: asyncio.sleep(seconds))}


async def soak(service: Service, meter: Meter, seconds: float) -> Json:
    """Repeats a fifth of the `large` scenario, and measures turnover after each lap.

    It compares the medians of the second and the last fifth of the laps, because nothing is deleted yet in the first.
    """
    retention = {"workloads": {"afterFinished": "60s"}, "events": {"after": "60s"}}
    configuration = {
        "apiVersion": "config.kueue.x-k8s.io/v1beta2",
        "kind": "Configuration",
        "objectRetentionPolicies": retention,
    }
    await service.call("POST", "/v1/apply", [configuration])
    end, laps = time.monotonic() + seconds, []
    for lap in itertools.count():
        rate = (await throughput(service, "soak", "large", batch=True, scale=0.2, lap=lap))["per_s"]
        laps.append((rate, (await turnover(service, f"lap-{lap}"))["p50_ms"], meter.megabytes(), meter.busy_tables()))
        if time.monotonic() > end and lap >= 4:
            break
    fifth = len(laps) // 5
    return {"laps": len(laps)} | {
        f"{when}_{name}": statistics.median_low(lap[index] for lap in some)
        for index, name in enumerate(("per_s", "p50_ms", "mb", "tables_mb"))
        for when, some in (("early", laps[fifth : 2 * fifth]), ("late", laps[-fifth:]))
    }
