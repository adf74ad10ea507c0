"""Strikes end the cycles in which Kueue evicts for ever."""

from collections import Counter

import pytest

from queueing.model.states import Reason
from queueing.model.wakeup import Wakeup
from tests.support.quota_builders import job, queue
from tests.support.recordings import expected, observe, perform, scenarios, set_up
from tests.support.world import World

LIVELOCKS = {each["id"]: each for each in scenarios("livelocks")}


def release_until_nobody_leaves(world):
    for _ in range(100):
        if not (leaving := [each for each in world.workloads.values() if each.state == "Evicting"]):
            return
        world.release(f"{leaving[0].namespace}/{leaving[0].name}")
    raise AssertionError("the evictions go on")


def with_grace(step, grace):
    if "submit" not in step or not grace:
        return step
    metadata = step["submit"]["metadata"] | {"annotations": {"queueing/grace-period-seconds": str(grace)}}
    return step | {"submit": step["submit"] | {"metadata": metadata}}


@pytest.mark.parametrize("max_changes", [1, 1000])
@pytest.mark.parametrize("grace", [0, 30])
@pytest.mark.parametrize("name", LIVELOCKS)
def test_a_recorded_livelock_comes_to_rest_and_stays_there(name, grace, max_changes):
    world, evictions = World(max_changes=max_changes), {}
    set_up(world, LIVELOCKS[name])
    *lead_up, last = LIVELOCKS[name]["steps"]
    for step in lead_up:
        perform(world, with_grace(step, grace))
        release_until_nobody_leaves(world)
        assert observe(world.workloads.values(), evictions) == expected(step)
    before = len(world.evictions())
    perform(world, with_grace(last, grace))
    release_until_nobody_leaves(world)
    assert len(world.evictions()) > before

    at_rest = len(world.events)
    world.wait(3600)
    for cause in (Reason.CONTINUED, Reason.IN_COHORT_RECLAMATION):  # The second wakes parked work too.
        world.wakeups += [Wakeup(queue, {cause}) for queue in world.queues]
        world.settle()
    assert world.events[at_rest:] == []


def duel(grace=None, max_changes=1000):
    """Each takes all 4 cpu when they are free, and the other then reclaims its own 2, which frees all 4."""
    world = World(*(queue(name, 2, "all", reclaim="Any") for name in "ab"), max_changes=max_changes)
    world.submit(*(job(f"in-{name}", 1, name, count=4, minCount=1, grace=grace) for name in "ab"))
    release_until_nobody_leaves(world)
    return world


@pytest.mark.parametrize("max_changes", [1, 1000])
@pytest.mark.parametrize("grace", [None, 30])
def test_three_strikes_end_a_duel_however_the_passes_fall(grace, max_changes):
    """The first strike of `in-a` starts a new epoch, which forgives the first of `in-b`."""
    world = duel(grace, max_changes)
    losers = Counter(each.name for each in world.events if each.type in ("Evicted", "QuotaReleased"))
    assert (losers, world.admitted) == ({"in-a": 4, "in-b": 3}, ["in-b"])


def test_a_duel_within_one_pass_costs_one_grace_period():
    assert duel(grace=30).evictions() == [("in-a", "InCohortReclamation")]


def test_a_submission_or_an_unchanged_manifest_forgives_no_strikes():
    world = duel()
    world.submit(job("too-large", 9, "a"))
    world.apply(queue("a", 2, "all", reclaim="Any"))
    assert len(world.evictions()) == 7


def test_a_change_from_outside_forgives_strikes_and_the_duel_ends_again():
    world = duel()
    world.submit(job("too-large", 9, "a"))
    world.finish("too-large")
    assert len(world.evictions()) == 7 + 6


def test_a_workload_out_of_strikes_still_takes_free_quota():
    world = duel()
    world.finish("in-b")
    assert world.admitted == ["in-a"]


def test_many_victims_in_one_round_are_one_strike():
    world = World(queue("q", 5, within="LowerPriority"))
    world.submit_copies(job("low"), 5)
    world.submit(job("urgent", 5, priority=1))
    assert (world.admitted, world["urgent"].strikes) == (["urgent"], 1)
