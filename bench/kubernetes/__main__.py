"""`python -m bench.kubernetes` times a bridge that starts waiting Jobs, beside a loop that only unsuspends them.

Each gets a new cluster with the same suspended Jobs. The clock runs from before it lists them until a watch has shown
the last one unsuspended, so for the bridge the submissions and their admission count.
"""

import argparse
import asyncio
import json
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import psutil
from lightkube import AsyncClient, KubeConfig
from lightkube.resources.batch_v1 import Job
from lightkube.types import PatchType

from bench.kubernetes.control_plane import ControlPlane, job
from bench.stack import temporary_service
from queueing.client import Client
from queueing.local.waiting import eventually

_JOBS = "/apis/batch/v1/namespaces/default/jobs"
_AT_ONCE = 8
"""The bridge has as many requests under way."""


@contextmanager
def cluster_with_jobs(count: int) -> Iterator[ControlPlane]:
    with tempfile.TemporaryDirectory() as folder, closing(ControlPlane(Path(folder))) as cluster:
        cluster.launch()
        cluster.install()

        def create(number: int) -> None:
            cluster.http.post(_JOBS, json=job(f"job-{number}", "team", suspend=True)).raise_for_status()

        def are_seen() -> bool:
            time.sleep(0.5)  # A list costs CPU that the controller needs.
            return all(each["status"].get("conditions") for each in cluster.http.get(_JOBS).json()["items"])

        with ThreadPoolExecutor(_AT_ONCE) as pool:
            list(pool.map(create, range(count)))
        assert eventually(are_seen, 600)
        yield cluster


def wait_until_unsuspended(cluster: ControlPlane, version: str, count: int) -> None:
    names = set()
    with cluster.http.stream("GET", _JOBS, params={"watch": "true", "resourceVersion": version}) as events:
        for line in events.iter_lines():
            if '"suspend":false' in line:
                names.add(json.loads(line)["object"]["metadata"]["name"])
                if len(names) == count:
                    return
    raise RuntimeError("The watch has ended early")


def version_now(cluster: ControlPlane) -> str:
    return cluster.http.get(_JOBS, params={"limit": 1}).json()["metadata"]["resourceVersion"]


async def unsuspend_all(cluster: ControlPlane) -> None:
    async with AsyncClient(KubeConfig.from_file(cluster.bridge_config), trust_env=False) as client:
        names = iter([each.metadata.name async for each in client.list(Job, chunk_size=500)])

        async def work() -> None:
            for name in names:
                await client.patch(Job, name, {"spec": {"suspend": False}}, patch_type=PatchType.MERGE)

        await asyncio.gather(*(work() for _ in range(_AT_ONCE)))


def bare_loop(count: int) -> float:
    with cluster_with_jobs(count) as cluster, ThreadPoolExecutor(1) as pool:
        watching, began = pool.submit(wait_until_unsuspended, cluster, version_now(cluster), count), time.monotonic()
        asyncio.run(unsuspend_all(cluster))
        watching.result()
        return count / (time.monotonic() - began)


def bridge(count: int) -> tuple[float, float, float]:
    """Returns the rate, the bridge's megabytes at the end, and its CPU seconds."""
    resources = [{"name": "cpu", "nominalQuota": count}]
    groups = [{"coveredResources": ["cpu"], "flavors": [{"name": "east", "resources": resources}]}]
    specs = {
        "ResourceFlavor": ("east", {"nodeLabels": {"pool": "east"}}),
        "ClusterQueue": ("team", {"resourceGroups": groups}),
        "LocalQueue": ("team", {"clusterQueue": "team"}),
    }
    manifests = [
        {"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": kind, "metadata": {"name": name}, "spec": spec}
        for kind, (name, spec) in specs.items()
    ]
    with cluster_with_jobs(count) as cluster, temporary_service(workers=2) as service:
        with Client(service.addresses.url, service.addresses.token) as client:
            client.apply([("queues", json.dumps(manifests).encode())])
            process = cluster.bridge(client.url, client.create_token("east", "bridge").token)
        version = version_now(cluster)
        try:
            process.start()
            began = time.monotonic()
            wait_until_unsuspended(cluster, version, count)
            rate, measured = count / (time.monotonic() - began), psutil.Process(process.pid)
            return rate, measured.memory_info().rss / 1e6, sum(measured.cpu_times()[:2])
        finally:
            process.kill()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=2000)
    count = parser.parse_args().jobs
    print(f"bare loop: {(bare := bare_loop(count)):.0f} Jobs a second", flush=True)
    rate, megabytes, seconds = bridge(count)
    print(f"bridge: {rate:.0f} Jobs a second, {rate / bare:.0%} of that; {megabytes:.0f} MB, {seconds:.1f} s of CPU")
    raise SystemExit(0 if rate >= bare / 2 else "The bridge has less than half the rate of the bare loop")


main()
