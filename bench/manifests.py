"""The queues and workloads that the benchmarks use."""

from typing import Any

from bench.wire import Json


def manifest(kind: str, name: str, spec: Json, namespace: str | None = None) -> Json:
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": kind, "metadata": metadata, "spec": spec}


def queue(name: str, flavors: list[str], quota: Json, **spec: Any) -> list[Json]:
    """A ClusterQueue, and a LocalQueue 'main' for it in the namespace of the same name."""
    group = {
        "coveredResources": ["cpu"],
        "flavors": [{"name": f, "resources": [{"name": "cpu", **quota}]} for f in flavors],
    }
    return [
        manifest("ClusterQueue", name, {"namespaceSelector": {}, "resourceGroups": [group], **spec}),
        manifest("LocalQueue", "main", {"clusterQueue": name}, name),
    ]


def workload(namespace: str, name: str, cpu: int | str = 1, priority: int = 0) -> Json:
    return {"namespace": namespace, "name": name, "queue": "main", "priority": priority, "requests": {"cpu": str(cpu)}}
