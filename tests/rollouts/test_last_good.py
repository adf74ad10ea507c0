"""A node without an instance gets the last good version, while the newest is on trial or has failed."""

import pytest

from queueing.model.states import Outcome
from tests.rollouts.systems import Cluster, agent, machines
from tests.support.node_builders import node

NODES = ["a", "b", "c", "d"]


@pytest.fixture
def cluster():
    return Cluster(NODES).roll_out(agent("v1"))


@pytest.mark.parametrize("percent", [0, 25])
def test_a_node_that_joins_after_a_failure(cluster, percent):
    cluster.apply(agent("v2", canaryPercent=percent))
    cluster.wait(600)
    cluster.apply(machines("late"))
    assert (cluster.running(), cluster.status["state"]) == ({"v2": ["a"], "v1": [*NODES[1:], "late"]}, "Failed")
    cluster.roll_out(agent("v3"))
    assert cluster.running() == {"v3": [*NODES, "late"]}


def test_a_node_that_joins_after_the_canary_has_exited(cluster):
    cluster.apply(agent("v2", canaryPercent=25))
    cluster.finish(cluster.on("a").name, attempt=1, outcome=Outcome.FAILED)
    cluster.apply(machines("late"))
    cluster.wait(600)
    cluster.apply(machines("later"))
    assert (cluster.running()["v1"], cluster.status["state"]) == ([*NODES[1:], "late", "later"], "Failed")


def test_it_does_so_in_the_service(site, service):
    site.roll_out(agent("v1"))
    site.apply(agent("v2", canaryPercent=10))
    service.sql("UPDATE rollouts SET rollout = rollout::jsonb || jsonb_build_object('deadline_at', now())")
    site.fire_timer()
    service.settle()
    site.apply(*machines("late"))
    assert (site.running(), site.shows("state")) == ({"a": "v2", "b": "v1", "c": "v1", "late": "v1"}, ("Failed",))
    assert site.on("late")["labels"]["queueing/version"] == "1"


def test_a_node_that_joins_while_the_rollout_awaits_promotion(cluster):
    cluster.apply(agent("v2", canaryPercent=25))
    cluster.start("a")
    cluster.apply(machines("late"))
    assert (cluster.running()["v1"], cluster.status["state"]) == ([*NODES[1:], "late"], "AwaitingPromotion")
    cluster.promote()
    while cluster.start_all():
        pass
    assert (cluster.running(), cluster.status["state"]) == ({"v2": [*NODES, "late"]}, "Succeeded")


def test_a_node_that_joins_after_promotion_gets_the_new_version(cluster):
    cluster.apply(agent("v2"))
    cluster.apply(machines("late"))
    assert cluster.running()["v2"] == ["a", "late"]


@pytest.mark.parametrize("name", ["a", "c"])
def test_a_node_that_comes_back_after_a_failure_even_if_it_had_the_canary(cluster, name):
    cluster.apply(agent("v2", canaryPercent=25))
    cluster.wait(600)
    cluster.apply(machines(name, ready=False))
    cluster.wait(60)
    assert name not in cluster.running()["v1"]
    cluster.apply(machines(name))
    assert name in cluster.running()["v1"]


def test_the_last_good_version_is_not_the_one_that_failed_before(cluster):
    for image in ("v2", "v3"):
        cluster.apply(agent(image, canaryPercent=25))
        cluster.wait(600)
    cluster.apply(machines("late"))
    assert "late" in cluster.running()["v1"]


def test_without_a_stable_version_it_is_the_one_that_was_healthy():
    cluster = Cluster(NODES, agent("v1"))
    cluster.start("b")
    cluster.apply(agent("v2", canaryPercent=25), machines("late"))
    assert (cluster.running()["v1"], cluster.status["stableVersion"]) == ([*NODES[1:], "late"], None)


def test_a_node_that_only_the_new_version_selects_waits_for_promotion():
    cluster = Cluster(NODES).roll_out(agent("v1", pods={"nodeSelector": {"rack": "r1"}}))
    cluster.apply(agent("v2", canaryPercent=25), node("late", 4, "r2"))
    cluster.start("a")
    assert cluster.running() == {"v2": ["a"], "v1": NODES[1:]}
    cluster.promote()
    assert "late" in cluster.running()["v2"]


def test_a_node_that_the_new_version_leaves_out_gets_nothing(cluster):
    cluster.apply(agent("v2", pods={"nodeSelector": {"rack": "r1"}}, canaryPercent=25), node("late", 4, "r2"))
    cluster.wait(600)
    assert cluster.running() == {"v2": ["a"], "v1": NODES[1:]}


def test_a_node_that_is_too_small_for_the_new_version(cluster):
    cluster.apply(agent("v2", 3), machines("late", cpu=2))
    assert "late" in cluster.running()["v1"]
