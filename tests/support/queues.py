"""Small manifests for tests of the store and the API. Quotas are in cpu."""

KUEUE = "kueue.x-k8s.io/v1beta2"
PREEMPTS = {"preemption": {"withinClusterQueue": "LowerPriority"}}


def manifest(kind, name, namespace=None, **fields):
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": KUEUE, "kind": kind, "metadata": metadata, **fields}


def configuration(**fields):
    return {"apiVersion": f"config.{KUEUE}", "kind": "Configuration", **fields}


def cluster_queue(name, quotas, *, mode=None, checks=(), **spec):
    """`quotas` are by flavor, best first. `mode` turns concurrent admission on."""
    flavors = [{"name": each, "resources": [{"name": "cpu", "nominalQuota": cpu}]} for each, cpu in quotas.items()]
    spec = {"namespaceSelector": {}, "resourceGroups": [{"coveredResources": ["cpu"], "flavors": flavors}], **spec}
    if mode:
        spec["concurrentAdmissionPolicy"] = {"migration": {"mode": mode}}
    if checks:
        spec["admissionChecksStrategy"] = {"admissionChecks": [{"name": check} for check in checks]}
    return manifest("ClusterQueue", name, spec=spec)


def local_queue(name, leads_to, namespace="default", **spec):
    return manifest("LocalQueue", name, namespace, spec={"clusterQueue": leads_to, **spec})


def whole_queue(name, quotas, *, namespace="default", checks=(), **spec):
    """A ClusterQueue with its flavors and checks, and a LocalQueue of the same name."""
    return [
        *(manifest("ResourceFlavor", flavor) for flavor in quotas),
        *(manifest("AdmissionCheck", check, spec={"controllerName": "example.com/checker"}) for check in checks),
        cluster_queue(name, quotas, checks=checks, **spec),
        local_queue(name, name, namespace),
    ]
