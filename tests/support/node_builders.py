"""Small builders for scenarios with nodes. The topology `dc` has blocks, racks and hosts."""

from tests.support import quota_builders as build

HOST = "kubernetes.io/hostname"


def topology(name="dc", levels=("block", "rack", HOST)):
    spec = {"levels": [{"nodeLabel": level} for level in levels]}
    return {"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": "Topology", "metadata": {"name": name}, "spec": spec}


def flavor(name, **spec):
    return {"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": "ResourceFlavor", "metadata": {"name": name}, "spec": spec}


def node(name, allocatable=1, rack="r1", block="b1", *, labels=None, ready=True, **spec):
    """`allocatable` is of cpu, unless it names its resources."""
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {"block": block, "rack": rack, **(labels or {})}},
        "spec": spec,
        "status": {
            "allocatable": allocatable if isinstance(allocatable, dict) else {"cpu": allocatable},
            "conditions": [] if ready else [{"type": "Ready", "status": "False"}],
        },
    }


def nodes(rack="r1", block="b1", **cpus):
    return [node(name, cpu, rack, block) for name, cpu in cpus.items()]


def placing_queue(name="q", quota=1000, cohort=None, *, flavors=None, **spec):
    """Like `queue`, but its flavors have the topology. `flavors` gives some of them other specs."""
    manifests = build.queue(name, quota, cohort, **spec)
    for each in manifests:
        if each["kind"] == "ResourceFlavor":
            each["spec"] = (flavors or {}).get(each["metadata"]["name"], {"topologyName": "dc"})
    return [topology(), *manifests]


def taint(key, effect="NoSchedule", value=""):
    return {"key": key, "effect": effect, "value": value}


def term(app, key=HOST, weight=None):
    """About the pods labelled with that app."""
    written = {"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": key}
    return written if weight is None else {"weight": weight, "podAffinityTerm": written}


def affinity(needs=(), avoids=()):
    return {
        kind: {
            "requiredDuringSchedulingIgnoredDuringExecution": [each for each in terms if "weight" not in each],
            "preferredDuringSchedulingIgnoredDuringExecution": [each for each in terms if "weight" in each],
        }
        for kind, terms in (("podAffinity", needs), ("podAntiAffinity", avoids))
        if terms
    }


def pods(name, cpu=1, count=1, *, needs=(), avoids=(), **fields):
    """A pod set whose pods are labelled with its name as their app."""
    ties = {"affinity": affinity(needs, avoids)} if needs or avoids else {}
    return {"name": name, "count": count, "requests": {"cpu": cpu}, "labels": {"app": name}, **ties, **fields}


def group(name, *pod_sets, queue="q", **fields):
    return {"name": name, "queue": queue, "podSets": list(pod_sets), **fields}


def system_workload(name, queue, **spec):
    spec = {"queue": queue, "podSets": [{"requests": {"cpu": "100m"}, "image": "v1"}], **spec}
    return {"apiVersion": "queueing/v1", "kind": "SystemWorkload", "metadata": {"name": name}, "spec": spec}
