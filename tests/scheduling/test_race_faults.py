"""Races that meet claims, ageing, and quota that a StrictFIFO queue holds back."""

import pytest

from tests.support import quota_builders as build
from tests.support.races import HOLD, PREFER, flavors, workload
from tests.support.world import World


def test_a_racer_preempts_if_its_other_flavor_is_free_only_once_a_victim_has_left():
    quota = {"b": 1, "a": build.Quota(1, borrow=2)}
    team = build.queue("team", quota, "all", within="LowerPriority", **build.race(HOLD))
    world = World(team, build.queue("owner", {"a": 4}, "all", reclaim="Any")[1:], max_changes=5)
    world.submit(workload("slow", allowedFlavors=["a"], requests={"cpu": 3}, priority=9, gracePeriodSeconds=600))
    world.submit(workload("low", allowedFlavors=["b"]))
    world.submit(workload("reclaims", queue="owner", requests={"cpu": 4}))

    world.submit(workload("w", priority=1))

    assert (world["slow"].state, world.flavor("w")) == ("Evicting", "b")


def test_no_reservation_of_a_race_keeps_its_aged_priority():
    ageing = {"intervalSeconds": 7, "step": 1, "maxPriority": 5}
    spec = {"checks": {"capacity": None}, "priorityAgeing": ageing, **build.race(HOLD)}
    world = World(build.check("capacity"), build.queue("team", dict.fromkeys(flavors(3), 1), **spec))
    world.submit(workload("first"), workload("aged"))
    world.wait(25)

    world.finish("first")

    assert [(each.state, each.priority) for each in world["aged"].variants] == [("QuotaReserved", 0)] * 3


def beside_a_blocked_owner(quota, minimum_runtime=None, **race):
    """The owner's head keeps others from borrowing the 2 of flavor a that are free."""
    team = build.queue("team", quota, "all", within="LowerPriority", **race)
    team[-2]["spec"]["preemption"]["minimumRuntimeSeconds"] = minimum_runtime
    world = World(team, build.queue("owner", {"a": 4}, "all", queueingStrategy="StrictFIFO")[1:])
    world.submit(workload("runs", queue="owner", requests={"cpu": 2}))
    world.submit(workload("blocked", queue="owner", requests={"cpu": 4}, priority=9))
    return world


@pytest.mark.parametrize("mode", [HOLD, PREFER])
@pytest.mark.parametrize("variants", [None, [build.variant("best", "a"), build.variant("any", "a", "b")]])
def test_a_racer_starts_on_its_own_quota_while_its_first_flavor_is_held_back(mode, variants):
    world = beside_a_blocked_owner({"a": 0, "b": 2}, **build.race(mode, variants=variants))

    world.submit(workload("w"), workload("behind"))

    assert (world.flavor("w"), world.flavor("behind")) == ("b", "b")


@pytest.mark.parametrize("order", ["ab", "ba"])
def test_a_racer_preempts_if_its_only_free_flavor_is_held_back(order):
    world = beside_a_blocked_owner({each: int(each == "b") for each in order}, **build.race(HOLD))
    world.submit(workload("low", allowedFlavors=["b"]))

    world.submit(workload("w", priority=1))

    assert (world.flavor("w"), world.evictions()) == ("b", [("low", "InClusterQueue")])


def test_it_does_so_once_its_victim_has_had_its_minimum_runtime():
    world = beside_a_blocked_owner({"b": 1, "a": 0}, minimum_runtime=60, **build.race(HOLD))
    world.submit(workload("low", allowedFlavors=["b"]), workload("w", priority=1))

    world.wait(60)

    assert (world.flavor("w"), world.evictions()) == ("b", [("low", "InClusterQueue")])


def test_it_does_so_even_if_other_work_is_set_aside_in_that_pass():
    world = beside_a_blocked_owner({"b": 1, "a": 0}, minimum_runtime=60, **build.race(HOLD))
    world.submit(workload("low", allowedFlavors=["b"]), workload("w", priority=1))

    with world.at_once():
        world.wait(60)
        world.submit(workload("large", allowedFlavors=["b"], requests={"cpu": 2}))

    assert (world.flavor("w"), world.evictions()) == ("b", [("low", "InClusterQueue")])


def test_a_racer_evicts_nobody_if_a_free_flavor_follows_the_one_that_is_held_back():
    variants = [build.variant("best", "b"), build.variant("any", "a", "c")]
    world = beside_a_blocked_owner({"b": 1, "a": 0, "c": 1}, **build.race(HOLD, variants=variants))
    world.submit(workload("low", allowedFlavors=["b"]))

    world.submit(workload("w", priority=1))

    assert (world.flavor("w"), world.evictions()) == ("c", [])


@pytest.mark.parametrize("grace", [0, 600])
@pytest.mark.parametrize("strategy", ["BestEffortFIFO", "StrictFIFO"])
def test_a_preemptor_does_not_start_on_the_flavor_that_was_held_back_from_it(grace, strategy):
    world = beside_a_blocked_owner({"a": 0, "b": 1}, queueingStrategy=strategy)
    world.submit(workload("low", allowedFlavors=["b"], gracePeriodSeconds=grace))

    world.submit(workload("w", priority=1))
    world.wait(grace)

    assert (world.flavor("w"), world.evictions()) == ("b", [("low", "InClusterQueue")])


@pytest.mark.parametrize(
    "race", [{}, build.race(HOLD, variants=[build.variant("best", "b"), build.variant("any", "a", "c")])]
)
def test_a_waiting_preemptor_starts_on_a_flavor_that_comes_free_behind_the_one_that_is_held_back(race):
    world = beside_a_blocked_owner({"a": 0, "b": 1, "c": 1}, **race)
    world.submit(workload("low", allowedFlavors=["b"], gracePeriodSeconds=600))
    world.submit(workload("high", allowedFlavors=["c"], priority=5))
    world.submit(workload("w", priority=1))
    assert (world["low"].state, world["w"].state) == ("Evicting", "Pending")

    world.finish("high")

    assert world.flavor("w") == "c"


def test_work_behind_a_waiting_preemptor_goes_on_while_its_other_flavor_is_held_back():
    world = beside_a_blocked_owner({"a": 0, "b": 1, "c": 1})
    world.submit(workload("low", allowedFlavors=["b"], gracePeriodSeconds=600))
    world.submit(workload("w", allowedFlavors=["a", "b"], priority=1))

    world.submit(workload("behind", allowedFlavors=["c"]))

    assert (world["w"].state, world.flavor("behind")) == ("Pending", "c")


@pytest.mark.parametrize("order", ["ab", "ba"])
def test_a_claim_that_waits_for_a_minimum_runtime_evicts_if_the_flavor_that_came_free_is_held_back(order):
    world = beside_a_blocked_owner({each: int(each == "b") for each in order}, minimum_runtime=60)
    world.submit(workload("fills", queue="owner", requests={"cpu": 2}, priority=10))
    world.submit(workload("low", allowedFlavors=["b"]))
    world.submit(workload("w", priority=1))

    world.finish("fills")
    world.wait(60)

    assert (world.flavor("w"), world.evictions()) == ("b", [("low", "InClusterQueue")])


@pytest.mark.parametrize("race", [{}, build.race(HOLD)])
def test_work_behind_a_head_whose_only_flavor_is_held_back_goes_on(race):
    world = beside_a_blocked_owner({"a": 0, "b": 1}, **race)

    world.submit(workload("borrows", allowedFlavors=["a"]), workload("behind", allowedFlavors=["b"]))

    assert world.admitted == ["behind", "runs"]


def test_a_head_that_was_passed_over_starts_when_the_owner_has_a_head_that_holds_nothing_back():
    world = beside_a_blocked_owner({"a": 0})
    world.submit(workload("borrows"))
    assert world["borrows"].state == "Pending"

    world.submit(workload("too-large", queue="owner", requests={"cpu": 5}, priority=10))

    assert world["borrows"].state == "Admitted"


def test_a_racer_moves_to_the_flavor_that_was_held_back_once_the_owner_gives_up():
    world = beside_a_blocked_owner({"a": 0, "b": 1}, **build.race(PREFER))
    world.submit(workload("w"))
    assert world.flavor("w") == "b"

    world.finish("blocked")

    assert world.flavor("w") == "a"
