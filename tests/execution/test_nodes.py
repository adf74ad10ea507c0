"""Commands and blocks whose nodes fail."""

import json
import subprocess
from pathlib import Path

import pytest

from queueing.client import Admission, Evicted, Workload
from queueing.client.lease import Lease
from queueing.client.placement import PlacementTracker
from queueing.execution.environment import environment_for
from tests.execution.runners import JOB
from tests.support.racks import RACK, node, racks

ON_NODES = JOB.replace(
    "$QUEUEING_ATTEMPT on $QUEUEING_FLAVOR", "$QUEUEING_ATTEMPT.$QUEUEING_RESTARTS on $QUEUEING_NODES"
)


def admission(nodes, failing=None):
    pod_sets = {"main": {"count": sum(nodes.values()), "flavors": {"cpu": "metal"}, "nodes": nodes}}
    return Admission(attempt=1, podSets=pod_sets, failingNodes=failing or {})


@pytest.fixture
def no_heartbeats(monkeypatch):
    monkeypatch.setattr(Lease, "interval", 3600)


def test_a_command_is_stopped_before_its_pods_move_and_runs_again_on_the_new_nodes(team, client, runners):
    team.apply(*racks(team.name, a1=1, a2=1, a3=1, a4=1))
    mesh = runners.start("mesh", f"--count 2 --require-topology {RACK}", script=ON_NODES).stop_slowly().started("1.0")

    team.apply(node(team.name, "a1", ready=False))
    mesh.notes("told")
    team.settle()
    assert team.story("Replaced") == []
    mesh.let_stop()
    mesh.started("1.1")
    client.delete_object("nodes", f"{team.name}-a2")
    mesh.started("1.2")
    client.delete_object("nodes", f"{team.name}-a3")
    mesh.says("is waiting")
    team.apply(node(team.name, "b1", 2))

    assert mesh.started("2.3").complete() == 0
    assert [line.replace(f"{team.name}-", "") for line in runners.log() if "told" not in line] == [
        "mesh started 1.0 on a1,a2",
        "mesh stopped",
        "mesh started 1.1 on a2,a3",
        "mesh stopped",
        "mesh started 1.2 on a3,a4",
        "mesh stopped",
        "mesh started 2.3 on b1",
    ]


def test_a_block_keeps_its_attempt_by_replacing_a_failed_node(team, client, no_heartbeats):
    team.apply(*racks(team.name, a1=1, a2=1, a3=1))
    a1, a2, a3 = (f"{team.name}-a{number}" for number in (1, 2, 3))

    with client.admitted(team.workload("pair", count=2)) as attempt:
        team.apply(node(team.name, "a1", taints=[{"key": "broken", "effect": "NoExecute"}]))
        assert attempt.wait_for_stop(20)
        assert (attempt.failed_nodes, attempt.admission.nodes) == ({a1: "NodeTainted"}, {a1: 1, a2: 1})
        assert attempt.reason == "NodeTainted" and attempt.seconds_left <= 30
        assert attempt.replace_nodes([a1])
        assert (attempt.should_stop, attempt.admission.nodes) == (False, {a2: 1, a3: 1})

    assert (team.get("pair").outcome, team.get("pair").evictions) == ("Succeeded", 0)


def test_a_block_that_knows_nothing_of_nodes_is_stopped_and_waits_again(team, client, no_heartbeats):
    team.apply(*racks(team.name, a1=1, a2=1))

    with pytest.raises(Evicted), client.admitted(team.workload("a")) as attempt:
        client.delete_object("nodes", f"{team.name}-a1")
        assert attempt.wait_for_stop(20)

    again = team.reaches("a", "Admitted").admission
    assert (again.attempt, again.nodes) == (2, {f"{team.name}-a2": 1})


def test_work_that_stopped_for_a_node_which_has_since_recovered_starts_there_again(team, client):
    team.apply(*racks(team.name, a1=1))

    with client.admitted(team.workload("a")) as attempt:
        team.apply(node(team.name, "a1", ready=False))
        assert attempt.wait_for_stop(20)
        team.apply(node(team.name, "a1"))
        team.event("a", "Updated")
        assert attempt.should_stop and attempt.replace_nodes()
        assert (attempt.should_stop, attempt.admission.nodes) == (False, {f"{team.name}-a1": 1})


@pytest.mark.parametrize(
    ("latest", "sent", "failed"),
    [
        (admission({"b": 2, "c": 1}, {"b": {"reason": "NodeTainted", "stopsAt": None}}), 11, []),
        (admission({"b": 2, "c": 1}, {"b": {"reason": "NodeNotReady", "stopsAt": None}}), 11, ["b"]),
        (admission({"b": 3}), 11, ["c"]),
        (admission({}), 11, []),
        (admission({"a": 1, "b": 2}), 9, []),
    ],
    ids=["a NoSchedule taint", "about to be replaced", "replaced", "given back", "an answer from before the move"],
)
def test_what_counts_as_a_failed_node(latest, sent, failed):
    tracker = PlacementTracker(admission({"a": 1, "b": 2}))
    tracker.adopt(admission({"b": 2, "c": 1}), ["a"], 10)

    tracker.observe(latest, sent, lambda stops_at: 20)

    assert list(tracker.failed) == failed


def test_the_environment_names_the_nodes_and_never_an_outer_runs(monkeypatch):
    workload = Workload(namespace="default", name="a")
    monkeypatch.setenv("QUEUEING_NODES", "outer")
    monkeypatch.setenv("QUEUEING_INDEX", "7")

    with environment_for(workload, admission({"b": 1, "a": 2}), 0) as variables:
        assert (variables["QUEUEING_NODES"], variables["QUEUEING_NODE_PODS"]) == ("a,b", "2,1")
        assert Path(variables["QUEUEING_HOSTFILE"]).read_text() == "a slots=2\nb slots=1\n"
    assert not Path(variables["QUEUEING_HOSTFILE"]).exists()
    with environment_for(workload, admission({}), 0) as variables:
        assert variables.keys().isdisjoint({"QUEUEING_NODES", "QUEUEING_INDEX"})


def test_a_command_on_thousands_of_nodes_still_starts_and_finds_them_all():
    nodes = {f"ip-10-0-{number}.eu-west-1.compute.internal": 1 for number in range(5000)}

    with environment_for(Workload(namespace="default", name="a"), admission(nodes), 0) as variables:
        lines = subprocess.check_output(["sh", "-c", 'wc -l < "$QUEUEING_HOSTFILE"'], env=variables)

    assert int(lines) == 5000 and "QUEUEING_NODES" not in variables
    assert json.loads(variables["QUEUEING_ASSIGNMENT"])["podSets"]["main"]["count"] == 5000
