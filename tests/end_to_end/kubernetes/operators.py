"""Minimal definitions of the other kinds, and what each kind's operator does, for a test to do in its place."""

import json
from copy import deepcopy
from dataclasses import dataclass, field

from tests.end_to_end.kubernetes.team import MERGE, labelled
from tests.support.waiting import wait_until

OWN_TOLERATION = {"key": "own", "operator": "Exists"}
TRAINER = "trainer.kubeflow.org/v1alpha1"
ANYTHING = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}


def template(cpu="1"):
    pod = labelled("any", cpu=cpu)["spec"]["template"]
    pod["spec"] |= {"nodeSelector": {"disk": "ssd"}, "tolerations": [OWN_TOLERATION]}
    return pod


def runtime_spec(cpu="1"):
    jobs = [{"name": name, "template": {"spec": {"template": template(cpu)}}} for name in ("initializer", "node")]
    return {"template": {"spec": {"replicatedJobs": jobs}}}


def conditions(**statuses):
    return {"conditions": [{"type": type, "status": str(status)} for type, status in statuses.items()]}


def templates_in(value):
    if isinstance(value, dict) and "containers" in value.get("spec", ()):
        return [value]
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return [found for each in inner for found in templates_in(each)]


def patched_runtime(spec):
    """A patch replaces the tolerations, and adds to the node selector."""
    pods = {each["name"]: template() for each in runtime_spec()["template"]["spec"]["replicatedJobs"]}
    for patch in spec["runtimePatches"]:
        for job in patch["trainingRuntimeSpec"]["template"]["spec"]["replicatedJobs"]:
            pod, given = pods[job["name"]], job["template"]["spec"]["template"]
            selector = pod["spec"]["nodeSelector"] | given["spec"].get("nodeSelector", {})
            pod |= given | {"spec": pod["spec"] | given["spec"] | {"nodeSelector": selector}}
    return list(pods.values())


def unwrapped(spec):
    pods = []
    for each in spec["components"]:
        for pod, info in zip(templates_in(each["template"]), each.get("podSetInfos", ()), strict=True):
            assert pod == template(), "its webhook lets no component change"
            pod["spec"]["nodeSelector"] |= info["nodeSelector"]
            pod["spec"]["tolerations"] += info["tolerations"]
            pods.append(pod | {"metadata": {"labels": info["labels"]}})
    return pods


@dataclass
class Operator:
    """`spec` asks for two pods. The statuses are those that the operator writes."""

    api_version: str
    spec: dict
    succeeded: dict
    suspended: dict = field(default_factory=lambda: conditions(Suspended=True))
    running: dict = field(default_factory=lambda: conditions(Suspended=False))
    pods: object = templates_in


def kubeflow(version, specs, *roles):
    spec = {specs: {role: {"replicas": 2 // len(roles), "template": template()} for role in roles}}
    return Operator(
        f"kubeflow.org/{version}",
        spec,
        conditions(Succeeded=True),
        pods=lambda spec: templates_in(spec) * (2 // len(roles)),
    )


JOB_SET = runtime_spec()["template"]["spec"]
RAY = {
    "headGroupSpec": {"template": template()},
    "workerGroupSpecs": [{"groupName": "workers", "replicas": 1, "template": template()}],
}
OWN_PATCH = {"name": "node", "template": {"spec": {"template": {"spec": {"nodeSelector": {"disk": "ssd"}}}}}}
OPERATORS = {
    "JobSet": Operator("jobset.x-k8s.io/v1alpha2", JOB_SET, conditions(Completed=True)),
    "RayJob": Operator(
        "ray.io/v1",
        {"rayClusterSpec": RAY, "shutdownAfterJobFinishes": True, "submissionMode": "HTTPMode"},
        {"jobDeploymentStatus": "Complete", "jobStatus": "SUCCEEDED"},
        {"jobDeploymentStatus": "Suspended"},
        {"jobDeploymentStatus": "Running"},
    ),
    "RayCluster": Operator(
        "ray.io/v1",
        RAY,
        None,
        {"state": "suspended"} | conditions(RayClusterSuspended=True),
        conditions(RayClusterSuspended=False),  # Its `state` stays, since its pods may never be ready.
    ),
    "PyTorchJob": kubeflow("v1", "pytorchReplicaSpecs", "Master", "Worker"),
    "TFJob": kubeflow("v1", "tfReplicaSpecs", "PS", "Worker"),
    "XGBoostJob": kubeflow("v1", "xgbReplicaSpecs", "Master", "Worker"),
    "PaddleJob": kubeflow("v1", "paddleReplicaSpecs", "Master", "Worker"),
    "JAXJob": kubeflow("v1", "jaxReplicaSpecs", "Worker"),
    "MXJob": kubeflow("v1", "mxReplicaSpecs", "Scheduler", "Worker"),
    "MPIJob": kubeflow("v2beta1", "mpiReplicaSpecs", "Launcher", "Worker"),
    "TrainJob": Operator(
        TRAINER,
        {
            "runtimeRef": {"kind": "TrainingRuntime", "name": "own"},
            "runtimePatches": [
                {"manager": "me", "trainingRuntimeSpec": {"template": {"spec": {"replicatedJobs": [OWN_PATCH]}}}}
            ],
        },
        conditions(Complete=True),
        conditions(Suspended=True) | {"jobsStatus": [{"name": "node", "suspended": 1}]},
        conditions(Suspended=False) | {"jobsStatus": [{"name": "node", "active": 1, "ready": 1}]},
        patched_runtime,
    ),
    "AppWrapper": Operator(
        "workload.codeflare.dev/v1beta2",
        {"components": [{"template": {"kind": "ConfigMap"}}, {"template": {"kind": "JobSet", "spec": JOB_SET}}]},
        {"phase": "Succeeded"},
        {"phase": "Suspended"} | conditions(PodsReady=False),
        {"phase": "Running"} | conditions(PodsReady=True),
        unwrapped,
    ),
}


def definition(api_version, kind, schema=ANYTHING):
    group, version = api_version.split("/")
    served = {"name": version, "served": True, "storage": True, "subresources": {"status": {}}}
    names = {"kind": kind, "plural": f"{kind.lower()}s"}
    scope = "Cluster" if kind.startswith("Cluster") else "Namespaced"
    versions = [served | {"schema": {"openAPIV3Schema": schema}}]
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{names['plural']}.{group}"},
        "spec": {"group": group, "scope": scope, "names": names, "versions": versions},
    }


def define(cluster, *definitions):
    runtimes = [definition(TRAINER, each) for each in ("TrainingRuntime", "ClusterTrainingRuntime")]
    cluster.kubectl("apply", "-f", "-", input={"apiVersion": "v1", "kind": "List", "items": [*definitions, *runtimes]})
    cluster.kubectl("wait", "--for=condition=Established", "crd", "--all")


class Work:
    """A labelled object in a cluster."""

    def __init__(self, namespace, kind, name="it", **spec):
        self._namespace, self.operator, self._http = namespace, OPERATORS[kind], namespace.http
        api_version, spec = self.operator.api_version, deepcopy(self.operator.spec) | spec
        body = labelled(name) | {"apiVersion": api_version, "kind": kind, "spec": spec}
        every = f"/apis/{api_version}/namespaces/{namespace.name}/{kind.lower()}s"
        # The policies need a moment to learn of a new kind.
        wait_until(lambda: self._http.post(f"{every}?dryRun=All", json=body).is_success)
        self.created, self.path = self._http.post(every, json=body).raise_for_status().json(), f"{every}/{name}"

    def get(self):
        return self._http.get(self.path).raise_for_status().json()

    def is_suspended(self):
        spec = self.get()["spec"]
        return spec.get("runPolicy", spec).get("suspend", False)

    def says(self):
        return self.get()["metadata"].get("annotations", {}).get("queueing/status", "")

    def patch(self, body, **headers):
        return self._http.patch(self.path, content=json.dumps(body), headers=MERGE | headers)

    def report(self, status):
        body = json.dumps({"status": status})
        self._http.patch(f"{self.path}/status", content=body, headers=MERGE).raise_for_status()

    def run(self):
        """Waits until it is unsuspended, and returns its running pods."""
        wait_until(lambda: not self.is_suspended())
        name = self.created["metadata"]["name"]
        for pod in (pods := self.operator.pods(self.get()["spec"])):
            metadata = {"generateName": "pod-", "labels": pod["metadata"]["labels"] | {"job-name": name}}
            path = f"/api/v1/namespaces/{self._namespace.name}/pods"
            self._http.post(path, json=pod | {"metadata": metadata}).raise_for_status()
        running = self._namespace.run_pods(name, len(pods))
        self.report(self.operator.running)
        return running
