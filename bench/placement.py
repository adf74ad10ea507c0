"""Times a large workload from submission to admission on a large, half-full fleet, as a client sees it."""

import random
import time
from collections import Counter

from bench.manifests import manifest
from bench.stack import Meter
from bench.turnover import percentile
from bench.wire import Json, Service, ServiceError, workload_path

HOST = "kubernetes.io/hostname"
_GPUS, _RACK, _BLOCK, _ROUNDS = 8, 16, 1024, 15
_POD = {"cpu": "8", "memory": "64Gi", "gpu": "1"}
_APART = {"labelSelector": {"matchLabels": {"app": "apart"}}, "topologyKey": HOST}
_KINDS: dict[str, Json] = {
    "required": {"topologyRequest": {"required": "block"}},
    "preferred": {"topologyRequest": {"preferred": "rack"}},
    "unconstrained": {},
    "one_a_node": {
        "labels": {"app": "apart"},
        "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [_APART]}},
    },
}


def _node(index: int) -> Json:
    labels = {"block": f"b{index // _BLOCK}", "rack": f"r{index // _RACK}"}
    status = {"allocatable": {"cpu": "96", "memory": "1Ti", "gpu": _GPUS, "pods": 110}}
    return {"apiVersion": "v1", "kind": "Node", "metadata": {"name": f"n{index}", "labels": labels}, "status": status}


def _queue() -> list[Json]:
    quotas = [{"name": name, "nominalQuota": "1Ei" if name == "memory" else "1M"} for name in _POD]
    group = {"coveredResources": list(_POD), "flavors": [{"name": "fleet", "resources": quotas}]}
    return [
        manifest("Topology", "fleet", {"levels": [{"nodeLabel": each} for each in ("block", "rack", HOST)]}),
        manifest("ResourceFlavor", "fleet", {"topologyName": "fleet"}),
        manifest("ClusterQueue", "fleet", {"namespaceSelector": {}, "resourceGroups": [group]}),
        *(manifest("LocalQueue", "main", {"clusterQueue": "fleet"}, each) for each in ("others", "large")),
    ]


def _work(namespace: str, name: str, count: int, **fields: object) -> Json:
    return {"namespace": namespace, "name": name, "queue": "main", "count": count, "requests": _POD, **fields}


async def placement(service: Service, meter: Meter, nodes: int) -> Json:
    """Puts 1 to 7 pods on each node, so that each has some room and the amounts differ, and times placements."""
    await service.call("POST", "/v1/apply", [*_queue(), *map(_node, range(nodes))])
    draw = random.Random(1)
    used = {f"n{index}": draw.randint(1, _GPUS - 1) for index in range(nodes)}
    others = [_work("others", node, pods, nodeName=node) for node, pods in used.items()]
    for first in range(0, nodes, 1000):
        await service.batch("/v1/workloads/batch", others[first : first + 1000])
        await service.settle("others")
    figures: Json = {"nodes": nodes, "pods": (pods := min(512, nodes // 2))}
    for kind, fields in _KINDS.items():
        gaps = [await _place(service, f"{kind}-{n}".replace("_", "-"), pods, fields, used) for n in range(_ROUNDS)]
        figures |= {f"{kind}_p50_ms": percentile(gaps, 0.5), f"{kind}_max_ms": percentile(gaps, 1)}
    return figures | {"single_pods_per_s": await _single_pods(service, used), "peak_mb": meter.megabytes()}


async def _place(service: Service, name: str, pods: int, fields: Json, used: dict[str, int]) -> float:
    events = service.feed(await service.feed_head(), "large", "large")
    before = time.monotonic()
    await service.call("POST", "/v1/workloads", _work("large", name, pods, **fields))
    while (event := await anext(events))["type"] != "Admitted":
        pass
    gap, given = time.monotonic() - before, event["podSets"]["main"]["nodes"]
    if sum(given.values()) != pods or ("affinity" in fields and len(given) != pods):
        raise ServiceError(f"{name} was not placed as it asked")
    _audit(Counter(used) + Counter(given))
    await service.call("POST", f"{workload_path(f'large/{name}')}/finish", {})
    await service.settle("large")
    return gap


async def _single_pods(service: Service, used: dict[str, int]) -> int:
    """Submits as many one-pod workloads as there are nodes, in batches. Returns the admissions per second."""
    events, filled = service.feed(await service.feed_head(), "large", "large"), Counter(used)
    before, waiting = time.monotonic(), len(used)
    for first in range(0, waiting, 1000):
        items = [_work("large", f"single-{index}", 1) for index in range(first, min(len(used), first + 1000))]
        await service.batch("/v1/workloads/batch", items)
    while waiting:
        if (event := await anext(events))["type"] == "Admitted":
            filled.update(event["podSets"]["main"]["nodes"])
            waiting -= 1
    _audit(filled)
    return round(len(used) / (time.monotonic() - before))


def _audit(pods: Counter[str]) -> None:
    if (fullest := pods.most_common(1)[0])[1] > _GPUS:
        raise ServiceError(f"node {fullest[0]} was given {fullest[1]} pods, and holds {_GPUS}")
