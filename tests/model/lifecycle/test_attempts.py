"""Grace periods, leases, fencing and repeats."""

import pytest

from queueing.model.errors import Conflict
from queueing.model.states import Outcome
from tests.support.quota_builders import check, job, queue
from tests.support.world import World


def running(**terms):
    world = World(queue("q", 1, within="LowerPriority"))
    world.submit(job("w", **terms))
    return world


def preempted(**terms):
    world = running(grace=30, **terms)
    world.submit(job("urgent", priority=1))
    return world


def test_a_victim_keeps_its_quota_until_the_deadline():
    world = preempted()
    world.wait(29)
    assert (world["w"].state, world["w"].evictions, world.admitted) == ("Evicting", 1, [])
    world.wait(1)
    assert (world["w"].state, world["w"].evictions, world.admitted) == ("Pending", 1, ["urgent"])


@pytest.mark.parametrize("stop", [World.release, World.requeue, lambda world, name: world.finish(name, attempt=1)])
def test_a_runner_that_has_stopped_frees_the_quota_at_once(stop):
    world = preempted()
    stop(world, "w")
    assert (world.admitted, world["w"].evictions) == (["urgent"], 1)


def test_a_second_reason_to_stop_neither_counts_nor_extends_the_grace_period():
    world = preempted()
    world.wait(20)
    world.deactivate("w")
    world.wait(10)
    assert (world["w"].state, world["w"].evictions, world.admitted) == ("Inactive", 1, ["urgent"])


def test_a_finish_from_outside_waits_for_the_work_to_stop_and_is_no_eviction():
    world = running(grace=30)
    world.finish("w", outcome=Outcome.CANCELLED)
    assert world["w"].state == "Evicting"
    world.release("w")
    assert (world["w"].state, world["w"].outcome, world["w"].evictions) == ("Finished", "Cancelled", 0)


def test_a_deleted_workload_stays_until_it_has_stopped():
    world = running(grace=30)
    world.delete("w")
    world.submit(job("next"))
    assert (world["w"].state, world.admitted) == ("Evicting", [])
    world.wait(30)
    assert [(each.name, each.state) for each in world.workloads.values()] == [("next", "Admitted")]


def test_a_workload_activated_while_leaving_runs_again_after_its_release():
    world = running(grace=30)
    world.deactivate("w")
    world.activate("w")
    assert world["w"].state == "Evicting"
    world.release("w")
    assert (world["w"].state, world["w"].attempt) == ("Admitted", 2)


def test_heartbeats_keep_a_lease_and_silence_ends_it_without_grace():
    world = running(leaseSeconds=10, grace=30)
    for _ in range(3):
        world.wait(9)
        world.heartbeat("w")
    assert world.admitted == ["w"]
    world.wait(10)
    assert (world["w"].state, world.evictions()) == ("Inactive", [("w", "LeaseExpired")])


def test_an_expired_lease_can_requeue_instead():
    world = running(leaseSeconds=10, onLeaseExpiry="Requeue")
    world.wait(10)
    assert (world["w"].state, world["w"].attempt, world["w"].evictions) == ("Admitted", 2, 1)


def test_a_lease_that_expires_cuts_the_grace_period_short():
    world = preempted(leaseSeconds=10)
    world.wait(10)
    assert (world.admitted, world["w"].state, world["w"].evictions) == (["urgent"], "Inactive", 1)


def test_the_lease_of_an_ended_attempt_harms_nothing():
    world = preempted(leaseSeconds=10)
    world.release("w")
    world.wait(100)
    assert world["w"].state == "Pending"


def test_the_first_heartbeat_claims_the_attempt_for_its_runner():
    world = running()
    world.heartbeat("w", runner="one")
    with pytest.raises(Conflict, match="belongs to runner one"):
        world.heartbeat("w", runner="two")
    world.requeue("w")
    world.heartbeat("w", runner="two")
    assert world["w"].run.runner == "two"


@pytest.mark.parametrize("call", [World.heartbeat, World.ready, World.release, World.requeue, World.finish])
def test_a_stale_attempt_cannot_touch_a_newer_one(call):
    world = preempted()
    world.wait(30)
    world.finish("urgent")
    before = world["w"]
    with pytest.raises(Conflict, match="attempt 1 is not live"):
        call(world, "w", attempt=1)
    assert (world["w"], before.state, before.attempt) == (before, "Admitted", 2)


@pytest.mark.parametrize("call", [World.heartbeat, World.ready, World.release, World.requeue])
def test_the_uid_of_another_workload_is_refused(call):
    with pytest.raises(Conflict, match="earlier workload"):
        call(preempted(), "w", uid="another")


def test_a_release_needs_an_eviction():
    with pytest.raises(Conflict, match="was not told to stop"):
        running().release("w")


@pytest.mark.parametrize("call", [World.release, World.requeue])
def test_repeating_a_release_or_requeue_spares_the_next_attempt(call):
    world = preempted()
    call(world, "w")
    world.finish("urgent")
    before = world["w"]
    call(world, "w", attempt=1)
    assert (world["w"], before.state) == (before, "Admitted")


def test_a_finish_can_be_repeated_but_not_contradicted():
    world = running()
    for _ in range(2):
        world.finish("w", 1, Outcome.FAILED)
    with pytest.raises(Conflict, match="already finished as Failed"):
        world.finish("w", 1, Outcome.SUCCEEDED)
    with pytest.raises(Conflict, match="attempt 2 is not live"):
        world.finish("w", 2, Outcome.FAILED)
    assert world.history("w") == ["Submitted", "Admitted", "Finished"]


def reserved():
    world = World(check("budget"), queue("q", 1, checks={"budget": None}))
    world.submit(job("w"))
    return world, world["w"].variants[0].reservation


def test_a_late_ready_cannot_admit_a_newer_reservation():
    world, first = reserved()
    world.report("w", "budget", "Retry", reservation=first)
    with pytest.raises(Conflict, match="no longer holds quota"):
        world.report("w", "budget", "Ready", reservation=first)
    assert world["w"].state == "QuotaReserved"


def test_a_ready_that_succeeded_can_be_repeated_to_no_effect():
    world, first = reserved()
    for _ in range(2):
        world.report("w", "budget", "Ready", reservation=first)
    world.requeue("w")
    world.report("w", "budget", "Ready", reservation=first)
    assert (world["w"].state, world.history("w").count("CheckReported")) == ("QuotaReserved", 1)
