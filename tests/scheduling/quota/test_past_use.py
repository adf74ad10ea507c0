"""Admission fair sharing: the LocalQueue that has used least goes first."""

import os
from math import log2
from random import Random

import pytest

from queueing.scheduling.queues import pending as line
from queueing.scheduling.quota.past_use import weighted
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


def alarms(world):
    return [(each.due_at - world.now).total_seconds() for each in world.workloads.values() if each.due_at]


def test_a_blocked_line_is_looked_at_again_only_when_its_order_changes():
    world = shared(4, queueingStrategy="StrictFIFO")
    world.submit(job("b0", 4, "b"))
    world.wait(100 * 3600)
    world.finish("b0")
    world.submit(job("a0", 2, "a"), job("a1", 3, "a"))
    assert alarms(world) == []

    world.submit(job("b1", 1, "b"))

    # From 4 towards 0, and from 0 towards 2, they meet when a third is remembered.
    assert alarms(world) == [pytest.approx(3600 * log2(3), abs=2)]
    world.wait(3600 * log2(3) - 3)
    assert world.admitted == ["a0"]
    world.wait(6)
    assert world.admitted == ["a0", "b1"]


def test_a_blocked_line_sets_no_alarm_for_a_local_queue_that_will_always_have_used_more():
    world = shared(4, queueingStrategy="StrictFIFO")
    world.submit(job("a0", 3, "a"), job("a1", 3, "a"), job("b0", 3, "b"))
    assert alarms(world) == []


def test_use_that_only_fades_never_falls_below_no_use():
    world = shared(4, "1s", queueingStrategy="StrictFIFO")
    world.submit(job("a0", 4, "a"), job("a1", 4, "a"), job("never", 5, "b"))
    world.finish("a0")
    assert (world.admitted, alarms(world)) == ([], [])


@pytest.mark.parametrize("seed", range(int(os.environ.get("TIMING_SEEDS", "20"))))
def test_time_never_reorders_a_blocked_line_without_an_alarm(seed):
    random = Random(seed)
    policy = {"within": random.choice([None, "LowerPriority"]), "minimum": random.choice([None, 20])}
    world = shared(8, "60s", b_weight=random.choice([0, 1, 2]), queueingStrategy="StrictFIFO", **policy)
    for number in range(60):
        if (chance := random.random()) < 0.15 and world.admitted:
            world.finish(random.choice(world.admitted))
        elif chance < 0.25 and (pending := world.names("Pending")):
            world.delete(random.choice(pending))
        elif chance < 0.6:
            world.submit(job(f"w{number}", random.choice([1, 2, 3, 6]), random.choice("abq"), priority=number % 2))
        else:
            world.wait(random.choice([3, 15, 90]))
            before, is_due = world.admitted, any(each <= 1 for each in alarms(world))
            world.submit(job("prompt", 9, "a", priority=-1))  # It makes a pass, and could never start.
            world.delete("prompt")
            assert world.admitted == before or is_due
