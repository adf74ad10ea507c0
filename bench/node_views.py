"""Times the views, Grafana panels, metrics and overview of nodes on a full fleet: python -m bench.node_views

Every pod is a workload of its own, which makes the most rows. The scheduler places them, on a temporary Postgres.
"""

import argparse
import os
import time
from collections.abc import Callable
from functools import partial

import msgspec
import psycopg

from bench import panels
from bench.manifests import manifest
from bench.view_data import PERIOD, run_pending_passes
from bench.views import temporary_service
from queueing.manifests import read_bundle, read_documents, read_submission
from queueing.model.config.rules import HOSTNAME
from queueing.service.config import apply
from queueing.service.context import Service
from queueing.service.reporting import metrics, node_overview
from queueing.service.workloads import submissions
from queueing.store.transaction import as_json

BLOCK, RACK = "example.com/block", "example.com/rack"
PODS_PER_NODE = 10
_POD = {"cpu": "6", "memory": "48Gi", "nvidia.com/gpu": "1"}
_NODE = {
    "cpu": "64",
    "memory": "512Gi",
    "nvidia.com/gpu": str(PODS_PER_NODE),
    "ephemeral-storage": "2Ti",
    "pods": "110",
}
_BATCH = 1000


def fill(service: Service, nodes: int) -> None:
    resources = [{"name": name, "nominalQuota": "1P" if name == "cpu" else "1E"} for name in _POD]
    group = {"coveredResources": list(_POD), "flavors": [{"name": "gpus", "resources": resources}]}
    manifests = [
        manifest("Topology", "racks", {"levels": [{"nodeLabel": each} for each in (BLOCK, RACK, HOSTNAME)]}),
        manifest("ResourceFlavor", "gpus", {"topologyName": "racks", "nodeLabels": {"pool": "gpu"}}),
        manifest("ClusterQueue", "team", {"namespaceSelector": {}, "resourceGroups": [group]}),
        manifest("LocalQueue", "team", {"clusterQueue": "team"}, "default"),
    ]
    for number in range(nodes):
        labels = {BLOCK: f"block-{number // 500}", RACK: f"rack-{number // 20 % 25}", "pool": "gpu"}
        metadata = {"name": f"node-{number}", "labels": labels | {f"example.com/feature-{n}": "true" for n in range(7)}}
        manifests.append({"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": {"allocatable": _NODE}})
    apply.apply(service, read_bundle(read_documents(as_json(manifests).encode())))
    names = [f"job-{number}" for number in range(nodes * PODS_PER_NODE)]
    for start in range(0, len(names), _BATCH):
        documents = ({"name": name, "queue": "team", "requests": _POD} for name in names[start : start + _BATCH])
        submissions.submit(service, [submissions.named(read_submission(each)) for each in documents])
    run_pending_passes(service)


def readings(service: Service, reader: psycopg.Connection) -> dict[str, Callable[[], object]]:
    # Every column of every row is computed, but not sent.
    statements = {
        f"view {view}": f"EXPLAIN (ANALYZE, TIMING OFF) SELECT * FROM {view}"
        for view in ("nodes", "node_resources", "placements")
    }
    for title, sql in panels.queries(panels.dashboards()["nodes"]).items():
        statements[f"panel {title}"] = panels.expand(sql, {"resource": ["cpu"], "label": [RACK]}, PERIOD)
    return {name: partial(reader.execute, sql) for name, sql in statements.items()} | {
        "the figures of /v1/overview/nodes": lambda: msgspec.json.encode(node_overview.of_nodes(service)),
        "a whole scrape of the metrics": partial(metrics.scrape, service),
    }


def seconds(reading: Callable[[], object]) -> float:
    began = time.perf_counter()
    reading()
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.node_views", description=__doc__)
    parser.add_argument("--nodes", type=int, default=5000)
    parser.add_argument("--runs", type=int, default=5)
    arguments = parser.parse_args()
    with temporary_service() as (service, owner, reader):
        fill(service, arguments.nodes)
        owner.execute("VACUUM ANALYZE")
        print("{} nodes hold {} pods".format(*reader.execute("SELECT count(*), sum(pods) FROM nodes").fetchall()[0]))
        print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}. The best run of each, in ms:")
        for name, reading in readings(service, reader).items():
            print(f"{1000 * min(seconds(reading) for _ in range(max(1, arguments.runs))):8.0f}  {name}")


if __name__ == "__main__":
    main()
