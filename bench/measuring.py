"""Measures what agents' reports of use cost the service, and how fast that use is read from a large history."""

import asyncio
import time

import psutil
import psycopg

from bench.manifests import manifest, queue, workload
from bench.stack import Meter
from bench.wire import Json, Service, ServiceError
from queueing.model.measurements import REPORT_SECONDS
from queueing.model.pods import GPU, POLL_SECONDS
from queueing.store import tables

PODS_A_NODE, OWNERS, DAYS = 8, 200, 400
_RUN = "run"


class Node:
    """Calls the service as an agent with running pods does."""

    def __init__(self, service: Service, number: int, place: float) -> None:
        self._service, self._path, self._place = service.another(2), f"/v1/nodes/node-{number}/agent", place
        self.known: Json = {}

    async def _call(self, method: str, path: str, **body: object) -> Json:
        return dict(await self._service.call(method, self._path + path, {"agent": "bench", **body}, ok=(200, 409)))

    async def register(self) -> None:
        await self._call("PUT", "", namespaces=[_RUN], allocatable={"cpu": PODS_A_NODE, GPU: PODS_A_NODE})

    async def keep_asking(self) -> None:
        while True:
            answer = await self._call("POST", "/pods", known=self.known, wait=POLL_SECONDS)
            if "items" not in answer:
                await self.register()
            elif (listed := {each["id"]: each["revision"] for each in answer["items"]}) != self.known:
                self.known = listed
                await asyncio.sleep(self._place * POLL_SECONDS)  # Real agents are not in step.

    async def report(self, seconds: int) -> None:
        await asyncio.sleep(self._place * REPORT_SECONDS)
        totals = {"seconds": seconds, "cpuSeconds": 1, "memorySeconds": seconds, "memoryByteSeconds": 1e9}
        gpu = {"seconds": seconds, "idleSeconds": seconds, "peakMemoryBytes": 10**9}
        items = [totals | {"id": id, "gpus": [gpu | {"index": index}]} for index, id in enumerate(self.known)]
        await self._call("POST", "/measurements", items=items)


async def measuring(service: Service, meter: Meter, scale: float) -> Json:
    count = round(1000 * scale)
    nodes = [Node(service, number, number / count) for number in range(count)]
    queues = queue(_RUN, [_RUN], {"nominalQuota": 10**6})
    (group,) = queues[0]["spec"]["resourceGroups"]
    group["coveredResources"].append(GPU)
    group["flavors"][0]["resources"].append({"name": GPU, "nominalQuota": 10**6})
    await service.call("POST", "/v1/apply", [manifest("ResourceFlavor", _RUN, {}), *queues])
    asking = []
    for node in nodes:
        await node.register()
        asking.append(asyncio.create_task(node.keep_asking()))
    program = {"command": ["train"], "requests": {"cpu": 1, GPU: 1}}
    items = [workload(_RUN, f"w-{index}") | program for index in range(count * PODS_A_NODE)]
    for start in range(0, len(items), 500):
        await service.batch("/v1/workloads/batch", items[start : start + 500])
    while any(len(node.known) < PODS_A_NODE for node in nodes):
        await asyncio.sleep(1)
    await asyncio.sleep(POLL_SECONDS)

    figures: Json = {
        "silent_percent_of_a_core": await meter.percent_of_a_core(lambda: asyncio.sleep(3 * POLL_SECONDS)),
        "percent_of_a_core": await meter.percent_of_a_core(
            lambda: asyncio.gather(*(node.report(900) for node in nodes))
        ),
    }
    if (idle := len((await service.call("GET", "/v1/usage/idle-gpus"))["items"])) != len(items):
        raise ServiceError(f"{idle} workloads are listed as idle, and not {len(items)}")
    await asyncio.to_thread(_add_history, meter.addresses.database_url, round(1_000_000 * scale))
    figures |= await asyncio.to_thread(_time_views, meter.addresses.database_url)
    for name, query in (("owners", "measured?by=owner&since=2020-01-01"), ("workloads", "measured?by=workload")):
        began = time.monotonic()
        await service.call("GET", f"/v1/usage/{query}")
        figures[f"report_of_{name}_ms"] = round(1000 * (time.monotonic() - began))
    for task in asking:
        task.cancel()
    return figures


def _add_history(url: str, workloads: int) -> None:
    """Copies one measured workload, and one day for each owner."""
    changed = {
        "workload_id": "-copy",
        "name": "'old-' || copy",
        "owner": f"'owner-' || copy % {OWNERS}",
        "has_ended": "true",
        "measured_at": f"measured_at - interval '29 days' * copy / {workloads}",
        "gpu_used_hours": "random()",
        "day": f"day - copy / {OWNERS}",
    }
    copies = {tables.pod_measurements: workloads, tables.workload_measurements: workloads}
    with psycopg.connect(url, autocommit=True) as connection:
        for table, count in (copies | {tables.daily_measurements: OWNERS * DAYS}).items():
            columns = ", ".join(changed.get(each.name, each.name) for each in table.c)
            connection.execute(
                f"INSERT INTO {table.name} SELECT {columns} "
                f"FROM (TABLE {table.name} LIMIT 1) one, generate_series(1, {count}) copy"
            )
            connection.execute(f"VACUUM ANALYZE {table.name}")


def _time_views(url: str) -> Json:
    """Every column of every row is computed, but not sent. Each figure is the least CPU time of three runs."""
    with psycopg.connect(url, options="-c jit=off -c max_parallel_workers_per_gather=0") as connection:
        backend = psutil.Process(connection.info.backend_pid)

        def milliseconds(view: str) -> int:
            before = sum(backend.cpu_times()[:2])
            connection.execute(f"EXPLAIN (ANALYZE, TIMING OFF) SELECT * FROM dashboard.measured_{view}")
            return round(1000 * (sum(backend.cpu_times()[:2]) - before))

        views = "usage", "workloads", "pods", "gpus"
        return {f"view_of_{view}_cpu_ms": min(milliseconds(view) for _ in range(3)) for view in views}
