"""A workload that was preempted within a second of its admission gets to run for a second the next time."""

import pytest

from tests.support.quota_builders import cohort, job, queue
from tests.support.world import World


def preempted_and_back(after, quota=1, *others):
    world = World(queue("q", quota, within="LowerPriority"))
    for each in others:
        world.submit(each)
        world.wait(3600)
    world.submit(job("filler"))
    world.wait(after)
    world.submit(job("first", priority=1))
    world.wait(5)
    world.finish("first")
    assert world.evictions() == [("filler", "InClusterQueue")] and world["filler"].state == "Admitted"
    world.wait(0.2)
    return world


def test_the_next_preemptor_waits_out_the_rest_of_that_second():
    world = preempted_and_back(0.2)
    world.submit(job("second", priority=1))
    world.wait(0.79)
    assert (world["filler"].state, world["second"].state) == ("Admitted", "Pending")

    world.wait(0.01)

    assert (world["filler"].state, world["second"].state) == ("Pending", "Admitted")


def test_a_victim_that_ends_meanwhile_loses_nothing_and_its_quota_goes_to_the_preemptor():
    world = preempted_and_back(0.2)
    world.submit(job("next-filler"))
    world.submit(job("second", priority=1))
    world.wait(0.3)

    world.finish("filler")

    assert (world["second"].state, world["next-filler"].state, len(world.evictions())) == ("Admitted", "Pending", 1)


def test_older_work_is_not_evicted_in_its_place():
    world = preempted_and_back(0.2, 2, job("old"))
    world.submit(job("second", priority=1))
    world.wait(1)

    assert [name for name, _ in world.evictions()] == ["filler", "filler"]


@pytest.mark.parametrize("ran", [0, 1, 60])
def test_no_other_victim_is_waited_for(ran):
    world = preempted_and_back(ran)
    world.submit(job("second", priority=1))

    assert world["second"].state == "Admitted"


def test_an_owner_waits_no_longer_for_a_stream_of_such_borrowers():
    world = World(cohort("c"), queue("owner", 2, "c", reclaim="Any"), queue("guest", 0, "c"))
    world.submit(job("a", queue="guest"))
    world.submit(job("b", queue="guest"))
    world.wait(0.2)
    world.submit(job("half", queue="owner"))
    world.submit(job("other-half", queue="owner"))
    world.finish("half")
    world.finish("other-half")
    world.wait(0.5)
    world.submit(job("whole", 2, queue="owner"))
    assert world["whole"].state == "Pending"

    world.finish("a")
    world.submit(job("c", queue="guest"))
    world.wait(0.5)

    assert (world["whole"].state, world["c"].attempt) == ("Admitted", 0)
