"""Measurements with round figures, reported as agents would."""

from queueing.manifests import read_model
from queueing.manifests.agent_nodes import Registration
from queueing.manifests.measurements import Measurement, PodMeasurement
from queueing.model.access import ADMIN
from queueing.model.lifecycle.pod_reports import PodReport
from queueing.model.pods import GPU, Ending, PodEnd, pod_id
from queueing.service.agents import measurements, reports
from queueing.service.agents.registration import register
from queueing.service.workloads import lookups
from tests.support import quota_builders as build
from tests.support.queues import local_queue

GIB, HOUR = 2**30, 3600
NODE, AGENT = "gpu-1", "k3f9x2"


def figures(hours, cores, gib=None, gpus=()):
    """Each GPU is its utilisation and its idle seconds, or None if it cannot be read."""
    seconds = hours * HOUR
    memory = gib and {
        "memorySeconds": seconds,
        "memoryByteSeconds": gib * GIB * seconds,
        "peakMemoryBytes": 2 * gib * GIB,
    }
    read = [gpu and {"seconds": seconds, "busySeconds": gpu[0] * seconds, "idleSeconds": gpu[1]} for gpu in gpus]
    listed = [{"index": index} | (each or {}) for index, each in enumerate(read)]
    return {"seconds": seconds, "cpuSeconds": cores * seconds, "gpus": listed} | (memory or {})


def open_lab(service):
    queues = build.queue("lab", {"bench": {"cpu": 100, "memory": "1Ti", GPU: 16}})[:-1]
    service.apply([*queues, local_queue("lab", "lab", "vision"), local_queue("lab", "lab", "speech")])
    allocatable = {"cpu": 100, "memory": "1Ti", GPU: 16}
    registration = {"agent": AGENT, "namespaces": ["vision", "speech"], "allocatable": allocatable}
    register(service, NODE, read_model(Registration, registration, "the agent"), ADMIN)


class Job:
    def __init__(self, service, namespace, name, owner="ada", cpu=4, memory="8Gi", gpus=0, **fields):
        requests = {"cpu": cpu, "memory": memory} | ({GPU: gpus} if gpus else {})
        service.submit(name, namespace=namespace, queue="lab", owner=owner, requests=requests, command=["x"], **fields)
        service.settle()
        self._service, (self.view,) = service, lookups.get(service, [(namespace, name)])

    def runs(self, figures, attempt=1, rank=0):
        item = read_model(PodMeasurement, figures | {"id": pod_id(self.view.uid, attempt, rank)}, "the agent")
        measurements.take(self._service, NODE, AGENT, [item], ADMIN)
        return self

    def ends(self, figures, attempt=1, rank=0, code=0):
        pod, view = PodReport(attempt, rank, end=PodEnd(Ending.EXITED, code)), self.view
        measured = read_model(Measurement, figures, "the agent")
        report = reports.Report(view.namespace, view.name, view.uid, pod, 0, None, measured=measured)
        assert reports.take(self._service, NODE, AGENT, [report], ADMIN) == []
        self._service.settle()
        return self


def play(service):
    open_lab(service)
    Job(service, "vision", "notebook", gpus=4).runs(figures(10, 0.5, 1, [(0.5, 0), (0, 7200), (0.1, 900), (0, 30)]))
    train = Job(service, "vision", "train", "bob", gpus=1, count=2)
    for rank in (0, 1):
        train.ends(figures(5, 4, 3, [(0.9, 0)]), rank=rank)
    Job(service, "speech", "split", gpus=2).runs(figures(1, 1, 2, [None, None]))
    Job(service, "speech", "blink", "eve", cpu=2).ends(figures(0.001, 1))
    measurements.sum_changes(service)
