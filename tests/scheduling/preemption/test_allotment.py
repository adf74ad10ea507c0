"""How leaving holders are divided among claims. For a longer hunt, set BURST_SEEDS."""

import os
from collections import Counter
from itertools import combinations
from random import Random

import pytest

from queueing.scheduling.preemption.allotment import Allotment
from tests.placement.histories import WatchedFleet
from tests.scheduling.invariants import WatchedWorld
from tests.scheduling.preemption.test_claims import claimants, slow
from tests.support.node_builders import nodes, placing_queue
from tests.support.quota_builders import job, queue
from tests.support.races import ProductCalls, anywhere
from tests.support.world import World

SEEDS = sorted({*range(int(os.environ.get("BURST_SEEDS", "30"))), 83, 263, 418, 473, 1157})
KEYS = "cpu", "memory"


def least_lacking(claims, holders, key):
    """No division does better than the worst subset of the claims allows, and the best one does as well."""
    subsets = (each for size in range(len(claims) + 1) for each in combinations(claims.values(), size))
    return max(
        sum(demand[key] for demand, _ in subset) - sum(holders[n][key] for n in {n for _, its in subset for n in its})
        for subset in subsets
    )


@pytest.mark.parametrize("seed", range(30))
def test_claims_lack_as_little_as_they_can_however_they_come_and_go(seed):
    draw, allotment, claims, allotted = Random(seed), Allotment(), {}, Counter()
    holders = {number: {key: draw.randint(0, 4) for key in KEYS} for number in range(6)}
    for _ in range(40):
        if claims.pop(name := draw.choice("abcdef"), None):
            changes = allotment.withdraw(name)
        else:
            demand, awaited = {key: draw.randint(0, 5) for key in KEYS}, draw.sample(range(6), draw.randint(0, 3))
            claims[name] = demand, awaited
            changes = allotment.keep(name, demand, {number: holders[number] for number in awaited})
        allotted.update({(number, key): amount for number, each in changes.items() for key, amount in each.items()})

        for key in KEYS:
            claimed = sum(demand[key] for demand, _ in claims.values())
            assert claimed - sum(allotted[number, key] for number in holders) == least_lacking(claims, holders, key)
            for number, amounts in holders.items():
                assert 0 <= allotment.unclaimed.get(number, amounts)[key] == amounts[key] - allotted[number, key]


@anywhere
def test_what_one_claims_victim_has_over_does_not_stand_for_the_free_room_that_another_needs(on_nodes):
    if on_nodes:
        world = World(placing_queue(within="LowerPriority"), nodes(only=6))
    else:
        world = World(queue("q", 6, within="LowerPriority"))
    world.submit(slow("first", 2), slow("second", 1), slow("third", 2))
    world.submit(job("large", 3, priority=3), job("small", 1, priority=3), job("last", 1, priority=2))
    world.submit(job("causes-a-pass", 50))
    assert world.admitted == []

    world.release("third")

    assert world.admitted == ["large"]


@pytest.mark.parametrize("victims", [lambda claims: 1, lambda claims: claims // 2], ids=["one", "many"])
def test_a_pass_costs_at_most_the_square_of_the_claims_that_share_victims_on_a_node(victims):
    """Each victim frees one of the node's pods, so most claims lack that."""

    def calls(claims):
        world = World(placing_queue("q", 1000, within="LowerPriority"), nodes(only=claims))
        world.submit_copies(slow("victim", claims // victims(claims)), victims(claims))
        world.submit_copies(job("preemptor", priority=5), claims)
        assert len(claimants(world)) == claims
        with ProductCalls() as counted:
            world.submit(job("causes-a-pass", 5000))
        return counted.count

    assert calls(80) <= 4 * calls(40)


@anywhere
@pytest.mark.parametrize("seed", SEEDS)
def test_bursts_of_slow_work_at_rising_priorities_keep_every_guarantee(seed, on_nodes):
    """Few victims leave between bursts, so many claims stand at once, and share victims."""
    draw, manifests = Random(seed), {}
    names, flavors = "pqr"[: draw.randint(1, 3)], "ab"[: draw.randint(1, 2)]
    for name in names:
        policy = {"within": "LowerPriority", "reclaim": draw.choice(["Any", "Any", "LowerPriority", "Never"])}
        if policy["reclaim"] != "Never" and draw.random() < 0.5:
            policy["borrow"] = {"policy": "LowerPriority"}
        quota = {flavor: draw.randint(1, 7) for flavor in flavors}
        for each in (placing_queue if on_nodes else queue)(name, quota, "all", **policy):
            manifests[each["kind"], each["metadata"]["name"]] = each
    fleet = nodes(**{name: draw.randint(4, 7) for name in "xyz"[: draw.randint(1, 3)]}) if on_nodes else []
    world = (WatchedFleet if on_nodes else WatchedWorld)(list(manifests.values()), fleet)
    for step in range(14):
        with world.at_once():
            for index in range(draw.randint(1, 3)):
                if (leaving := world.names("Evicting")) and draw.random() < 0.25:
                    world.release(draw.choice(leaving))
                else:
                    priority = draw.randint(0, max(0, step - 2))
                    world.submit(slow(f"w-{step}-{index}", draw.randint(1, 4), draw.choice(names), priority=priority))
        world.check_rest()
    assert world.admitted or world.names("Evicting")
