"""Admission fair sharing: the LocalQueue that has used least goes first."""

import pytest

from queueing.scheduling import line
from queueing.scheduling.past_use import weighted
from tests.support.quota_builders import configuration, job, local_queue, queue
from tests.support.world import World

BY_USAGE = {"admissionScope": {"admissionMode": "UsageBasedAdmissionFairSharing"}}


def shared(quota, half_life="1h", weights=None, b_weight=1, **spec):
    policy = {"usageHalfLifeTime": half_life, "usageSamplingInterval": "1s", "resourceWeights": weights}
    teams = local_queue("a", "q"), local_queue("b", "q", fairSharing={"weight": b_weight})
    return World(configuration(admissionFairSharing=policy), queue("q", quota, **BY_USAGE | spec), *teams)


def use_of(world, name):
    return weighted(world.catalog, f"default/{name}", world.queues["q"].past_use.get(f"default/{name}"), world.now)


@pytest.mark.parametrize("strategy", ["StrictFIFO", "BestEffortFIFO"])
def test_the_other_local_queues_newer_workload_goes_before_the_users_older_ones(strategy):
    world = World(queue("q", 9, queueingStrategy=strategy, **BY_USAGE), local_queue("a", "q"), local_queue("b", "q"))
    world.submit(*(job(f"a{number}", 3, "a", priority=5) for number in range(5)), job("b0", 3, "b"))
    world.finish("a0")
    assert world.admitted == ["a1", "a2", "b0"]


def test_use_approaches_what_is_held_and_is_forgotten_by_halves():
    world = shared(8)
    world.submit(job("w", 8, "a"))
    world.wait(3600)
    assert use_of(world, "a") == pytest.approx(4, abs=0.01)
    world.finish("w")
    world.wait(7200)
    assert use_of(world, "a") == pytest.approx(1, abs=0.01)


def test_old_heavy_use_comes_to_count_less_than_recent_light_use():
    world = shared(8)
    for name, cpu in (("a", 8), ("b", 1)):
        world.submit(job(f"{name}0", cpu, name))
        world.wait(4 * 3600)
        world.finish(f"{name}0")
    with world.at_once():
        world.submit(job("b1", 8, "b"), job("a1", 8, "a"))
    assert world.admitted == ["a1"]


@pytest.mark.parametrize(("weight", "shares"), [(1, (6, 6)), (2, (4, 8)), (0, (12, 0))])
@pytest.mark.parametrize("distinct", [False, True])
def test_the_penalty_makes_them_take_turns_within_one_pass(weight, shares, distinct, monkeypatch):
    monkeypatch.setattr(line, "SHAPES_AT_ONCE", 2)
    world = shared(0, b_weight=weight)
    world.submit(*(job(f"{name}{n}", 1, name, limit=100 + n * distinct) for name in "ab" for n in range(12)))
    world.apply(queue("q", 12, **BY_USAGE))
    assert tuple(sum(each.startswith(name) for each in world.admitted) for name in "ab") == shares


def test_resources_count_by_their_weights():
    world = shared({"std": {"cpu": 9, "gpu": 9}}, weights={"gpu": 10})
    world.submit(job("cpus", {"cpu": 5}, "a"), job("gpus", {"gpu": 1}, "b"))
    world.wait(3600)
    assert use_of(world, "b") == pytest.approx(2 * use_of(world, "a"))


def test_turning_it_on_counts_what_is_running():
    world = World(queue("q", 2), local_queue("a", "q"), local_queue("b", "q"))
    world.submit(*(job(f"a{number}", 1, "a") for number in range(3)), job("b0", 1, "b"))
    world.apply(queue("q", 2, **BY_USAGE))
    world.wait(60)
    world.finish("a0")
    assert world.admitted == ["a1", "b0"]
    world.apply(queue("q", 2))
    assert world.queues["q"].past_use == {}


def test_under_strict_fifo_time_alone_can_put_another_first():
    world = shared(4, "10s", queueingStrategy="StrictFIFO")
    world.submit(job("b0", 4, "b"))
    world.wait(100)
    world.finish("b0")
    world.submit(job("a0", 3, "a"), job("a1", 3, "a"), job("b1", 1, "b"))
    assert world.admitted == ["a0"]
    world.wait(30)
    assert world.admitted == ["a0", "b1"]


def test_under_strict_fifo_a_line_sets_alarms_only_while_another_local_queue_waits():
    world = shared(4, queueingStrategy="StrictFIFO")
    world.submit(job("a0", 3, "a"), job("a1", 3, "a"), job("a2", 2, "a"))
    assert not any(each.due_at for each in world.workloads.values())
    world.submit(job("b0", 3, "b"))
    assert any(each.due_at for each in world.workloads.values())
    world.delete("b0")
    world.wait(1)
    assert not any(each.due_at for each in world.workloads.values())
