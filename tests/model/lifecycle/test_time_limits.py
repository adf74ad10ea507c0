"""Execution time and waitForPodsReady."""

import pytest

from queueing.model.errors import Invalid
from tests.support.quota_builders import MIGRATE, check, configuration, job, pods_ready, queue, race
from tests.support.world import World


def test_execution_time_is_summed_over_attempts_and_waiting_is_free():
    world = World(queue("q", 1, within="LowerPriority"))
    world.submit(job("w", maximumExecutionTimeSeconds=100))
    world.wait(60)
    world.submit(job("urgent", priority=1))
    world.wait(500)
    world.finish("urgent")
    world.wait(39)
    assert world.admitted == ["w"]
    world.wait(1)
    assert (world["w"].state, world["w"].reason) == ("Inactive", "MaximumExecutionTimeExceeded")


def test_a_workload_whose_time_ran_out_while_leaving_preempts_nobody():
    world = World(queue("q", {"x": 1, "y": 1}, within="LowerPriority"))
    world.submit(job("w", priority=1, grace=30, maximumExecutionTimeSeconds=100), job("bystander"))
    world.wait(90)
    world.submit(job("urgent", priority=2, allowedFlavors=["x"]))
    world.wait(30)
    assert (world["w"].state, world["w"].reason, world["w"].attempt) == ("Inactive", "MaximumExecutionTimeExceeded", 1)
    assert world["bystander"].evictions == 0


@pytest.mark.parametrize("still_leaving", [False, True])
def test_activating_gives_a_fresh_allowance(still_leaving):
    world = World(queue("q", 1))
    world.submit(job("w", grace=30, maximumExecutionTimeSeconds=100))
    world.wait(110 if still_leaving else 130)
    world.activate("w")
    world.wait(99)
    assert (world["w"].state, world["w"].attempt) == ("Admitted", 2)
    world.wait(1)
    assert world["w"].state == "Evicting"


@pytest.mark.parametrize(
    ("limits", "asked", "seconds"),
    [
        ({"defaultSeconds": 10, "maximumSeconds": 50}, None, 10),
        ({"defaultSeconds": 10, "maximumSeconds": 50}, 50, 50),
        ({"maximumSeconds": 50}, None, 50),
    ],
)
def test_the_queue_supplies_a_limit(limits, asked, seconds):
    world = World(queue("q", 1, executionTime=limits))
    world.submit(job("w", maximumExecutionTimeSeconds=asked))
    world.wait(seconds - 1)
    assert world.admitted == ["w"]
    world.wait(1)
    assert world.admitted == []


def test_more_than_the_queues_maximum_is_refused():
    with pytest.raises(Invalid, match="at most 50, not 51"):
        World(queue("q", 1, executionTime={"maximumSeconds": 50})).submit(job("w", maximumExecutionTimeSeconds=51))


def test_a_workload_that_reports_ready_in_time_stays():
    world = World(pods_ready(60), queue("q", 2))
    world.submit(job("prompt"), job("silent"))
    world.wait(59)
    world.ready("prompt")
    world.wait(1)
    assert (world.admitted, world.evictions()) == (["prompt"], [("silent", "PodsReadyTimeout")])


def test_the_back_off_doubles_up_to_its_maximum_until_the_retry_limit():
    world = World(pods_ready(60, backoffBaseSeconds=10, backoffMaxSeconds=30, backoffLimitCount=3), queue("q", 1))
    start = world.now
    world.submit(job("w"))
    world.wait(1000)
    assert [(each.time - start).seconds for each in world.events if each.type == "Admitted"] == [0, 70, 150, 240]
    assert (world["w"].state, world["w"].reason) == ("Inactive", "RequeuingLimitExceeded")
    world.activate("w")
    world.wait(70)
    assert (world["w"].state, world["w"].attempt) == ("Admitted", 6)


@pytest.mark.parametrize(("timestamp", "next_up"), [("Eviction", "third"), ("Creation", "first")])
def test_the_requeuing_timestamp_sets_the_place_in_line(timestamp, next_up):
    world = World(pods_ready(60, timestamp=timestamp, backoffBaseSeconds=10), queue("q", 1))
    world.submit(job("first"), job("second"), job("third"))
    world.wait(70)
    world.finish("second")
    assert world.admitted == [next_up]


@pytest.mark.parametrize(
    "unblock",
    [
        lambda world: world.ready("first"),
        lambda world: world.finish("first"),
        lambda world: world.wait(60),
    ],
    ids=["ready", "finished", "timed-out"],
)
def test_block_admission_starts_one_workload_at_a_time_across_all_queues(unblock):
    world = World(pods_ready(60, block=True), *(queue(name, 1) for name in "abc"))
    with world.at_once():
        world.submit(job("first", 1, "a"), job("second", 1, "b"), job("third", 1, "c"))
    assert (world.admitted, len(world.catalog.scheduling_groups)) == (["first"], 1)
    unblock(world)
    assert (world["second"].state, world["third"].state) == ("Admitted", "Pending")


def test_turning_block_admission_off_lets_everything_in():
    world = World(pods_ready(60, block=True), queue("a", 1), queue("b", 1))
    world.submit(job("first", 1, "a"), job("second", 1, "b"))
    world.apply(configuration())
    world.wait(100)
    assert (world.admitted, world.evictions()) == (["first", "second"], [])


def test_block_admission_lets_the_starting_workload_race_on_every_flavor():
    world = World(pods_ready(block=True), check("capacity"))
    world.apply(queue("q", {"x": 2, "y": 2}, checks={"capacity": None}, **race(MIGRATE)))
    world.submit(job("w"), job("next"))
    assert (set(world.variants("w").values()), world["next"].state) == ({"QuotaReserved"}, "Pending")


def test_under_block_admission_a_migration_is_a_start_too():
    world = World(pods_ready(block=True), queue("q", {"x": 0, "y": 1}, **race(MIGRATE)), queue("other", 0))
    world.submit(job("w"))
    world.ready("w")
    with world.at_once():
        world.apply(queue("q", {"x": 1, "y": 1}, **race(MIGRATE)), queue("other", 1))
        world.set_priority("w", 1)
        world.submit(job("next", 1, "other"))
    assert (world.flavor("w"), world["next"].state) == ("x", "Pending")


def test_work_that_has_used_up_its_time_is_activated_at_the_back_of_the_line():
    world = World(queue("q", 1))
    world.submit(*(job(name, 1) | {"maximumExecutionTimeSeconds": 10} for name in ("first", "second")), job("other", 1))

    world.wait(10)
    world.activate("first")
    world.wait(10)

    assert world.admitted == ["other"]
