"""Races that take a step for each flavor. Work is counted in calls, never in time.

They take 15 steps on 16 flavors and one on 2, so their totals say little. What must not grow is the cost of one more
flavor. Between 8 and 16 flavors that is the same as between 2 and 4 if growth is linear, and four times as much if it
is quadratic.
"""

import pytest

from queueing.scheduling import holders
from queueing.scheduling.pass_state import PassState
from queueing.scheduling.preemption.candidates import Candidates
from tests.support.races import HOLD, PREFER, RACERS, ProductCalls, anywhere, flavors, report, workload, world_for


def migrates_with_grace_periods(world, names):
    world.submit_copies(workload("w", gracePeriodSeconds=30), len(RACERS))
    report(world, "Ready", names[-1])
    for flavor in reversed(names[:-1]):
        report(world, "Ready", flavor)
        with world.at_once():
            for name in RACERS:
                world.release(name)
    return names[0]


def migrates_as_flavors_come_free(world, names):
    world.submit_copies(workload("w"), len(RACERS))
    for flavor in reversed(names):
        with world.at_once():
            for index in range(len(RACERS)):
                world.finish(f"{flavor}-{index}")
        assert world.flavor(RACERS[-1]) == flavor
    return names[0]


def all_but_the_last(verdict):
    def play(world, names):
        world.submit_copies(workload("w", priority=1), len(RACERS))
        for flavor in names[:-1]:
            report(world, verdict, flavor)
        report(world, "Ready", names[-1])
        return names[-1]

    return play


# No bound is 1, since a workload is read and stored whole. Each allows for what a step must do to the other variants.
RACES = {
    # They keep their reservations, so they are only looked at.
    "grace periods": (1.11, migrates_with_grace_periods, {"mode": PREFER, "has_check": True}),
    "retries": (1.12, all_but_the_last("Retry"), {"mode": HOLD, "has_check": True}),
    # They stay parked, which a pass must confirm from the summaries of their shapes.
    "freed flavors": (1.39, migrates_as_flavors_come_free, {"mode": PREFER, "full": True}),
    # They all leave the line with each reservation, and come back with each rejection.
    "a cap of one": (1.53, all_but_the_last("Rejected"), {"mode": HOLD, "has_check": True, "cap": 1}),
    # They lose and regain the right to preempt, which is part of a shape.
    "preemptions": (
        1.61,
        all_but_the_last("Rejected"),
        {"mode": HOLD, "has_check": True, "full": True, "preempts": True},
    ),
}


def calls_of_a_race(race, count, on_nodes):
    _, play, setting = RACES[race]
    world = world_for(names := flavors(count), on_nodes=on_nodes, **setting)
    with ProductCalls() as calls:
        winner = play(world, names)
    assert {world.flavor(name) for name in RACERS} == {winner}
    return calls.count


@anywhere
@pytest.mark.parametrize("race", RACES)
def test_one_more_flavor_costs_little_more_in_a_large_race_than_in_a_small_one(race, on_nodes):
    calls_of_a_race(race, 2, on_nodes)  # The first fills caches.
    calls = {count: calls_of_a_race(race, count, on_nodes) for count in (2, 4, 8, 16)}
    assert ((calls[16] - calls[8]) / 8) / ((calls[4] - calls[2]) / 2) <= RACES[race][0]


@anywhere
def test_racers_that_preempt_do_not_each_try_all_the_other_flavors(monkeypatch, on_nodes):
    world = world_for(flavors(4), HOLD, on_nodes, has_check=True, full=True, preempts=True)
    planned, plan = [], PassState.plan
    monkeypatch.setattr(PassState, "plan", lambda *given: planned.append(given[1].variant.name) or plan(*given))

    world.submit_copies(workload("w", priority=1), len(RACERS))

    assert {world.variants(name)["f0"] for name in RACERS} == {"QuotaReserved"}
    assert planned.count("f3") == 2  # At first, and at the wake that follows the victims' release.


def test_racers_that_have_preempted_get_what_a_later_victim_leaves_on_another_flavor():
    world = world_for(flavors(2), HOLD, on_nodes=False, has_check=True, preempts=True)
    world.submit_copies(workload("small", allowedFlavors=["f0"]), 5)
    world.submit(workload("large", allowedFlavors=["f1"], requests={"cpu": 5}))
    with world.at_once():
        world.submit_copies(workload("w", priority=1), 2)
        world.submit(workload("later", allowedFlavors=["f1"], priority=1))

    assert world.variants("w-0") == world.variants("w-1") == {"f0": "QuotaReserved", "f1": "QuotaReserved"}


@anywhere
def test_a_search_for_victims_looks_at_no_holder_of_another_flavor(monkeypatch, on_nodes):
    world = world_for(flavors(4), HOLD, on_nodes, full=True, preempts=True)
    seen, permitted = set(), Candidates._permitted

    def watched(self, queue, found, contested):
        return permitted(self, queue, (seen.update(each.usage) or each for each in found), contested)

    monkeypatch.setattr(Candidates, "_permitted", watched)

    world.submit(workload("w", priority=1, allowedFlavors=["f1"]))

    assert (world.flavor("w"), seen) == ("f1", {"f1/cpu"})


def test_a_pass_that_seeks_no_victims_lists_no_holders(monkeypatch):
    world = world_for(flavors(4), HOLD, on_nodes=False, has_check=True)
    monkeypatch.setattr(holders, "Holder", None)

    world.submit(workload("w"))

    assert set(world.variants("w").values()) == {"QuotaReserved"}


def test_a_migration_frees_quota_for_a_shape_that_the_same_pass_had_ruled_out():
    world = world_for(flavors(2), PREFER, on_nodes=False, full=True)
    world.finish("f1-0")
    world.submit(workload("moves"), workload("waits", allowedFlavors=["f1"]))

    world.finish("f0-0")

    assert (world.flavor("moves"), world.flavor("waits")) == ("f0", "f1")


def test_shapes_that_are_remembered_keep_the_keys_that_are_stored():
    world = world_for(flavors(2), HOLD, on_nodes=False, full=True)

    world.submit(workload("first"), workload("second"), workload("higher", priority=1))

    first, second, higher = ([each.shape for each in world[name].variants] for name in ("first", "second", "higher"))
    assert first == second == [-4515594457836666792, 8095011365626900604]
    assert set(first).isdisjoint(higher)
