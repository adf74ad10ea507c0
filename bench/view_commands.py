"""Adds the work of agents to the database of the views' benchmark: many small finished arrays, and two large ones.

The service layer runs one small array, whose rows are then copied over thirty days. Half of the first large one has
ended, and the rest fills the nodes. Each element of the second depends on one of the first.
"""

from collections import defaultdict
from functools import partial

import psycopg

from bench.manifests import manifest, queue
from bench.view_data import CREATE_COPIES, PERIOD, STRETCHED, copy_workloads, run_pending_passes
from queueing.manifests import read_bundle, read_documents, read_model, read_submission
from queueing.manifests.agent_nodes import Registration
from queueing.manifests.measurements import Measurement, PodMeasurement
from queueing.model.access import ADMIN
from queueing.model.lifecycle import commands
from queueing.model.lifecycle.pod_reports import PodReport
from queueing.model.pods import GPU, Ending, PodEnd
from queueing.model.states import Outcome
from queueing.service.agents import measurements, registration, reports
from queueing.service.config import apply
from queueing.service.context import Service
from queueing.service.pipelines import submitting
from queueing.service.workloads import changes, submissions
from queueing.store.transaction import as_json
from queueing.store.workloads import feed

LAB = "lab"
_AGENT = "bench"
_PODS_A_NODE, _SMALL_ARRAY, _BATCH = 8, 20, 1000
_TOTALS = {"seconds": 900, "cpuSeconds": 450, "gpus": [{"index": 0, "seconds": 900, "idleSeconds": 900}]}


def fill(service: Service, owner: psycopg.Connection, finished: int, elements: int, agents: int) -> None:
    _configure(service, agents)
    _submit(service, "sweep", _SMALL_ARRAY)
    while pods := _placed_pods(owner):
        _finish(service, pods)
    _catch_up(service)
    _copy_small_array(owner, finished // _SMALL_ARRAY)
    _submit(service, "search", elements, after=[{"name": "sweep"}])
    _cancel(service, "search", range(elements // 2, elements))
    _submit(service, "score", elements, after=[{"name": "search", "elementwise": True, "outcome": "Any"}])
    _start(service, _placed_pods(owner))
    _catch_up(service)
    owner.execute("VACUUM ANALYZE")


def _configure(service: Service, agents: int) -> None:
    queues = queue(LAB, [LAB], {"nominalQuota": 10**6})
    (group,) = queues[0]["spec"]["resourceGroups"]
    group["coveredResources"].append(GPU)
    group["flavors"][0]["resources"].append({"name": GPU, "nominalQuota": 10**6})
    apply.apply(service, read_bundle(read_documents(as_json([manifest("ResourceFlavor", LAB, {}), *queues]).encode())))
    fields = {"agent": _AGENT, "namespaces": [LAB], "allocatable": {"cpu": _PODS_A_NODE, GPU: _PODS_A_NODE}}
    for number in range(max(1, agents)):
        registration.register(service, f"node-{number}", read_model(Registration, fields, "the agent"), ADMIN)


def _submit(service: Service, name: str, elements: int, **fields: object) -> None:
    document = {"namespace": LAB, "name": name, "queue": "main", "command": ["train"], "requests": {"cpu": 1, GPU: 1}}
    array = {"indexes": f"0-{max(1, elements) - 1}"}
    submitting.submit(service, [submissions.named(read_submission({**document, **fields, "array": array}))])
    run_pending_passes(service)


def _cancel(service: Service, array: str, indexes: range) -> None:
    cancel = partial(commands.finish, outcome=Outcome.CANCELLED)
    for first in range(0, len(indexes), _BATCH):
        batch = indexes[first : first + _BATCH]
        changes.change(service, [changes.Change(LAB, f"{array}-{index}", cancel) for index in batch])
    run_pending_passes(service)


def _placed_pods(owner: psycopg.Connection) -> dict[str, list[reports.Report]]:
    """Returns, by node, a report for each pod which says that it has started."""
    pods = defaultdict(list)
    for node, name, uid in owner.execute("SELECT node, name, uid FROM placements JOIN workloads ON id = workload_id"):
        pods[node].append(reports.Report(LAB, name, str(uid), PodReport(1, 0, started=True), 0, None))
    return pods


def _start(service: Service, pods: dict[str, list[reports.Report]]) -> None:
    for node, own in pods.items():
        reports.take(service, node, _AGENT, own, ADMIN)
        totals = [read_model(PodMeasurement, _TOTALS | {"id": each.id}, "the pod") for each in own]
        measurements.take(service, node, _AGENT, totals, ADMIN)


def _finish(service: Service, pods: dict[str, list[reports.Report]]) -> None:
    end = PodReport(1, 0, started=True, end=PodEnd(Ending.EXITED, 0))
    totals = read_model(Measurement, _TOTALS, "the pod")
    for node, own in pods.items():
        reports.take(service, node, _AGENT, [each._replace(pod=end, measured=totals) for each in own], ADMIN)
    run_pending_passes(service)


def _catch_up(service: Service) -> None:
    while measurements.sum_changes(service):
        pass
    service.database.statement(feed.publish)


def _copy_small_array(owner: psycopg.Connection, arrays: int) -> None:
    owner.execute(CREATE_COPIES)
    owner.execute(
        """
        INSERT INTO copies SELECT id, uid, name, copy, copy * %s FROM generate_series(1, %s::int - 1) copy, (
            SELECT id, uid, name FROM workloads WHERE namespace = %s UNION ALL SELECT id, NULL, name FROM arrays
        ) played
        """,
        ((PERIOD - STRETCHED) / max(1, arrays), arrays, LAB),
    )
    owner.execute("ANALYZE copies")
    copy_workloads(owner)
