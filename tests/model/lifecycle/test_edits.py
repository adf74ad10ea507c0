"""Changing a workload's priority, and giving pods back."""

import pytest

from queueing.model.errors import Conflict, Invalid
from tests.support.quota_builders import MIGRATE, check, job, queue, race
from tests.support.world import World


def test_a_raised_priority_moves_a_workload_up_the_line():
    world = World(queue("q", 1))
    world.submit(job("running"), job("second"), job("third"))
    world.set_priority("third", 1)
    world.finish("running")
    assert world.admitted == ["third"]


@pytest.mark.parametrize(("name", "priority"), [("waiting", 1), ("running", -1)])
def test_a_change_of_priority_can_set_off_preemption(name, priority):
    world = World(queue("q", 1, within="LowerPriority"))
    world.submit(job("running"), job("waiting"))
    world.set_priority(name, priority)
    assert world.admitted == ["waiting"]


def test_a_finished_workload_keeps_its_priority():
    world = World(queue("q", 1))
    world.submit(job("w"))
    world.finish("w")
    with pytest.raises(Conflict, match="has been finished"):
        world.set_priority("w", 1)


def test_pods_given_back_make_room_and_a_repeat_frees_no_more():
    world = World(queue("q", {"std": {"cpu": 8, "pods": 4}}))
    world.submit(job("w", 2, count=4), job("next", 2), job("last", 2))
    for _ in range(2):
        world.reclaim_pods("w", main=1)
    assert (world.admitted, world.queues["q"].usage) == (["next", "w"], {"std/cpu": 8000, "std/pods": 4})


def test_pods_given_back_are_not_asked_for_again():
    world = World(queue("q", 4))
    world.submit(job("w", count=4))
    world.reclaim_pods("w", main=3)
    world.requeue("w")
    assert (world["w"].attempt, world.queues["q"].usage) == (2, {"std/cpu": 1000})


def test_a_partly_admitted_workload_keeps_the_pods_that_it_still_needs():
    world = World(queue("q", 3))
    world.submit(job("w", count=6, minCount=2))
    world.reclaim_pods("w", main=3)
    assert world.queues["q"].usage == {"std/cpu": 3000}
    world.reclaim_pods("w", main=5)
    assert world.queues["q"].usage == {"std/cpu": 1000}


def test_every_flavor_that_a_workload_holds_shrinks():
    world = World(check("capacity"), queue("q", {"x": 4, "y": 4}, checks={"capacity": ["x"]}, **race(MIGRATE)))
    world.submit(job("w", count=4))
    world.reclaim_pods("w", main=3)
    assert world.queues["q"].usage == {"x/cpu": 1000, "y/cpu": 1000}


@pytest.mark.parametrize(
    ("counts", "error", "message"),
    [({"main": 1}, Conflict, "cannot fall"), ({"main": 5}, Invalid, "4 pods"), ({"other": 1}, Invalid, "no such")],
)
def test_a_count_that_cannot_be_is_refused(counts, error, message):
    world = World(queue("q", 4))
    world.submit(job("w", count=4))
    world.reclaim_pods("w", main=2)
    with pytest.raises(error, match=message):
        world.reclaim_pods("w", **counts)
    assert world.queues["q"].usage == {"std/cpu": 2000}
