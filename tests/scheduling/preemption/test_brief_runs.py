"""A workload that was preempted within a second of its admission gets to run for a second the next time."""

import pytest

from queueing.manifests import read_submission
from queueing.model.lifecycle import submit as arrival
from queueing.scheduling.explain import dry_run
from queueing.scheduling.explain.workload import explain
from tests.support.node_builders import node, nodes, placing_queue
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


@pytest.mark.parametrize("minimum", [None, 7], ids=["brief run", "minimum runtime"])
@pytest.mark.parametrize("strategy", ["BestEffortFIFO", "StrictFIFO"])
@pytest.mark.parametrize("priorities", [(1, 1), (1, 2), (2, 1, 1)])
@pytest.mark.parametrize("is_on_nodes", [False, True])
def test_preemptors_that_share_a_victim_evict_it_when_their_wait_ends(minimum, strategy, priorities, is_on_nodes):
    spec = {"queueingStrategy": strategy, "within": "LowerPriority", "minimum": minimum}
    world = World(*([placing_queue("q", 9, **spec), nodes(n=3)] if is_on_nodes else [queue("q", 3, **spec)]))
    world.submit(job("filler", 3))
    world["filler"].run.was_preempted_at_once = True
    world.wait(0.2)
    for index, priority in enumerate(priorities):
        world.submit(job(f"urgent-{index}", priority=priority))
    assert world["filler"].state == "Admitted"

    world.wait(7)

    assert [world[f"urgent-{index}"].state for index in range(len(priorities))] == ["Admitted"] * len(priorities)
    assert world.evictions() == [("filler", "InClusterQueue")]


@pytest.mark.parametrize("minimum", [None, 7], ids=["brief run", "minimum runtime"])
@pytest.mark.parametrize("order", ["abab", "aabb", "bbaa", "ababab"])
def test_preemptors_do_not_swap_nodes_and_await_victims_that_they_may_not_evict(minimum, order):
    """Each queue's pods fit most tightly on the node that the other queue's victim fills."""
    gpu = "nvidia.com/gpu"
    sizes, requests = {"a": {"cpu": 32, gpu: 8}, "b": {"cpu": 8, gpu: 32}}, {"a": {"cpu": 1}, "b": {gpu: 1}}
    quota, spec = {"std": {"cpu": 100, gpu: 100}}, {"within": "LowerPriority", "minimum": minimum}
    world = World(*(placing_queue(name, quota, **spec) for name in sizes), [node(*each) for each in sizes.items()])
    for name, size in sizes.items():
        world.submit(job(f"filler-{name}", size, name))
        world[f"filler-{name}"].run.was_preempted_at_once = True
    for index, name in enumerate(order):
        world.submit(job(f"urgent-{index}", requests[name], name, priority=1))

    with world.at_once():
        world.wait(7)

    assert [world[f"urgent-{index}"].state for index in range(len(order))] == ["Admitted"] * len(order)
    used = {name for index in range(len(order)) for name in world.nodes(f"urgent-{index}")}
    assert sorted(name for name, _ in world.evictions()) == sorted(f"filler-{name}" for name in used)


def test_a_dry_run_names_the_victim_and_explain_says_when():
    world = preempted_and_back(0.2)
    journal = dry_run.arrival_journal(world.catalog, world.now)
    arrival.submit(journal, read_submission(job("second", priority=1)), "second", "uid")
    prospect = dry_run.what_if(world.snapshot("queue/q"), journal)
    world.submit(job("second", priority=1))
    (blocker,) = explain(world.snapshot("queue/q"), world["second"], world.now).blockers

    assert (prospect.would_admit, [each.name for each in prospect.victims]) == (True, ["filler"])
    assert blocker.reason == "WaitingForVictims" and "run for a second" in blocker.message
