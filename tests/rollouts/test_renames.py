"""A pod set that is renamed stops only on the nodes where its successor can start."""

import random

import pytest

from queueing.model.states import Outcome
from tests.rollouts.systems import Cluster, agent, machines
from tests.rollouts.test_impossible_versions import NODES, RACKS, finish, four, uids
from tests.support.node_builders import node, placing_queue
from tests.support.quota_builders import job


def version(image, spec=None, update=None, **cpus):
    pod_sets = [{"name": name, "image": image, "requests": {"cpu": cpu}} for name, cpu in cpus.items()]
    return agent(spec={"podSets": pod_sets, **(spec or {})}, **(update or {}))


def nodes_of(cluster, *pod_sets):
    return [sorted(each for nodes in cluster.running(name).values() for each in nodes) for name in pod_sets]


def test_a_rename_that_fits_replaces_all_at_once():
    cluster = four()
    cluster.apply(version("v2", renamed=1))
    assert nodes_of(cluster, "main", "renamed") == [[], NODES]


@pytest.mark.parametrize("grace", [{}, {"gracePeriodSeconds": 10}])
@pytest.mark.parametrize("steps_at_once", [None, 1])
@pytest.mark.parametrize(("quota", "updated"), [(4, 0), (5, 1), (6, 2)])
def test_as_many_are_renamed_as_the_quota_covers(quota, updated, steps_at_once, grace):
    cluster = four(quota=quota, first=agent(spec=grace))
    cluster.steps_at_once = steps_at_once
    cluster.apply(version("v2", renamed=2))
    cluster.wait(10)
    finish(cluster)
    assert nodes_of(cluster, "renamed", "main") == [NODES[:updated], NODES[updated:]]
    assert cluster.shows("state", "desiredTotal", "outdated", "healthy") == ("Progressing", 4, 4 - updated, updated)
    assert f"{4 - updated} keep an older version, since an instance needs 2 cpu of quota" in cluster.status["message"]
    assert len(cluster.instances()) == 4

    cluster.apply(placing_queue(quota=8))
    cluster.wait(10)
    finish(cluster)
    assert (nodes_of(cluster, "renamed"), cluster.status["state"]) == ([NODES], "Succeeded")


def test_the_old_one_stays_on_a_node_without_room_until_there_is_some():
    cluster = Cluster([], node("small", 2), machines("full", "free")).roll_out(agent())
    cluster.submit(job("other", 3, nodeName="full"))
    cluster.apply(version("v2", renamed=3))
    assert nodes_of(cluster, "main", "renamed") == [["full", "small"], ["free"]]
    assert "2 have no room on their nodes" in cluster.status["message"]
    cluster.finish("other")
    assert nodes_of(cluster, "main", "renamed") == [["small"], ["free", "full"]]


def test_the_room_of_the_old_one_counts_as_free():
    cluster = Cluster(["a"]).roll_out(agent(cpu=3))
    cluster.apply(version("v2", renamed=4))
    assert nodes_of(cluster, "main", "renamed") == [[], ["a"]]


@pytest.mark.parametrize(
    ("quota", "words"), [({"r1": 1, "r2": 9}, "can have 1 at most"), ({"r2": 9}, "selects node a, but has no flavor")]
)
def test_it_stays_where_the_new_queue_lacks_a_flavor_with_enough_quota(quota, words):
    cluster = four(placing_queue("elsewhere", quota, flavors=RACKS))
    cluster.apply(version("v2", {"queue": "elsewhere"}, renamed=2))
    assert nodes_of(cluster, "main", "renamed") == [["a", "b"], ["c", "d"]]
    assert words in cluster.status["message"]


def test_it_stops_on_the_nodes_that_the_new_spec_leaves_out():
    cluster = four()
    cluster.apply(agent("v2", 2, pods={"name": "renamed", "nodeSelector": {"rack": "r2"}}))
    assert nodes_of(cluster, "main", "renamed") == [[], ["c", "d"]]


def test_a_pod_set_that_is_split_stays_unless_all_its_parts_fit():
    cluster = four(quota=6)
    cluster.apply(version("v2", left=1, right=1))
    assert nodes_of(cluster, "main", "left", "right") == [["c", "d"], ["a", "b"], ["a", "b"]]


def test_pod_sets_that_are_merged_free_their_quota_together():
    cluster = four(quota=8, first=version("v1", left=1, right=1))
    cluster.apply(version("v2", merged=2))
    assert nodes_of(cluster, "left", "right", "merged") == [[], [], NODES]


def test_after_the_quota_was_lowered_all_nodes_together_free_enough():
    cluster = four(quota=8, first=agent("v1", 2))
    cluster.apply(placing_queue(quota=4), version("v2", renamed=1))
    assert nodes_of(cluster, "main", "renamed") == [[], NODES]


def test_a_kept_instance_comes_back_and_a_new_node_gets_one():
    cluster = four(quota=9, first=agent("v1", 2))
    cluster.apply(version("v2", renamed=4))
    cluster.finish(cluster.on("a").name, 1, Outcome.FAILED)
    cluster.wait(1)
    assert nodes_of(cluster, "main", "renamed") == [NODES, []]
    cluster.apply(placing_queue(quota=10), node("new", 16))
    assert nodes_of(cluster, "main", "renamed") == [[*NODES, "new"], []]


def test_after_a_failure_nothing_starts_beside_the_old_ones_and_undo_leaves_them_running():
    cluster = four(quota=5)
    cluster.apply(version("v2", renamed=2))
    kept = {cluster.on(each).uid for each in "bcd"}
    cluster.wait(600)
    cluster.apply(placing_queue(quota=99), node("new", 16))
    assert cluster.status["state"] == "Failed"
    assert nodes_of(cluster, "main", "renamed") == [["b", "c", "d", "new"], ["a"]]
    cluster.undo()
    assert nodes_of(cluster, "main", "renamed") == [[*NODES, "new"], []]
    assert kept < set(uids(cluster))


def test_it_stays_while_its_successor_has_canaries():
    cluster = four(quota=6)
    cluster.apply(version("v2", renamed=2))
    finish(cluster)
    cluster.apply(version("v3", update={"canaryPercent": 1}, renamed=1))
    finish(cluster)
    assert nodes_of(cluster, "main") == [["c", "d"]]
    cluster.promote()
    finish(cluster)
    assert (cluster.running("renamed"), cluster.status["state"]) == ({"v3": NODES}, "Succeeded")


def test_it_stays_in_the_service(site):
    site.apply(*placing_queue(quota=4), *machines(*NODES, cpu=16), agent())
    site.start(*NODES)
    before = site.instances()
    site.apply(version("v2", renamed=2))
    assert site.instances() == before
    assert "4 keep an older version, since an instance needs 2 cpu of quota on std" in site.shows("message")[0]


@pytest.mark.parametrize("seed", range(60))
def test_every_node_runs_one_pod_set_when_a_series_of_renames_has_come_to_rest(seed):
    draw, names = random.Random(seed), ["main", "second", "third"]
    quota = {name: draw.randint(2, 6) for name in draw.sample(["r1", "r2", "any"], 3)}
    fleet = [node(name, draw.randint(2, 6), "r1" if name in "ab" else "r2") for name in NODES]
    cluster = Cluster([], fleet, quota=quota, flavors=RACKS | {"any": {"topologyName": "dc"}}).roll_out(agent())
    grace, cluster.steps_at_once = draw.choice([{}, {"gracePeriodSeconds": 10}]), draw.choice([None, 1])
    for number in range(2, 6):
        update = {"canaryPercent": draw.choice([0, 50]), "autoPromote": True}
        cluster.apply(version(f"v{number}", grace, update, **{draw.choice(names): draw.randint(1, 5)}))
        for _ in range(8):
            cluster.wait(10)
            cluster.start_all()
        assert sorted(each for nodes in nodes_of(cluster, *names) for each in nodes) == NODES
        assert not cluster.look()
