"""Who may report and read measurements, and what is refused."""

from contextlib import closing

import pytest
from pytest import approx

from queueing import schemas
from queueing.client import Client, Forbidden
from tests.api.test_agents import Node
from tests.measuring.history import GIB, figures
from tests.support.agents import Lab
from tests.support.measured import measure
from tests.support.tenant import answer, problem


@pytest.fixture(scope="module")
def teams(stack, tmp_path_factory):
    folder = tmp_path_factory.mktemp("teams")
    with closing(Lab(stack, folder).open()) as own, closing(Lab(stack, folder).open()) as other:
        nodes = [measure(each) for each in (own, other)]
        yield own, other, nodes[0]


def test_a_tenant_sees_only_its_own(teams):
    own, other, _ = teams

    with Client(own.stack.url, own.token(f"{own.name}-eye", "viewer", namespaces=[own.name])) as client:
        (team,) = client.measured_usage().groups
        assert (team.namespace, team.gpu.asked_hours, team.unknown_gpu_hours) == (own.name, 30, 10)
        assert [(each.owner, each.cpu.used_hours) for each in client.measured_usage(by="owner").groups] == [
            ("ada", 5),
            ("eve", approx(0.0001)),
        ]
        assert client.measured_usage(cluster_queue=other.name).groups == []
        assert [each.namespace for each in client.measured_usage(by="workload").groups] == [own.name] * 2
        idle = client.idle_gpus()
        assert ([each.namespace for each in idle.workloads], idle.unknown_gpus) == ([own.name], 1)
        assert client.measurements("notebook").pods[0].peak_memory_bytes == 2 * GIB
        with pytest.raises(Forbidden):
            client.measurements("notebook", namespace=other.name)


def test_workloads_are_filtered_sorted_and_cut_off(teams):
    own = teams[0]

    def names(**query):
        response = own.http.get("/v1/usage/measured", params={"namespace": own.name, "by": "workload", **query})
        found = answer(response, schemas.MeasuredUsage)
        return [each["name"] for each in found["items"]], found["hasMore"]

    assert names(sort="memory") == names(until="9999-12-31T23:00", since="2020-01-01") == (["notebook", "blink"], False)
    assert (names(limit=1), names(owner="eve")) == ((["notebook"], True), (["blink"], False))
    assert names(until="2020-01-01") == ([], False)


def test_an_agent_speaks_only_for_its_own_pods(teams):
    own, _, node = teams
    claim = {"id": node.pods()[0]["id"]} | figures(99, 4)
    stranger = Node(own, "b", own.token(f"{own.name}-b", "agent")).register()

    answer(stranger.call("POST", "/measurements", items=[claim]), schemas.MeasurementsTaken)
    stranger.name = node.name
    problem(stranger.call("POST", "/measurements", items=[claim]), 403, "its own node")

    assert own.http.get(f"{own.path('notebook')}/measurements").json()["pods"][0]["seconds"] == 36000


@pytest.mark.parametrize(
    ("change", "word"),
    [({"cpuSeconds": -1}, "cpuSeconds"), ({"seconds": 1e300}, "seconds"), ({"gpus": [{"index": 0}] * 1025}, "gpus")],
)
def test_impossible_figures_are_refused(teams, change, word):
    problem(teams[2].call("POST", "/measurements", items=[{"id": "x"} | figures(1, 1) | change]), 422, word)


@pytest.mark.parametrize(
    ("url", "field"),
    [
        ("measured?by=label%3Dteam", "by"),
        ("measured?sort=disk", "sort"),
        ("measured?limit=1001", "limit"),
        ("measured?since=soon", "since"),
        ("idle-gpus?idleSeconds=nan", "idleSeconds"),
        ("idle-gpus?owner=%00", "owner"),
    ],
)
def test_a_bad_parameter_is_named(stack, url, field):
    assert problem(stack.http.get(f"/v1/usage/{url}"), 422)["field"] == field
