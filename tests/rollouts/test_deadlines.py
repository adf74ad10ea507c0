"""Rollouts that fail, and going back."""

import pytest

from queueing.model.errors import Conflict
from tests.rollouts.systems import AGENT, Cluster, agent, machines
from tests.support.node_builders import placing_queue
from tests.support.quota_builders import job

NODES = ["a", "b", "c", "d"]


@pytest.fixture
def cluster():
    return Cluster(NODES).roll_out(agent("v1"))


def test_each_instance_that_turns_healthy_moves_the_deadline_and_a_failed_rollout_replaces_no_more(cluster):
    cluster.apply(agent("v2"))
    cluster.wait(599)
    cluster.start("a")
    cluster.wait(599)
    assert cluster.status["state"] == "Progressing"
    cluster.wait(1)
    assert cluster.shows("state", "stableVersion") == ("Failed", 1)

    cluster.start("b")
    assert (cluster.running(), cluster.status["state"]) == ({"v2": ["a", "b"], "v1": ["c", "d"]}, "Failed")
    with pytest.raises(Conflict, match="has failed"):
        cluster.promote()


def test_an_instance_that_keeps_coming_back_is_no_progress(cluster):
    cluster.apply(agent("v2", canaryPercent=50, maxParallel=2, progressDeadlineSeconds=60))
    for _ in range(3):
        cluster.start("a")
        cluster.requeue(cluster.on("a").name)
        cluster.wait(20)
    assert cluster.status["state"] == "Failed"


def test_a_revert_restores_the_manifest_and_needs_no_promotion():
    cluster = Cluster(NODES).roll_out(agent("v1", canaryPercent=50))
    stable, broken = cluster.catalog.manifest(AGENT).body, agent("v2", canaryPercent=50, maxParallel=2, autoRevert=True)
    untouched = cluster.on("d").uid
    cluster.apply(broken)
    cluster.wait(600)
    assert cluster.shows("version", "revertedFrom", "state") == (3, 2, "Progressing")
    assert (cluster.running(), cluster.catalog.manifest(AGENT).body) == ({"v1": ["a", "c", "d"], "v2": ["b"]}, stable)
    cluster.start("a")
    cluster.start("b")
    assert (cluster.running(), cluster.status["state"]) == ({"v1": NODES}, "Succeeded")
    assert cluster.on("d").uid == untouched

    cluster.apply(broken)
    assert cluster.shows("version", "revertedFrom", "canaries") == (4, None, 2)


def test_a_revert_that_fails_too_is_the_end():
    cluster = Cluster(NODES).roll_out(agent("v1", autoRevert=True))
    cluster.apply(agent("v2", autoRevert=True))
    cluster.wait(100_000)
    assert cluster.shows("version", "state") == (3, "Failed")


def test_a_first_version_whose_agents_come_late_fails_and_then_succeeds():
    cluster = Cluster(NODES, agent(autoRevert=True))
    cluster.wait(600)
    assert cluster.shows("version", "state") == (1, "Failed")
    with pytest.raises(Conflict, match="no earlier version"):
        cluster.undo()
    cluster.start_all()
    assert cluster.shows("state", "stableVersion") == ("Succeeded", 1)


@pytest.mark.parametrize("percent", [0, 50])
def test_a_version_that_fits_no_node_stops_nothing_and_fails(cluster, percent):
    cluster.apply(agent("v2", 5, canaryPercent=percent, autoPromote=True))
    cluster.wait(600)
    assert (cluster.running(), cluster.shows("state", "full")) == ({"v1": NODES}, ("Failed", 4))


def test_a_newer_version_cancels_a_rollout_and_first_takes_over_what_that_left_unhealthy(cluster):
    cluster.apply(agent("v2"))
    cluster.start("a")
    cluster.wait(500)
    cluster.apply(agent("v3"))
    cluster.wait(500)
    assert cluster.running() == {"v2": ["a"], "v3": ["b"], "v1": ["c", "d"]}
    assert cluster.shows("version", "state") == (3, "Progressing")


def test_undo_goes_to_the_last_stable_version_and_from_that_to_the_one_before(cluster):
    cluster.roll_out(agent("v2"))
    cluster.apply(agent("v3"))
    cluster.undo()
    with pytest.raises(Conflict, match="already has the spec of version 2"):
        cluster.undo()
    cluster.start_all()
    assert cluster.running() == {"v2": NODES}

    cluster.undo()
    while cluster.start_all():
        pass
    assert (cluster.running(), cluster.shows("version", "state")) == ({"v1": NODES}, (5, "Succeeded"))


def test_the_deadline_starts_with_the_first_look_however_long_the_workers_were_away(cluster):
    with cluster.unattended():
        cluster.apply(agent("v2", autoRevert=True))
        cluster.wait(600)
    assert (cluster.running()["v2"], cluster.shows("version", "state")) == (["a"], (2, "Progressing"))


def test_the_look_that_fails_a_rollout_replaces_nothing(cluster):
    cluster.apply(agent("v2", 5))
    with cluster.unattended():
        cluster.apply(machines("a", cpu=5))
        cluster.wait(600)
    assert (cluster.running(), cluster.status["state"]) == ({"v1": NODES}, "Failed")


@pytest.mark.parametrize("percent", [0, 25])
def test_a_version_that_takes_all_its_nodes_down_has_not_succeeded(cluster, percent):
    cluster.apply(agent("v2", canaryPercent=percent, autoRevert=True))
    for node in NODES:
        assert cluster.running()["v2"] == [node]
        cluster.apply(machines(node, ready=False))
        cluster.wait(30)
    assert cluster.shows("state", "stableVersion") == ("Progressing", 1)
    cluster.wait(600)
    cluster.apply(machines(*NODES))
    assert cluster.running() == {"v1": NODES}


def test_a_rollout_says_so_when_quota_covers_fewer_nodes_than_there_are():
    cluster = Cluster("abc", quota=2)
    cluster.apply(agent())
    cluster.start_all()
    why = "1 waits for quota, since the instances need 3 cpu, and ClusterQueue q can have 2 at most"
    assert cluster.status["message"] == f"Version 1 is rolling out: 2 of 3 instances are healthy; {why}"
    cluster.wait(600)
    assert cluster.status["state"] == "Failed" and cluster.status["message"].endswith(why)
    cluster.apply(placing_queue(quota=3))
    cluster.start_all()
    assert cluster.status["message"] == "Version 1 is rolled out: 3 of 3 instances are healthy"


def test_quota_that_can_be_borrowed_is_no_shortage_even_while_others_hold_it():
    cluster = Cluster("abc", placing_queue("lender", 2, "all"), quota=1, cohort="all")
    cluster.submit(job("other", 2, "lender"))
    cluster.apply(agent())
    assert cluster.status["message"].endswith("; 2 wait in line for a node that has room")
