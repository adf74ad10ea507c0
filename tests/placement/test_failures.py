"""What becomes of pods when their node fails."""

import pytest

from queueing.model.errors import Conflict
from queueing.model.lifecycle import node_failures
from queueing.model.lifecycle.fencing import Fence
from tests.support.node_builders import group, node, nodes, placing_queue, pods, taint, term
from tests.support.quota_builders import check, job
from tests.support.world import World


def on_a_and_b(*more, request="required", grace=None, **spec):
    world = World(placing_queue(**spec), nodes(a=2, b=2))
    world.submit(job("w", count=4, topologyRequest={request: "rack"}, grace=grace))
    assert world.nodes("w") == {"a": 2, "b": 2}
    if more:
        world.apply(*more)
    return world


def report_stopped(world, name):
    world.act("w", node_failures.report_stopped, Fence(attempt=world["w"].attempt), name)


def test_a_deleted_nodes_pods_move_within_the_required_rack():
    world = on_a_and_b(node("c", 2))
    world.remove("Node", "b")
    assert (world.nodes("w"), world["w"].attempt, world["w"].evictions) == ({"a": 2, "c": 2}, 1, 0)
    assert [(each.type, each.node) for each in world.events[-2:]] == [("NodeFailing", "b"), ("Replaced", "b")]
    assert world.events[-1].pod_sets["main"].nodes == {"a": 2, "c": 2}


def test_with_room_only_in_another_rack_the_workload_is_evicted_and_waits():
    world = on_a_and_b(node("c", 2, "r2"))
    world.remove("Node", "b")
    assert (world.evictions(), world["w"].state) == ([("w", "NodeFailed")], "Pending")
    assert world["w"].message == "node b was deleted"
    world.apply(node("d", 2, "r2"))
    assert world.nodes("w") == {"c": 2, "d": 2}


def test_a_preferred_domain_gives_way_a_level_at_a_time():
    world = on_a_and_b(node("far", 2, block="b2"), node("near", 3, "r2"), request="preferred")
    world.remove("Node", "b")
    assert (world.nodes("w"), world["w"].running.assignment["main"].domain) == ({"a": 2, "near": 2}, {"block": "b1"})


def test_two_failed_nodes_evict_even_with_room_to_spare():
    world = on_a_and_b(node("c", 9))
    world.remove("Node", "a", "b")
    assert (world.evictions(), world.nodes("w"), world["w"].attempt) == ([("w", "NodeFailed")], {"c": 4}, 2)


def test_a_replacement_preempts_nobody():
    world = on_a_and_b(node("c", 2), within="LowerPriority")
    world.submit(job("low", 2, priority=-1))
    world.remove("Node", "b")
    assert world.evictions()[0] == ("w", "NodeFailed")


def test_a_replacement_goes_before_pending_work():
    world = on_a_and_b()
    world.submit(job("urgent", 2, priority=9))
    with world.at_once():
        world.apply(node("c", 2))
        world.remove("Node", "b")
    assert (world.nodes("w"), world.nodes("urgent")) == ({"a": 2, "c": 2}, None)


def test_a_replacement_keeps_to_anti_affinity():
    world = World(placing_queue(), nodes(a=2, b=2, c=9))
    world.submit(group("w", pods("web", 1, 2, avoids=[term("web")])))
    world.remove("Node", "b")
    assert world.nodes("w", "web") == {"a": 1, "c": 1}


def test_every_pod_set_leaves_the_failed_node():
    world = World(placing_queue(), nodes(a=3))
    world.submit(group("w", pods("driver", 2), pods("worker", 1)))
    world.apply(nodes(b=1, c=2))
    world.remove("Node", "a")
    assert (world.nodes("w", "driver"), world.nodes("w", "worker"), world["w"].attempt) == ({"c": 1}, {"b": 1}, 1)


def test_cordoning_moves_nothing():
    world = on_a_and_b(
        node("c", 2), node("b", 2, unschedulable=True, taints=[taint("node.kubernetes.io/unschedulable")])
    )
    world.wait(3600)
    assert (world.nodes("w"), world.history("w")) == ({"a": 2, "b": 2}, ["Submitted", "Admitted"])


@pytest.mark.parametrize(("grace", "seconds"), [(None, 30), (90, 90)])
def test_an_unready_nodes_pods_move_once_they_must_have_stopped(grace, seconds):
    world = on_a_and_b(node("c", 2), node("b", 2, ready=False), grace=grace)
    world.wait(seconds - 1)
    assert (world.nodes("w"), world["w"].run.failing_nodes["b"].reason) == ({"a": 2, "b": 2}, "NodeNotReady")
    world.wait(1)
    assert (world.nodes("w"), world["w"].run.failing_nodes) == ({"a": 2, "c": 2}, {})


def test_they_move_at_once_when_the_runner_says_that_they_have():
    world = on_a_and_b(node("c", 2), node("b", 2, ready=False))
    report_stopped(world, "b")
    assert world.nodes("w") == {"a": 2, "c": 2}
    report_stopped(world, "b")
    assert world.history("w").count("Replaced") == 1
    with pytest.raises(Conflict, match="not known to be failing"):
        report_stopped(world, "a")


def test_a_node_that_is_back_in_time_keeps_its_pods():
    world = on_a_and_b(node("c", 2), node("b", 2, ready=False))
    world.wait(29)
    world.apply(node("b", 2))
    world.wait(3600)
    assert (world.nodes("w"), world.events[-1].reason) == ({"a": 2, "b": 2}, "NodeRecovered")


def test_pods_that_stopped_just_before_their_node_came_back_start_there_again():
    world = on_a_and_b(node("b", 2, ready=False))
    with world.at_once():
        report_stopped(world, "b")
        world.apply(node("b", 2))
    assert (world.nodes("w"), world.history("w")[-1]) == ({"a": 2, "b": 2}, "Replaced")


def test_a_taint_that_stops_pods_gives_them_their_grace_period():
    world = on_a_and_b(node("c", 2), node("b", 2, taints=[taint("broken", "NoExecute")]), grace=5)
    assert world.nodes("w") == {"a": 2, "b": 2}
    world.wait(5)
    assert world.nodes("w") == {"a": 2, "c": 2}


def test_a_taint_that_only_keeps_new_pods_away_moves_those_that_have_stopped_anyway():
    world = on_a_and_b(node("c", 2), node("b", 2, taints=[taint("maintenance")]))
    world.wait(3600)
    assert world.nodes("w") == {"a": 2, "b": 2}
    report_stopped(world, "b")
    assert world.nodes("w") == {"a": 2, "c": 2}


def test_a_reservation_on_a_failing_node_starts_over():
    world = World(check("c"), placing_queue(checks={"c": None}), nodes(a=1, b=2))
    world.submit(job("w"))
    world.apply(node("a", ready=False))
    assert world.history("w") == ["Submitted", "QuotaReserved", "QuotaReleased", "QuotaReserved"]
    assert world["w"].variants[0].assignment["main"].nodes == {"b": 1}


def test_a_node_that_returns_under_its_name_still_has_the_pods_that_are_leaving_it():
    world = on_a_and_b(grace=60)
    world.remove("Node", "b")
    world.apply(node("b", 2))
    world.submit(job("next"))
    assert (world["w"].state, world.nodes("next")) == ("Evicting", None)


def test_more_failures_than_one_pass_takes_are_all_seen_to():
    world = World(placing_queue(), nodes(a=1, b=1, c=1), max_changes=1)
    world.submit_copies(job("w"), 3)
    world.apply(node("spare", 3))
    world.remove("Node", "a", "b", "c")
    assert [world.nodes(f"w-{number}") for number in range(3)] == [{"spare": 1}] * 3
    assert world.evictions() == []


def test_a_failing_node_is_forgotten_when_its_pods_are_given_back():
    world = World(placing_queue(), nodes(a=2, b=1, c=1))
    world.submit(group("w", pods("driver", 2), pods("worker")))
    world.apply(node("a", 2, ready=False))
    world.reclaim_pods("w", driver=1)
    world.wait(60)
    world.remove("Node", "b")
    assert (world.nodes("w", "worker"), world.evictions()) == ({"c": 1}, [])
