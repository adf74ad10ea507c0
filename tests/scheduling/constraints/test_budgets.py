"""Admission holds the cost of the time limit, and the end charges the real use."""

from datetime import UTC, datetime

import pytest

from queueing.model.config.budgets import Budget
from queueing.model.errors import Invalid
from tests.service.reporting.test_blockers import blockers, only
from tests.support.quota_builders import HOLD, budget, check, job, local_queue, queue, race
from tests.support.world import World

HOUR = 3600


def test_what_exceeds_the_balance_waits_until_work_ends_early():
    world = World(queue("q", 99), budget("b", 10))
    world.submit(job("first", 2, limit=4 * HOUR), job("second", 1, limit=3 * HOUR), job("cheap", 1, limit=2 * HOUR))
    assert world.admitted == ["cheap", "first"]
    only(world, "second", "BudgetExceeded", "a new period starts", budget="b", requestedHours=3, availableHours=0)
    world.wait(HOUR)
    world.finish("first")
    assert world.admitted == ["cheap", "second"]
    world.submit(job("third", 1, limit=3 * HOUR + 1))
    only(world, "third", "BudgetExceeded", availableHours=3)


def test_the_grace_period_is_part_of_the_cost():
    world = World(queue("q", 9), budget("b", 1))
    world.submit(job("w", limit=HOUR, grace=1))
    only(world, "w", "BudgetExceeded", "more than its whole limit of 1")


def test_a_new_period_lets_waiting_work_in_by_itself():
    world = World(queue("q", 9), budget("b", 2))
    world.submit(job("first", limit=2 * HOUR), job("second", limit=2 * HOUR))
    world.wait(24 * HOUR - 1)
    assert world["second"].state == "Pending"
    world.wait(1)
    assert world.admitted == ["second"]


def test_work_that_runs_into_the_next_period_is_charged_there_only_for_that_part():
    world = World(queue("q", 9), budget("b", 4))
    world.wait(22 * HOUR)
    world.submit(job("first", limit=3 * HOUR))
    world.wait(3 * HOUR)
    world.submit(job("w", limit=4 * HOUR))
    only(world, "w", "BudgetExceeded", availableHours=3)


def test_a_total_budget_never_starts_anew():
    world = World(queue("q", 9), budget("b", 1, "Total"))
    world.submit(job("first", limit=HOUR), job("second", limit=1))
    world.wait(10**8)
    assert (world["second"].state, world["second"].due_at) == ("Pending", None)
    world.apply(budget("b", 2, "Total"))
    assert world.admitted == ["second"]


@pytest.mark.parametrize(
    ("period", "start", "end"), [("Day", (12, 31), (1, 1)), ("Week", (12, 30), (1, 6)), ("Month", (12, 1), (1, 1))]
)
def test_periods_follow_the_calendar(period, start, end):
    tuesday = datetime(2024, 12, 31, 23, 59, tzinfo=UTC)
    found = Budget("b", "q", None, period, ()).period_at(tuesday)
    assert found == (datetime(2024, *start, tzinfo=UTC), datetime(2025, *end, tzinfo=UTC))


def test_a_flavor_whose_budget_is_spent_is_passed_over():
    world = World(queue("q", {"dear": 9, "cheap": 9}), budget("b", 1, flavor="dear"))
    world.submit(job("first", limit=HOUR), job("second", limit=HOUR), job("endless", allowedFlavors=["cheap"]))
    assert [world.flavor(each) for each in ("first", "second", "endless")] == ["dear", "cheap", "cheap"]


def test_pod_sets_and_flavors_count_together():
    world = World(queue("q", {"one": 1, "two": 1}), budget("b", "1.5"))
    pod_sets = [{"name": name, "requests": {"cpu": 1}} for name in "ab"]
    world.submit({"name": "w", "queue": "q", "podSets": pod_sets, "maximumExecutionTimeSeconds": HOUR})
    assert "BudgetExceeded" in [each["reason"] for each in blockers(world, "w")]


def test_a_namespaces_budget_spans_its_queues_and_leaves_other_namespaces_alone():
    world = World(queue("x", 9), queue("y", 9, queueingStrategy="StrictFIFO"), local_queue("y", "y", "other"))
    world.apply(budget("b", 1, namespace="default"))
    world.submit(
        job("first", 1, "x", limit=HOUR), job("second", 1, "y", limit=HOUR), job("free", 1, "y", namespace="other")
    )
    assert world.admitted == ["first", "free"]
    world.finish("first")
    assert world.admitted == ["free", "second"]


def test_what_a_victim_has_not_used_reaches_another_domain():
    world = World(queue("x", 1, within="LowerPriority"), queue("y", 1), local_queue("x", "x", "other"))
    world.apply(budget("b", 1, namespace="default"))
    world.submit(job("victim", 1, "x", limit=HOUR), job("second", 1, "y", limit=HOUR))
    world.submit(job("high", 1, "x", namespace="other", priority=1))
    assert world.admitted == ["high", "second"]


def test_nobody_is_preempted_for_what_the_budget_cannot_pay():
    world = World(queue("q", 1, within="LowerPriority"), budget("b", 2))
    world.submit(job("low", limit=HOUR), job("high", limit=3 * HOUR, priority=1))
    assert (world.admitted, world.evictions()) == (["low"], [])


def test_a_time_limit_is_required_unless_the_queue_has_a_default():
    world = World(queue("q", {"std": {"cpu": 9, "gpu": 9}}), budget("b", 9, resource="gpu"))
    world.submit(job("free"))
    with pytest.raises(Invalid, match="maximumExecutionTimeSeconds: is required, since Budget b"):
        world.submit(job("w", {"gpu": 1}))
    world.apply(queue("q", {"std": {"cpu": 9, "gpu": 9}}, executionTime={"defaultSeconds": 60}))
    world.submit(job("w", {"gpu": 1}))
    assert world.admitted == ["free", "w"]


def test_a_new_budget_counts_what_the_period_has_already_seen():
    world = World(queue("q", 2))
    world.submit(job("done", limit=HOUR), job("running", limit=2 * HOUR), job("endless", 2))
    world.wait(HOUR)
    world.apply(budget("b", 4))
    world.submit(job("w", limit=2 * HOUR))
    only(world, "w", "BudgetExceeded", availableHours=1)
    world.finish("running")
    assert "NoTimeLimit" in [each["reason"] for each in blockers(world, "endless")]
    world.remove("Budget", "b")
    world.finish("w")
    assert world.admitted == ["endless"]


def test_racing_variants_each_hold_the_cost_and_the_losers_pay_nothing():
    world = World(check("c"), queue("q", {"one": 9, "two": 9}, checks={"c": None}, **race(HOLD)), budget("b", 2))
    world.submit(job("w", limit=HOUR), job("next", limit=HOUR))
    world.wait(600)
    assert world["next"].state == "Pending"
    world.report("w", "c", "Ready", "two")
    assert world.variants("next") == {"one": "QuotaReserved", "two": "Pending"}


def test_pods_given_back_stop_costing():
    world = World(queue("q", 9), budget("b", 4))
    world.submit(job("w", count=2, limit=2 * HOUR), job("next", limit=HOUR))
    world.wait(HOUR)
    world.reclaim_pods("w", main=1)
    assert world.admitted == ["next", "w"]


def test_a_budget_may_admit_fewer_pods():
    world = World(queue("q", 9), budget("b", 3))
    world.submit(job("w", count=8, minCount=1, limit=HOUR))
    assert world["w"].running.assignment["main"].count == 3


def test_a_shape_hears_of_the_new_period_though_its_first_has_started_on_another_flavor():
    world = World(queue("q", {"dear": 9, "spot": 1}, **race(HOLD)), budget("b", 1, flavor="dear"))
    world.submit(job("spender", limit=HOUR))
    world.wait(HOUR)
    with world.at_once():
        world.submit(job("a", limit=HOUR * 30), job("b", limit=HOUR * 30))
    world.apply(budget("b", 30, flavor="dear"))
    world.requeue("a")
    assert (world.flavor("a"), world["b"].state) == ("spot", "Pending")
    world.wait(23 * HOUR)
    assert world.flavor("b") == "dear"


def test_strict_order_holds_for_a_head_that_could_pay_for_another_flavor():
    world = World(queue("q", {"dear": 9, "cheap": 2}, queueingStrategy="StrictFIFO"))
    world.apply(budget("b", 0, flavor="dear", namespace="default"))
    world.submit(job("running", limit=9), job("large", 2, limit=9), job("small", limit=9))
    assert world.admitted == ["running"]


def test_two_queues_in_one_round_do_not_both_spend_the_balance():
    world = World(queue("x", 9, "team"), queue("y", 9, "team"), budget("b", 1, namespace="default"))
    with world.at_once():
        world.submit(job("x", 1, "x", limit=HOUR), job("y", 1, "y", limit=HOUR))
    assert world.admitted == ["x"]


@pytest.mark.parametrize("scope", [{"clusterQueue": "q"}, {"namespace": "default"}])
def test_explain_names_the_hours_that_a_reservation_keeps_and_who_may_still_spend_them(scope):
    world = World(queue("q", 10, queueingStrategy="Backfill"), queue("other", 10), budget("b", 12, **scope))
    world.submit(job("runs", 6, limit=HOUR // 2), job("booked", 8, limit=HOUR), job("behind", 4, limit=HOUR // 2))

    only(world, "behind", "BudgetExceeded", "1 left, besides 8 that are kept", availableHours=1, reservedHours=8)
    is_shared = "namespace" in scope
    assert ("other queues uses up Budget b" in blockers(world, "booked")[0]["message"]) == is_shared
    world.submit(job("elsewhere", 2, "other", limit=HOUR))
    assert blockers(world, "booked")[0]["reason"] == ("InsufficientQuota" if is_shared else "Reservation")
