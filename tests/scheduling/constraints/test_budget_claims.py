"""What a budget keeps for preemptors, and for large workloads that wait for it."""

import pytest

from tests.rollouts.systems import TEN, Cluster, agent
from tests.support.node_builders import nodes, placing_queue
from tests.support.quota_builders import BORROWS, Quota, budget, job, queue
from tests.support.world import World

HOUR = 3600


def hours(name, cpu, queue="q", **fields):
    """It costs as many hours as it has cpu."""
    return job(name, cpu, queue, limit=HOUR, **fields)


def waiting_preemptor(cohort):
    """Of 10 hours, the victim holds just over 2, and the preemptor needs 4."""
    world = World(queue("q", 4, cohort, within="LowerPriority"), queue("other", {"own": 9}, cohort))
    world.apply(budget("ours", 10, namespace="default"))
    world.submit(hours("victim", 2, grace=600), hours("preemptor", 4, priority=5))
    return world


@pytest.mark.parametrize("cohort", [None, "all"], ids=["two groups", "one group"])
def test_another_queue_spends_only_what_the_preemptor_does_not_need(cohort):
    world = waiting_preemptor(cohort)
    world.submit(hours("large", 7, "other", priority=5), hours("small", 3, "other", priority=5))
    assert world.admitted == ["small"]
    world.release("victim")
    assert world.admitted == ["preemptor", "small"]


@pytest.mark.parametrize("cohort", [None, "all"], ids=["two groups", "one group"])
def test_a_higher_priority_may_spend_it(cohort):
    world = waiting_preemptor(cohort)
    world.submit(hours("large", 7, "other", priority=6))
    assert world.admitted == ["large"]


@pytest.mark.parametrize("cohort", [None, "all"], ids=["two groups", "one group"])
@pytest.mark.parametrize("withdraw", [World.finish, World.deactivate, World.delete])
def test_what_was_kept_is_spent_once_the_preemptor_is_withdrawn(cohort, withdraw):
    world = waiting_preemptor(cohort)
    world.submit(hours("large", 7, "other"))
    withdraw(world, "preemptor")
    assert world.admitted == ["large"]


@pytest.mark.parametrize("flavor", ["std", "own"], ids=["the claim's flavor", "another flavor"])
def test_an_owner_of_the_claimed_quota_may_not_spend_it(flavor):
    owner = queue("owner", {"std": 7, "own": 7}, "all", reclaim="Any")
    world = World(queue("q", Quota(0, borrow=4), "all", **BORROWS), owner)
    world.apply(queue("idle", 9, "all"), budget("ours", 10, namespace="default"))
    world.submit(hours("victim", 2, grace=600), hours("preemptor", 4, priority=5))

    world.submit(hours("large", 7, "owner", allowedFlavors=[flavor]))
    world.release("victim")

    assert "preemptor" in world.admitted and "large" not in world.admitted


def test_an_owner_starts_with_the_pods_that_the_rest_can_pay_for():
    borrower = queue("q", 0, "all", **BORROWS)
    world = World(borrower, queue("owner", 4, "all", reclaim="Any")[1:], budget("ours", 7, namespace="default"))
    world.submit(job("victim", limit=HOUR - 600, grace=600), hours("preemptor", 4, priority=5))

    world.submit(hours("w", 1, "owner", count=4, minCount=1))

    assert world["w"].running.assignment["main"].count == 2


def test_an_owner_that_waits_for_the_victim_claims_only_the_pods_that_the_rest_can_pay_for():
    borrower = queue("q", 0, "all", **BORROWS)
    world = World(borrower, queue("owner", 4, "all", reclaim="Any")[1:], budget("ours", "6.6", namespace="default"))
    world.submit(job("victim", 3, limit=60, grace=600), hours("preemptor", 4, priority=5))

    world.submit(hours("w", 1, "owner", count=4, minCount=1))

    assert [each.assignment["main"].count for each in world.queues["owner"].preemptors] == [2]


def test_a_higher_priority_takes_the_cost_of_a_preemptor_that_has_aged_past_it():
    ageing = {"intervalSeconds": 60, "step": 5, "maxPriority": 100}
    world = World(queue("q", 4, within="LowerPriority", priorityAgeing=ageing), budget("ours", 7))
    world.submit(job("victim", limit=HOUR - 600, grace=600), hours("preemptor", 4, priority=5))
    world.wait(61)

    world.submit(hours("high", 3, priority=9))

    assert world.admitted == ["high"]


def test_preemptors_evict_only_for_what_the_budget_can_pay():
    world = World(queue("q", 4, within="LowerPriority"), budget("ours", "2.9"))
    world.submit_copies(job("old", limit=1, grace=600), 4)
    world.submit_copies(hours("new", 1, priority=1), 4)
    assert len(world.names("Evicting")) == 2


def stream(world, queue="q", steps=12):
    """Small workloads overlap, and each ends after a second of its hour."""
    for number in range(steps):
        world.submit(hours(f"small-{number}", 3, queue))
        world.wait(1)
        if running := [name for name in world.admitted if name != "large" and name != f"small-{number}"]:
            world.finish(running[0], attempt=1)


@pytest.mark.parametrize("strategy", ["BestEffortFIFO", "StrictFIFO", "Backfill"])
@pytest.mark.parametrize("rival", ["q", "other"])
def test_a_stream_of_small_workloads_does_not_starve_a_large_one(strategy, rival):
    world = World(queue("q", 100, queueingStrategy=strategy), queue("other", 100))
    world.apply(budget("ours", 10, namespace="default"))
    world.submit(hours("first", 3, rival), hours("large", 8, priority=1))
    stream(world, rival)
    assert world["large"].state == "Admitted"


def test_the_next_large_one_has_its_turn_too():
    world = World(queue("q", 100), budget("ours", 10))
    world.submit(hours("first", 3), hours("next", 8, priority=1), hours("large", 9, priority=2))
    stream(world, steps=2)
    world.finish("large", attempt=1)
    assert world.admitted == ["next"]


def test_equal_and_higher_priorities_go_on():
    world = World(queue("q", 100), budget("ours", 10))
    world.submit(hours("first", 3), hours("large", 8, priority=1), hours("equal", 1, priority=1), hours("lower", 1))
    assert world.admitted == ["equal", "first"]


def test_nothing_is_kept_for_what_the_budget_could_not_pay_even_then():
    world = World(queue("q", 100), budget("ours", 10))
    world.submit(hours("first", 3), hours("large", 8, priority=1), hours("small", 1))
    world.wait(HOUR - 1)
    assert world.admitted == ["first"]
    world.finish("first", attempt=1)
    assert world.admitted == ["small"]


def test_nothing_is_kept_for_what_no_node_could_run():
    world = World(placing_queue(), nodes(a=4), budget("ours", 10))
    world.submit(hours("first", 3), hours("large", 8, priority=1), hours("small", 1))
    assert world.admitted == ["first", "small"]


@pytest.mark.parametrize("rival", ["q", "other"])
@pytest.mark.parametrize("withdraw", [World.finish, World.deactivate, World.delete])
def test_small_work_goes_on_when_the_large_one_is_withdrawn(rival, withdraw):
    world = World(queue("q", 100), queue("other", 100), budget("ours", 10, namespace="default"))
    world.submit(hours("first", 3), hours("large", 8, priority=1), hours("small", 1, rival))
    assert world.admitted == ["first"]
    withdraw(world, "large")
    assert world.admitted == ["first", "small"]


def test_a_workload_that_only_waits_for_the_budget_does_not_undo_a_preemption():
    world = waiting_preemptor(None)
    world.submit(hours("running", 3, "other"), hours("large", 9, "other", priority=9))
    world.release("victim")
    assert (world["preemptor"].attempt, world["preemptor"].evictions) == (1, 0)


def spent_cluster(names):
    """The queue gives instances a time limit too, which costs more than the budget has."""
    return Cluster(names, budget("ours", "0.5"), executionTime={"defaultSeconds": HOUR})


def test_parked_instances_start_when_room_is_freed_though_the_budget_cannot_pay_their_time_limit():
    world = spent_cluster(TEN)
    world.submit(job("full", 4, count=10, limit=1), hours("unpaid", 1, priority=1))
    world.apply(agent())

    world.finish("full")

    assert world.running() == {"v1": TEN}


def test_an_instance_is_not_parked_with_work_like_it_that_waits_for_the_budget():
    world = spent_cluster(["a"])
    world.submit(job("alike", nodeName="a"))

    world.apply(agent())

    assert (world.running(), world["alike"].state) == ({"v1": ["a"]}, "Pending")
