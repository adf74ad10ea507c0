"""Races that meet claims and ageing."""

from tests.support import quota_builders as build
from tests.support.races import HOLD, flavors, workload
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
