"""Concurrent admission: the race, the pin and migration."""

import pytest

from queueing.model.errors import Conflict
from tests.support.quota_builders import HOLD, MIGRATE, Quota, check, job, queue, race
from tests.support.world import World

THREE = {"best": 1, "good": 1, "poor": 1}


def racing(mode, checked=None, quota=THREE, **spec):
    checks = {"capacity": checked} if checked else None
    return [check("capacity"), *queue("q", quota, checks=checks, **race(mode), **spec)]


def report(world, flavor, state="Ready"):
    world.report("w", "capacity", state, flavor)


def states(world):
    return list(world.variants("w").values())


def test_the_first_ready_wins_and_pins_and_a_later_one_is_refused():
    world = World(racing(HOLD, list(THREE)))
    world.submit(job("w"))
    assert (states(world), world["w"].pinned_flavor) == (["QuotaReserved"] * 3, None)
    report(world, "good")
    with pytest.raises(Conflict, match="good was admitted"):
        report(world, "best")
    assert (states(world), world["w"].pinned_flavor) == (["Inactive", "Admitted", "Inactive"], "good")


def test_the_pin_lasts_through_evicting_and_is_set_anew():
    world = World(racing(HOLD, within="LowerPriority"))
    world.submit(job("blocker", priority=9), job("w", grace=30))
    world.finish("blocker")
    world.submit(job("urgent", priority=1, allowedFlavors=["good"]))
    assert (world["w"].state, world["w"].pinned_flavor) == ("Evicting", "good")
    world.release("w")
    assert world["w"].pinned_flavor == "best"


def test_a_better_flavor_that_borrows_goes_before_a_worse_one_within_quota():
    world = World(racing(HOLD, quota={"best": 0, "good": 1}, cohort="all"), queue("lender", {"best": 1}, "all"))
    world.submit(job("w"))
    assert world.flavor("w") == "best"


def test_a_variant_keeps_to_the_borrowing_limit():
    quota = {"best": Quota(0, borrow=1), "good": 2}
    world = World(racing(HOLD, quota=quota, cohort="all"), queue("lender", {"best": 5}, "all"))
    world.submit(job("w", 2))
    assert world.flavor("w") == "good"


def test_a_variant_reclaims_its_flavor_in_order_to_migrate():
    world = World(racing(MIGRATE, quota={"best": 1, "good": 1}, cohort="all"), queue("guest", {"best": 0}, "all"))
    world.submit(job("borrower", 1, "guest"), job("w"))
    assert world.flavor("w") == "good"
    world.apply(racing(MIGRATE, quota={"best": 1, "good": 1}, cohort="all", reclaim="Any"))
    assert (world.flavor("w"), world.evictions()) == ("best", [("borrower", "InCohortReclamation"), ("w", "Migrated")])


def test_a_lender_reclaims_a_reservation_and_the_running_sibling_is_untouched():
    world = World(racing(MIGRATE, ["best"], {"best": 0, "good": 1}, cohort="all"))
    world.apply(queue("lender", {"best": 1}, "all", reclaim="Any"))
    world.submit(job("w"))
    assert states(world) == ["QuotaReserved", "Admitted"]
    world.submit(job("owner", 1, "lender"))
    assert (states(world), world.admitted, world["w"].evictions) == (["Pending", "Admitted"], ["owner", "w"], 0)


def test_a_retry_on_a_reservation_leaves_the_running_sibling_alone():
    world = World(racing(MIGRATE, ["best"]))
    world.submit(job("w"))
    first = world["w"].variant("best").reservation
    report(world, "best", "Retry")
    assert (world.flavor("w"), world["w"].evictions) == ("good", 0)
    assert world["w"].variant("best").reservation > first


def test_a_running_workload_holds_both_flavors_while_the_better_one_is_checked():
    world = World(racing(MIGRATE, ["best"]))
    world.submit(job("blocker", allowedFlavors=["best"]), job("w"))
    world.finish("blocker")
    assert (world["w"].state, world.queues["q"].usage) == ("Admitted", {"best/cpu": 1000, "good/cpu": 1000})
    report(world, "best")
    assert (world.flavor("w"), world["w"].evictions, world.queues["q"].usage) == ("best", 1, {"best/cpu": 1000})


@pytest.mark.parametrize(
    "stop", [lambda world: world.release("w"), lambda world: world.wait(30)], ids=["early", "late"]
)
def test_a_migrating_workload_never_runs_twice(stop):
    world = World(racing(MIGRATE))
    world.submit(job("blocker"), job("w", grace=30))
    world.finish("blocker")
    assert (states(world), world["w"].attempt) == (["QuotaReserved", "Evicting", "Inactive"], 1)
    stop(world)
    assert world.history("w") == ["Submitted", "Admitted", "QuotaReserved", "Evicting", "Evicted", "Admitted"]
    assert (world.flavor("w"), world["w"].attempt, world["w"].evictions) == ("best", 2, 1)


def test_reservations_take_reports_while_evicting_and_the_best_ready_one_follows():
    world = World(racing(MIGRATE, ["best", "good"], within="LowerPriority"))
    world.submit(job("w", grace=30), job("urgent", priority=1, allowedFlavors=["poor"]))
    report(world, "good")
    report(world, "best")
    assert states(world) == ["QuotaReserved", "QuotaReserved", "Evicting"]
    world.release("w")
    assert (states(world), world["w"].evictions) == (["Admitted", "Inactive", "Inactive"], 1)


def test_an_eviction_reopens_the_race_on_the_flavor_it_migrated_from():
    world = World(racing(MIGRATE, within="LowerPriority"))
    world.submit(job("blocker"), job("w"))
    world.finish("blocker")
    world.submit(job("urgent", priority=1))
    assert (world.flavor("w"), world.evictions()) == ("good", [("w", "Migrated"), ("w", "InClusterQueue")])


def test_quota_left_by_a_migration_goes_to_the_first_in_line():
    world = World(racing(MIGRATE, ["best"], {"best": 2, "good": 2}))
    world.submit(job("w", 2), job("parked", 2, allowedFlavors=["good"]))
    with world.at_once():
        report(world, "best")
        world.submit(job("new", 1, allowedFlavors=["good"]))
    assert world.admitted == ["parked", "w"]


def test_the_last_acceptable_flavor_limits_only_migration():
    world = World(queue("q", THREE, **race(MIGRATE, last="best")))
    world.submit(job("on-best"), job("on-good", allowedFlavors=["good"]), job("w"))
    world.finish("on-good")
    assert world.flavor("w") == "poor"
    world.requeue("w")
    assert world.flavor("w") == "good"


def test_a_rejected_variant_sits_out_later_races_until_the_parent_is_activated():
    world = World(racing(HOLD, ["best"]))
    world.submit(job("w"))
    world.apply(racing(HOLD, list(THREE)))
    world.requeue("w")
    report(world, "best", "Rejected")
    report(world, "good")
    world.requeue("w")
    assert states(world) == ["Inactive", "QuotaReserved", "QuotaReserved"]
    world.deactivate("w")
    world.activate("w")
    assert states(world) == ["QuotaReserved"] * 3


def test_rejecting_the_winner_evicts_and_with_all_rejected_the_parent_waits():
    world = World(racing(HOLD, list(THREE)))
    world.submit(job("w"))
    report(world, "best")
    for flavor in THREE:
        report(world, flavor, "Rejected")
    assert (world["w"].state, world["w"].active, world.evictions()) == ("Pending", True, [("w", "CheckRejected")])


@pytest.mark.parametrize(("mode", "flavor"), [(HOLD, "good"), (MIGRATE, "best")])
def test_an_added_flavor_moves_only_an_unpinned_workload(mode, flavor):
    world = World(racing(mode, quota={"good": 1}))
    world.submit(job("w"))
    world.apply(racing(mode, quota={"best": 1, "good": 1}))
    assert world.flavor("w") == flavor


def test_an_added_variant_has_its_parents_place_in_line():
    world = World(racing(HOLD, quota={"good": 0}))
    world.submit(job("older"))
    with world.at_once():
        world.apply(racing(HOLD, quota={"best": 1, "good": 0}))
        world.submit(job("newer"))
    assert world.admitted == ["older"]


def test_a_removed_flavor_is_left_after_the_grace_period():
    world = World(racing(HOLD))
    world.submit(job("w", grace=30))
    world.apply(racing(HOLD, quota={"good": 1}))
    assert world["w"].state == "Evicting"
    world.release("w")
    assert (world.variants("w"), world.evictions()) == ({"good": "Admitted"}, [("w", "FlavorRemoved")])


@pytest.mark.parametrize(
    ("mode", "checked", "evictions"),
    [(HOLD, None, []), (HOLD, ["good"], [("low", "InClusterQueue")]), (MIGRATE, None, [("low", "InClusterQueue")])],
)
def test_free_quota_goes_before_victims_if_it_ends_the_race(mode, checked, evictions):
    world = World(racing(mode, checked, {"best": 1, "good": 1}, within="LowerPriority"))
    world.submit(job("low", allowedFlavors=["best"]), job("w", priority=1))
    assert (world.evictions(), world.flavor("w")) == (evictions, "best" if evictions else "good")


def test_a_flavor_that_is_not_acceptable_for_migration_does_not_preempt_past_a_free_one():
    world = World(queue("q", THREE | {"best": 0}, within="LowerPriority", **race(MIGRATE, last="best")))
    world.submit(job("low"), job("w", priority=1))
    assert (world.evictions(), world.flavor("w")) == ([], "poor")


def test_siblings_preempt_one_at_a_time_but_may_take_free_quota():
    world = World(racing(HOLD, within="LowerPriority"))
    world.submit(job("on-best"), job("on-good"))
    world.apply(racing(HOLD, list(THREE), within="LowerPriority"))
    world.submit(job("w", priority=1))
    assert (states(world), world.admitted) == (["QuotaReserved", "Pending", "QuotaReserved"], ["on-good"])
    report(world, "best", "Rejected")
    assert (states(world), world.admitted) == (["Inactive", "QuotaReserved", "QuotaReserved"], [])
