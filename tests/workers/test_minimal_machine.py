"""A worker needs nothing of its machine beyond the package's own dependencies."""

from queueing.client import Client
from tests.support.commands import ROOT


def test_a_worker_admits_on_a_machine_without_time_zones(new_stack):
    stack = new_stack(forked=False, environment={"PYTHONTZPATH": ""})

    with Client(stack.url, stack.token) as client:
        client.apply([("quickstart.yaml", (ROOT / "examples/quickstart.yaml").read_bytes())])
        client.submit({"name": "a", "queue": "team", "requests": {"cpu": 1}})

        assert client.get_workload("a", wait_for="Admitted")["state"] == "Admitted"
