"""Nodes of one test's own, in a service that other tests share."""

from tests.support.queues import cluster_queue, local_queue, manifest

RACK, POOL = "example.com/rack", "example.com/pool"


def node(pool, name, cpu=1, ready=True, **spec):
    """It is called POOL-NAME, and its rack is the first letter of NAME."""
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": f"{pool}-{name}", "labels": {POOL: pool, RACK: name[0]}},
        "spec": spec,
        "status": {"allocatable": {"cpu": cpu}, "conditions": [{"type": "Ready", "status": str(ready)}]},
    }


def racks(pool, **cpus):
    """A topology, a flavor, both queues and their namespace, all called `pool`, and nodes with so many cpus."""
    levels = [{"nodeLabel": RACK}, {"nodeLabel": "kubernetes.io/hostname"}]
    return [
        manifest("Topology", pool, spec={"levels": levels}),
        manifest("ResourceFlavor", pool, spec={"topologyName": pool, "nodeLabels": {POOL: pool}}),
        cluster_queue(pool, {pool: 100}),
        local_queue(pool, pool, pool),
        *(node(pool, name, cpu) for name, cpu in cpus.items()),
    ]


def system_workload(pool, image, **update):
    """It is called `agent`."""
    pod_sets = [{"name": "main", "requests": {"cpu": "100m"}, "image": image}]
    return {
        "apiVersion": "queueing/v1",
        "kind": "SystemWorkload",
        "metadata": {"namespace": pool, "name": "agent"},
        "spec": {"queue": pool, "podSets": pod_sets, "update": update},
    }


def avoiding(**labels):
    term = {"labelSelector": {"matchLabels": labels}, "topologyKey": "kubernetes.io/hostname"}
    return {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
