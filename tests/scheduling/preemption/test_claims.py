"""What is kept for preemptors while slow victims leave, and who may take it."""

from functools import partial
from random import Random

import pytest

from queueing.scheduling import group_state
from tests.support.node_builders import node, nodes, placing_queue
from tests.support.quota_builders import HOLD, Quota, check, configuration, job, queue, race
from tests.support.world import World

slow = partial(job, grace=600)
STRATEGIES = ["BestEffortFIFO", "StrictFIFO", "Backfill"]


def one_queue(quota, strategy="BestEffortFIFO", **spec):
    return World(queue("q", quota, within="LowerPriority", queueingStrategy=strategy, **spec))


def claimants(world):
    return sorted(world.workloads[each.workload_id].name for q in world.queues.values() for each in q.preemptors)


def release_all(world):
    for name in world.names("Evicting"):
        world.release(name)


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("is_at_once", [False, True])
def test_many_preemptors_evict_their_victims_at_once(strategy, is_at_once):
    world = one_queue(4, strategy)
    world.submit_copies(slow("old"), 4)
    if is_at_once:
        world.submit_copies(job("new", priority=9), 4)
    else:
        world.submit(*(job(f"new-{number}", priority=9) for number in range(4)))
    assert len(world.names("Evicting")) == 4
    release_all(world)
    assert (world.admitted, claimants(world)) == (["new-0", "new-1", "new-2", "new-3"], [])


@pytest.mark.parametrize("sharing", [{}, {"fairSharing": {}}], ids=["classical", "fair"])
def test_an_owner_reclaims_for_many_workloads_at_once_and_no_more_than_it_owns(sharing):
    world = World(configuration(**sharing), queue("q", 3, "all", reclaim="Any"), queue("guest", 2, "all"))
    world.submit_copies(slow("old", 1, "guest"), 5)
    world.submit_copies(job("new"), 5)
    assert (len(world.names("Evicting")), claimants(world)) == (3, ["new-0", "new-1", "new-2"])


def test_preemptors_share_a_victim_that_is_large_enough():
    world = one_queue(6)
    world.submit(slow("small", 2, priority=1), slow("large", 4))
    world.submit_copies(job("new", 2, priority=9), 2)
    assert world.names("Evicting") == ["large"]
    world.submit(job("third", 2, priority=9))
    assert world.names("Evicting") == ["large", "small"]


def test_each_preemptor_starts_when_its_own_victim_has_left():
    world = one_queue(2)
    world.submit(slow("older"), slow("newer"), job("first", priority=1), job("second", priority=1))
    world.release("older")
    assert (world.admitted, claimants(world)) == (["second"], ["first"])


def test_under_strict_fifo_they_start_in_order_and_nothing_behind_them_starts_first():
    world = one_queue(3, "StrictFIFO")
    world.submit(slow("older"), slow("newer", 2), job("first", 2, priority=1), job("second", priority=1))
    world.release("older")
    assert world.admitted == []
    world.release("newer")
    assert world.admitted == ["first", "second"]


@pytest.mark.parametrize("priority", [0, 5, 9])
def test_free_quota_that_the_preemptor_does_not_need_is_granted(priority):
    world = one_queue(4)
    world.submit(slow("victim", 3), job("preemptor", 3, priority=5), job("small", 1, priority=priority))
    assert (world.admitted, claimants(world)) == (["small"], ["preemptor"])
    world.release("victim")
    assert world.admitted == ["preemptor", "small"]


def test_work_behind_a_head_that_a_claim_keeps_out_goes_on():
    world = World(queue("q", {"x": 4, "y": 1}, within="LowerPriority"))
    world.submit(slow("victim", 2), job("preemptor", 4, priority=5), job("kept-out", 2, priority=5), job("small"))
    assert (world.admitted, world.flavor("small")) == (["small"], "y")


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("is_at_once", [False, True])
def test_a_higher_priority_takes_the_claim(strategy, is_at_once):
    world = one_queue(3, strategy)
    world.submit(slow("victim", 3), job("five", 3, priority=5))
    world.auto = not is_at_once
    world.submit(job("nine", 3, priority=9))
    world.release("victim")
    world.settle()
    assert (world.admitted, world["five"].attempt, claimants(world)) == (["nine"], 0, [])


@pytest.mark.parametrize("priority", [4, 5])
def test_no_other_priority_does(priority):
    world = one_queue(3)
    world.submit(slow("victim", 2), job("five", 3, priority=5), job("other", 1, priority=priority))
    world.release("victim")
    assert (world.admitted, world["other"].attempt) == (["five"], 0)


def test_the_lowest_claim_is_taken_before_anything_else_is_evicted():
    world = one_queue(3)
    world.submit(job("seven", priority=7), slow("a"), slow("b"), job("five", priority=5), job("four", priority=4))
    world.submit(job("nine", priority=9))
    assert (world.admitted, claimants(world)) == (["seven"], ["five", "nine"])


def test_a_preemptor_that_lost_its_claim_finds_other_victims():
    world = one_queue(6)
    world.submit_copies(slow("old"), 6)
    world.submit(*(job(f"new-{priority}", priority=priority) for priority in range(1, 7)))
    assert (len(world.names("Evicting")), len(claimants(world))) == (6, 6)


def test_a_higher_preemptor_takes_what_the_victim_of_a_lower_one_has_released():
    world = one_queue(2)
    world.submit(slow("older"), slow("newer"), job("nine", priority=9), job("five", priority=5))
    world.release("older")
    assert (world.admitted, claimants(world)) == (["nine"], ["five"])
    world.release("newer")
    assert world.admitted == ["five", "nine"]


def two_victims():
    world = World(queue("q", 4, "all", within="LowerPriority"), queue("guest", 0, "all"))
    world.submit(slow("quick", 2), slow("slow", 2), job("preemptor", 4, priority=1))
    world.release("quick")
    return world


def test_what_an_early_victim_frees_is_kept_from_borrowers_of_any_priority():
    world = two_victims()
    world.submit(job("own", 1, priority=1), job("borrower", 1, "guest", priority=9))
    assert world.admitted == []
    world.wait(600)
    assert world.admitted == ["preemptor"]
    assert [(world[name].evictions, world[name].attempt) for name in ("quick", "slow")] == [(1, 1), (1, 1)]


@pytest.mark.parametrize(
    ("reclaim", "priority", "winner"), [("Any", 0, "owner"), ("Never", 2, "owner"), ("Never", 1, "preemptor")]
)
def test_an_owner_takes_a_claim_that_borrows_its_quota_if_it_outranks_it_or_could_reclaim(reclaim, priority, winner):
    world = World(queue("q", 0, "all", within="LowerPriority", reclaim="Any", borrow={"policy": "LowerPriority"}))
    world.apply(queue("lender", 3, "all", reclaim=reclaim))
    world.submit(slow("victim", 1), job("preemptor", 3, priority=1), job("owner", 2, "lender", priority=priority))
    world.release("victim")
    assert winner in world.admitted
    assert world[{"owner": "preemptor", "preemptor": "owner"}[winner]].attempt == 0


@pytest.mark.parametrize("withdraw", [World.finish, World.deactivate, World.delete])
def test_a_withdrawn_preemptor_gives_up_its_claim(withdraw):
    world = two_victims()
    withdraw(world, "preemptor")
    assert (world.admitted, claimants(world)) == (["quick"], [])


def test_a_stopped_queues_preemptor_gives_up_its_claim():
    world = two_victims()
    world.submit(job("borrower", 2, "guest"))
    world.apply(queue("q", 4, "all", within="LowerPriority", stopPolicy="Hold"))
    assert world.admitted == ["borrower"]


def test_a_claim_that_a_lower_quota_cannot_meet_is_given_up():
    world = two_victims()
    world.apply(queue("q", 3, "all", within="LowerPriority"))
    world.submit(job("small"))
    assert (world.admitted, claimants(world)) == (["small"], [])


def test_a_preemptor_is_not_made_to_wait_for_others_that_begin_to_leave():
    world = World(queue("guest", 0, "all"), queue("q", 5, "all", within="LowerPriority"))
    world.submit(slow("other", 2, priority=9), slow("victim", 2), job("preemptor", 3, priority=1))
    world.submit(job("borrower", 1, "guest"))
    world.deactivate("other")
    world.release("victim")
    assert world.admitted == ["preemptor"]


def test_a_preemptor_takes_other_quota_that_comes_free_first():
    world = one_queue(4)
    world.submit(job("other", 2, priority=5), slow("victim", 2), job("preemptor", 2, priority=1))
    world.finish("other")
    assert (world.admitted, world["victim"].state) == (["preemptor"], "Evicting")


@pytest.mark.parametrize("racing", [{}, race(HOLD)], ids=["plain", "racing"])
def test_a_preemptor_starts_on_a_flavor_that_is_added(racing):
    world = one_queue({"x": 2}, **racing)
    world.submit(slow("victim", 2), job("preemptor", 2, priority=1))
    world.apply(queue("q", {"x": 2, "y": 2}, within="LowerPriority", **racing))
    assert (world.flavor("preemptor"), claimants(world)) == ("y", [])


def test_a_preemptor_starts_on_a_node_that_joins():
    world = World(placing_queue(within="LowerPriority"), nodes(a=2))
    world.submit(slow("victim", 2), job("preemptor", 2, priority=1))
    world.apply(node("b", 2))
    assert world.nodes("preemptor") == {"b": 1}


def test_a_racing_preemptor_evicts_on_one_flavor_and_reserves_the_others_as_they_come_free():
    world = World(check("c"), queue("q", {"x": 1, "y": 1}, within="LowerPriority", checks={"c": ["y"]}, **race(HOLD)))
    world.submit(slow("on-x", allowedFlavors=["x"]), slow("on-y", allowedFlavors=["y"]))
    world.report("on-y", "c", "Ready")
    world.submit(job("preemptor", priority=1))
    assert world.names("Evicting") == ["on-x"]
    world.finish("on-y", attempt=1)
    assert (world.variants("preemptor"), claimants(world)) == ({"x": "Pending", "y": "QuotaReserved"}, ["preemptor"])
    world.release("on-x")
    assert world.flavor("preemptor") == "x"


def test_a_preemptor_does_not_start_with_fewer_pods_than_it_evicted_for():
    world = one_queue(4)
    world.submit(slow("quick", 2), slow("slow", 2), job("preemptor", count=4, minCount=1, priority=1))
    world.release("quick")
    world.release("slow")
    assert world["preemptor"].running.assignment["main"].count == 4


def test_a_preemptor_keeps_to_its_flavor_when_victims_turn_up_on_an_earlier_one():
    world = one_queue({"x": 2, "y": 2}, flavorFungibility={"whenCanPreempt": "MayStopSearch"})
    world.submit(job("on-x", 2, priority=5), slow("on-y", 2), job("preemptor", 2, priority=3))
    world.set_priority("on-x", 0)
    world.release("on-y")
    assert (world.flavor("preemptor"), world["on-x"].evictions) == ("y", 0)


def test_a_borrowing_limit_that_a_victim_still_uses_blocks_no_line():
    world = World(queue("owner", 2, "all", reclaim="Any"), queue("lender", 1, "all", queueingStrategy="StrictFIFO"))
    world.apply(queue("q", {"std": Quota(0, borrow=2), "spare": 1}, "all"))
    world.submit(slow("victim", 2), job("preemptor", 2, "owner"), job("filler", 1, "lender"))
    world.finish("filler")
    world.submit(job("blocked", 1, allowedFlavors=["std"]), job("behind", 1, allowedFlavors=["spare"]))
    assert world.admitted == ["behind"]


def test_a_preemptor_that_waits_out_a_minimum_runtime_blocks_no_line():
    world = one_queue(4, minimum=60)
    world.submit(slow("victim", 3), job("preemptor", 3, priority=5), job("small", 1))
    assert world.admitted == ["small", "victim"]
    world.wait(60)
    assert world.names("Evicting") == ["victim"]


def test_a_queue_evicts_for_only_so_many_at_once(monkeypatch):
    monkeypatch.setattr(group_state, "MAX_CLAIMS", 3)
    world = one_queue(5)
    world.submit_copies(slow("old"), 5)
    world.submit_copies(job("new", priority=1), 5)
    assert len(world.names("Evicting")) == 3
    release_all(world)
    assert (len(world.admitted), len(world.names("Evicting"))) == (3, 2)


def test_the_replacement_of_a_failed_node_leaves_the_room_that_is_kept():
    world = World(placing_queue(within="LowerPriority"), placing_queue("other"), nodes(b=1))
    world.submit(job("elsewhere", 1, "other"))
    world.apply(node("a", 2))
    world.submit(slow("victim"), job("preemptor", 2, priority=1))
    world.remove("Node", "b")
    assert (world["elsewhere"].state, claimants(world)) == ("Pending", ["preemptor"])
    world.release("victim")
    assert world.nodes("preemptor") == {"a": 1}


def test_room_that_is_kept_is_not_stored_as_used():
    world = World(placing_queue(within="LowerPriority"), nodes(a=3))
    world.submit(job("instant"), slow("victim"), job("preemptor", 3, priority=1))
    assert world.node_usage == {"a": {"cpu": 1000, "pods": 1}}


def test_a_higher_priority_of_another_cohort_takes_room_that_is_kept():
    world = World(placing_queue(within="LowerPriority"), placing_queue("other"), nodes(a=2))
    world.submit(slow("victim"), job("preemptor", 2, priority=1), job("urgent", 1, "other", priority=2))
    assert (world.admitted, claimants(world)) == (["urgent"], [])


def test_many_preemptors_claim_room_on_different_nodes():
    world = World(placing_queue(within="LowerPriority"), nodes(a=2, b=2, c=2))
    world.submit_copies(slow("old"), 6)
    world.submit_copies(job("new", 2, priority=1), 3)
    assert len(world.names("Evicting")) == 6
    release_all(world)
    assert sorted(node for name in world.admitted for node in world.nodes(name)) == ["a", "b", "c"]


def test_a_preemptor_whose_node_is_cordoned_preempts_elsewhere():
    world = World(placing_queue(within="LowerPriority"), nodes(a=1, b=1))
    world.submit(slow("on-a"), slow("on-b"), job("preemptor", priority=1))
    world.apply(node("b", 1, unschedulable=True))
    world.release("on-a")
    assert world.nodes("preemptor") == {"a": 1}


@pytest.mark.parametrize("is_claimed", [False, True])
def test_a_victim_whose_nodes_are_all_deleted_has_left(is_claimed):
    world = World(placing_queue(quota=2, within="LowerPriority"), nodes(a=1, b=1))
    world.submit(slow("victim", count=2))
    if is_claimed:
        world.heartbeat("victim")
    world.apply(node("c", 2))
    world.submit(job("preemptor", 2, priority=1))
    world.remove("Node", "a")
    assert world["victim"].state == "Evicting"
    world.remove("Node", "b")
    assert (world["victim"].state, world["victim"].evictions, world.admitted) == ("Pending", 1, ["preemptor"])


def test_a_cancelled_workload_whose_node_is_deleted_has_finished():
    world = World(placing_queue(), nodes(a=1))
    world.submit(slow("cancelled"))
    world.finish("cancelled")
    assert world["cancelled"].state == "Evicting"
    world.remove("Node", "a")
    assert world["cancelled"].state == "Finished"


@pytest.mark.parametrize(
    "change",
    [
        lambda world: world.set_priority("victim", 9),
        lambda world: world.set_priority("preemptor", 0),
        lambda world: world.apply(queue("q", 4, minimum=3600)),
    ],
    ids=["the victim is raised", "the preemptor is lowered", "preemption is turned off"],
)
def test_a_claim_ends_when_its_protected_victim_may_no_longer_be_preempted(change):
    world = one_queue(4, minimum=3600)
    world.submit(slow("victim", 3), job("preemptor", 4, priority=5), job("small"))
    assert (world.admitted, claimants(world)) == (["victim"], ["preemptor"])
    change(world)
    assert (world.admitted, claimants(world)) == (["small", "victim"], [])


def test_a_claim_ends_when_its_protected_victim_no_longer_borrows():
    def queues(ours, theirs):
        return queue("q", ours, "all", reclaim="Any"), queue("guest", theirs, "all", minimum=3600)

    world = World(*queues(4, 0))
    world.submit(slow("victim", 3, "guest"), job("preemptor", 4), job("small"))
    assert (world.admitted, claimants(world)) == (["victim"], ["preemptor"])
    world.apply(*queues(1, 3))
    assert (world.admitted, claimants(world)) == (["small", "victim"], [])


@pytest.mark.parametrize(
    "fungibility",
    [
        {"whenCanPreempt": "MayStopSearch"},
        {"whenCanBorrow": "TryNextFlavor", "whenCanPreempt": "TryNextFlavor", "preference": "PreemptionOverBorrowing"},
    ],
)
def test_a_preemptor_waits_for_its_victim_if_its_queue_would_rather_preempt_than_use_a_free_flavor(fungibility):
    team = queue("team", {"own": 1, "lent": 0}, "all", within="LowerPriority", flavorFungibility=fungibility)
    world = World(team, queue("lender", {"lent": 1}, "all")[1:])
    world.submit(job("low", 1, "team", grace=600, allowedFlavors=["own"]))

    world.submit(job("high", 1, "team", priority=1))
    assert (world["low"].state, world["high"].state) == ("Evicting", "Pending")
    world.wait(600)

    assert world.flavor("high") == "own"


def test_it_still_takes_room_that_comes_free_on_the_flavor_that_it_has_claimed():
    spec = {"within": "LowerPriority", "flavorFungibility": {"whenCanPreempt": "MayStopSearch"}}
    world = World(queue("team", {"a": 1, "b": 1}, **spec))
    world.submit(job("top", 1, "team", priority=9), slow("low", 1, "team"))
    world.submit(job("high", 1, "team", priority=1))
    world.set_priority("top", 0)

    world.apply(queue("team", {"a": 1, "b": 2}, **spec))

    assert (world.flavor("high"), world.flavor("top")) == ("b", "a")


@pytest.mark.parametrize("claims", [1, 2, 3])
@pytest.mark.parametrize(("grace", "minimum"), [(60, None), (0, 60)])
def test_a_higher_priority_takes_claims_that_each_have_only_part_of_the_victim(claims, grace, minimum):
    world = World(queue("team", {"own": 4}, within="LowerPriority", minimum=minimum))
    world.submit(job("low", 4, "team", grace=grace))
    world.submit(*(job(f"middle-{index}", 1, "team", priority=1) for index in range(claims)))

    world.submit(job("high", 4, "team", priority=3))
    world.wait(60)

    assert (world.admitted, world.evictions()) == (["high"], [("low", "InClusterQueue")])


def test_it_leaves_the_claims_on_that_victim_for_which_there_is_still_room():
    world = World(queue("team", {"own": 4}, within="LowerPriority"))
    world.submit(slow("low", 4, "team"))
    world.submit(job("first", 1, "team", priority=1), job("second", 1, "team", priority=1))

    world.submit(job("high", 3, "team", priority=3))
    world.wait(600)

    assert (world.admitted, world.evictions()) == (["first", "high"], [("low", "InClusterQueue")])


AFTER_A_LOST_CLAIM = [(368, True), (628, True), (678, True)]
"""In these a lower priority is granted quota first, and its admission is taken back."""
AFTER_A_VICTIM_LEFT = [741, 1446, 1459, 1494]
"""In these parked work of higher priority must go before the victim, which is in line again."""


@pytest.mark.parametrize("on_nodes", [False, True])
@pytest.mark.parametrize("seed", [*range(40), *dict(AFTER_A_LOST_CLAIM), *AFTER_A_VICTIM_LEFT])
def test_nothing_starts_only_to_be_evicted_at_once_by_work_that_was_already_waiting(seed, on_nodes):
    draw, quota = Random(seed), {"own": 8}
    team = (placing_queue if on_nodes else queue)("team", quota, within="LowerPriority")
    world = World(team, [node(name, 4) for name in "ab"] if on_nodes else [])
    for index in range(10):
        priority = index // 2 + draw.choice([-1, 0, 1])
        world.submit(job(f"w-{index}", draw.randint(1, 4), "team", priority=priority, grace=draw.choice([20, 50])))
        world.wait(draw.choice([1.01, 7.01]))
    world.wait(1000)

    started = {(each.name, each.time) for each in world.events if each.type == "Admitted"}
    evictions = [each for each in world.events if each.type == "Evicting"]
    assert evictions or len(world.admitted) > 1
    joined = {(each.name, each.time) for each in world.events if each.type in ("Submitted", "Evicted")}
    at_once = [each for each in evictions if (each.name, each.time) in started]
    assert [each.name for each in at_once if (each.preemptor.name, each.time) not in joined] == []
    is_taken_back = any(each.type == "QuotaReleased" for each in world.events)
    assert (
        is_taken_back if (seed, on_nodes) in AFTER_A_LOST_CLAIM else not (is_taken_back and seed in AFTER_A_VICTIM_LEFT)
    )
