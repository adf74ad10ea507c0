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
