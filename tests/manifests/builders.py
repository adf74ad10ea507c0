"""Small manifests, and shorthands for reading them."""

import json

import pytest

from queueing.manifests import read_bundle, read_documents
from queueing.model.errors import QueueingError

KUEUE = "kueue.x-k8s.io/v1beta2"
OLD_KUEUE = "kueue.x-k8s.io/v1beta1"
QUEUE_LABEL = "kueue.x-k8s.io/queue-name"
HOSTNAME = "kubernetes.io/hostname"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
SECRET = "whsec_" + "c2VjcmV0" * 4


def manifest(kind, name="one", version=KUEUE, **spec):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec}


def group(flavors=("spot",), resources=("cpu",), **quota):
    quotas = [{"name": resource, "nominalQuota": 4, **quota} for resource in resources]
    return {"coveredResources": list(resources), "flavors": [{"name": name, "resources": quotas} for name in flavors]}


def cluster_queue(version=KUEUE, **spec):
    return manifest(
        "ClusterQueue", "research", version, **{"namespaceSelector": {}, "resourceGroups": [group()], **spec}
    )


def configuration(version="v1beta2", **fields):
    return {"apiVersion": f"config.kueue.x-k8s.io/{version}", "kind": "Configuration", **fields}


def node(name="one", labels=None, status=None, **spec):
    status = {"allocatable": {"cpu": 8}} if status is None else status
    return manifest("Node", name, "v1", **spec) | {"metadata": {"name": name, "labels": labels}, "status": status}


def topology(*levels, name="one", version=KUEUE):
    return manifest("Topology", name, version, levels=[{"nodeLabel": level} for level in levels])


def term(key=HOSTNAME, **labels):
    return {"labelSelector": {"matchLabels": labels}, "topologyKey": key}


def avoiding(*terms):
    return {"podAntiAffinity": {REQUIRED: list(terms)}}


def container(limits=None, sidecar=False, **requests):
    resources = {"requests": requests, "limits": limits}
    return {"name": "c", "image": "busybox", "resources": resources, "restartPolicy": "Always" if sidecar else None}


def template(**pod):
    return {"spec": {"containers": [container(cpu=1)], **pod}}


def workload(pod=None, version=KUEUE, **spec):
    fields = {"queueName": "team", "podSets": [{"template": template(**pod or {})}], **spec}
    return manifest("Workload", "train", version, **fields)


def job(labels=None, annotations=None, pod=None, **spec):
    metadata = {"name": "train", "labels": {QUEUE_LABEL: "team", **(labels or {})}, "annotations": annotations}
    spec = {"template": template(**pod or {}), **spec}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": spec}


def short(**fields):
    return {"queue": "team", "requests": {"cpu": 1}, **fields}


def bundle(*objects):
    return read_bundle(read_documents(json.dumps(objects).encode()))


def body(value):
    """The stored form, which must read back as itself."""
    (stored,) = bundle(value).manifests
    assert bundle(stored.body).manifests == [stored]
    return stored.body


def refusal(read, *arguments):
    with pytest.raises(QueueingError) as caught:
        read(*arguments)
    return caught.value
