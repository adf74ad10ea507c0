"""Placement on real Postgres, and with real workers."""

import json
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from queueing.model.config.manifest import Key
from queueing.model.errors import Conflict
from queueing.model.lifecycle import node_failures
from queueing.model.lifecycle.fencing import Fence
from queueing.scheduling.scheduler import run_pass
from queueing.service.config import apply
from queueing.service.operations import upkeep
from queueing.service.operations.doctor import damage
from queueing.service.scheduling import admission
from tests.support.node_builders import HOST, affinity, flavor, node, nodes, placing_queue, term
from tests.support.quota_builders import queue
from tests.support.service import finish


def where(service, name):
    admission = service.get(name)["admission"]
    return admission and admission["podSets"]["main"].get("nodes")


def delete(service, kind, name):
    apply.delete(service, Key(kind, "", name))


def test_room_is_taken_and_given_back(service):
    service.apply([*placing_queue("team"), *nodes(a=2, b=1)])
    service.submit("one", "two", count=3, topologyRequest={"required": "rack"})
    service.settle()
    assert service.get("one")["admission"]["podSets"]["main"] | {"nodeLabels": None} == {
        "count": 3,
        "flavors": {"cpu": "std"},
        "nodeLabels": None,
        "nodes": {"a": 2, "b": 1},
        "domain": {"block": "b1", "rack": "r1"},
    }
    service.change("one", finish)
    assert not damage(service.database)
    service.settle()
    assert service.events("two", "Admitted")[0]["podSets"]["main"]["nodes"] == {"a": 2, "b": 1}
    service.change("two", finish)
    service.submit("too-large", cpu=3)
    service.settle()
    assert (
        service.sql(
            "SELECT node FROM node_usage UNION ALL SELECT node FROM placements UNION ALL SELECT 'v' FROM vacancies"
        )
        == []
    )


def test_affinity_sees_the_pods_of_earlier_passes(service):
    service.apply([*placing_queue("team"), *nodes(a=5, b=9)])
    for name, ties in (("db", affinity(avoids=[term("batch")])), ("batch", None), ("web", affinity([term("batch")]))):
        service.submit(name, labels={"app": name}, affinity=ties)
        service.settle()
    assert [where(service, each) for each in ("db", "batch", "web")] == [{"a": 1}, {"b": 1}, {"b": 1}]


def test_a_preemptor_keeps_its_room_between_passes(service):
    service.apply([*placing_queue("team", within="LowerPriority"), *placing_queue("other"), *nodes(a=2)])
    for name, fields in (
        ("low", {"gracePeriodSeconds": 60}),
        ("high", {"cpu": 2, "priority": 1}),
        ("eager", {"queue": "other"}),
    ):
        service.submit(name, **fields)
        service.settle()
    assert service.states("low", "high", "eager") == ["Evicting", "Pending", "Pending"]
    service.change("low", partial(finish, fence=Fence(attempt=1)))
    service.settle()
    assert (where(service, "high"), where(service, "eager")) == ({"a": 1}, None)


def test_failed_nodes_are_replaced(service):
    service.apply([*placing_queue("team"), *nodes(a=1, b=1, c=1, d=1, e=1)])
    service.submit("w", count=2)
    service.settle()
    delete(service, "Node", "a")
    assert not damage(service.database)
    service.settle()
    assert where(service, "w") == {"b": 1, "c": 1}

    service.apply([node("b", ready=False)])
    service.settle()
    assert service.get("w")["admission"]["failingNodes"]["b"]["reason"] == "NodeNotReady"
    service.change("w", partial(node_failures.report_stopped, fence=Fence(attempt=1), node="b"))
    service.settle()
    assert where(service, "w") == {"c": 1, "d": 1}

    service.apply([node("c", ready=False)])
    service.settle()
    past = "2000-01-01T00:00:00Z"
    statement = "UPDATE workloads SET due_at = %s, run = jsonb_set(run::jsonb, '{ailing,c,stops_at}', %s)"
    service.sql(statement, past, json.dumps(past))
    assert upkeep.fire_timers(service) == 1
    service.settle()
    assert (where(service, "w"), service.get("w")["admission"]["attempt"]) == ({"d": 1, "e": 1}, 1)


def test_a_flavors_lower_availability_reaches_the_pods_on_its_nodes(service):
    service.apply([*placing_queue("team", flavors={"std": {"topologyName": "dc", "availability": 1}}), node("a")])
    service.submit("w", minAvailability=0.9)
    service.settle()
    service.apply([flavor("std", topologyName="dc", availability=0.5)])
    service.settle()
    assert (service.get("w")["state"], service.get("w")["reason"]) == ("Pending", "NodeFailed")


def test_a_whole_cohort_joins_and_leaves_the_domain_of_the_nodes(service):
    def domains():
        return dict(service.sql("SELECT name, domain FROM cluster_queues"))

    service.apply(
        [*queue("plain", {"cloud": 1}, "all"), *queue("apart", {"cloud": 1}), *placing_queue("team"), node("a")]
    )
    assert domains() == {"plain": "cohort/all", "apart": "queue/apart", "team": "nodes"}
    service.apply(placing_queue("team", cohort="all"))
    assert domains() == {"plain": "nodes", "apart": "queue/apart", "team": "nodes"}
    service.submit("w")
    service.settle()
    with pytest.raises(Conflict, match="workload default/w is still on nodes"):
        service.apply([flavor("std")])
    with pytest.raises(Conflict, match="in use by ResourceFlavor std"):
        delete(service, "Topology", "dc")
    service.change("w", finish)
    service.apply([flavor("std")])
    assert domains() == {"plain": "cohort/all", "apart": "queue/apart", "team": "cohort/all"}
    service.settle()
    service.apply([flavor("std", topologyName="dc")])
    service.submit("next", nodeSelector={HOST: "a"})
    service.settle()
    assert where(service, "next") == {"a": 1}


SHARED_NODE = [*placing_queue("x", {"one": 4}, "left"), *placing_queue("y", {"two": 4}, "right"), node("a", 4)]


def test_while_one_pass_holds_the_nodes_no_other_can_grant_them(service):
    service.apply(SHARED_NODE)
    service.submit("first", queue="x", cpu=4)
    others = []

    def with_a_rival(*arguments):
        decisions = run_pass(*arguments)
        service.submit("second", queue="y", cpu=4)
        others.extend(admission.run(service, domain).had_lock for domain in service.woken())
        return decisions

    admission.run(service, "nodes", with_a_rival)
    service.settle()
    assert (others, service.states("first", "second")) == ([False], ["Admitted", "Pending"])


def test_two_cohorts_and_several_workers_give_a_node_to_exactly_one_workload(new_stack):
    stack = new_stack(workers=3)
    http = stack.http
    assert http.post("/v1/apply", json=SHARED_NODE).status_code == 200

    def submit(name):
        return http.post("/v1/workloads", json={"name": name, "queue": name[0], "requests": {"cpu": 4}}).status_code

    with ThreadPoolExecutor(2) as pool:
        for lap in range(20):
            names = [f"x-{lap}", f"y-{lap}"]
            assert list(pool.map(submit, names)) == [201, 201]
            for _ in names:
                assert http.get("/v1/settled").json() == {"settled": True}
                (admitted,) = http.get("/v1/workloads", params={"state": "Admitted"}).json()["items"]
                assert admitted["admission"]["podSets"]["main"]["nodes"] == {"a": 1}
                assert http.post(f"/v1/namespaces/default/workloads/{admitted['name']}/finish", json={}).is_success


@pytest.mark.parametrize("is_deleted", [False, True])
def test_word_of_a_failed_node_does_not_leave_with_the_queue_that_carried_it(service, is_deleted):
    service.apply([*placing_queue("a-first", {"own": 1}), *placing_queue("team"), *nodes(a=1, b=1)])
    service.submit("w")
    service.settle()
    delete(service, "Node", "a")
    if is_deleted:
        apply.delete(service, Key("LocalQueue", "default", "a-first"))
        delete(service, "ClusterQueue", "a-first")
    else:
        service.apply([flavor("own")])
    service.settle()
    assert where(service, "w") == {"b": 1}
