"""Version 1 runs on ten nodes, and the update is destructive."""

import pytest

from queueing.model.errors import Conflict
from queueing.model.states import Outcome
from tests.rollouts.systems import TEN, Cluster, agent, machines
from tests.support.node_builders import placing_queue


@pytest.fixture
def cluster():
    return Cluster().roll_out(agent("v1"))


def test_canaries_are_capped_by_max_parallel_and_all_must_be_healthy_for_promotion(cluster):
    cluster.apply(agent("v2", canaryPercent=30, maxParallel=2))
    assert cluster.running() == {"v2": TEN[:2], "v1": TEN[2:]}

    cluster.start("n0")
    with pytest.raises(Conflict, match="1 of 2 canaries"):
        cluster.promote()
    cluster.start("n1")
    assert cluster.shows("state", "deadlineAt", "healthyCanaries") == ("AwaitingPromotion", None, 2)
    cluster.wait(3600)
    assert cluster.running() == {"v2": TEN[:2], "v1": TEN[2:]}

    cluster.promote()
    assert cluster.running() == {"v2": TEN[:4], "v1": TEN[4:]}
    cluster.start("n3")
    assert cluster.running() == {"v2": TEN[:5], "v1": TEN[5:]}
    while cluster.start_all():
        pass
    assert cluster.running() == {"v2": TEN}
    assert cluster.shows("state", "stableVersion", "healthy", "desiredTotal") == ("Succeeded", 2, 10, 10)


def test_nodes_are_filtered_before_canaries_are_counted():
    pods = {"nodeSelector": {"pool": "a"}}
    cluster = Cluster([], machines(*TEN, labels={"pool": "a"})).roll_out(agent("v1", pods=pods))
    cluster.apply(
        machines("n0", "n4", labels={"pool": "a"}, unschedulable=True),
        machines("n2", labels={"pool": "b"}),
        agent("v2", pods=pods, canaryPercent=50, maxParallel=10),
    )
    assert cluster.running() == {"v2": ["n1", "n3", "n5", "n6"], "v1": ["n7", "n8", "n9"]}
    assert len(cluster.instances()) == 7
    assert cluster.shows("desiredTotal", "desiredCanaries", "canaries", "outdated") == (7, 4, 4, 3)


def test_a_node_that_joins_runs_the_stable_version_until_its_turn_after_promotion(cluster):
    cluster.apply(agent("v2", canaryPercent=30, maxParallel=2))
    cluster.apply(machines("late"))
    cluster.start("n0", "n1")
    assert cluster.running() == {"v2": TEN[:2], "v1": ["late", *TEN[2:]]}

    cluster.promote()
    assert cluster.running() == {"v2": ["late", *TEN[:3]], "v1": TEN[3:]}


def test_full_and_unready_nodes_get_no_canary_and_use_up_none(cluster):
    cluster.submit({"name": "big", "queue": "q", "requests": {"cpu": 3}, "nodeName": "n0"})
    cluster.apply(machines("n1", ready=False), agent("v2", 2, canaryPercent=25, maxParallel=5))
    assert cluster.running() == {"v2": ["n2", "n3"], "v1": ["n0", "n1", *TEN[4:]]}
    assert cluster.status["podSets"]["main"]["fullNodes"] == ["n0"]
    assert cluster.shows("desiredTotal", "desiredCanaries") == (8, 2)


def test_a_failed_canary_is_tried_again_on_its_node_and_so_is_an_old_instance_in_its_own_version(cluster):
    cluster.apply(agent("v2", canaryPercent=10))
    for node in ("n0", "n5"):
        cluster.finish(cluster.on(node).name, 1, Outcome.FAILED)
    assert cluster.running() == {"v1": [*TEN[1:5], *TEN[6:]]}
    cluster.wait(1)
    assert cluster.running() == {"v2": ["n0"], "v1": TEN[1:]}


def test_holding_the_queue_does_not_fail_a_rollout_that_awaits_promotion(cluster):
    cluster.apply(agent("v2", canaryPercent=10))
    cluster.start("n0")
    cluster.apply(placing_queue(stopPolicy="Hold"))
    cluster.wait(3600)
    with pytest.raises(Conflict, match="stopPolicy is Hold"):
        cluster.promote()
    cluster.apply(placing_queue())
    cluster.promote()
    assert cluster.running() == {"v2": TEN[:2], "v1": TEN[2:]}


def test_promotion_can_be_automatic(cluster):
    cluster.apply(agent("v2", canaryPercent=20, maxParallel=3, autoPromote=True))
    cluster.start("n0")
    assert cluster.running() == {"v2": TEN[:2], "v1": TEN[2:]}
    cluster.start("n1")
    assert cluster.running() == {"v2": TEN[:5], "v1": TEN[5:]}


def test_canaries_on_every_node_still_await_promotion(cluster):
    cluster.apply(agent("v2", canaryPercent=100, maxParallel=10))
    cluster.start_all()
    assert (cluster.running(), cluster.status["state"]) == ({"v2": TEN}, "AwaitingPromotion")
    cluster.promote()
    assert cluster.status["state"] == "Succeeded"


def test_an_edit_in_place_keeps_the_canaries_and_then_the_promotion(cluster):
    update = {"canaryPercent": 10}
    cluster.apply(agent("v2", **update))
    canary = cluster.on("n0").uid
    cluster.start("n0")
    cluster.apply(agent("v2", spec={"labels": {"a": "b"}}, **update))
    assert (cluster.on("n0").uid, cluster.status["state"]) == (canary, "AwaitingPromotion")

    cluster.promote()
    cluster.apply(agent("v2", spec={"labels": {"a": "c"}}, **update))
    cluster.start("n1")
    assert cluster.running() == {"v2": TEN[:3], "v1": TEN[3:]}


def test_a_version_for_wholly_other_nodes_has_no_canaries_to_wait_for(cluster):
    pool = {"pool": "gpu"}
    cluster.apply(machines("gpu", labels=pool), agent("v2", pods={"nodeSelector": pool}, canaryPercent=50))
    assert cluster.running() == {"v2": ["gpu"]}
    with pytest.raises(Conflict, match="has no canaries"):
        cluster.promote()


def test_each_pod_set_has_canaries_of_its_own_and_an_unchanged_one_is_left_alone():
    def two(image):
        names = (("main", image), ("logs", "logs"))
        pod_sets = [{"name": name, "image": each, "requests": {"cpu": 1}} for name, each in names]
        return agent(spec={"podSets": pod_sets}, canaryPercent=1)

    cluster = Cluster(["a", "b"]).roll_out(two("v1"))
    logs = cluster.on("a", pod_set="logs").uid
    cluster.apply(two("v2"), machines("c"))
    assert (cluster.running(), cluster.running("logs")) == ({"v2": ["a"], "v1": ["b", "c"]}, {"logs": ["a", "b", "c"]})
    assert cluster.on("a", pod_set="logs").uid == logs


def test_a_pod_set_that_the_stable_version_lacks_has_canaries_too():
    def with_logs(image):
        logs = {"name": "logs", "image": image, "requests": {"cpu": 1}}
        return agent(spec={"podSets": [*agent()["spec"]["podSets"], logs]}, canaryPercent=1, maxParallel=2)

    cluster = Cluster(["a", "b"]).roll_out(agent())
    cluster.apply(with_logs("l1"))
    cluster.apply(with_logs("l2"))
    assert cluster.running("logs") == {"l2": ["a"], "l1": ["b"]}
