"""Flavor cursors, quota that is held back, replanning, and the order within a round."""

import pytest

from tests.support.quota_builders import Quota, check, configuration, job, queue
from tests.support.world import World


def outrun_once():
    """`owner` cannot take its quota back, so for one round it holds what is free on x, and `guest` is outrun there."""
    world = World(queue("owner", {"x": 3}, "all"), queue("guest", {"x": 0, "y": 1}, "all"))
    world.submit(job("squatter", 1, "guest"))
    with world.at_once():
        world.submit(job("blocked", 3, "owner"), job("outrun", 1, "guest"))
    return world


def test_an_outrun_head_goes_on_from_its_cursor():
    world = outrun_once()
    assert (world.flavor("squatter"), world.flavor("outrun")) == ("x", "y")


def test_a_cursor_does_not_outlive_its_round():
    world = outrun_once()
    world.requeue("outrun")
    assert world.flavor("outrun") == "x"


def two_pod_sets(first, second):
    pod_sets = [{"name": "first", "requests": {"cpu": first}}, {"name": "second", "requests": {"cpu": second}}]
    return {"name": "w", "queue": "q", "podSets": pod_sets}


def test_a_failed_plan_with_cursors_gets_another_round():
    world = World(queue("q", {"x": 3, "y": 1}))
    world.submit(two_pod_sets(1, 3))
    assert (world.flavor("w", pod_set="first"), world.flavor("w", pod_set="second")) == ("y", "x")


def test_cursors_that_go_round_in_a_circle_end_in_parking():
    """The two small pod sets take turns to leave a cursor, so the plan is never without one."""
    world = World(queue("q", {"x": 1, "y": 2, "z": 1}))
    sizes = {"first": 1, "second": 2, "third": 9}
    pod_sets = [{"name": name, "requests": {"cpu": cpu}} for name, cpu in sizes.items()]
    with world.at_once():
        world.submit({"name": "w", "queue": "q", "podSets": pod_sets}, job("behind"))
    assert world.admitted == ["behind"]


@pytest.mark.parametrize("reclaim", ["Never", "LowerPriority"])
def test_a_blocked_strict_head_keeps_others_from_borrowing_its_quota(reclaim):
    world = World(queue("owner", 4, "all", queueingStrategy="StrictFIFO", reclaim=reclaim), queue("guest", 0, "all"))
    world.submit(job("squatter", 1, "guest"), job("blocked", 4, "owner"), job("borrower", 1, "guest"))
    assert world.admitted == ["squatter"]


def test_a_head_that_may_reclaim_from_anyone_holds_no_capacity():
    world = World(queue("owner", 4, "all", queueingStrategy="StrictFIFO", reclaim="Any"), queue("guest", 0, "all"))
    world.submit(job("own", 1, "owner"), job("blocked", 4, "owner", priority=1), job("borrower", 1, "guest"))
    assert world.admitted == ["borrower", "own"]


def test_a_head_that_can_never_fit_holds_no_capacity():
    world = World(queue("owner", 4, "all", queueingStrategy="StrictFIFO"), queue("guest", 0, "all"))
    world.submit(job("huge", 5, "owner"), job("borrower", 4, "guest"))
    assert world.admitted == ["borrower"]


def test_a_blocked_head_holds_no_more_than_it_could_borrow():
    world = World(queue("owner", Quota(2, borrow=1), "all", queueingStrategy="StrictFIFO"), queue("guest", 0, "all"))
    world.apply(queue("lender", 3, "all"))
    world.submit(job("own", 2, "owner"), job("blocked", 2, "owner"))
    world.submit(job("first", 2, "guest"), job("second", 1, "guest"))
    assert world.admitted == ["first", "own"]


@pytest.mark.parametrize("sharing", [{}, {"fairSharing": {}}], ids=["classical", "fair"])
def test_two_heads_that_chose_one_victim_share_it(sharing):
    world = World(
        configuration(**sharing), queue("guest", 0, "all"), *(queue(q, 2, "all", reclaim="Any") for q in "ab")
    )
    world.submit(job("squatter", 4, "guest"))
    with world.at_once():
        world.submit(job("in-a", 2, "a"), job("in-b", 2, "b"))
    assert (world.admitted, world["squatter"].evictions) == (["in-a", "in-b"], 1)


def test_a_replanned_head_finds_a_victim_of_its_own_in_the_same_round():
    world = World(queue("guest", 0, "all"), *(queue(q, 2, "all", reclaim="Any") for q in "ab"))
    world.submit(job("older", 2, "guest", grace=30), job("newer", 2, "guest", grace=30))
    with world.at_once():
        world.submit(job("in-a", 2, "a"), job("in-b", 2, "b"))
    assert {each.name: each.preemptor.name for each in world.events if each.preemptor} == {
        "newer": "in-a",
        "older": "in-b",
    }


def test_a_head_counts_on_a_holder_that_is_leaving_anyway():
    world = World(queue("q", 4, within="LowerPriority"))
    world.submit(job("leaving", 2, priority=1, grace=30), job("lowest", 2))
    world.deactivate("leaving")
    world.submit(job("urgent", 2, priority=2))
    assert world.admitted == ["lowest"]
    world.release("leaving")
    assert (world.admitted, world["lowest"].evictions, world["urgent"].strikes) == (["lowest", "urgent"], 0, 0)


@pytest.mark.parametrize("strategy", ["BestEffortFIFO", "StrictFIFO"])
def test_the_preemptor_goes_before_a_victim_that_outranks_it(strategy):
    world = World(queue("owner", 2, "all", reclaim="Any", queueingStrategy=strategy), queue("guest", 0, "all"))
    world.submit(job("victim", 2, "guest", priority=9), job("preemptor", 2, "owner"))
    assert (world.admitted, world["victim"].evictions) == (["preemptor"], 1)


def test_a_borrowing_preemptor_goes_before_a_head_within_its_quota():
    world = World(queue("a", 2, "all", within="LowerPriority"), queue("b", 2, "all"))
    world.submit(job("own", 2, "a", priority=5))
    world.submit(job("victim", 2, "a", grace=30), job("preemptor", 2, "a", priority=1))
    with world.at_once():
        world.release("victim")
        world.submit(job("owner", 2, "b", priority=1))
    assert world.admitted == ["own", "preemptor"]


def test_nothing_is_granted_on_quota_that_a_victim_still_holds():
    world = World(queue("q", 4, "all", within="LowerPriority"), queue("a", 0, "all"), queue("b", 0, "all"))
    world.submit(job("victim", 3, grace=30))
    with world.at_once():
        world.submit(job("preemptor", 2, priority=1), job("first", 1, "a"), job("second", 1, "b"))
    assert world.admitted == ["first"]
    world.release("victim")
    assert world.admitted == ["first", "preemptor", "second"]


def test_a_reservation_is_preempted_at_once_and_it_is_no_eviction():
    world = World(check("budget"), queue("q", 1, within="LowerPriority", checks={"budget": None}))
    world.submit(job("victim", grace=30), job("urgent", priority=1))
    assert (world.names("QuotaReserved"), world["victim"].evictions) == (["urgent"], 0)


def test_a_victim_may_be_granted_another_flavor_in_the_same_pass():
    world = World(queue("q", {"x": 2, "y": 1}, within="LowerPriority"))
    world.submit(job("victim"))
    world.auto = False
    world.submit(job("urgent", 2, priority=1))
    world.run_pass("queue/q")
    assert (world.flavor("urgent"), world.flavor("victim"), world.wakeups) == ("x", "y", [])


def test_a_pass_that_is_cut_short_still_wakes_parked_work():
    world = World(queue("q", 4), max_changes=1)
    world.submit(job("running", 4), job("parked", 2, priority=1))
    with world.at_once():
        world.finish("running")
        world.submit_copies(job("new"), 4)
    assert world.admitted == ["new-0", "new-1", "parked"]


def test_a_head_comes_back_to_a_flavor_that_was_held_back_for_one_round():
    world = World(queue("owner", {"x": 3}, "all"), queue("guest", {"x": 0, "y": 1}, "all"))
    world.submit(job("squatter", 1, "guest"), job("on-y", 1, "guest", allowedFlavors=["y"]))
    with world.at_once():
        world.submit(job("blocked", 3, "owner"), job("outrun", 1, "guest"))
    assert world.flavor("outrun") == "x"
