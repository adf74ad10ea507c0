"""One test's namespace, in the service and in the clusters. The test does what a kubelet would."""

import json

from bench.kubernetes.control_plane import MANIFESTS, job
from queueing.client import Client, NotFound
from tests.support.queues import PREEMPTS, cluster_queue, local_queue, manifest
from tests.support.waiting import wait_until

SPOT = {"key": "spot", "operator": "Exists", "effect": "NoSchedule"}
MERGE = {"Content-Type": "application/merge-patch+json"}


class Namespace:
    """A namespace of one cluster."""

    def __init__(self, cluster, name):
        self.cluster, self.name, self.http = cluster, name, cluster.http
        self.jobs_path, self._pods = f"/apis/batch/v1/namespaces/{name}/jobs", f"/api/v1/namespaces/{name}/pods"
        self.http.post("/api/v1/namespaces", json={"metadata": {"name": name}}).raise_for_status()

    def kubectl(self, *arguments, input=None):
        return self.cluster.kubectl("-n", self.name, *arguments, input=input)

    def allow_dispatch(self):
        self.kubectl("apply", "-f", str(MANIFESTS / "dispatch.yaml"))

    def create(self, body):
        return self.http.post(self.jobs_path, json=body).raise_for_status().json()

    def job(self, name):
        answer = self.http.get(f"{self.jobs_path}/{name}")
        return None if answer.status_code == 404 else answer.raise_for_status().json()

    def jobs(self):
        return self.http.get(self.jobs_path).raise_for_status().json()["items"]

    def patch(self, name, body):
        return self.http.patch(f"{self.jobs_path}/{name}", content=json.dumps(body), headers=MERGE)

    def says(self, name):
        return self.job(name)["metadata"].get("annotations", {}).get("queueing/status", "")

    def live_pods(self, name=None):
        query = {"fieldSelector": "status.phase!=Succeeded,status.phase!=Failed"}
        query |= {"labelSelector": f"job-name={name}"} if name else {}
        return self.http.get(self._pods, params=query).raise_for_status().json()["items"]

    def all_pods(self):
        return self.http.get(self._pods).raise_for_status().json()["items"]

    def run_pods(self, name, count=1):
        """Binds them to a node, so that they outlast their deletion until `remove_pods`."""
        pods = wait_until(lambda: len(found := self.live_pods(name)) == count and found, message=f"the pods of {name}")
        for pod in pods:
            binding = {"metadata": {"name": pod["metadata"]["name"]}, "target": {"kind": "Node", "name": "some-node"}}
            self.http.post(f"{self._path(pod)}/binding", json=binding).raise_for_status()
            self.set_status(pod, phase="Running", conditions=[{"type": "Ready", "status": "True"}])
        return pods

    def set_status(self, pod, **status):
        body = json.dumps({"status": status})
        self.http.patch(f"{self._path(pod)}/status", content=body, headers=MERGE).raise_for_status()

    def end_pods(self, pods, phase="Succeeded"):
        for pod in pods:
            self.set_status(pod, phase=phase)

    def wait_until_terminating(self, name):
        wait_until(lambda: all("deletionTimestamp" in each["metadata"] for each in self.live_pods(name)))

    def remove_pods(self, pods):
        for pod in pods:
            self.http.delete(self._path(pod), params={"gracePeriodSeconds": 0}).raise_for_status()

    def _path(self, pod):
        return f"{self._pods}/{pod['metadata']['name']}"


class Team:
    """Its namespace is `name` in the service and in `east`, and has another name in `west`. Its queue is `team`."""

    def __init__(self, stack, clusters, tokens, name):
        self.name, self.stack, self.tokens = name, stack, tokens
        self.east, self.west = Namespace(clusters["east"], name), Namespace(clusters["west"], f"{name}-west")
        self.admin = Client(stack.url, stack.token)
        self.client = Client(stack.url, self.admin.create_token(name, "submitter", namespaces=[name]).token)
        self.bridges = []

    def close(self):
        for each in self.bridges:
            each.kill()
            print(f"--- {each.log}\n{each.log.read_text()[-3000:]}")
        self.admin.close()
        self.client.close()
        assert not [each.log for each in self.bridges if "Traceback" in each.log.read_text()]

    def apply(self, *manifests):
        self.admin.apply([("manifests", json.dumps(manifests).encode())])

    def open(self, mode=None, **quotas):
        spec = {each: {"nodeLabels": {"pool": each}, "tolerations": [SPOT]} for each in ("east", "west")}
        self.apply(
            *(manifest("ResourceFlavor", name, spec=each) for name, each in spec.items()),
            manifest("WorkloadPriorityClass", "high", value=10),
            cluster_queue(self.name, quotas, mode=mode, **PREEMPTS),
            local_queue("team", self.name, self.name),
        )
        return self

    def bridge(self, where="east", *flags, wait=True):
        namespace = getattr(self, where)
        flags = (f"--flavor={where}", f"--namespace={self.name}={namespace.name}", *flags)
        name = f"bridge-{self.name}-{len(self.bridges)}"
        self.bridges.append(bridge := namespace.cluster.bridge(self.stack.url, self.tokens[where], *flags, name=name))
        bridge.start() if wait else bridge.launch()
        return bridge

    def workload(self, name):
        """Takes a dispatched workload's name, or a gated object."""
        if isinstance(name, dict):
            name = f"{name['kind'].lower()}-{name['metadata']['name']}-{name['metadata']['uid'][:8]}"
        try:
            return self.client.get_workload(name)
        except NotFound:
            return None

    def wait_for(self, name, **fields):
        def found():
            workload = self.workload(name)
            return workload if workload and fields.items() <= workload.items() else None

        return wait_until(found, message=f"a workload with {fields}")


def labelled(name, *, urgent=False, **spec):
    body = job(name, "team", **spec)
    body["metadata"]["labels"] |= {"kueue.x-k8s.io/priority-class": "high"} if urgent else {}
    return body


def for_dispatch(name, **options):
    body = labelled(name, **options)
    body["metadata"]["annotations"] = {"queueing/run": "kubernetes"}
    return body
