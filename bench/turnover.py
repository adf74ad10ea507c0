"""Measures turnover: the time from one workload's finish to the next one's admission, as a client sees it."""

import time
from collections.abc import Callable
from typing import Any

from bench.manifests import manifest, queue, workload
from bench.wire import Json, Service, ServiceError, workload_path


def percentile(values: list[float], share: float) -> float:
    return round(sorted(values)[min(len(values) - 1, int(len(values) * share))] * 1000, 1)


def fifty_sizes(index: int) -> str:
    return f"{951 + index % 50}m"


async def submit_all(service: Service, namespace: str, total: int, size: Callable[[int], str], first: int = 0) -> None:
    for start in range(first, first + total, 1000):
        indexes = range(start, min(start + 1000, first + total))
        await service.batch("/v1/workloads/batch", [workload(namespace, f"w-{i}", size(i)) for i in indexes])


async def turnover(
    service: Service,
    run: str,
    backlog: int = 0,
    *,
    rounds: int = 100,
    size: Callable[[int], str] = fifty_sizes,
    quota: Json | None = None,
    **spec: Any,
) -> Json:
    """The sizes and the quota must be such that only one workload fits at a time."""
    manifests = [manifest("ResourceFlavor", run, {}), *queue(run, [run], quota or {"nominalQuota": 1}, **spec)]
    await service.call("POST", "/v1/apply", manifests)
    total, start = backlog + rounds + 1, time.monotonic()
    await submit_all(service, run, total, size)
    submitted = time.monotonic() - start
    await service.settle(run)
    await service.call("GET", f"{workload_path(f'{run}/w-0')}?waitFor=Admitted&timeout=30")
    events, gaps = service.feed(await service.feed_head(), run, run), []
    for index in range(rounds):
        before = time.monotonic()
        await service.call("POST", f"{workload_path(f'{run}/w-{index}')}/finish", {})
        while (event := await anext(events))["type"] != "Admitted":
            pass
        gaps.append(time.monotonic() - before)
        if event["name"] != f"w-{index + 1}":
            raise ServiceError(f"w-{index + 1} was next in line, but {event['name']} was admitted")
    return {
        "p50_ms": percentile(gaps, 0.5),
        "p95_ms": percentile(gaps, 0.95),
        "submitted_per_s": round(total / submitted),
    }
