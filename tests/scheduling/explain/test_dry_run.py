"""A dry run says what a real submission then gets, and changes nothing."""

from collections import Counter

import msgspec
import pytest

from queueing.manifests import read_submission
from queueing.model.access import Caller, Role
from queueing.model.errors import Conflict, Invalid, QueueFull
from queueing.model.lifecycle import submit as arrival
from queueing.scheduling.explain.dry_run import Prospect, arrival_journal, what_if
from queueing.scheduling.scheduler import MAX_CHANGES
from queueing.service.scheduling.dry_run import preview_submission
from queueing.store import tables
from tests.placement.histories import FleetHistory
from tests.scheduling.constraints.histories import TimedHistory
from tests.scheduling.histories import History
from tests.support import quota_builders as build
from tests.support.service import submissions
from tests.support.world import World


def foresee(world, document):
    journal = arrival_journal(world.catalog, world.now)
    newcomer = arrival.submit(journal, read_submission(document), document["name"], "tried")
    before = msgspec.json.encode([world.workloads, world.queues, world.wakeups, world.accounts])
    prospect = what_if(world.snapshot(world.catalog.scheduling_group_of(newcomer.cluster_queue)), journal)
    assert msgspec.json.encode([world.workloads, world.queues, world.wakeups, world.accounts]) == before
    return prospect


def foresee_each_submission(world, seen):
    submit = world.submit

    def foreseen(document):
        name, prospect = document["name"], foresee(world, document)
        with world.at_once():
            submit(document)
            queue = world[name].cluster_queue
            events = world.run_pass(world.catalog.scheduling_group_of(queue)).journal.events
            real, preemptors = world[name], world.queues[queue].preemptors
            holder = real.running or next((each for each in real.variants if each.holds_quota), None)
            if real.state == "Evicting":  # The same pass took back what it gave.
                holder = None
            preempts = any(each.workload_id == real.id for each in preemptors) and bool(prospect.victims)
            assert {each.name for each in prospect.victims} == {e.name for e in events if e.preemptor == real.identity}
            assert prospect.would_admit == bool(holder or preempts) == (not prospect.blockers)
            if holder:
                assert prospect.assignment == holder.assignment
                assert prospect.waits_for == ([] if real.running else ["Checks"])
            elif preempts:
                assert prospect.waits_for[0] == "Victims"
        seen[prospect.would_admit, bool(prospect.victims), *prospect.waits_for[:1]] += 1

    world.submit, world.max_changes = foreseen, MAX_CHANGES


def test_over_random_histories_the_answer_is_what_a_submission_then_gets():
    seen = Counter()
    for seed in range(24):
        history = (History, TimedHistory, FleetHistory)[seed % 3](seed)
        foresee_each_submission(history.world, seen)
        for _ in range(25):
            history.step()
    assert {(False, False), (True, False), (True, True), (True, False, "Checks"), (True, True, "Victims")} <= set(seen)


def why_it_waits(world, document):
    prospect = foresee(world, document)
    assert prospect == Prospect(blockers=prospect.blockers)
    (blocker,) = prospect.blockers
    return blocker


@pytest.mark.parametrize("cpu", [1, 2], ids=["its only victim", "one of its victims"])
def test_it_would_wait_while_a_victim_is_within_its_minimum_runtime(cpu):
    world = World(build.queue("q", 2, within="LowerPriority", minimum=60))
    world.submit(build.job("old", priority=2 - cpu))
    world.wait(60)
    world.submit(build.job("young", grace=5))
    high = build.job("high", cpu, priority=1)
    blocker = why_it_waits(world, high)
    assert (blocker.reason, blocker.preemption) == ("InsufficientQuota", "MinimumRuntime")
    assert "until 2030-01-01T00:02:00Z" in blocker.message
    world.wait(60)
    prospect = foresee(world, high)
    assert (prospect.would_admit, prospect.waits_for, len(prospect.victims)) == (True, ["Victims"], cpu)


@pytest.mark.parametrize("is_leaving", [True, False], ids=["evicted before", "evicted by the same pass"])
def test_it_would_wait_for_holders_that_leave_without_its_doing(is_leaving):
    lenders = [each for name in "ab" for each in build.queue(name, 1, "all", reclaim="Any")]
    world = World(lenders, build.queue("q", 0, "all"))
    world.submit(build.job("borrower", 2, grace=30))
    world.auto = is_leaving
    world.submit(build.job("first", queue="a"))
    blocker = why_it_waits(world, build.job("second", queue="b"))
    assert blocker.reason == "WaitingForVictims"
    assert "default/borrower" in blocker.message and "by 2030-01-01T00:00:30Z" in blocker.message


@pytest.mark.parametrize(
    ("minimum", "cpu", "priority", "reason", "words"),
    [
        (None, 4, 9, "WaitingForVictims", "waits for workload default/victim to stop"),
        (None, 4, 5, "QuotaClaimed", "kept for workload default/five, whose victims are still leaving"),
        (60, 4, 9, "InsufficientQuota", "until 2030-01-01T00:01:00Z"),
        (60, 1, 5, "QuotaClaimed", "kept for workload default/five, whose victims are within their minimum runtime"),
    ],
)
def test_only_a_claim_that_it_could_not_take_would_block_it(minimum, cpu, priority, reason, words):
    world = World(build.queue("q", 4, within="LowerPriority", minimum=minimum))
    world.submit(build.job("victim", 3, grace=600), build.job("five", 4, priority=5))
    blocker = why_it_waits(world, build.job("new", cpu, priority=priority))
    assert blocker.reason == reason
    assert words in blocker.message


def test_it_names_only_victims_in_sight_gives_the_real_refusals_and_stores_nothing(service):
    service.apply(build.queue("full", 0, maxPendingWorkloads=1))
    service.apply([*build.queue("team", 2, within="LowerPriority"), build.local_queue("team", "team", "other")])
    service.submit("ours", gracePeriodSeconds=30)
    service.submit("theirs", namespace="other", gracePeriodSeconds=30)
    service.submit("filler", queue="full")
    service.settle()

    def everything():
        return [service.sql(f"SELECT t::text, xmax::text FROM {name} t ORDER BY 1") for name in tables.metadata.tables]

    def ask(name, caller=None, **fields):
        (item,) = submissions(name, **fields)
        return preview_submission(service, item._replace(caller=caller) if caller else item)

    before = everything()
    whole, scoped = (ask("new", each, cpu=2, priority=1) for each in (None, Caller("t", Role.ADMIN, ("default",))))
    assert (whole["wouldAdmit"], whole["waitsFor"], whole["wouldEvictOthers"]) == (True, ["Victims"], 0)
    assert whole["podSets"] == {"main": {"count": 1, "flavors": {"cpu": "std"}, "nodeLabels": {}}}
    assert {each["name"] for each in whole["wouldEvict"]} == {"ours", "theirs"}
    assert (scoped["wouldEvict"], scoped["wouldEvictOthers"]) == ([{"namespace": "default", "name": "ours"}], 1)
    assert [each.reason for each in ask("new")["blockers"]] == ["InsufficientQuota"]
    repeat = ask("ours", gracePeriodSeconds=30)
    assert (repeat["exists"], repeat["wouldAdmit"]) == (True, False)
    for refusal, name, queue in ((Conflict, "ours", "team"), (Invalid, "new", "nowhere"), (QueueFull, "new", "full")):
        with pytest.raises(refusal):
            ask(name, queue=queue)
    assert everything() == before
