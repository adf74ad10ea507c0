"""A queue that starts or stops racing while it has workloads."""

import os

import pytest

from tests.scheduling.histories import History
from tests.scheduling.invariants import WatchedWorld
from tests.support.node_builders import node, placing_queue
from tests.support.quota_builders import HOLD, MIGRATE, check, job, queue, race, variant, webhook

TWO = {"a": 1, "b": 1}
SEEDS = int(os.environ.get("SCHEDULING_SEEDS", "24"))


@pytest.mark.parametrize("mode", [HOLD, MIGRATE])
def test_running_work_stays_where_it_is_and_races_once_it_waits_again(mode):
    world = WatchedWorld(queue("q", TWO))
    world.submit(job("first"), job("second"))
    world.finish("first")

    world.apply(queue("q", TWO, **race(mode)))
    assert (world.flavor("second"), world.history("second")) == ("b", ["Submitted", "Admitted"])
    assert world["second"].pinned_flavor == ("b" if mode == HOLD else None)

    world.requeue("second")
    assert world.variants("second") == {"a": "Admitted", "b": "Inactive"}
    world.check_rest()


def test_waiting_work_keeps_its_place_and_its_delay():
    checked = {"checks": {"capacity": None}}
    world = WatchedWorld(check("capacity"), queue("q", {"a": 1, "b": 0}, **checked))
    world.submit(job("retried"), job("holder"), job("next"), job("last"))
    world.report("retried", "capacity", "Retry", retry_after_seconds=60)

    world.apply(queue("q", {"a": 1, "b": 0}, **checked, **race(HOLD)))
    assert world.variants("next") == {"a": "Pending", "b": "Pending"}
    assert all(each.not_before for each in world["retried"].variants)
    world.wait(60)

    for name in ("holder", "next", "last", "retried"):
        assert world.names("QuotaReserved") == [name]
        world.finish(name)
    world.check_rest()


def test_a_reservation_keeps_its_name_and_its_webhook_is_not_called_again():
    world = WatchedWorld(webhook("hook"), queue("q", TWO, checks={"hook": None}))
    world.submit(job("w"))

    world.apply(queue("q", TWO, checks={"hook": None}, **race(HOLD)))
    world.report("w", "hook", "Ready", variant="default")

    assert [each.action for each in world.calls] == ["provision"]
    assert (world.admitted, world["w"].pinned_flavor) == (["w"], "a")


def test_a_rejection_of_such_a_reservation_rules_out_only_its_flavor():
    world = WatchedWorld(check("capacity"), queue("q", TWO, checks={"capacity": ["a"]}))
    world.submit(job("w"))
    world.apply(queue("q", TWO, checks={"capacity": ["a"]}, **race(HOLD)))

    world.report("w", "capacity", "Rejected")

    assert world.variants("w") == {"a": "Inactive", "b": "Admitted"}


def test_under_keep_flavor_running_work_comes_back_to_the_flavor_that_it_had():
    world = WatchedWorld(queue("q", TWO))
    world.submit(job("first"), job("w"))
    world.finish("first")
    world.apply(queue("q", TWO, **race(HOLD, after_eviction="KeepFlavor")))

    world.requeue("w")

    assert (world["w"].pinned_variant, world.flavor("w"), world["w"].attempt) == ("b", "b", 2)


def test_work_that_no_variant_could_hold_runs_on():
    world = WatchedWorld(queue("q", {"a": 2, "b": 1}), queue("other", 2))
    sets = [{"name": "big", "requests": {"cpu": 2}}, {"name": "small", "requests": {"cpu": 1}}]
    world.submit({"name": "split", "queue": "q", "podSets": sets})
    world.submit(job("part", 1, "other", count=3, minCount=1), job("waits", 1, "other", count=3, minCount=1))

    world.apply(queue("q", {"a": 2, "b": 1}, **race(MIGRATE)), queue("other", 2, **race(MIGRATE)))
    assert (world.admitted, world.evictions()) == (["part", "split"], [])

    world.finish("part")
    assert world["waits"].running.assignment["main"].count == 2


def test_a_flavor_may_have_the_name_of_the_plain_variant():
    quota = {"a": 1, "default": 1}
    world = WatchedWorld(queue("q", quota))
    world.submit(job("on-a"), job("on-default"), job("waits"))
    world.apply(queue("q", quota, **race(HOLD)))
    assert world.evictions() == []

    world.finish("on-a")
    assert world["waits"].pinned_variant == "a"
    world.requeue("on-default")
    assert {each.name: each.flavors for each in world["on-default"].variants} == {"a": ("a",), "default": ("default",)}


def test_pods_stay_on_their_nodes_and_a_victim_keeps_its_grace_period():
    policy = {"within": "LowerPriority"}
    world = WatchedWorld(placing_queue(**policy), node("n1"), node("n2"))
    world.submit(job("stays", priority=1), job("victim", grace=30), job("high", priority=1))

    world.apply(placing_queue(**policy, **race(HOLD)))
    assert (world.nodes("stays"), world.names("Evicting"), world.names("Pending")) == ({"n1": 1}, ["victim"], ["high"])

    world.release("victim")
    assert (world.nodes("high"), world.evictions()) == ({"n2": 1}, [("victim", "InClusterQueue")])


def test_a_variant_whose_flavors_change_waits_for_the_new_ones():
    world = WatchedWorld(queue("q", {"a": 0, "b": 1}, **race(HOLD, variants=[variant("only", "a")])))
    world.submit(job("w"))

    world.apply(queue("q", {"a": 0, "b": 1}, **race(HOLD, variants=[variant("only", "b")])))

    assert world.flavor("w") == "b"


class ChangingRaces(History):
    """Queues start to race at any time, and stop or change whenever the service would let them."""

    def actions(self):
        return super().actions() | {self._change_race: 3}

    def _change_race(self):
        name = self.random.choice(list(self.races))
        own = [each for each in self.world.workloads.values() if each.cluster_queue == name]
        in_use = any(each.pinned_variant or any(it.holds_quota for it in each.variants) for each in own)
        if not (self.races[name] and in_use):
            self.races[name] = self._race()
            self.world.apply(self._queue(name))


@pytest.mark.parametrize("seed", range(SEEDS))
def test_the_guarantees_hold_while_queues_start_and_stop_racing(seed):
    history = ChangingRaces(seed)
    history.play()
    assert {each.state for each in history.world.workloads.values()} <= {"Finished"}
    assert [each for each in history.world.queues.values() if each.usage or each.preemptors] == []
