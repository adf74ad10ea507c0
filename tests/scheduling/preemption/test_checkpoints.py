"""Among victims that the policy ranks equal, those that would lose the least work go first."""

from datetime import timedelta
from functools import partial
from random import Random

import pytest

from queueing.model.lifecycle import runner_reports
from queueing.model.lifecycle.fencing import Fence
from tests.support.node_builders import nodes, placing_queue
from tests.support.queues import PREEMPTS, whole_queue
from tests.support.quota_builders import cohort, configuration, job, queue
from tests.support.world import World

both_policies = pytest.mark.parametrize("sharing", [configuration(), configuration(fairSharing={})])


def heartbeat_with(moment, attempt=1):
    return partial(runner_reports.heartbeat, fence=Fence(attempt=attempt), checkpointed_at=moment)


def checkpoint(world, name, seconds_ago=0):
    world.act(name, heartbeat_with(world.now - timedelta(seconds=seconds_ago), world[name].attempt))


def start(world, *jobs):
    """A minute apart."""
    for each in jobs:
        world.submit(each | {"gracePeriodSeconds": each.get("gracePeriodSeconds", 0)})
        world.wait(60)


def victims(world):
    return sorted(name for name, _ in world.evictions())


@both_policies
@pytest.mark.parametrize(("seconds_ago", "victim"), [(0, "older"), (59, "older"), (61, "newer")])
def test_a_checkpoint_counts_against_the_start_of_work_that_has_none(sharing, seconds_ago, victim):
    world = World(sharing, queue("q", 2, within="LowerPriority"))
    start(world, job("older"), job("newer"))
    checkpoint(world, "older", seconds_ago)
    world.submit(job("urgent", priority=1))
    assert victims(world) == [victim]


@both_policies
def test_priority_goes_before_checkpoints(sharing):
    world = World(sharing, queue("q", 2, within="LowerPriority"))
    start(world, job("low"), job("valued", priority=1))
    checkpoint(world, "valued")
    world.submit(job("urgent", priority=2))
    assert victims(world) == ["low"]


@both_policies
@pytest.mark.parametrize("saved", "xy")
def test_checkpoints_decide_between_borrowers_with_equal_shares(sharing, saved):
    world = World(sharing, queue("q", 2, "root", reclaim="Any"), *(cohort(f"of-{each}", "root") for each in "xy"))
    world.apply(*(queue(each, 0, f"of-{each}") for each in "xy"))
    start(world, job("x", 1, "x"), job("y", 1, "y"))
    checkpoint(world, saved)
    world.submit(job("own"))
    assert victims(world) == [saved]


def test_a_higher_share_goes_before_checkpoints():
    world = World(
        configuration(fairSharing={}), queue("q", 3, "all", reclaim="Any"), *(queue(n, 0, "all") for n in "xy")
    )
    start(world, job("large", 2, "x"), job("small", 1, "y"))
    checkpoint(world, "small")
    world.submit(job("own"))
    assert victims(world) == ["large"]


@both_policies
def test_the_rack_that_has_saved_its_work_is_cleared(sharing):
    queues = placing_queue("q", 2, "all", reclaim="Any"), placing_queue("guest", 2, "all")
    world = World(sharing, *queues, nodes("a", a1=1, a2=1), nodes("b", b1=1, b2=1))
    start(world, *(job(name, 1, "guest", nodeName=name) for name in ("a1", "a2", "b1", "b2")))
    for name, seconds_ago in {"a1": 30, "a2": 10, "b2": 20}.items():
        checkpoint(world, name, seconds_ago)
    world.submit(job("gang", count=2, topologyRequest={"required": "rack"}))
    assert victims(world) == ["a1", "a2"]


def test_only_the_first_page_of_holders_is_read_to_find_it():
    world = World(queue("q", 200, within="LowerPriority"))
    world.submit_copies(job("low", grace=0), 200)
    world.wait(60)
    checkpoint(world, "low-7")
    before = world.rows_read
    world.submit(job("urgent", priority=1))
    assert victims(world) == ["low-7"]
    assert world.rows_read - before < 20


@pytest.mark.parametrize(("seconds_ago", "stored"), [(-3600, 0), (10, 10), (60, 60), (61, None)])
def test_a_time_in_the_future_counts_as_now_and_one_before_the_attempt_is_ignored(seconds_ago, stored):
    world = World(queue("q", 1))
    start(world, job("w", leaseSeconds=100))
    checkpoint(world, "w", seconds_ago)
    assert world["w"].running.checkpointed_at == (None if stored is None else world.now - timedelta(seconds=stored))
    world.wait(99)
    assert world.admitted == ["w"]


def test_a_repeated_or_older_checkpoint_does_not_change_the_workload():
    world = World(queue("q", 1))
    start(world, job("w"))
    checkpoint(world, "w", 10)
    before = world["w"]
    for seconds_ago in (10, 20):
        checkpoint(world, "w", seconds_ago)
    assert world["w"] == before


def test_a_checkpoint_in_the_grace_period_reaches_the_ledger_and_the_next_attempt_has_none():
    world = World(queue("q", 1, within="LowerPriority"))
    start(world, job("w", grace=600), job("urgent", priority=1))
    checkpoint(world, "w", 5)
    world.release("w")
    world.finish("urgent", attempt=1)
    assert world.past_holdings[0].checkpointed_at == world.now - timedelta(seconds=5)
    assert (world["w"].attempt, world["w"].running.checkpointed_at) == (2, None)


def test_the_store_pages_through_holders_in_that_order(service):
    service.apply(whole_queue("team", {"std": 40}, **PREEMPTS))
    names = [f"w{number}" for number in range(40)]
    service.submit(*names, gracePeriodSeconds=0)
    service.settle()
    saved = Random(1).sample(names, 15)
    for name in saved:
        service.change(name, heartbeat_with(service.sql("SELECT now()")[0][0]))
    service.submit("few", cpu=6, priority=1)
    service.settle()
    assert {each["name"] for each in service.events(type="Evicted")} == set(saved[-6:])
    service.submit("many", cpu=24, priority=1)
    service.settle()
    newest = [name for name in names if name not in saved][-15:]
    assert {each["name"] for each in service.events(type="Evicted")} == {*saved, *newest}


def test_the_views_count_lost_work_from_the_last_checkpoint(service):
    service.apply(whole_queue("team", {"std": 4}, **PREEMPTS))
    service.submit("saved", "unsaved", cpu=2, gracePeriodSeconds=0)
    service.settle()
    service.sql("UPDATE workloads SET admitted_at = admitted_at - interval '1 hour'")
    ((moment,),) = service.sql("SELECT now() - interval '10 minutes'")
    service.change("saved", heartbeat_with(moment))
    shown = service.sql("SELECT name, checkpointed_at FROM dashboard.workloads ORDER BY name")
    assert shown == [("saved", moment), ("unsaved", None)]
    service.submit("urgent", cpu=4, priority=1)
    service.settle()
    (saved, unsaved) = service.sql(
        """
        SELECT checkpointed_at, time, lost_seconds, (lost_resource_seconds->>'cpu')::float8, w.admitted_at
        FROM dashboard.evictions JOIN (SELECT uid, admitted_at FROM workloads) w USING (uid) ORDER BY victim
        """
    )
    assert (saved[0], unsaved[0]) == (moment, None)
    for (_, ended, seconds, cpu_seconds, _), since in ((saved, moment), (unsaved, unsaved[4])):
        assert seconds == cpu_seconds / 2 == pytest.approx((ended - since).total_seconds())
