"""Who is preempted, and for what reason."""

import pytest

from tests.support.quota_builders import configuration, job, queue
from tests.support.world import World


def test_the_lowest_priority_and_then_the_latest_grant_goes():
    world = World(queue("q", 3, within="LowerPriority"))
    world.submit(job("older"), job("newer"), job("valued", priority=1), job("urgent", priority=2))
    assert world.evictions() == [("newer", "InClusterQueue")]


def test_a_victim_that_turns_out_not_to_be_needed_is_spared():
    world = World(queue("q", 4, within="LowerPriority"))
    world.submit(job("small", 1), job("large", 3, priority=1), job("urgent", 3, priority=2))
    assert world.evictions() == [("large", "InClusterQueue")]


def test_victims_are_found_beyond_the_first_page_of_holders():
    world = World(queue("q", 40, within="LowerPriority"))
    world.submit_copies(job("low"), 40)
    world.submit(job("urgent", 25, priority=1))
    assert {name for name, _ in world.evictions()} == {f"low-{number}" for number in range(15, 40)}


def test_a_lender_reclaims_before_it_preempts_its_own():
    world = World(queue("q", 2, "all", within="LowerPriority", reclaim="Any"), queue("guest", 0, "all"))
    world.submit(job("own"), job("borrower", 1, "guest", priority=9), job("urgent", priority=1))
    assert world.evictions() == [("borrower", "InCohortReclamation")]


@pytest.mark.parametrize(("threshold", "evictions"), [(1, [("rival", "InCohortReclaimWhileBorrowing")]), (0, [])])
def test_a_borrower_preempts_rivals_up_to_the_threshold(threshold, evictions):
    borrow = {"policy": "LowerPriority", "maxPriorityThreshold": threshold}
    world = World(
        queue("q", 0, "all", reclaim="Any", borrow=borrow), queue("guest", 0, "all"), queue("lender", 2, "all")
    )
    world.submit(job("rival", 2, "guest", priority=1), job("urgent", 2, priority=2))
    assert world.evictions() == evictions


@pytest.mark.parametrize(("own_quota", "reason"), [(0, "InCohortFairSharing"), (2, "InCohortReclamation")])
def test_fair_sharing_takes_from_the_greediest(own_quota, reason):
    world = World(configuration(fairSharing={}), queue("lender", 4 - own_quota, "all"), queue("greedy", 0, "all"))
    world.apply(queue("q", own_quota, "all", reclaim="Any"))
    world.submit(job("older", 2, "greedy"), job("newer", 2, "greedy"), job("w", 2))
    assert world.evictions() == [("newer", reason)]


def test_a_queue_within_its_quota_loses_nothing():
    world = World(queue("q", 0, "all", reclaim="Any", borrow={"policy": "LowerPriority"}), queue("owner", 2, "all"))
    world.submit(job("safe", 2, "owner"), job("urgent", 2, priority=9))
    assert world.admitted == ["safe"]


def test_the_search_for_victims_counts_pods():
    world = World(queue("q", {"std": {"cpu": 10, "pods": 2}}, within="LowerPriority"))
    world.submit(job("older"), job("newer"), job("urgent", count=2, priority=1))
    assert (world.admitted, len(world.evictions())) == (["urgent"], 2)


def test_a_flavor_that_fits_by_its_worst_grade_still_gets_its_victims():
    """Under PreemptionOverBorrowing, borrowing the cpu ranks below preempting for the memory."""
    fungibility = {"whenCanBorrow": "TryNextFlavor", "preference": "PreemptionOverBorrowing"}
    world = World(
        queue("q", {"std": {"cpu": 0, "memory": "1Mi"}}, "all", within="LowerPriority", flavorFungibility=fungibility),
        queue("lender", 1, "all"),
    )
    world.submit(job("victim", {"memory": "1Mi"}), job("urgent", {"cpu": 1, "memory": "1Mi"}, priority=1))
    assert world.admitted == ["urgent"]


def test_preempting_at_full_size_beats_shrinking():
    world = World(queue("q", 4, within="LowerPriority"))
    world.submit(job("victim", 2), job("elastic", count=4, minCount=1, priority=1))
    assert (world.admitted, world["elastic"].running.assignment["main"].count) == (["elastic"], 4)


def test_a_partly_admitted_workload_grows_only_by_starting_again():
    world = World(queue("q", 4))
    world.submit(job("other", 1), job("elastic", count=6, minCount=2))
    world.finish("other")
    assert world["elastic"].running.assignment["main"].count == 3
    world.requeue("elastic")
    assert world["elastic"].running.assignment["main"].count == 4
