"""A few nodes in three racks, in every state, with pods on them."""

from tests.service.reporting.history import GPU, apply
from tests.support import quota_builders as build
from tests.support.node_builders import flavor, node, taint, topology

GPUS = {"pool": "gpu"}
_LARGE = {"cpu": 8, "memory": "32Gi", GPU: 4}


def placing_queue(name, its_flavor, labels, namespace="default", its_topology="dc", **spec):
    """With more quota than any test's nodes can hold."""
    *_, queue, _ = build.queue(name, {its_flavor: {"cpu": 1000, "memory": "1Ti", GPU: 1000}}, **spec)
    placing = flavor(its_flavor, topologyName=its_topology, nodeLabels=labels)
    return [placing, queue, build.local_queue(name, name, namespace)]


def agent(namespace, queue, image="agent:1", update=None, **pod_set):
    spec = {"queue": queue, "podSets": [{"name": "main", "requests": {"cpu": 1}, "image": image, **pod_set}]}
    metadata = {"namespace": namespace, "name": "agent"}
    return {
        "apiVersion": "queueing/v1",
        "kind": "SystemWorkload",
        "metadata": metadata,
        "spec": spec | {"update": update or {}},
    }


def play(service):
    """`train` is on a1 and a2, which is then cordoned. `serve` is on b1, which then fails. `agent` starts on c1."""
    stray = node("stray")
    stray["metadata"]["labels"] = GPUS
    apply(
        service,
        topology(),
        placing_queue("team", "gpus", GPUS),
        placing_queue("others", "any", {"block": "b1"}, "elsewhere"),
        node("a1", _LARGE | {"pods": 110}, "a", labels=GPUS, availability=0.99),
        node("a2", _LARGE, "a", labels=GPUS),
        node("b1", "2500m", "b", labels=GPUS, failureProbability=0.05),
        node("c1", 4, "c", taints=[taint("old", value="yes")]),
        stray,
        agent("elsewhere", "others", nodeSelector={"rack": "c"}, tolerations=[{"operator": "Exists"}]),
    )
    requests = {"cpu": "1500m", "memory": "1Gi", GPU: 2}
    service.submit("train", count=3, requests=requests, topologyRequest={"required": "rack"}, priority=7)
    service.submit("serve", cpu=2, nodeName="b1", gracePeriodSeconds=7200)
    service.settle()
    apply(
        service,
        node("a2", _LARGE, "a", labels=GPUS, unschedulable=True),
        node("b1", "2500m", "b", labels=GPUS, ready=False, failureProbability=0.05, unschedulable=True),
    )
