"""The cycles in which Kueue evicts for ever, with a grace period, so that each turn spans passes and transactions."""

import json

import pytest

from queueing.client import Client
from tests.support.queues import configuration
from tests.support.recordings import scenarios


def apply(client, *manifests):
    client.apply([("queues.json", json.dumps(manifests).encode())])


@pytest.fixture
def client(own_stack):
    with Client(own_stack.url, own_stack.token) as client:
        yield client
        apply(client, configuration())


def release_until_nobody_leaves(client, namespace):
    """Returns how many it released."""
    for released in range(100):
        assert client.settled(namespace=namespace)
        if not (leaving := list(client.list_workloads(namespace=namespace, state="Evicting"))):
            return released
        client.release(leaving[0].name, **leaving[0].fence("me"))
    raise AssertionError("the evictions go on")


@pytest.mark.parametrize("scenario", scenarios("livelocks"), ids=lambda each: each["id"])
def test_a_recorded_livelock_comes_to_rest_and_stays_there(client, scenario):
    apply(client, *scenario["manifests"], scenario["configuration"] or configuration())
    queues = [each["metadata"] for each in scenario["manifests"] if each["kind"] == "LocalQueue"]
    (namespace,) = {each["namespace"] for each in queues}
    for step in scenario["steps"]:
        if "apply" in step:
            apply(client, step["apply"])
        else:
            metadata = step["submit"]["metadata"] | {"annotations": {"queueing/grace-period-seconds": "600"}}
            client.submit(step["submit"] | {"metadata": metadata})
        released = release_until_nobody_leaves(client, namespace)
    assert released > 0
    assert list(client.list_workloads(namespace=namespace, state="Admitted"))

    # Work that can never fit gives each queue another pass, and changes nothing else.
    at_rest = client.cursor()
    for queue in queues:
        client.submit({"namespace": namespace, "queue": queue["name"], "requests": {"cpu": 100_000}})
        assert client.settled(namespace=namespace)
    since = client.events(after=at_rest, namespace=namespace, follow=False)
    assert [each.type for each in since] == ["Submitted"] * len(queues)
