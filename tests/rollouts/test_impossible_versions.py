"""No instance is stopped for a version that could never take its place."""

import random

import pytest

from queueing.model.errors import Conflict
from queueing.model.instances import VERSION
from queueing.model.states import Outcome, State
from queueing.service.operations import upkeep
from tests.rollouts.systems import Cluster, agent, machines
from tests.rollouts.test_agents import daemon, join, runners
from tests.support.node_builders import node, placing_queue, system_workload, taint
from tests.support.quota_builders import HOLD, Quota, job, queue, race, variant

NODES = ["a", "b", "c", "d"]
RACKS = {name: {"topologyName": "dc", "nodeLabels": {"rack": name}} for name in ("r1", "r2", "r3")}


def four(*manifests, quota=4, first=None, **options):
    """Four large nodes in two racks, each with an instance of 1."""
    fleet = *machines("a", "b", cpu=16), *machines("c", "d", cpu=16, rack="r2")
    return Cluster([], *fleet, *manifests, quota=quota, **options).roll_out(first or agent())


def uids(cluster):
    return sorted(each.uid for each in cluster.instances(State.ADMITTED))


def finish(cluster):
    for _ in range(20):
        cluster.start_all()


@pytest.mark.parametrize("update", [{}, {"maxParallel": 0}, {"maxParallel": 3}, {"canaryPercent": 50}])
def test_a_version_that_is_larger_than_the_quota_stops_nothing_until_there_is_enough(update):
    before = uids(cluster := four())
    cluster.apply(agent("v2", 5, autoPromote=True, **update))
    why = (
        "4 keep an older version, since an instance needs 5 cpu of quota on std, and ClusterQueue q can have 4 at most"
    )
    assert (uids(cluster), cluster.shows("state", "outdated", "desiredTotal")) == (before, ("Progressing", 4, 4))
    assert cluster.status["message"].endswith(why)
    cluster.apply(placing_queue(quota=20))
    finish(cluster)
    assert (cluster.running(), cluster.status["state"]) == ({"v2": NODES}, "Succeeded")


def test_it_stops_nothing_in_the_service(site):
    site.apply(*placing_queue(quota=4), *machines(*NODES, cpu=16), agent())
    site.start(*NODES)
    before = site.instances()
    site.apply(agent("v2", 5))
    assert site.instances() == before
    assert "needs 5 cpu of quota on std, and ClusterQueue q can have 4 at most" in site.shows("message")[0]


def with_pod_set(name, cpu):
    return agent(spec={"podSets": [{"name": name, "image": "v2", "requests": {"cpu": cpu}}]})


CAUSES = {
    "the other instances hold the quota": ({}, agent("v2", 2, maxParallel=2), "1 at most beside the other instances"),
    "a borrowing limit": (
        {"quota": Quota(4, borrow=1), "cohort": "all"},
        agent("v2", 6),
        "ClusterQueue q can have 5 at most",
    ),
    "a smaller queue": ({}, agent("v2", 2, spec={"queue": "small"}), "ClusterQueue small can have 1 at most"),
    "a flavor that does not race": ({}, agent("v2", spec={"queue": "racing"}), "selects no node"),
    "small nodes": ({"quota": 99}, agent("v2", 17), "4 have no room on their nodes"),
    "a typo in a selector": ({}, agent("v2", pods={"nodeSelector": {"rack": "typo"}}), "selects no node"),
    "a typo in an edit in place": ({}, agent(pods={"nodeSelector": {"rack": "typo"}}), "selects no node"),
    "availability": ({}, agent(pods={"minAvailability": 0.9}), "is feasible (BelowMinAvailability)"),
    "a tainted flavor": ({}, agent("v2", spec={"queue": "tainted"}), "is feasible (UntoleratedTaint)"),
    "a flavor without nodes": ({}, agent("v2", spec={"queue": "elsewhere"}), "selects no node"),
    "a new name and too much": ({}, with_pod_set("renamed", 5), "pod set renamed can start on no node"),
}
QUEUES = [
    placing_queue("lender", 99, "all"),
    placing_queue("small", 1),
    placing_queue("elsewhere", {"r3": 9}, flavors=RACKS),
    placing_queue("racing", {"r1": 9, "r3": 9}, flavors=RACKS, **race(HOLD, variants=[variant("only", "r3")])),
    placing_queue("tainted", {"db": 9}, flavors={"db": {"topologyName": "dc", "nodeTaints": [taint("db")]}}),
]


@pytest.mark.parametrize("cause", CAUSES)
def test_whatever_the_cause_the_old_instances_run_on_and_the_rollout_fails(cause):
    options, manifest, words = CAUSES[cause]
    before = uids(cluster := four(*QUEUES, **options))
    cluster.apply(manifest)
    assert words in cluster.status["message"]
    cluster.wait(600)
    assert (uids(cluster), cluster.status["state"]) == (before, "Failed")
    assert {each.run.labels[VERSION] for each in cluster.instances(State.ADMITTED)} == {"1"}
    cluster.undo()
    assert (uids(cluster), cluster.status["state"]) == (before, "Succeeded")


@pytest.mark.parametrize("cause", [*CAUSES, "no queue"])
def test_an_old_instance_that_ends_or_loses_its_node_comes_back_in_its_own_version(cause):
    options, manifest, _ = CAUSES.get(cause, ({}, agent("v2", spec={"queue": "typo"}), ""))
    cluster = four(*QUEUES, **options)
    cluster.apply(manifest)
    cluster.finish(cluster.on("a").name, 1, Outcome.FAILED)
    cluster.wait(1)
    assert cluster.running() == {"v1": NODES}
    cluster.apply(machines("b", cpu=16, ready=False))
    cluster.wait(60)
    assert "b" not in cluster.running()["v1"]
    if "v2" not in cluster.running():  # Otherwise what b has given up was enough to update another.
        cluster.apply(machines("b", cpu=16))
        assert cluster.running() == {"v1": NODES}


def test_a_toleration_that_is_dropped_stops_nothing_if_every_node_has_the_taint():
    cluster = Cluster([], machines("a", "b", taints=[taint("db")]))
    cluster.roll_out(agent(pods={"tolerations": [{"operator": "Exists"}]}))
    cluster.apply(agent("v2"))
    assert cluster.running() == {"v1": ["a", "b"]}
    assert "UntoleratedTaint" in cluster.status["message"]


def test_a_narrower_selector_stops_instances_once_the_version_can_start_somewhere():
    cluster = four()
    cluster.apply(agent("v2", pods={"nodeSelector": {"rack": "r3"}}))
    cluster.apply(node("new", 4, "r3"))
    assert cluster.running() == {"v2": ["new"]}


def test_but_not_after_the_rollout_has_failed():
    cluster = four(quota=5)
    cluster.apply(agent("v2", pods={"nodeSelector": {"rack": "r3"}}))
    cluster.wait(600)
    cluster.apply(node("new", 4, "r3"))
    assert cluster.running() == {"v1": [*NODES, "new"]}


@pytest.mark.parametrize("parallel", [0, 1, 4])
def test_as_many_are_updated_as_the_quota_covers(parallel):
    cluster = four(quota=6)
    cluster.apply(agent("v2", 2, maxParallel=parallel))
    finish(cluster)
    assert (cluster.running(), cluster.status["state"]) == ({"v2": ["a", "b"], "v1": ["c", "d"]}, "Progressing")
    assert "2 of 4 instances are healthy; 2 keep an older version" in cluster.status["message"]


def test_only_nodes_whose_flavor_has_the_quota_are_updated():
    cluster = four(quota={"r1": 2, "r2": 4}, flavors=RACKS)
    cluster.apply(agent("v2", 2))
    finish(cluster)
    assert cluster.running() == {"v1": ["a", "b"], "v2": ["c", "d"]}


def test_instances_stay_where_the_new_queue_has_no_flavor_until_the_spec_leaves_those_nodes_out():
    cluster = four(placing_queue("elsewhere", {"r2": 9}, flavors=RACKS))
    cluster.apply(agent("v2", spec={"queue": "elsewhere"}))
    finish(cluster)
    assert cluster.running() == {"v1": ["a", "b"], "v2": ["c", "d"]}
    assert "selects node a, but has no flavor" in cluster.status["message"]
    cluster.apply(agent("v2", spec={"queue": "elsewhere"}, pods={"nodeSelector": {"rack": "r2"}}))
    assert (cluster.running(), cluster.status["state"]) == ({"v2": ["c", "d"]}, "Succeeded")


def test_after_the_quota_was_lowered_only_replacing_all_at_once_frees_enough():
    cluster = four(quota=8, first=agent("v1", 2))
    cluster.apply(placing_queue(quota=4), agent("v2"))
    assert cluster.running() == {"v1": NODES}
    cluster.apply(agent("v2", maxParallel=0))
    assert cluster.running() == {"v2": NODES}


def test_quota_that_can_be_borrowed_is_no_obstacle():
    cluster = four(*QUEUES, cohort="all")
    cluster.submit(job("other", 1, "lender"))
    assert cluster.roll_out(agent("v2", 5)).running() == {"v2": NODES}


def test_promotion_says_why_there_is_no_canary():
    cluster = four()
    cluster.apply(agent("v2", 5, canaryPercent=50))
    with pytest.raises(Conflict, match="no canary could start, since an instance needs 5 cpu of quota"):
        cluster.promote()


def test_quota_that_another_system_workload_holds_never_comes_free(site):
    site.apply(*placing_queue(quota=6), system_workload("logs", "q", podSets=agent()["spec"]["podSets"]))
    site.apply(agent())
    site.apply(agent("v2", 2))
    assert site.running() == dict.fromkeys("abc", "v1")
    site.apply(system_workload("logs", "q", update={"maxParallel": 0}))
    site.service.sql("UPDATE rollouts SET due_at = now() WHERE due_at < now() + interval '31 s'")
    upkeep.wake_rollouts(site.service)
    site.service.settle()
    assert site.running() == {"a": "v2", "b": "v1", "c": "v1"}


def test_an_agents_instance_stays_if_the_new_version_has_nobody_to_run_it(site):
    site.apply(*queue("plain", {"agents": 9}))
    join(site, "x")
    site.apply(daemon("v1", spec={"queue": "plain"}))
    before = site.instances()
    site.apply(agent("v2", spec={"queue": "plain"}))
    assert (site.instances(), runners(site)) == (before, {"x": "agent"})
    assert "has no flavor with a topology" in site.shows("message")[0]


@pytest.mark.parametrize("seed", range(60))
def test_every_node_runs_some_version_when_a_series_of_updates_has_come_to_rest(seed):
    draw = random.Random(seed)
    flavors = RACKS | {"any": {"topologyName": "dc"}}
    quota = {name: draw.randint(2, 6) for name in draw.sample(["r1", "r2", "any"], 3)}
    fleet = [node(name, draw.randint(2, 6), "r1" if name in "ab" else "r2") for name in NODES]
    cluster = Cluster([], fleet, quota=quota, flavors=flavors).roll_out(agent())
    grace = draw.choice([{}, {"gracePeriodSeconds": 10}])
    for number in range(2, 5):
        update = {"maxParallel": draw.randint(0, 3)}
        if update["maxParallel"]:
            update |= {"canaryPercent": draw.choice([0, 50]), "autoPromote": True}
        cluster.apply(agent(f"v{number}", draw.randint(1, 5), spec=grace, **update))
        for _ in range(8):
            cluster.wait(10)
            cluster.start_all()
        assert sorted(each for nodes in cluster.running().values() for each in nodes) == NODES
        assert not cluster.look()
