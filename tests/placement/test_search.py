"""Pod sets that fit only in an arrangement that greedy placement misses."""

import pytest

from queueing.manifests.agent_nodes import Registration
from queueing.model.access import ADMIN
from queueing.placement import snapshot
from queueing.service.agents import registration
from tests.placement.test_affinity import landed, where
from tests.placement.test_effort import snapshots
from tests.service.reporting.test_blockers import blockers, only
from tests.support.node_builders import HOST, group, node, nodes, placing_queue, pods, term
from tests.support.quota_builders import configuration, job, queue
from tests.support.world import World

__all__ = ["snapshots"]

RACK = {"topologyRequest": {"required": "rack"}}
GANG = pods("leader", 4, **RACK), pods("workers", 3, 2, **RACK)
ARRANGED = {"leader": {"b": 1}, "workers": {"a": 2}}


def stored_nodes(service, name):
    return {pod_set: each["nodes"] for pod_set, each in service.get(name)["admission"]["podSets"].items()}


@pytest.mark.parametrize("order", [GANG, GANG[::-1]])
def test_a_leader_takes_the_small_node_and_leaves_the_large_one_to_its_workers(order):
    world = World(placing_queue(), nodes(a=6, b=4))
    world.submit(group("w", *order))
    assert where(world) == ARRANGED
    assert [each.domain for each in world["w"].running.assignment.values()] == [{"block": "b1", "rack": "r1"}] * 2


def test_it_does_so_in_the_service(service):
    service.apply([*placing_queue("team"), *nodes(a=6, b=4)])
    service.submit("w", requests=None, podSets=list(GANG))
    service.settle()
    assert stored_nodes(service, "w") == ARRANGED


def test_commands_on_agents_are_arranged_too(service):
    service.apply(queue("team", 100))
    for name, cpu in (("a", 6), ("b", 4), ("c", 5)):
        registered = Registration(agent=name, namespaces=["default"], allocatable={"cpu": cpu})
        registration.register(service, name, registered, ADMIN)
    pod_sets = [pods("leader", 4), pods("workers", 3, 3), pods("helper", 2)]
    service.submit("w", requests=None, podSets=[each | {"command": ["true"]} for each in pod_sets])
    service.settle()
    assert stored_nodes(service, "w") == {"leader": {"b": 1}, "workers": {"a": 2, "c": 1}, "helper": {"c": 1}}


def test_a_pod_set_leaves_the_only_node_that_another_selects():
    fleet = [node("a", 4, labels={"disk": "ssd"}), node("b", 4)]
    assert landed(fleet, pods("any", 4), pods("picky", 3, nodeSelector={"disk": "ssd"})) == {
        "any": {"b": 1},
        "picky": {"a": 1},
    }


def test_one_pod_set_that_must_differ_in_two_keys():
    places = {"a": ("r1", "x"), "b": ("r1", "y"), "c": ("r2", "x")}
    fleet = [node(name, 1, rack, labels={"zone": zone}) for name, (rack, zone) in places.items()]
    apart = pods("web", 1, 2, avoids=[term("web", "rack"), term("web", "zone")])
    assert landed(fleet, apart) == {"web": {"b": 1, "c": 1}}


@pytest.mark.parametrize(
    ("wish", "host"),
    [({}, "c"), ({"needs": [term("db", weight=1)]}, "d"), ({"avoids": [term("workers", "rack", weight=1)]}, "e")],
)
def test_the_search_meets_the_preferred_terms_that_it_can(wish, host):
    world = World(placing_queue(), nodes(a=6, b=4), nodes("r1", c=1, d=2), nodes("r2", e=1))
    world.submit(group("db", pods("db", nodeName="d")), group("w", *GANG, pods("web", **wish)))
    assert where(world) == ARRANGED | {"web": {host: 1}}


def test_the_search_meets_a_preferred_level_if_it_can():
    world = World(placing_queue(), nodes(a=6, b=4, c=1), nodes("r2", d=1, e=1))
    world.submit(group("w", *GANG, pods("web", 1, 2, topologyRequest={"preferred": "rack"})))
    assert where(world) == ARRANGED | {"web": {"d": 1, "e": 1}}
    assert world["w"].running.assignment["web"].domain == {"block": "b1", "rack": "r2"}


def test_partial_admission_drops_no_more_pods_than_it_must():
    world = World(placing_queue(), nodes(a=6, b=4))
    world.submit(group("w", GANG[0], GANG[1] | {"count": 5, "minCount": 1}))
    assert where(world) == ARRANGED


@pytest.mark.parametrize("sharing", [{}, {"fairSharing": {}}])
def test_a_preemptor_takes_only_the_victims_that_the_arrangement_needs(sharing):
    world = World(placing_queue(within="LowerPriority"), nodes(a=6, b=4, c=4), configuration(**sharing))
    sizes = {"c": (4, 1), "a": (6, 0), "b": (4, 0)}
    for name, (cpu, priority) in sizes.items():
        world.submit(job(f"on-{name}", cpu, nodeName=name, priority=priority, grace=600))
    world.submit(group("w", *GANG, priority=9))
    assert world.names("Evicting") == ["on-a", "on-b"]
    world.wait(600)
    assert (where(world), world.admitted) == (ARRANGED, ["on-c", "w"])


def test_nobody_is_preempted_for_what_fits_as_it_is():
    world = World(placing_queue(within="LowerPriority"), nodes(a=6, b=4, c=9))
    world.submit(job("low", 9), group("w", *GANG, priority=9))
    assert (where(world), world.evictions()) == (ARRANGED, [])


def test_the_pods_of_a_failed_node_are_arranged_on_the_others():
    world = World(placing_queue(), nodes(failing=10))
    world.submit(group("w", *GANG))
    world.apply(nodes(a=6, b=4), nodes("r2", roomy=99))
    world.remove("Node", "failing")
    assert (where(world), world.evictions()) == (ARRANGED, [])


def test_explain_does_not_blame_nodes_that_would_do():
    world = World(placing_queue(quota=10), nodes(a=6, b=4, c=1))
    world.submit(job("first", nodeName="c"), group("w", *GANG))
    assert [each["reason"] for each in blockers(world, "w")] == ["InsufficientQuota"]


def test_the_one_rack_in_a_large_fleet_that_will_do_is_found():
    fleet = [node(f"n{number}", 3, f"r{number}") for number in range(1500)]
    assert landed([*fleet, *nodes("z", a=6, b=4)], *GANG) == ARRANGED


HOPELESS = {
    "too little in all": [pods("a", 3, 150), pods("b", 1, 400)],
    "too few nodes for pods of that size": [pods("a", 3, 101), pods("b", 3, 100)],
    "too few nodes for pods that avoid each other": [
        pods(name, 1, 67, avoids=[term("web", HOST)], labels={"app": "web"}) for name in "abc"
    ],
}


@pytest.mark.parametrize("case", HOPELESS)
def test_the_search_sees_at_once_that_the_sums_do_not_add_up(snapshots, case):
    world = World(placing_queue(), [node(f"n{number}", 4) for number in range(200)])
    snapshots.clear()
    world.submit(group("w", *HOPELESS[case]))
    assert where(world) is None
    assert sum(each.effort for each in snapshots) < snapshot.MAX_SEARCH_EFFORT // 10
    assert not any("bound" in each["message"] for each in blockers(world, "w"))


def near_miss(**options):
    """Pods of even sizes ask for all that nodes of odd sizes have, less a little."""
    world = World(placing_queue(quota=10**6, **options), [node(f"n{number:02}", 21) for number in range(40)])
    return world, [pods(f"p{cpu}", cpu, 27) for cpu in (2, 4, 6, 8, 10)]


def test_a_search_that_does_not_end_stops_at_its_bound_and_explain_says_so(snapshots):
    world, pod_sets = near_miss()
    snapshots.clear()
    world.submit(group("w", *pod_sets), job("plain"))
    assert world.admitted == ["plain"]
    assert snapshot.MAX_SEARCH_EFFORT < sum(each.effort for each in snapshots) < 1.1 * snapshot.MAX_SEARCH_EFFORT
    only(world, "w", "InsufficientNodes", "reached its bound, so one may exist")


def test_searches_that_fail_do_not_use_up_the_effort_for_finding_victims(snapshots):
    world, pod_sets = near_miss(within="LowerPriority")
    world.apply([node(f"x{number:02}", 21) for number in range(12)])
    for number in range(12):
        world.submit_copies(job(f"low{number}", 1, nodeName=f"x{number:02}"), 21)
    snapshots.clear()
    world.submit(group("w", *pod_sets, priority=1))
    assert where(world) and world.evictions()
    assert sum(each.effort for each in snapshots) < 8 * snapshot.MAX_SEARCH_EFFORT
