"""Pods that need, prefer or avoid other pods."""

from itertools import permutations

import pytest

from queueing.model.lifecycle import commands
from queueing.placement.placer import Placer
from tests.support.node_builders import affinity, group, node, nodes, placing_queue, pods, term
from tests.support.quota_builders import job, local_queue, queue
from tests.support.world import World

CHAIN = [
    pods("ui", 4, needs=[term("cache")]),
    pods("cache", 3, needs=[term("web")]),
    pods("web", 2, needs=[term("db")]),
    pods("db", 1),
]
APART = pods("web", 1, 3, avoids=[term("web")])


def where(world, name="w"):
    running = world[name].running
    return running and {pod_set: held.nodes for pod_set, held in running.assignment.items()}


def landed(fleet, *pod_sets):
    world = World(placing_queue(), fleet)
    world.submit(group("w", *pod_sets))
    return where(world)


@pytest.fixture
def attempts(monkeypatch):
    """Each pod set that is tried, with whether it was then placed."""
    seen, attempt = [], Placer._attempt

    def watched(self, request):
        attempt(self, request)
        seen.append((request.pod_set.name, request not in self.left))

    monkeypatch.setattr(Placer, "_attempt", watched)
    return seen


def test_a_chain_takes_a_pass_for_each_link(attempts):
    assert landed(nodes(a=10), *CHAIN) == {name: {"a": 1} for name in ("ui", "cache", "web", "db")}
    assert " ".join(name for name, _ in attempts[:10]) == "ui cache web db ui cache web ui cache ui"
    assert [name for name, placed in attempts[:10] if placed] == ["db", "web", "cache", "ui"]


def test_a_chain_that_does_not_fit_holds_nothing():
    world = World(placing_queue(), nodes(a=9))
    world.submit(group("w", *CHAIN), job("whole", 9))
    assert (where(world), world.nodes("whole")) == (None, {"a": 1})


def test_the_order_of_writing_plays_no_part():
    fleet = nodes(a=1, b=5, c=10, d=12)
    outcomes = [landed(fleet, *order) for order in permutations(CHAIN)]
    assert outcomes == [{name: {"d": 1} for name in ("ui", "cache", "web", "db")}] * 24


def test_two_pods_that_need_each_other_are_given_up_after_one_pass(attempts):
    assert landed(nodes(a=9), pods("a", needs=[term("b")]), pods("b", needs=[term("a")])) is None
    assert attempts[:2] == [("a", False), ("b", False)]
    assert not any(placed for _, placed in attempts)


def test_three_pods_that_avoid_each_other_wait_for_a_third_node():
    world = World(placing_queue(), nodes(a=9, b=9))
    world.submit(group("w", APART))
    assert where(world) is None
    world.apply(node("c", 9))
    assert where(world) == {"web": {"a": 1, "b": 1, "c": 1}}


def test_the_same_holds_for_three_pod_sets_and_for_three_workloads():
    each = {"labels": {"app": "web"}, "affinity": affinity(avoids=[term("web")])}
    world = World(placing_queue(), nodes(a=9, b=9))
    world.submit(group("w", *(pods(name) | each for name in "xyz")), *(job(name, **each) for name in "pqr"))
    assert [where(world), *map(world.nodes, "pqr")] == [None, {"a": 1}, {"b": 1}, None]
    assert landed(nodes(a=9, b=9, c=9), *(pods(name) | each for name in "xyz")) == {
        "x": {"a": 1},
        "y": {"b": 1},
        "z": {"c": 1},
    }


def test_a_pod_that_matches_its_own_term_goes_first_where_all_will_fit():
    together = pods("web", 1, 3, needs=[term("web", "rack")])
    assert landed([*nodes("r1", a=1, b=1), *nodes("r2", c=2, d=2)], together) == {"web": {"c": 2, "d": 1}}


def test_it_may_go_first_only_while_no_pod_matches():
    world = World(placing_queue(), nodes(a=1, b=9))
    world.submit(group("first", pods("web")), group("w", pods("web", needs=[term("web")])))
    assert (where(world, "first"), where(world)) == ({"web": {"a": 1}}, None)


def test_a_workload_is_admitted_when_the_pod_that_it_needs_arrives():
    world = World(placing_queue(), placing_queue("other"), nodes("r1", a=9), nodes("r2", b=1, c=9))
    world.submit(group("w", pods("web", 2, needs=[term("db", "rack")])))
    world.submit(group("db", pods("db"), queue="other"))
    assert (where(world, "db"), where(world)) == ({"db": {"b": 1}}, {"web": {"c": 1}})


def test_anti_affinity_binds_the_pod_that_comes_later_too():
    world = World(placing_queue(), nodes("r1", a=2, b=2), nodes("r2", c=9))
    world.submit(group("db", pods("db", avoids=[term("web", "rack")])), group("w", pods("web")))
    assert (where(world, "db"), where(world)) == ({"db": {"a": 1}}, {"web": {"c": 1}})


def test_a_repelled_workload_does_not_hold_back_those_that_differ_only_in_labels():
    world = World(placing_queue(), nodes(a=9))
    world.submit(group("db", pods("db", avoids=[term("web")])))
    with world.at_once():
        world.submit(job("web", labels={"app": "web"}), job("batch", labels={"app": "batch"}))
    assert world.admitted == ["batch", "db"]
    world.finish("db")
    assert world.nodes("web") == {"a": 1}


def test_labels_alone_make_no_shapes():
    world = World(placing_queue())
    world.submit(*(job(f"w{number}", labels={"run": str(number)}) for number in range(5)))
    assert len(world.shapes) == 1


def test_pods_follow_their_workloads_labels():
    world = World(placing_queue(), nodes(a=9))
    world.submit(job("first"), group("w", pods("web", needs=[term("db")])))
    world.act("first", commands.relabel, {"app": "db"})
    assert where(world) == {"web": {"a": 1}}


def test_terms_end_at_the_namespace():
    world = World(placing_queue(), local_queue("q", "q", "other"), nodes(a=9))
    world.submit(group("db", pods("db", avoids=[term("web")]), namespace="other"))
    world.submit(group("w", pods("web", avoids=[term("db")])), group("needy", pods("ui", needs=[term("db")])))
    assert (where(world), where(world, "needy")) == ({"web": {"a": 1}}, None)


def test_a_node_without_the_key_is_a_domain_of_its_own_and_attracts_nobody():
    assert landed(nodes(a=9, b=9), pods("web", 1, 2, avoids=[term("web", "zone")])) == {"web": {"a": 1, "b": 1}}
    assert landed(nodes(a=9), pods("db"), pods("web", needs=[term("db", "zone")])) is None


def test_preferences_are_dropped_one_at_a_time_and_the_lightest_first():
    world = World(placing_queue(), nodes(a=5, b=5, c=1))
    world.submit(group("db", pods("db", nodeName="a")), group("cache", pods("cache", nodeName="b")))
    world.submit(group("w", pods("web", 1, 5, needs=[term("db", weight=10), term("cache", weight=90)])))
    assert where(world) == {"web": {"b": 4, "c": 1}}


def test_a_preference_to_spread_gives_way_when_the_nodes_run_out():
    spread = pods("web", 1, 4, avoids=[term("web", weight=1)])
    assert landed(nodes(a=9, b=3, c=1), spread) == {"web": {"a": 1, "b": 2, "c": 1}}


def test_a_preference_that_was_dropped_in_one_pass_holds_again_in_the_next():
    ui = pods("ui", 2, needs=[term("db", "rack")], avoids=[term("db", weight=1)])
    assert landed(nodes(a=3, b=9), ui, pods("db")) == {"ui": {"b": 1}, "db": {"a": 1}}


def test_one_pod_a_node_within_one_rack():
    fleet = [*nodes("r1", a=2, b=2), *nodes("r2", c=3, d=3, e=3)]
    assert landed(fleet, APART | {"topologyRequest": {"required": "rack"}}) == {"web": {"c": 1, "d": 1, "e": 1}}
    assert landed(fleet[:-1], APART | {"topologyRequest": {"required": "rack"}}) is None
    assert landed(fleet[:-1], APART | {"topologyRequest": {"preferred": "rack"}}) == {"web": {"a": 1, "b": 1, "c": 1}}


def test_tied_pod_sets_move_to_the_next_flavor_together():
    flavors = {name: {"topologyName": "dc", "nodeLabels": {"rack": name}} for name in ("r1", "r2")}
    world = World(placing_queue(quota={"r1": 9, "r2": 9}, flavors=flavors), nodes("r1", a=2), nodes("r2", b=3))
    world.submit(group("w", pods("web", 2, needs=[term("db")]), pods("db")))
    assert where(world) == {"web": {"b": 1}, "db": {"b": 1}}


def test_on_a_flavor_without_nodes_the_terms_are_for_whoever_runs_the_pods():
    world = World(queue("q", 9))
    world.submit(group("w", pods("web", needs=[term("db")])))
    assert where(world) == {"web": {}}


def test_a_pod_that_is_leaving_attracts_nobody():
    world = World(placing_queue(), nodes(a=9))
    world.submit(group("db", pods("db"), gracePeriodSeconds=60))
    world.deactivate("db")
    world.submit(group("w", pods("web", needs=[term("db")])))
    assert where(world) is None
