"""A team whose work has been measured. Its node reports over HTTP as an agent would, so the figures are round."""

from queueing import schemas
from queueing.model.pods import GPU
from tests.api.test_agents import Node, exited
from tests.measuring.history import figures
from tests.support.tenant import answer
from tests.support.waiting import wait_until


def measure(lab):
    """`notebook` leaves two of its four GPUs idle, and one cannot be read. `blink` was too short to be sampled."""
    node = Node(lab, "gpus").register(allocatable={"cpu": 16, "memory": "64Gi", GPU: 4})
    lab.submit("blink", command=["true"], owner="eve", requests={"cpu": 2})
    node.report(node.next_pod(), end=exited(0, measured=figures(0.0001, 1)))
    lab.submit("notebook", command=["jupyter"], owner="ada", requests={"cpu": 4, "memory": "8Gi", GPU: 4})
    used = {"id": node.next_pod()["id"]} | figures(10, 0.5, 1, [(0.5, 0), (0, 7200), (0.1, 900), None])
    answer(node.call("POST", "/measurements", items=[used]), schemas.MeasurementsTaken)
    query = {"namespace": lab.name, "by": "workload"}
    wait_until(lambda: len(lab.http.get("/v1/usage/measured", params=query).json()["items"]) == 2)
    return node
