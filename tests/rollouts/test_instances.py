"""One instance on each feasible node, whatever happens to either."""

import pytest

from queueing.model.states import Outcome, State
from tests.rollouts.systems import Cluster, agent, machines
from tests.support.node_builders import placing_queue, taint

GRACEFUL = {"gracePeriodSeconds": 30}


def job(name, cpu, node, **fields):
    return {"name": name, "queue": "q", "requests": {"cpu": cpu}, "nodeName": node, **fields}


def test_a_first_version_goes_to_every_feasible_node_at_once_and_to_those_that_come_later():
    reliable = {"availability": 0.99}
    cluster = Cluster(
        ["undeclared"],
        machines("a", "b", **reliable),
        machines("cordoned", unschedulable=True, **reliable),
        machines("unready", ready=False, **reliable),
        machines("tainted", taints=[taint("db")], **reliable),
        machines("tolerated", taints=[taint("gpu")], **reliable),
    )
    pods = {"minAvailability": 0.99, "tolerations": [{"key": "gpu", "operator": "Exists"}]}
    cluster.apply(agent(pods=pods, canaryPercent=10))
    assert cluster.running() == {"v1": ["a", "b", "tolerated"]}
    assert cluster.shows("state", "desiredTotal", "healthy", "full") == ("Progressing", 3, 0, 0)

    cluster.start_all()
    cluster.apply(machines("c", "cordoned", **reliable))
    assert cluster.running() == {"v1": ["a", "b", "c", "cordoned", "tolerated"]}
    assert cluster.shows("state", "desiredTotal", "healthy") == ("Succeeded", 5, 3)


def test_instances_are_charged_to_quota():
    cluster = Cluster(["a", "b", "c"], agent(), quota=2)
    cluster.start_all()
    assert cluster.running() == {"v1": ["a", "b"]}
    assert cluster.shows("state", "desiredTotal", "healthy") == ("Progressing", 3, 2)


def test_a_full_node_is_reported_and_gets_its_instance_when_it_has_room():
    cluster = Cluster(["a", "b"])
    cluster.submit(job("big", 4, "b"))
    cluster.roll_out(agent())
    assert (cluster.running(), cluster.status["podSets"]["main"]["fullNodes"]) == ({"v1": ["a"]}, ["b"])
    cluster.finish("big")
    assert cluster.running() == {"v1": ["a", "b"]}
    assert cluster.shows("desiredTotal", "full") == (2, 0)


def test_an_old_instance_runs_on_where_the_new_one_has_no_room_until_there_is_some():
    cluster = Cluster(["a", "b"]).roll_out(agent())
    cluster.submit(job("big", 3, "a"))
    cluster.roll_out(agent("v2", 2))
    assert cluster.running() == {"v1": ["a"], "v2": ["b"]}
    cluster.finish("big")
    assert cluster.running() == {"v2": ["a", "b"]}


@pytest.mark.parametrize("change", [{"requests": {"cpu": 2}}, {"image": "v2"}, {"command": ["x"]}, {"env": {"A": 1}}])
def test_a_destructive_change_replaces_instances(change):
    cluster = Cluster(["a", "b"]).roll_out(agent())
    before = {node: cluster.on(node).uid for node in "ab"}
    cluster.apply(agent(pods=change))
    assert [cluster.on(node).uid == before[node] for node in "ab"] == [False, True]


def test_any_other_change_applies_in_place_and_all_at_once():
    cluster = Cluster(["a", "b"]).roll_out(agent())
    before = [each.uid for each in cluster.instances()]
    spec = {"priority": 7, "labels": {"team": "x"}, **GRACEFUL}
    cluster.apply(agent(cpu="1000m", pods={"tolerations": [{"operator": "Exists"}]}, spec=spec, canaryPercent=50))
    assert [each.uid for each in cluster.instances(State.ADMITTED)] == before
    for each in cluster.instances():
        assert (each.priority, each.run.labels["team"], each.terms.grace_period_seconds) == (7, "x", 30)
    assert (cluster.versions(), cluster.status["state"]) == ({"2"}, "Succeeded")


def test_max_parallel_zero_replaces_everything_and_has_no_deadline():
    cluster = Cluster(["a", "b", "c"]).roll_out(agent())
    cluster.apply(agent("v2", maxParallel=0))
    assert (cluster.running(), cluster.status["deadlineAt"]) == ({"v2": ["a", "b", "c"]}, None)


def test_a_current_instance_stays_on_a_cordoned_node_and_leaves_one_that_is_gone_or_no_longer_matches():
    cluster = Cluster(["a", "b", "c", "d"]).roll_out(agent(pods={"nodeSelector": {"rack": "r1"}}, spec=GRACEFUL))
    cluster.apply(machines("a", unschedulable=True), machines("b", rack="r2"))
    assert cluster.on("b", State.EVICTING).message == "its node no longer matches"
    cluster.remove("Node", "c")
    cluster.wait(30)
    assert (cluster.running(), len(cluster.instances())) == ({"v1": ["a", "d"]}, 2)


def test_a_node_that_stays_unready_loses_its_instance_and_gets_another_when_it_is_back():
    cluster = Cluster(["a", "b"]).roll_out(agent())
    cluster.apply(machines("a", ready=False))
    cluster.wait(60)
    assert (cluster.running(), len(cluster.instances()), cluster.status["desiredTotal"]) == ({"v1": ["b"]}, 1, 1)
    cluster.apply(machines("a"))
    assert cluster.running() == {"v1": ["a", "b"]}


def test_a_taint_that_is_tolerated_in_time_stops_nothing():
    cluster = Cluster(["a"]).roll_out(agent(spec=GRACEFUL))
    cluster.apply(machines("a", taints=[taint("db", "NoExecute")]))
    assert cluster.on("a").run.failing_nodes
    cluster.apply(agent(pods={"tolerations": [{"key": "db", "operator": "Exists"}]}, spec=GRACEFUL))
    assert not cluster.on("a").run.failing_nodes
    cluster.wait(30)
    assert not [each for each in cluster.events if each.type in ("Replaced", "Evicting")]


def test_an_instance_leaves_a_cordoned_node_whose_taint_it_tolerates_no_longer():
    cluster = Cluster(["a"]).roll_out(agent(pods={"tolerations": [{"operator": "Exists"}]}))
    cluster.apply(machines("a", taints=[taint("db", "NoExecute")], unschedulable=True))
    cluster.apply(agent())
    assert cluster.running() == {}


def test_a_taint_on_the_flavor_keeps_new_instances_away_and_stops_none():
    cluster = Cluster(["a"]).roll_out(agent())
    flavors = [each for each in placing_queue() if each["kind"] == "ResourceFlavor"]
    cluster.apply([each | {"spec": each["spec"] | {"nodeTaints": [taint("db")]}} for each in flavors], machines("b"))
    assert (cluster.running(), len(cluster.instances())) == ({"v1": ["a"]}, 1)


ENDINGS = {
    "fails": lambda cluster, name: cluster.finish(name, 1, Outcome.FAILED),
    "succeeds": lambda cluster, name: cluster.finish(name, 1),
    "is deleted": Cluster.delete,
    "is deactivated": Cluster.deactivate,
    "loses its lease": lambda cluster, _: cluster.wait(5),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_an_instance_that_ends_is_started_again_ever_more_slowly(ending):
    cluster = Cluster(["a"], agent(spec={"leaseSeconds": 5}))
    for seconds in (1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300):
        ENDINGS[ending](cluster, cluster.on("a").name)
        cluster.wait(seconds - 0.5)
        assert cluster.running() == {}
        cluster.wait(0.5)
        assert (cluster.running(), len(cluster.instances())) == ({"v1": ["a"]}, 1)


def test_a_long_life_forgives_earlier_failures():
    cluster = Cluster(["a"], agent())
    for seconds in (1, 2 + 601, 1):
        cluster.delete(cluster.on("a").name)
        cluster.wait(seconds)
    assert cluster.running() == {"v1": ["a"]}


def test_a_preempted_instance_waits_in_line_and_comes_back():
    cluster = Cluster(["a"], within="LowerPriority").roll_out(agent())
    cluster.submit(job("urgent", 4, "a", priority=9))
    assert (cluster.running(), cluster.status["full"]) == ({}, 1)
    cluster.finish("urgent")
    assert cluster.on("a").attempt == 2


@pytest.mark.parametrize("spec", [{}, GRACEFUL])
def test_a_replacement_keeps_the_room_from_work_that_has_waited_at_the_same_priority(spec):
    cluster = Cluster(["a"]).roll_out(agent(cpu=4, spec=spec))
    cluster.submit(job("eager", 4, "a"))
    for image in ("v2", "v3"):
        cluster.apply(agent(image, 4, spec=spec))
        cluster.wait(30)
        assert (cluster.running(), cluster["eager"].state) == ({image: ["a"]}, State.PENDING)


def test_a_replacement_that_loses_its_room_to_a_higher_priority_holds_the_rollout_up():
    cluster = Cluster(["a", "b"]).roll_out(agent(cpu=4))
    cluster.submit({"name": "urgent", "queue": "q", "requests": {"cpu": 4}, "priority": 9})
    cluster.apply(agent("v2", 4))
    assert (cluster.running(), cluster.status["full"]) == ({"v1": ["b"]}, 1)


def test_a_replacement_never_runs_beside_the_instance_that_is_stopping():
    cluster = Cluster(["a"]).roll_out(agent(spec=GRACEFUL))
    for image in ("v2", "v3"):
        cluster.apply(agent(image, spec=GRACEFUL))
        assert sorted(each.state for each in cluster.instances()) == [State.EVICTING, State.INACTIVE]
    cluster.release(cluster.on("a", State.EVICTING).name)
    assert (cluster.running(), len(cluster.instances())) == ({"v3": ["a"]}, 1)


def test_deleting_it_stops_its_instances_gracefully_and_applying_it_again_waits_for_that():
    cluster = Cluster(["a", "b"]).roll_out(agent(spec=GRACEFUL))
    cluster.remove_agent()
    assert [each.state for each in cluster.instances()] == [State.EVICTING] * 2
    cluster.release(cluster.on("a", State.EVICTING).name)
    cluster.apply(agent("v2", canaryPercent=1))
    assert cluster.running() == {"v2": ["a"]}
    cluster.wait(30)
    assert cluster.running() == {"v2": ["a", "b"]}


@pytest.mark.parametrize(
    ("manifest", "cause"),
    [
        (agent("v2", spec={"queue": "typo"}), "has no LocalQueue typo"),
        (agent("v2", spec={"priorityClass": "typo"}), "WorkloadPriorityClass typo does not exist"),
        (agent("v2", pods={"requests": {"cpus": 1}}), "has no quota of cpus"),
    ],
)
def test_a_version_that_could_never_be_admitted_stops_nothing(manifest, cause):
    cluster = Cluster(["a", "b"]).roll_out(agent())
    cluster.apply(manifest)
    assert cluster.running() == {"v1": ["a", "b"]}
    assert cause in cluster.status["message"]


def test_instances_keep_the_default_priority_class_through_a_change_in_place():
    default = {"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": "WorkloadPriorityClass", "value": 7}
    cluster = Cluster(["a"], default | {"metadata": {"name": "default"}}).roll_out(agent())
    assert cluster.on("a").priority == 7
    cluster.apply(agent(spec={"labels": {"team": "x"}}))
    assert cluster.on("a").priority == 7
