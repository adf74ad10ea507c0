"""On which flavors an owner may take a borrower's claim, and what becomes of a claim that is taken."""

import pytest

from tests.scheduling.preemption.test_claims import claimants, slow
from tests.support.node_builders import group, nodes, placing_queue, pods, term
from tests.support.quota_builders import BORROWS, job, queue
from tests.support.world import World


def test_a_lower_priority_takes_no_claim_on_a_flavor_that_it_does_not_need_for_the_room_on_its_node():
    borrower = placing_queue("q", {"lent": 0}, "all", **BORROWS)
    world = World(borrower, placing_queue("owner", {"lent": 4, "own": 4}, "all", reclaim="Any")[1:], nodes(a=4))
    world.submit(slow("victim", 2), job("preemptor", 4, priority=5))

    world.submit(job("low", 2, "owner", allowedFlavors=["own"]))
    world.release("victim")

    assert world.admitted == ["preemptor"]


def test_an_owner_takes_a_claim_on_the_flavor_that_it_has_lent():
    world = World(
        placing_queue("q", {"lent": 0}, "all", **BORROWS),
        placing_queue("owner", {"own": 4, "lent": 4}, "all", reclaim="Any")[1:],
        nodes(a=4),
    )
    world.submit(slow("victim", 2), job("preemptor", 4, priority=5))

    world.submit(job("low", 2, "owner"))

    assert (world.flavor("low"), claimants(world)) == ("lent", [])


@pytest.mark.parametrize("flavors", [("own", "lent"), ("lent", "own")])
def test_an_owner_that_waits_for_their_victim_takes_claims_only_on_the_flavor_that_it_has_lent(flavors):
    owner = placing_queue("owner", dict.fromkeys(flavors, 4), "all", reclaim="Any")
    world = World(placing_queue("q", {"lent": 0}, "all", **BORROWS)[2:], owner, nodes(a=6))
    world.submit(slow("old", 4), job("first", 2, priority=5), job("second", 2, priority=5))

    world.submit(job("low", 3, "owner"))
    claimed = [each.demand for each in world.queues["owner"].preemptors]
    world.release("old")

    assert (claimed, world.evictions()) == ([{"lent/cpu": 3000}], [("old", "InClusterQueue")])
    assert "low" in world.admitted


def test_an_owner_takes_two_claims_rather_than_evict_on_another_flavor():
    owner = queue("owner", {"a": 4, "b": 4}, "all", reclaim="Any", within="LowerPriority")
    world = World(queue("q", {"a": 0}, "all", **BORROWS), owner[1:])
    world.submit(slow("mine", 4, "owner", allowedFlavors=["b"]), slow("old-0", 2), slow("old-1", 2))
    world.submit_copies(job("borrower", 2, priority=5), 2)

    world.submit(job("w", 4, "owner", priority=1))

    assert (claimants(world), world.admitted) == (["w"], ["mine"])


@pytest.mark.parametrize("whose", ["preemptor", "high"])
def test_a_claim_ends_at_once_when_anti_affinity_sets_its_taker_against_it(whose):
    def one_pod(name, cpu, other, **fields):
        return group(name, pods(name, cpu, avoids=[term(other)] if name == whose else ()), **fields)

    world = World(placing_queue(within="LowerPriority"), nodes(a=3, b=2))
    world.submit(slow("on-a", 2, nodeName="a"), slow("on-b", 2, nodeName="b", priority=1))
    world.submit(one_pod("preemptor", 2, "high", priority=5))

    world.submit(one_pod("high", 1, "preemptor", priority=9))

    assert (world.nodes("high", "high"), world.names("Evicting")) == ({"a": 1}, ["on-a", "on-b"])


@pytest.mark.parametrize("minimum", [None, 300])
def test_quota_that_is_held_back_for_one_round_keeps_no_higher_priority_from_a_claim(minimum):
    world = World(queue("q", 2, "all", minimum=minimum, **BORROWS), queue("owner", 2, "all")[1:])
    world.submit(slow("victim", 4))
    world.wait(301)
    world.submit(slow("preemptor", 4, priority=5))

    with world.at_once():
        world.submit(job("holds-back", 2, "owner"), job("high", 4, priority=9))

    assert claimants(world) == ["high"]


@pytest.mark.parametrize("is_at_once", [False, True])
def test_a_head_whose_victim_goes_to_another_queue_in_the_same_round_tries_its_other_flavors(is_at_once):
    borrower = queue(
        "q", {"lent": 0, "own": 2}, "all", **BORROWS, flavorFungibility={"whenCanPreempt": "MayStopSearch"}
    )
    world = World(queue("owner", {"lent": 2}, "all", reclaim="Any"), borrower[1:])
    world.submit(slow("victim", 2))

    world.auto = not is_at_once
    world.submit(job("reclaims", 2, "owner"), job("w", 2, priority=5))
    world.settle()

    assert (world.flavor("w"), claimants(world)) == ("own", ["reclaims"])


def test_an_owner_takes_a_claim_on_a_victim_that_it_could_not_preempt_itself_and_evicts_nobody():
    world = World(queue("owner", 3, "all", reclaim="Any"), queue("q", 2, "all", **BORROWS)[1:])
    world.submit(slow("older", 2, "owner"), slow("victim", 2, "owner"), slow("runs", 1, priority=5))
    world.submit(job("first", 1, priority=5), job("urgent", 1, priority=6))
    assert (world.names("Evicting"), claimants(world)) == (["victim"], ["first", "urgent"])

    world.submit(job("own", 1, "owner"))
    world.release("victim")

    assert (world.admitted, world.names("Evicting")) == (["older", "own", "runs", "urgent"], [])


def test_a_higher_priority_does_not_borrow_what_a_lower_one_has_reclaimed():
    world = World(queue("q", 1, "all", reclaim="Any", within="LowerPriority"), queue("other", 1, "all")[1:])
    world.submit(slow("victim", 2, "other"), job("reclaims", 1))

    world.submit(job("would-borrow", 2, priority=5))

    assert claimants(world) == ["reclaims"]


def test_a_borrower_takes_a_queues_claims_only_while_that_queue_borrows():
    world = World(queue("p", 6, "all", **BORROWS), queue("q", 2, "all", **BORROWS)[1:])
    world.submit(slow("victim", 3, priority=-1), slow("runs", 4, "p", priority=9))
    world.submit(job("borrows", 2, "p"), job("own", 2, "p", priority=1))
    assert claimants(world) == ["borrows", "own"]

    world.submit(job("needs-both", 4, priority=2))

    assert claimants(world) == ["borrows", "own"]


def test_a_claim_that_the_owner_does_not_need_does_not_use_up_what_its_queue_borrows():
    borrower = placing_queue("q", 3, "all", minimum=3600, **BORROWS)
    world = World(borrower, placing_queue("owner", 3, "all", reclaim="Any")[2:], nodes(a=1, b=3))
    world.submit(slow("victim", 1, count=4))
    world.wait(3601)
    world.submit(slow("large", 3, priority=5), slow("small", 1, priority=5))

    world.submit(job("own", 2, "owner"))
    world.release("victim")

    assert world.admitted == ["own", "small"]
