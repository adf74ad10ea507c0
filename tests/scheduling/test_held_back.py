"""Work beside a StrictFIFO head that holds back quota. For a longer hunt, set HELD_BACK_SEEDS."""

import os
import random

import pytest

from queueing.scheduling import stalled_heads
from queueing.scheduling.preemption.claims import QuotaClaims
from queueing.scheduling.rounds import Round
from tests.scheduling.invariants import WatchedWorld
from tests.support import quota_builders as build
from tests.support.races import HOLD, PREFER, workload
from tests.support.world import World

SEEDS = int(os.environ.get("HELD_BACK_SEEDS", "60"))


def beside_a_blocked_owner(quota, minimum_runtime=None, **race):
    """The owner's head keeps others from borrowing the 2 of flavor a that are free."""
    team = build.queue("team", quota, "all", within="LowerPriority", minimum=minimum_runtime, **race)
    world = World(team, build.queue("owner", {"a": 4}, "all", queueingStrategy="StrictFIFO")[1:])
    world.submit(workload("runs", queue="owner", requests={"cpu": 2}))
    world.submit(workload("blocked", queue="owner", requests={"cpu": 4}, priority=9))
    return world


@pytest.mark.parametrize("mode", [HOLD, PREFER])
@pytest.mark.parametrize("variants", [None, [build.variant("best", "a"), build.variant("any", "a", "b")]])
def test_a_racer_starts_on_its_own_quota_while_its_first_flavor_is_held_back(mode, variants):
    world = beside_a_blocked_owner({"a": 0, "b": 2}, **build.race(mode, variants=variants))

    world.submit(workload("w"), workload("behind"))

    assert (world.flavor("w"), world.flavor("behind")) == ("b", "b")


@pytest.mark.parametrize("order", ["ab", "ba"])
@pytest.mark.parametrize("race", [{}, build.race(HOLD)])
def test_a_workload_preempts_if_its_only_free_flavor_is_held_back(order, race):
    world = beside_a_blocked_owner({each: int(each == "b") for each in order}, **race)
    world.submit(workload("low", allowedFlavors=["b"]))

    world.submit(workload("w", priority=1))

    assert (world.flavor("w"), world.evictions()) == ("b", [("low", "InClusterQueue")])


def test_it_does_so_once_its_victim_has_had_its_minimum_runtime():
    world = beside_a_blocked_owner({"b": 1, "a": 0}, minimum_runtime=60, **build.race(HOLD))
    world.submit(workload("low", allowedFlavors=["b"]), workload("w", priority=1))

    world.wait(60)

    assert (world.flavor("w"), world.evictions()) == ("b", [("low", "InClusterQueue")])


def test_it_does_so_even_if_other_work_is_set_aside_in_that_pass():
    world = beside_a_blocked_owner({"b": 1, "a": 0}, minimum_runtime=60, **build.race(HOLD))
    world.submit(workload("low", allowedFlavors=["b"]), workload("w", priority=1))

    with world.at_once():
        world.wait(60)
        world.submit(workload("large", allowedFlavors=["b"], requests={"cpu": 2}))

    assert (world.flavor("w"), world.evictions()) == ("b", [("low", "InClusterQueue")])


def test_a_racer_evicts_nobody_if_a_free_flavor_follows_the_one_that_is_held_back():
    variants = [build.variant("best", "b"), build.variant("any", "a", "c")]
    world = beside_a_blocked_owner({"b": 1, "a": 0, "c": 1}, **build.race(HOLD, variants=variants))
    world.submit(workload("low", allowedFlavors=["b"]))

    world.submit(workload("w", priority=1))

    assert (world.flavor("w"), world.evictions()) == ("c", [])


@pytest.mark.parametrize("grace", [0, 600])
@pytest.mark.parametrize("strategy", ["BestEffortFIFO", "StrictFIFO"])
def test_a_preemptor_does_not_start_on_the_flavor_that_was_held_back_from_it(grace, strategy):
    world = beside_a_blocked_owner({"a": 0, "b": 1}, queueingStrategy=strategy)
    world.submit(workload("low", allowedFlavors=["b"], gracePeriodSeconds=grace))

    world.submit(workload("w", priority=1))
    world.wait(grace)

    assert (world.flavor("w"), world.evictions()) == ("b", [("low", "InClusterQueue")])


@pytest.mark.parametrize(
    "race", [{}, build.race(HOLD, variants=[build.variant("best", "b"), build.variant("any", "a", "c")])]
)
def test_a_waiting_preemptor_starts_on_a_flavor_that_comes_free_behind_the_one_that_is_held_back(race):
    world = beside_a_blocked_owner({"a": 0, "b": 1, "c": 1}, **race)
    world.submit(workload("low", allowedFlavors=["b"], gracePeriodSeconds=600))
    world.submit(workload("high", allowedFlavors=["c"], priority=5))
    world.submit(workload("w", priority=1))
    assert (world["low"].state, world["w"].state) == ("Evicting", "Pending")

    world.finish("high")

    assert world.flavor("w") == "c"


def test_work_behind_a_waiting_preemptor_goes_on_while_its_other_flavor_is_held_back():
    world = beside_a_blocked_owner({"a": 0, "b": 1, "c": 1})
    world.submit(workload("low", allowedFlavors=["b"], gracePeriodSeconds=600))
    world.submit(workload("w", allowedFlavors=["a", "b"], priority=1))

    world.submit(workload("behind", allowedFlavors=["c"]))

    assert (world["w"].state, world.flavor("behind")) == ("Pending", "c")


@pytest.mark.parametrize("order", ["ab", "ba"])
def test_a_claim_that_waits_for_a_minimum_runtime_evicts_if_the_flavor_that_came_free_is_held_back(order):
    world = beside_a_blocked_owner({each: int(each == "b") for each in order}, minimum_runtime=60)
    world.submit(workload("fills", queue="owner", requests={"cpu": 2}, priority=10))
    world.submit(workload("low", allowedFlavors=["b"]))
    world.submit(workload("w", priority=1))

    world.finish("fills")
    world.wait(60)

    assert (world.flavor("w"), world.evictions()) == ("b", [("low", "InClusterQueue")])


@pytest.mark.parametrize("race", [{}, build.race(HOLD)])
def test_work_behind_a_head_whose_only_flavor_is_held_back_goes_on(race):
    world = beside_a_blocked_owner({"a": 0, "b": 1}, **race)

    world.submit(workload("borrows", allowedFlavors=["a"]), workload("behind", allowedFlavors=["b"]))

    assert world.admitted == ["behind", "runs"]


def test_a_head_that_was_passed_over_starts_when_the_owner_has_a_head_that_holds_nothing_back():
    world = beside_a_blocked_owner({"a": 0})
    world.submit(workload("borrows"))
    assert world["borrows"].state == "Pending"

    world.submit(workload("too-large", queue="owner", requests={"cpu": 5}, priority=10))

    assert world["borrows"].state == "Admitted"


def test_a_racer_moves_to_the_flavor_that_was_held_back_once_the_owner_gives_up():
    world = beside_a_blocked_owner({"a": 0, "b": 1}, **build.race(PREFER))
    world.submit(workload("w"))
    assert world.flavor("w") == "b"

    world.finish("blocked")

    assert world.flavor("w") == "a"


@pytest.mark.parametrize("order", ["ab", "ba"])
def test_a_higher_priority_takes_a_claim_while_the_other_flavor_is_held_back_from_both(order):
    world = beside_a_blocked_owner({each: int(each == "b") for each in order})
    world.submit(workload("low", allowedFlavors=["b"], gracePeriodSeconds=600))
    world.submit(workload("middle", priority=1))

    world.submit(workload("high", priority=5))
    world.wait(600)

    assert (world.flavor("high"), world.evictions()) == ("b", [("low", "InClusterQueue")])


def test_a_head_that_may_take_claims_does_not_start_on_what_is_held_back():
    world = beside_a_blocked_owner({"a": 0, "b": 1})
    world.apply(build.queue("lender", {"b": 1}, "all")[1:])
    world.submit(workload("low", requests={"cpu": 2}, gracePeriodSeconds=600))
    world.submit(workload("first", priority=1), workload("second", priority=1))

    world.submit(workload("large", requests={"cpu": 2}, priority=2))
    world.submit(workload("another-pass", queue="owner"))

    assert world.admitted == ["runs"]


def test_grants_do_not_give_every_waiting_preemptor_another_round(monkeypatch):
    count, rounds, nominate = 30, [], Round.nominate
    world = beside_a_blocked_owner({"b": count, "a": 0, "c": count})
    world.submit_copies(workload("low", allowedFlavors=["b"], gracePeriodSeconds=600), count)
    world.submit_copies(workload("w", allowedFlavors=["a", "b"], priority=1), count)
    monkeypatch.setattr(Round, "nominate", lambda self: rounds.append(1) or nominate(self))

    world.submit_copies(workload("small", allowedFlavors=["c"]), count)

    assert len(world.admitted) == 1 + count
    assert len(rounds) < 4 * count


def with_claims_whose_other_flavor_is_held_back(count):
    world = beside_a_blocked_owner({"b": count, "a": 0, "c": 1})
    world.submit_copies(workload("low", allowedFlavors=["b"], gracePeriodSeconds=600), count)
    world.submit(workload("fills", queue="owner", requests={"cpu": 2}, priority=10))
    world.submit_copies(workload("w", allowedFlavors=["a", "b"], priority=1), count)
    world.finish("fills")
    return world


def test_the_blocked_head_does_not_go_over_all_claims_in_the_round_of_each(monkeypatch):
    count, kept, keep = 40, [], QuotaClaims.keep
    world = with_claims_whose_other_flavor_is_held_back(count)
    monkeypatch.setattr(QuotaClaims, "keep", lambda self, claim: kept.append(1) or keep(self, claim))

    world.submit(workload("behind", allowedFlavors=["c"]))

    assert world.flavor("behind") == "c"
    assert len(kept) < count * count


def test_the_shapes_of_claims_do_not_count_against_those_that_are_passed_over(monkeypatch):
    monkeypatch.setattr(stalled_heads, "MAX_PASSED_OVER", 1)
    world = with_claims_whose_other_flavor_is_held_back(1)

    world.submit(workload("borrows", allowedFlavors=["a"]), workload("behind", allowedFlavors=["c"]))

    assert world.flavor("behind") == "c"


def random_team(name, draw):
    offered = draw.sample("abc", draw.choice([2, 3, 3]))
    spec = {"reclaim": draw.choice([None, None, "Any", "LowerPriority"]), "minimum": draw.choice([None, None, 60])}
    if draw.random() < 0.3:
        spec["flavorFungibility"] = draw.choice(
            [{"whenCanBorrow": "TryNextFlavor"}, {"whenCanPreempt": "MayStopSearch"}]
        )
    if draw.random() < 0.4:
        variants = draw.choice([None, [build.variant("last", offered[-1]), build.variant("rest", *offered[:-1])]])
        spec |= build.race(draw.choice([HOLD, PREFER]), variants=variants)
    elif draw.random() < 0.3:
        spec["queueingStrategy"] = "StrictFIFO"
    quota = {each: draw.choice([0, 0, 1] if each == "a" else [0, 1, 1, 2]) for each in offered}
    return offered, build.queue(name, quota, "all", within="LowerPriority", **spec)[-2:]


@pytest.mark.parametrize("seed", sorted({*range(SEEDS), 255}))
def test_the_guarantees_hold_and_every_claim_ends(seed):
    draw = random.Random(seed)
    teams = {name: random_team(name, draw) for name in ("first", "second")}
    owner = build.queue("owner", {"a": 4, "b": 0, "c": 0}, "all", queueingStrategy="StrictFIFO")
    world = WatchedWorld(owner, *(manifests for _, manifests in teams.values()))
    world.submit(build.job("runs", 2, "owner", priority=9, allowedFlavors=["a"]))
    world.submit(build.job("blocked", draw.choice([3, 4]), "owner", priority=draw.choice([0, 9]), allowedFlavors=["a"]))

    for step in range(12):
        team, running = draw.choice(list(teams)), [each for each in world.admitted if each != "runs"]
        if (action := draw.random()) < 0.7:
            allowed = draw.sample(teams[team][0], draw.randint(1, len(teams[team][0])))
            fields = {"grace": draw.choice([0, 0, 100]), "priority": draw.randint(0, 1) + step // 3}
            world.submit(build.job(f"w-{step}", draw.choice([1, 1, 2]), team, allowedFlavors=allowed, **fields))
        elif action < 0.8 and running:
            world.finish(draw.choice(running))
        else:
            world.wait(60)
        world.check_rest()
    world.wait(1000)

    assert world.claims() == []


def borrowers_of_held_back_flavors(counts, strategy):
    """Each borrower lists that many flavors that are held back, and then one for which today's budget is spent."""
    held = [f"f{index}" for index in range(max(counts))]
    world = World(build.queue("lender", dict.fromkeys(held, 0) | {"last": 1}, "all"))
    world.apply(build.budget("ours", 2, flavor="last", namespace="default"))
    for flavor in held:
        world.apply(build.queue(flavor, {flavor: 2}, "all", queueingStrategy="StrictFIFO"))
        world.submit(build.job(f"runs-{flavor}", 1, flavor), build.job(f"blocked-{flavor}", 2, flavor))
    world.submit(build.job("spends", 1, "lender", limit=3600, allowedFlavors=["last"]))
    world.wait(3599)
    world.finish("spends")
    with world.at_once():
        for count in counts:
            quota = dict.fromkeys([*held[:count], "last"], 0)
            world.apply(build.queue(f"q{count}", quota, "all", queueingStrategy=strategy))
            world.submit(build.job(f"w{count}", 1, f"q{count}", limit=7200))
    return world


@pytest.mark.parametrize("strategy", ["BestEffortFIFO", "StrictFIFO", "Backfill"])
def test_a_borrower_that_is_held_back_starts_on_its_last_flavor_when_the_budget_is_renewed(strategy):
    world = borrowers_of_held_back_flavors([1], strategy)
    assert world["w1"].state == "Pending"

    world.wait(24 * 3600 - 3599)

    assert world.flavor("w1") == "last"


@pytest.mark.parametrize("strategy", ["BestEffortFIFO", "StrictFIFO"])
def test_heads_that_go_through_different_numbers_of_flavors_need_not_all_end_together(strategy, monkeypatch):
    """That would take 2 * 3 * 5 * 7 * 11 rounds."""
    world, rounds, commit = borrowers_of_held_back_flavors([1, 2, 4, 6, 10], strategy), [], Round.commit
    monkeypatch.setattr(Round, "commit", lambda self: rounds.append(self) or commit(self))

    world.submit(build.job("wakes", 9, "lender", limit=1))

    assert 10 < len(rounds) < 100
