"""The queues in which agents run the suite's commands. No edit changes them."""

from bench.manifests import manifest
from bench.wire import Json

NAMESPACE = "commands"
LAB, HOOKED, CLOUD = "lab", "hooked", "cloud"
"""The queues. The first two share the agents, and the last gets its machines from the provisioner."""
MACHINES = "machines"
"""The provisioner's check."""
AGENTS, GPUS_A_NODE, GPU = ("agent-1", "agent-2"), 4, "nvidia.com/gpu"

_RACES = {"concurrentAdmissionPolicy": {"migration": {"mode": "HoldFirstAdmission"}}}


def manifests(webhook_url: str, secret: str) -> list[Json]:
    webhook = {"url": webhook_url, "secret": secret, "timeoutSeconds": 5}
    return [
        manifest("AdmissionCheck", "webhook", {"controllerName": "queueing/webhook", "webhook": webhook}),
        manifest("AdmissionCheck", MACHINES, {"controllerName": "queueing/provisioner"}),
        *(manifest("ResourceFlavor", each, {"nodeLabels": {"pool": LAB}}) for each in (LAB, "hook-a", "hook-b")),
        *(manifest("ResourceFlavor", each, {}) for each in ("slow-boot", "fast-boot")),
        *_queue(LAB, [LAB], {"preemption": {"withinClusterQueue": "LowerPriority"}}),
        *_queue(HOOKED, ["hook-a", "hook-b"], _RACES | _checked_by("webhook")),
        *_queue(CLOUD, ["slow-boot", "fast-boot"], _RACES | _checked_by(MACHINES)),
    ]


def _checked_by(check: str) -> Json:
    return {"admissionChecksStrategy": {"admissionChecks": [{"name": check}]}}


def _queue(name: str, flavors: list[str], spec: Json) -> list[Json]:
    """Each queue alone may use every GPU, so only placement keeps two queues' pods apart."""
    quotas = [{"name": "cpu", "nominalQuota": 64}, {"name": GPU, "nominalQuota": len(AGENTS) * GPUS_A_NODE}]
    group = {"coveredResources": ["cpu", GPU], "flavors": [{"name": each, "resources": quotas} for each in flavors]}
    return [
        manifest("ClusterQueue", name, {"namespaceSelector": {}, "resourceGroups": [group], **spec}),
        manifest("LocalQueue", name, {"clusterQueue": name}, NAMESPACE),
    ]
