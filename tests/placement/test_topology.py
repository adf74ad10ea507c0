"""Which nodes and domains a pod set gets."""

import pytest

from tests.support.node_builders import HOST, group, node, nodes, placing_queue, pods, taint, topology
from tests.support.quota_builders import HOLD, MIGRATE, check, job, queue, race
from tests.support.world import World

RACK, BLOCK = {"required": "rack"}, {"required": "block"}


def landed(fleet, count, request=None, **fields):
    world = World(placing_queue(), fleet)
    world.submit(job("w", count=count, topologyRequest=request, **fields))
    return world.nodes("w")


@pytest.mark.parametrize(
    ("count", "request_", "expected"),
    [
        (7, RACK, {"a": 3, "b": 3, "d": 1}),
        (7, {"unconstrained": True}, {"a": 3, "b": 1, "c": 2, "d": 1}),
        (7, None, {"a": 3, "b": 1, "c": 2, "d": 1}),
        (2, {"unconstrained": True}, {"c": 2}),
        (3, None, {"a": 3}),
        (10, None, None),
    ],
)
def test_within_one_rack(count, request_, expected):
    assert landed(nodes(a=3, b=3, c=2, d=1), count, request_) == expected


@pytest.mark.parametrize(
    ("count", "request_", "expected"),
    [
        (4, RACK, {"second": 4}),
        (7, RACK, None),
        (7, {"preferred": "rack"}, {"first": 6, "third": 1}),
        (4, {"preferred": "rack"}, {"second": 4}),
        (5, {"required": HOST}, {"first": 5}),
    ],
)
def test_among_the_racks_of_one_block(count, request_, expected):
    fleet = [node("first", 6, "r1"), node("second", 4, "r2"), node("third", 3, "r3")]
    assert landed(fleet, count, request_) == expected


def test_a_preference_that_no_block_meets_spreads_over_the_fewest_blocks():
    fleet = [node("a", 2, block="b1"), node("b", 5, block="b2"), node("c", 3, block="b3"), node("d", 4, block="b4")]
    assert landed(fleet, 8, {"preferred": "rack"}) == {"b": 5, "c": 3}


def test_each_level_pools_the_children_of_all_chosen_domains():
    fleet = [*nodes("r1", a=2, b=2, c=2), *nodes("r2", d=5)]
    assert landed(fleet, 7, BLOCK) == {"d": 5, "a": 2}


def test_racks_of_the_same_name_in_two_blocks_are_two_domains():
    assert landed([node("a", 2, "r1", "b1"), node("b", 2, "r1", "b2")], 3, RACK) is None


def test_ties_go_to_the_first_path_and_not_the_first_name():
    assert landed([node("a", 2, "r2"), node("z", 2, "r1")], 2, RACK) == {"z": 2}


def test_the_admission_names_the_domain_that_met_the_request():
    world = World(placing_queue(), nodes("r1", a=1), nodes("r2", b=1, c=1))
    world.submit(job("w", count=2, topologyRequest=RACK))
    assert world["w"].running.assignment["main"].domain == {"block": "b1", "rack": "r2"}


def test_slots_follow_the_scarcest_resource_and_the_limit_on_pods():
    fleet = [
        node("a", {"cpu": 8, "memory": "2Mi"}),
        node("b", {"cpu": 8, "memory": "8Mi", "pods": 1}),
        node("c", {"cpu": 8}),
    ]
    world = World(placing_queue(quota={"std": {"cpu": 99, "memory": "99Mi"}}), fleet)
    world.submit(job("four", {"cpu": 1, "memory": "1Mi"}, count=4), job("three", {"cpu": 1, "memory": "1Mi"}, count=3))
    assert (world.nodes("four"), world.nodes("three")) == (None, {"a": 2, "b": 1})


@pytest.mark.parametrize(
    "unfit",
    [
        node("a", 9, ready=False),
        node("a", 9, unschedulable=True),
        node("a", 9, taints=[taint("gpu")]),
        node("a", 9, taints=[taint("gpu", "NoExecute")]),
        node("a", 9) | {"metadata": {"name": "a", "labels": {"block": "b1"}}},
    ],
)
def test_a_node_that_is_not_feasible_gets_nothing_until_it_is(unfit):
    world = World(placing_queue(), unfit)
    world.submit(job("w"))
    assert world.admitted == []
    world.apply(node("a", 9, taints=[taint("gpu", "PreferNoSchedule")]))
    assert world.nodes("w") == {"a": 1}


def test_the_flavor_chooses_its_nodes_and_tolerates_for_its_pods():
    spec = {"topologyName": "dc", "nodeLabels": {"pool": "gpu"}, "tolerations": [{"key": "gpu", "operator": "Exists"}]}
    fleet = [node("a"), node("b", 2, labels={"pool": "gpu"}, taints=[taint("gpu")])]
    world = World(placing_queue(flavors={"std": spec}), fleet)
    world.submit(job("w"))
    assert world.nodes("w") == {"b": 1}


def test_a_pod_set_chooses_by_selector_or_by_name():
    fleet = [node("a"), node("b", 2, labels={"disk": "ssd"}), node("c", 3)]
    assert landed(fleet, 1, nodeSelector={"disk": "ssd"}) == {"b": 1}
    assert landed(fleet, 1, nodeSelector={HOST: "c"}) == {"c": 1}
    assert landed(fleet, 2, nodeName="c") == {"c": 2}
    assert landed(fleet, 2, nodeName="a") is None
    assert landed(fleet, 1, nodeName="nowhere") is None


def test_a_topology_need_not_end_in_hosts():
    world = World(placing_queue(), nodes(a=1, b=2))
    world.apply(topology(levels=["rack"]))
    world.submit(job("w", count=3, topologyRequest=RACK), job("finer", topologyRequest={"required": HOST}))
    assert (world.nodes("w"), world.nodes("finer")) == ({"a": 1, "b": 2}, None)


def test_quota_that_no_node_can_hold_admits_nothing_until_room_is_freed():
    world = World(placing_queue(), nodes(a=3, b=3))
    world.submit(job("one", 2), job("two", 2), job("three", 2), job("small", 1))
    assert [world.nodes(each) for each in ("one", "two", "three", "small")] == [{"a": 1}, {"b": 1}, None, {"a": 1}]
    world.finish("two")
    assert world.nodes("three") == {"b": 1}


def test_flavors_in_different_cohorts_share_a_node():
    world = World(placing_queue("x", {"one": 4}, "left"), placing_queue("y", {"two": 4}, "right"), node("a", 4))
    with world.at_once():
        world.submit(job("first", 4, "x"), job("second", 4, "y"))
    assert world.admitted == ["first"]
    world.finish("first")
    assert world.nodes("second") == {"a": 1}


def pool(name):
    return {"topologyName": "dc", "nodeLabels": {"pool": name}}


def test_a_flavor_without_room_is_passed_over_for_the_next():
    queues = placing_queue(
        quota={"own": 9, "rented": 9, "cloud": 9}, flavors={"own": pool("own"), "rented": pool("rented"), "cloud": {}}
    )
    world = World(queues, node("a", 2, labels={"pool": "own"}), node("b", 2, labels={"pool": "rented"}))
    world.submit(job("one", 2), job("two", 2), job("three", 2), job("four", 2, topologyRequest={"preferred": "rack"}))
    assert [(world.flavor(each), world.nodes(each)) for each in ("one", "two", "three", "four")] == [
        ("own", {"a": 1}),
        ("rented", {"b": 1}),
        ("cloud", {}),
        (None, None),
    ]


def test_without_any_topology_a_preference_is_passed_over_and_a_requirement_waits():
    world = World(queue("q", 9))
    world.submit(job("prefers", topologyRequest={"preferred": "rack"}), job("requires", topologyRequest=RACK))
    assert world.admitted == ["prefers"]


def test_pods_with_flavors_from_two_groups_go_on_nodes_that_have_the_labels_of_both():
    flavors = {"intel": {"nodeLabels": {"cpu": "intel"}}, "a100": {"topologyName": "dc"}}
    queues = placing_queue(quota=[{"intel": {"cpu": 9}}, {"a100": {"gpu": 9}}], flavors=flavors)
    world = World(queues, node("a", {"cpu": 1, "gpu": 1}), node("b", {"cpu": 4, "gpu": 4}, labels={"cpu": "intel"}))
    world.submit(job("w", {"cpu": 1, "gpu": 1}, topologyRequest=RACK))
    assert world.nodes("w") == {"b": 1}


def test_a_workload_is_placed_whole_or_not_at_all():
    world = World(placing_queue(), nodes(a=4))
    world.submit(group("w", pods("driver", 2), pods("workers", 1, 3)), job("other", 4))
    assert world.admitted == ["other"]


def test_a_pod_set_that_may_go_anywhere_does_not_break_up_the_only_rack_for_another():
    world = World(placing_queue(), nodes("r1", a=2, b=2), nodes("r2", c=3))
    world.submit(group("w", pods("driver", 2), pods("workers", 1, 4, topologyRequest=RACK)))
    assert (world.nodes("w", "driver"), world.nodes("w", "workers")) == ({"c": 1}, {"a": 2, "b": 2})


def test_partial_admission_takes_as_many_pods_as_one_domain_holds():
    assert landed([*nodes("r1", a=2, b=3), *nodes("r2", c=4)], 8, RACK, minCount=2) == {"a": 2, "b": 3}


def test_pods_given_back_keep_their_room_until_none_of_the_pod_set_is_left():
    world = World(placing_queue(), nodes(a=1, b=1, c=2))
    world.submit(group("w", pods("driver", 2), pods("workers", 1, 2)), job("next"))
    world.reclaim_pods("w", workers=1)
    assert (world.nodes("w", "workers"), world.nodes("next")) == ({"a": 1, "b": 1}, None)
    world.reclaim_pods("w", workers=2)
    assert (world.nodes("w", "workers"), world.nodes("next")) == ({}, {"a": 1})


def test_racing_variants_each_hold_room_until_one_wins():
    queues = placing_queue(quota={"one": 9, "two": 9}, checks={"c": None}, **race(HOLD))
    world = World(check("c"), queues, nodes(a=1, b=1))
    world.submit(job("w"), job("next"))
    assert [each.assignment["main"].nodes for each in world["w"].variants] == [{"a": 1}, {"b": 1}]
    world.report("w", "c", "Ready", "two")
    assert world.nodes("w") == {"b": 1}
    assert world["next"].variants[0].assignment["main"].nodes == {"a": 1}


def test_a_workload_migrates_when_a_better_flavor_gains_a_node():
    world = World(placing_queue(quota={"own": 9, "cloud": 9}, flavors={"cloud": {}}, **race(MIGRATE)))
    world.submit(job("w"))
    assert world.flavor("w") == "cloud"
    world.apply(node("a"))
    assert (world.flavor("w"), world.nodes("w")) == ("own", {"a": 1})


def test_pods_that_request_nothing_are_placed_too():
    world = World(placing_queue(), node("a", {"cpu": 1, "pods": 2}))
    world.submit(job("lost", {}, nodeName="nowhere"), job("w", {}, count=2), job("third", {}))
    assert [world.nodes(each) for each in ("lost", "w", "third")] == [None, {"a": 2}, None]
    world.reclaim_pods("w", main=2)
    assert world.nodes("third") == {"a": 1}


def test_a_group_with_both_kinds_of_flavor_answers_for_the_nodes():
    queues = placing_queue(
        quota=[{"plain": {"cpu": 9}}, {"cloud": {"gpu": 9}, "own": {"gpu": 9}}], flavors={"plain": {}, "cloud": {}}
    )
    world = World(queues, node("a", {"cpu": 1, "gpu": 1}))
    world.submit(job("w", {"cpu": 1, "gpu": 1}, topologyRequest={"preferred": "rack"}))
    assert (world.flavor("w", "gpu"), world.nodes("w")) == ("own", {"a": 1})
