"""Retries, reruns and notBefore, in the pure world."""

from datetime import timedelta

import pytest

from queueing.manifests import read_submission
from queueing.model.access import SERVICE
from queueing.model.errors import Conflict, Invalid, QueueFull
from queueing.model.lifecycle import commands
from queueing.model.lifecycle.fencing import UNFENCED, Fence
from queueing.model.states import Outcome
from queueing.scheduling.explain.workload import explain
from queueing.service.pipelines import follow_ups, reruns
from tests.pipelines.labs import work
from tests.support.quota_builders import HOLD, job, queue, race
from tests.support.world import World


def fail(world, name, exit_code=None, attempt=None, **keywords):
    fence = Fence(attempt=attempt or world[name].attempt)
    world.act(
        name, lambda journal, it: commands.finish(journal, it, fence, Outcome.FAILED, exit_code=exit_code, **keywords)
    )


def reasons(world, name):
    return [each.reason for each in explain(world.snapshot("queue/q"), world[name], world.now).blockers]


def test_a_failed_attempt_goes_back_in_line_after_its_back_off_until_no_retry_is_left():
    world = World(queue("q", 1))
    world.submit(job("w", retries=2, retryBackoffSeconds=30))
    for attempt in (1, 2):
        fail(world, "w")
        world.wait(29)
        assert (world["w"].state, world["w"].outcome, reasons(world, "w")) == ("Pending", None, ["BackingOff"])
        world.wait(1)
        assert (world["w"].state, world["w"].attempt) == ("Admitted", attempt + 1)
    fail(world, "w")
    assert (world["w"].outcome, world["w"].evictions, world.history("w").count("Finished")) == ("Failed", 0, 1)


def test_it_goes_to_the_back_with_its_whole_time_limit():
    world = World(queue("q", 1))
    world.submit(job("w", retries=1, retryBackoffSeconds=0, limit=100), job("next"))
    world.wait(90)
    fail(world, "w")
    assert world.admitted == ["next"]
    world.finish("next")
    world.wait(99)
    assert world.admitted == ["w"]


@pytest.mark.parametrize(("exit_code", "state"), [(75, "Pending"), (1, "Finished"), (None, "Finished")])
def test_only_the_named_exit_codes_are_retried(exit_code, state):
    world = World(queue("q", 1))
    world.submit(job("w", retries=1, retryOnExitCodes=[75, 137]))
    fail(world, "w", exit_code)
    assert world["w"].state == state


def test_a_repeated_report_uses_one_retry():
    world = World(queue("q", 1))
    world.submit(job("w", retries=1, retryBackoffSeconds=0))
    fail(world, "w")
    fail(world, "w", attempt=1)
    assert (world["w"].state, world["w"].attempt, world["w"].run.failures) == ("Admitted", 2, 1)


def test_evictions_lost_runners_and_failures_in_a_grace_period_use_none():
    world = World(queue("q", 1, within="LowerPriority"))
    world.submit(job("w", retries=1, grace=60, leaseSeconds=10, onLeaseExpiry="Requeue"))
    world.requeue("w")
    world.wait(10)
    world.submit(job("urgent", priority=1))
    fail(world, "w", 143)
    world.finish("urgent")
    assert (world["w"].state, world["w"].attempt, world["w"].run.failures) == ("Admitted", 4, 0)


def test_the_late_failure_of_a_lost_attempt_uses_one():
    world = World(queue("q", 1))
    world.submit(job("w", retries=1, leaseSeconds=10, onLeaseExpiry="Requeue"))
    world.heartbeat("w")
    world.wait(10)
    fail(world, "w", attempt=1, ended_at=world.now - timedelta(seconds=5))
    assert (world["w"].state, world["w"].run.failures) == ("Admitted", 1)
    fail(world, "w")
    assert world["w"].outcome == "Failed"


@pytest.mark.parametrize("outcome", [Outcome.FAILED, Outcome.CANCELLED])
def test_a_finish_that_names_no_attempt_is_final(outcome):
    world = World(queue("q", 1))
    world.submit(job("w", retries=5))
    world.finish("w", outcome=outcome)
    assert world["w"].outcome == outcome


def test_a_retry_races_again():
    world = World(queue("q", {"x": 1, "y": 1}, **race(HOLD)))
    world.submit(job("w", retries=1))
    fail(world, "w")
    world.submit(job("other"))
    world.wait(10)
    assert (world.flavor("other"), world.flavor("w")) == ("x", "y")


def test_options_without_retries_are_refused():
    with pytest.raises(Invalid, match="has no effect without retries"):
        read_submission(job("w", retryOnExitCodes=[1]))


def test_work_is_not_queued_before_its_time():
    world = World(queue("q", 1, queueingStrategy="StrictFIFO"))
    world.submit(job("later", notBefore="2030-01-01T02:00:00+01:00"), job("now", limit=10))
    assert (world.admitted, reasons(world, "later")[0]) == (["now"], "NotBefore")
    world.wait(3599)
    assert world.admitted == []
    world.wait(1)
    assert (world.admitted, world.events[-1].wait_seconds) == (["later"], 0)


@pytest.mark.parametrize("time", ["2030-01-01T02:00:00", "tomorrow", 1900000000, "0001-01-01T00:00:00+14:00"])
def test_a_time_must_be_whole_and_have_its_zone(time):
    with pytest.raises(Invalid) as error:
        read_submission(job("w", notBefore=time))
    assert error.value.field == "notBefore"


def test_dependants_see_only_the_last_outcome(lab):
    lab.submit(work("a", retries=1, retryBackoffSeconds=0), work("next", "a"), work("rescue", "a:Failed"))
    lab.end("a", outcome="Failed")
    assert lab.states("a", "next", "rescue") == ["Admitted", "Pending", "Pending"]
    lab.end("a")
    assert lab.states("next", "rescue") == ["Admitted", "Cancelled"]


@pytest.mark.parametrize("racing", [{}, race(HOLD, after_eviction="KeepFlavor")], ids=["plain", "racing"])
def test_a_rerun_starts_afresh_at_the_back(lab, racing):
    lab.apply(queue("team", {"x": 2, "y": 0}, **racing))
    lab.submit(work("w", count=2, retries=1, retryBackoffSeconds=0))
    lab.change("w", commands.reclaim_pods, counts={"main": 1})
    lab.end("w", "w", outcome="Failed")
    lab.submit(work("running", count=2), work("waiting", count=2))
    lab.rerun("w", Fence(attempt=2))
    lab.end("running")
    assert lab.states("waiting", "w") == ["Admitted", "Pending"]
    lab.end("waiting")
    found = lab["w"]
    assert (found["admission"]["attempt"], found["admission"]["podSets"]["main"]["count"]) == (3, 2)
    assert (found["failures"], found["outcome"], found["finishedAt"]) == (0, None, None)
    lab.end("w")
    with pytest.raises(Conflict, match="has had 3 attempts, not 2"):
        lab.rerun("w", Fence(attempt=2))


def test_a_rerun_passes_no_cap(lab):
    lab.submit(work("w", maximumExecutionTimeSeconds=100))
    with pytest.raises(Conflict, match="only one that has ended can run again"):
        lab.rerun("w")
    lab.end("w")
    lab.apply(queue("team", 0, executionTime={"maximumSeconds": 50}))
    with pytest.raises(Conflict, match="now allows at most 50 s"):
        lab.rerun("w")
    lab.apply(queue("team", 0, maxPendingWorkloads=1))
    lab.submit(work("other"))
    with pytest.raises(QueueFull, match="is full"):
        lab.rerun("w")


def test_a_rerun_does_not_start_before_its_time(lab):
    later = "2099-01-01T00:00:00Z"
    lab.submit(work("w", notBefore=later), work("a", array="0", notBefore=later))
    for name in ("w", "a-0"):
        lab.change(name, commands.finish, outcome=Outcome.CANCELLED)
    lab.rerun("w")
    lab.rerun_array("a", "Cancelled")
    assert lab.states("w", "a-0") == ["Pending", "Pending"]


def test_reruns_that_workers_have_yet_to_make_count_against_the_pending_limit(lab, monkeypatch):
    lab.submit(work("a", array="0-4"))
    lab.end(*(f"a-{index}" for index in range(5)), outcome="Failed")
    lab.apply(queue("team", 0, maxPendingWorkloads=5))
    monkeypatch.setattr(follow_ups, "BATCH", 1)
    reruns.rerun_elements(lab.service, ("default", "a"), [Outcome.FAILED], UNFENCED, SERVICE)
    assert len(lab.names("Pending")) < 5
    assert isinstance(lab.send(work("more"))[0], QueueFull)
    lab.service.settle()
    assert len(lab.names("Pending")) == 5
