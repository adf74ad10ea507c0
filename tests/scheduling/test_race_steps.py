"""Races that take a step for each flavor. Work is counted in calls, never in time.

They take 15 steps on 16 flavors and one on 2, so their totals say little. What must not grow is the cost of one more
flavor. Between 8 and 16 flavors that is the same as between 2 and 4 if growth is linear, and four times as much if it
is quadratic.
"""

import sys
from pathlib import Path

import pytest

import queueing
from queueing.scheduling.pass_state import PassState
from tests.support.races import HOLD, PREFER, RACERS, anywhere, flavors, report, workload, world_for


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
    "grace periods": (1.25, migrates_with_grace_periods, {"mode": PREFER, "has_check": True}),
    "retries": (1.35, all_but_the_last("Retry"), {"mode": HOLD, "has_check": True}),
    # They stay parked, which each release must confirm from the summaries of their shapes.
    "freed flavors": (1.65, migrates_as_flavors_come_free, {"mode": PREFER, "full": True}),
    # They all leave the line with each reservation, and come back with each rejection.
    "a cap of one": (1.95, all_but_the_last("Rejected"), {"mode": HOLD, "has_check": True, "cap": 1}),
    # They lose and regain the right to preempt, which is part of a shape. Each flavor also adds five holders to search.
    "preemptions": (
        2.1,
        all_but_the_last("Rejected"),
        {"mode": HOLD, "has_check": True, "full": True, "preempts": True},
    ),
}


class ProductCalls:
    """Counts the calls of the product's functions, and of the builtins that they call.

    The tests' backlog goes over all workloads where the store has an index, so what it calls is left out.
    """

    PRODUCT = str(Path(queueing.__file__).parent)

    def __init__(self):
        self.count, self._backlog_frame = 0, None

    def __enter__(self):
        sys.setprofile(self._note)
        return self

    def __exit__(self, *_):
        sys.setprofile(None)

    def _note(self, frame, event, _):
        if self._backlog_frame:
            if frame is self._backlog_frame and event == "return":
                self._backlog_frame = None
        elif event == "call" and frame.f_code.co_qualname.startswith("_Backlog."):
            self._backlog_frame = frame
        elif event in ("call", "c_call") and frame.f_code.co_filename.startswith(self.PRODUCT):
            self.count += 1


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
