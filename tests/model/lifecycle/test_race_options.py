"""KeepFlavor, explicit variants, the cap on reservations and allowedFlavors."""

from datetime import timedelta

import pytest

from queueing.model.errors import Invalid
from tests.support.quota_builders import HOLD, MIGRATE, check, job, queue, race, variant
from tests.support.world import World

TWO = {"best": 1, "good": 1}


@pytest.mark.parametrize("variants", [None, [variant("either", "best", "good")]], ids=["per-flavor", "explicit"])
def test_keep_flavor_outlives_eviction_and_deactivation(variants):
    world = World(queue("q", TWO, within="LowerPriority", **race(HOLD, after_eviction="KeepFlavor", variants=variants)))
    world.submit(job("w"), job("urgent", priority=1, allowedFlavors=["best"]))
    world.deactivate("w")
    world.activate("w")
    assert (world["w"].state, world["w"].pinned_flavor) == ("Pending", "best")
    world.finish("urgent")
    assert world.flavor("w") == "best"


@pytest.mark.parametrize("active", [True, False])
def test_a_kept_flavor_that_leaves_the_queue_is_dropped_with_an_event(active):
    policy = race(HOLD, after_eviction="KeepFlavor")
    world = World(queue("q", TWO, **policy))
    world.submit(job("w"))
    if not active:
        world.deactivate("w")
    world.apply(queue("q", {"good": 1}, **policy))
    world.activate("w")
    assert (world.history("w").count("Unpinned"), world["w"].pinned_flavor) == (1, "good")


def test_an_explicit_variant_spans_resource_groups():
    groups = [{"cpus": 4}, {"fast": {"gpu": 1}, "slow": {"gpu": 1}}]
    variants = [variant("premium", "cpus", "fast"), variant("basic", "cpus", "slow")]
    world = World(queue("q", groups, **race(HOLD, variants=variants)))
    world.submit(job("first", {"cpu": 1, "gpu": 1}), job("w", {"cpu": 1, "gpu": 1}))
    assert (world["w"].pinned_variant, world.flavor("w"), world.flavor("w", "gpu")) == ("basic", "cpus", "slow")


def test_a_variant_joins_the_race_only_after_its_delay():
    variants = [variant("first-choice", "best"), variant("fallback", "good", joins_after=60)]
    world = World(queue("q", TWO, **race(HOLD, variants=variants)))
    world.submit(job("blocker"), job("w"))
    world.wait(59)
    assert world["w"].state == "Pending"
    world.wait(1)
    assert world.flavor("w") == "good"


def impatient(**spec):
    variants = [variant("first-choice", "best", leaves_after=60), variant("fallback", "good")]
    return World(check("capacity"), queue("q", TWO, **race(MIGRATE, variants=variants), **spec))


@pytest.mark.parametrize(("seconds", "flavor"), [(59, "best"), (60, "good")])
def test_a_variant_is_a_migration_target_only_for_so_long(seconds, flavor):
    world = impatient()
    world.submit(job("blocker"), job("w"))
    world.wait(seconds)
    world.finish("blocker")
    assert world.flavor("w") == flavor


def test_a_lapsed_target_preempts_nobody_even_if_its_timer_is_late():
    world = impatient(within="LowerPriority")
    world.submit(job("blocker"), job("w"))
    world.now += timedelta(seconds=61)
    world.set_priority("blocker", -1)
    assert (world.flavor("w"), world.evictions()) == ("good", [])


def test_a_lapsed_target_gives_up_its_reservation_and_is_back_in_the_next_race():
    world = impatient(checks={"capacity": ["best"]})
    world.submit(job("w"))
    world.wait(60)
    assert (world.variants("w")["first-choice"], world.queues["q"].usage) == ("Inactive", {"good/cpu": 1000})
    world.requeue("w")
    assert world.variants("w")["first-choice"] == "QuotaReserved"


def test_the_cap_lets_the_next_variant_in_when_one_gives_up():
    world = World(check("capacity"), queue("q", TWO | {"poor": 1}, checks={"capacity": None}, **race(HOLD, cap=2)))
    world.submit(job("w"))
    assert list(world.variants("w").values()) == ["QuotaReserved", "QuotaReserved", "Pending"]
    world.report("w", "capacity", "Retry", "best")
    assert list(world.variants("w").values()) == ["Pending", "QuotaReserved", "QuotaReserved"]


@pytest.mark.parametrize(("cap", "flavor"), [(1, "good"), (2, "best")])
def test_the_cap_counts_the_admitted_variant(cap, flavor):
    world = World(queue("q", TWO, **race(MIGRATE, cap=cap)))
    world.submit(job("blocker"), job("w"))
    world.finish("blocker")
    assert world.flavor("w") == flavor


@pytest.mark.parametrize("policy", [{}, race(HOLD), race(MIGRATE)], ids=["plain", "hold", "migrate"])
def test_allowed_flavors_narrow_the_choice_and_keep_the_queues_order(policy):
    world = World(queue("q", TWO | {"poor": 1}, **policy))
    world.submit(*(job(name, allowedFlavors=["poor", "good"]) for name in "abc"))
    assert [world.flavor(name) for name in "abc"] == ["good", "poor", None]


def test_a_flavor_that_the_queue_lacks_cannot_be_allowed():
    with pytest.raises(Invalid, match="does not offer gold; choose from best, good"):
        World(queue("q", TWO)).submit(job("w", allowedFlavors=["gold"]))


def test_concurrent_admission_refuses_partial_admission():
    with pytest.raises(Invalid, match="minCount"):
        World(queue("q", TWO, **race(HOLD))).submit(job("w", count=2, minCount=1))
