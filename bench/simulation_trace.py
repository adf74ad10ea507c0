"""Generates a seeded trace for one queue: small and large jobs, short and long, with time limits that overestimate."""

import json
import math
import random
from collections.abc import Iterator

from queueing.manifests import read_bundle, read_documents
from queueing.model.config.catalog import Catalog

CORES = 256
LOAD = 0.85
CLASSES = {
    # The share of the workloads, their sizes in cores, and their median run time in seconds.
    "small": (0.70, (1, 2, 4), 1200),
    "medium": (0.27, (8, 16, 32), 2400),
    "large": (0.03, (64, 128, 192), 3600),
}
LIMITS = [minutes * 60 for minutes in (15, 30, 60, 120, 240, 480, 720, 1440)]


def lines(count: int, seed: int, *, limited: bool = True, load: float = LOAD) -> Iterator[str]:
    """Arrivals are Poisson. A limit is one to three times the run time, rounded up to one that people would type."""
    rng, jobs = random.Random(seed), []
    for name in rng.choices(list(CLASSES), [each[0] for each in CLASSES.values()], k=count):
        _, sizes, median = CLASSES[name]
        seconds = min(math.ceil(rng.lognormvariate(math.log(median), 1)), LIMITS[-1])
        guess = seconds * rng.uniform(1, 3)
        jobs.append((name, rng.choice(sizes), seconds, next((each for each in LIMITS if each >= guess), LIMITS[-1])))
    gap, now = sum(size * seconds for _, size, seconds, _ in jobs) / (CORES * load * count), 0.0
    for name, size, seconds, limit in jobs:
        now += rng.expovariate(1 / gap)
        line = {"submitTime": round(now), "runSeconds": seconds, "class": name, "queue": "batch", "count": size}
        yield json.dumps(
            line | {"requests": {"cpu": "1"}} | ({"maximumExecutionTimeSeconds": limit} if limited else {})
        )


def manifests(strategy: str) -> str:
    flavors = [{"name": "standard", "resources": [{"name": "cpu", "nominalQuota": CORES}]}]
    queue = {"namespaceSelector": {}, "queueingStrategy": strategy}
    objects = [
        ("ResourceFlavor", "standard", {}),
        ("ClusterQueue", "batch", queue | {"resourceGroups": [{"coveredResources": ["cpu"], "flavors": flavors}]}),
        ("LocalQueue", "batch", {"clusterQueue": "batch"}),
    ]
    version = "kueue.x-k8s.io/v1beta2"
    return json.dumps(
        [
            {"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec}
            for kind, name, spec in objects
        ]
    )


def catalog(strategy: str) -> Catalog:
    bundle = read_bundle(read_documents(manifests(strategy).encode()))
    return Catalog().changed(1, {each.key: each.body for each in bundle.manifests})
