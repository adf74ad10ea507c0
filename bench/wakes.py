"""Measures what a finish costs while much work is parked for nodes or a budget, and how soon work that fits starts."""

import asyncio
import time
from collections.abc import Callable

from bench.manifests import manifest, queue, workload
from bench.stack import Meter
from bench.turnover import percentile
from bench.wire import Json, Service, ServiceError, workload_path

_HOST = "kubernetes.io/hostname"
_ROUNDS = 15
_HOUR = 3600


async def full_nodes(service: Service, meter: Meter, scale: float, *, are_shared: bool) -> Json:
    """3,000 workloads of distinct sizes wait for 1,000 nodes that have a little room left."""
    count, theirs = round(1000 * scale), "parked" if are_shared else "other"
    flavors = [
        manifest("ResourceFlavor", name, {"topologyName": "hosts", "nodeLabels": {"pool": name}})
        for name in ("parked", "other")
    ]
    await service.call(
        "POST",
        "/v1/apply",
        [
            manifest("Topology", "hosts", {"levels": [{"nodeLabel": _HOST}]}),
            *flavors,
            *queue("parked", ["parked"], {"nominalQuota": "1M"}),
            *queue("other", [theirs], {"nominalQuota": "1M"}),
            *(_node(f"n{index}", "parked") for index in range(count)),
            _node("theirs", "other"),
        ],
    )
    await _submit(service, count, lambda index: workload("parked", f"running-{index}", 15))
    await _submit(service, 3 * count, lambda index: workload("parked", f"w-{index}", f"{2000 + index}m"))
    return await _measure(service, meter, {})


async def spent_budget(service: Service, meter: Meter, scale: float) -> Json:
    """20,000 workloads with distinct time limits wait for a Budget that has an hour left."""
    spec = {"namespace": "parked", "period": "Total", "limits": [{"resource": "cpu", "hours": 10}]}
    await service.call(
        "POST",
        "/v1/apply",
        [
            manifest("ResourceFlavor", "any", {}),
            *queue("parked", ["any"], {"nominalQuota": "1M"}),
            *queue("other", ["any"], {"nominalQuota": "1M"}),
            manifest("LocalQueue", "other", {"clusterQueue": "other"}, "parked"),
            manifest("Budget", "hours", spec) | {"apiVersion": "queueing/v1"},
        ],
    )
    await _submit(service, 1, lambda _: workload("parked", "running") | _limit(9 * _HOUR))
    await _submit(service, round(20_000 * scale), lambda n: workload("parked", f"w-{n}") | _limit(2 * _HOUR + n))
    return await _measure(service, meter, {"namespace": "parked", "queue": "other"})


def _node(name: str, pool: str) -> Json:
    metadata = {"name": name, "labels": {"pool": pool}}
    return {"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": {"allocatable": {"cpu": 16}}}


def _limit(seconds: int) -> Json:
    return {"maximumExecutionTimeSeconds": seconds}


async def _submit(service: Service, count: int, document: Callable[[int], Json]) -> None:
    for first in range(0, count, 1000):
        await service.batch("/v1/workloads/batch", list(map(document, range(first, min(first + 1000, count)))))
    await service.settle("parked")


async def _measure(service: Service, meter: Meter, where: Json) -> Json:
    """Another cohort finishes a workload every second, and each time one that fits joins the end of the long line."""
    others = [workload("other", f"brief-{index}", "10m") | _limit(600) | where for index in range(_ROUNDS)]
    await service.batch("/v1/workloads/batch", others)
    await service.settle(others[0]["namespace"])
    gaps, before = [], meter.cpu_seconds()
    for index, other in enumerate(others):
        began, name = time.monotonic(), f"fits-{index}"
        await service.call("POST", f"{workload_path(other['namespace'] + '/' + other['name'])}/finish", {})
        await service.call("POST", "/v1/workloads", workload("parked", name, "10m") | _limit(600))
        found = await service.call("GET", f"{workload_path(f'parked/{name}')}?waitFor=Admitted&timeout=50")
        if found["state"] != "Admitted":
            raise ServiceError(f"{name} fits, but was not admitted")
        gaps.append(time.monotonic() - began)
        await asyncio.sleep(max(0, 1 - gaps[-1]))
    cpu_ms = round((meter.cpu_seconds() - before) / _ROUNDS * 1000)
    return {"start_p50_ms": percentile(gaps, 0.5), "start_max_ms": percentile(gaps, 1), "cpu_ms_a_finish": cpu_ms}
