"""An admission that its own pass would evict is taken back, and no grace period is spent on it."""

from functools import partial

import pytest
from msgspec.structs import replace

from queueing.manifests.agent_nodes import Registration
from queueing.model.access import ADMIN
from queueing.service.agents import registration
from tests.support.node_builders import nodes, placing_queue
from tests.support.quota_builders import HOLD, MIGRATE, check, job, pods_ready, queue, race
from tests.support.world import World


def team(quota, **spec):
    return queue("q", quota, within="LowerPriority", **spec)


def arrive_as_the_quota_rises(world, low, **spec):
    """An arrival goes before parked work, which then preempts it."""
    world.submit(job("high", 2, priority=5))
    with world.at_once():
        world.apply(team(2, **spec))
        world.submit(low)
        return world["low"]  # As it is before the pass.


@pytest.mark.parametrize("spec", [{}, race(HOLD), race(HOLD, after_eviction="KeepFlavor"), race(MIGRATE)])
def test_its_preemptor_starts_at_once_and_it_has_had_no_attempt(spec):
    world = World(team(1, **spec), pods_ready())

    waiting = arrive_as_the_quota_rises(world, job("low", grace=600, limit=60, leaseSeconds=30), **spec)

    low = world["low"]
    assert (world.admitted, world.history("low")) == (["high"], ["Submitted", "QuotaReserved", "QuotaReleased"])
    assert (low.reason, low.message) == ("InClusterQueue", "preempted by workload default/high")
    assert replace(low, reason=waiting.reason, message=None, version=waiting.version) == waiting
    assert ({each.attempt for each in world.events if each.name == "low"}, world.leases) == ({0}, {})
    assert [(each.attempt, each.admitted_at) for each in world.past_holdings] == [(None, None)]


def test_its_first_real_admission_is_its_first_attempt_and_tells_its_whole_wait():
    world = World(team(1))
    arrive_as_the_quota_rises(world, job("low", grace=600))
    world.wait(40)

    world.finish("high")

    told = [(each.attempt, each.wait_seconds) for each in world.events if each.name == "low"]
    assert told == [(0, None), (0, None), (0, None), (1, 40)]


def test_without_a_grace_period_it_is_admitted_and_evicted_as_in_kueue():
    world = World(team(1))

    arrive_as_the_quota_rises(world, job("low"))

    assert (world.admitted, world.history("low")) == (["high"], ["Submitted", "Admitted", "Evicted"])


def test_a_reservation_of_an_earlier_pass_is_not_told_twice():
    world = World(check("slow"), team(1, checks={"slow": None}))
    world.submit(job("low", grace=600), job("high", 2, priority=5))

    world.apply(team(2))

    assert (world.admitted, world.history("low")) == (["high"], ["Submitted", "QuotaReserved", "QuotaReleased"])


def test_an_admission_of_an_earlier_pass_keeps_its_grace_period_though_no_time_has_passed():
    world = World(team(1))

    world.submit(job("low", grace=600), job("high", priority=5))

    assert world.names("Evicting") == ["low"]


def test_a_better_flavor_that_comes_free_in_the_same_pass_is_taken_without_a_migration():
    world = World(queue("q", {"best": 1, "middle": 1, "worst": 1}, **race(MIGRATE)))
    world.submit(job("on-best", allowedFlavors=["best"]), job("moves"), job("on-worst", allowedFlavors=["worst"]))
    world.submit(job("slow", grace=600, priority=5, allowedFlavors=["middle", "worst"]))

    with world.at_once():
        world.finish("on-best")
        world.finish("on-worst")

    slow = world["slow"]
    assert (slow.state, world.flavor("slow"), slow.attempt, slow.evictions) == ("Admitted", "middle", 1, 0)
    assert world.history("slow") == ["Submitted", "QuotaReserved", "QuotaReserved", "Admitted", "QuotaReleased"]
    assert [(each.variant, each.reason) for each in world.past_holdings if each.name == "slow"] == [
        ("worst", "LostRace")
    ]


def taken_back_beside_a_reservation(mode):
    """`low` has a reservation on `best` when it is admitted on `worst`, which `high` then takes."""
    configured = partial(queue, "q", within="LowerPriority", checks={"slow": ["best"]}, **race(mode))
    world = World(check("slow"), configured({"best": 1, "worst": 1}))
    world.submit(job("high", 2, priority=5, allowedFlavors=["worst"]))
    with world.at_once():
        world.apply(configured({"best": 1, "worst": 2}))
        world.submit(job("low", grace=600))
    return world


def test_a_variant_that_still_waits_for_its_check_gives_the_workload_its_reason():
    world = taken_back_beside_a_reservation(MIGRATE)

    low = world["low"]
    assert (world.admitted, low.state, low.reason, low.attempt) == (["high"], "QuotaReserved", "QuotaReserved", 0)


def test_it_gets_no_brief_run_which_would_cost_its_preemptor_the_whole_grace_period():
    world = World(team(1))
    world.submit(job("high", 2, priority=5))

    with world.at_once():
        world.apply(team(2))
        world.submit(job("low", grace=600))
        world["low"].run.was_preempted_at_once = True

    assert world.admitted == ["high"]


def test_its_preemptor_does_not_wait_for_the_brief_run_of_another_victim():
    world = World(team(1))
    world.submit(job("high", 2, priority=5), job("brief", grace=0))
    world["brief"].run.was_preempted_at_once = True
    world.wait(0.3)

    with world.at_once():
        world.apply(team(2))
        world.submit(job("low", grace=600))

    assert world.admitted == ["high"]


def test_a_variant_that_lost_to_it_is_not_told_of_an_admission():
    world = taken_back_beside_a_reservation(HOLD)

    assert [each.message for each in world.events if each.reason == "LostRace"] == ["worst was ready first"]


def test_an_admission_on_a_node_that_the_same_pass_finds_deleted_is_taken_back():
    world = World(check("slow"), placing_queue(checks={"slow": None}), nodes(a=1, b=1))
    world.submit(job("w", count=2, grace=600))

    with world.at_once():
        world.apply(placing_queue())
        world.remove("Node", "a")

    assert world.history("w") == ["Submitted", "QuotaReserved", "QuotaReleased"]


def test_no_agent_is_given_a_command_that_was_taken_back(service):
    service.apply(queue("team", 1, within="LowerPriority"))
    registration.register(service, "a", Registration(agent="a", namespaces=["default"], allocatable={"cpu": 4}), ADMIN)
    service.submit("high", cpu=2, priority=5)
    service.settle()
    service.apply(queue("team", 2, within="LowerPriority"))
    service.submit("low", command=["true"])

    service.settle()

    assert service.states("high", "low") == ["Admitted", "Pending"]
    assert [each["type"] for each in service.events("low")] == ["Submitted", "QuotaReserved", "QuotaReleased"]
    assert service.sql("SELECT count(*) FROM placements") == [(0,)]
    assert service.sql("SELECT attempt, run FROM workloads WHERE name = 'low'") == [(0, {})]
