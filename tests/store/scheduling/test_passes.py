"""Passes that meet other passes, releases and failures."""

from datetime import timedelta

import psycopg
import pytest

from queueing.model.lifecycle import commands, quota
from queueing.scheduling.preemption import brief_runs
from queueing.scheduling.scheduler import run_pass
from queueing.service.config import describe
from queueing.service.operations import upkeep
from queueing.service.scheduling.admission import admit
from queueing.service.scheduling.progress import progress
from queueing.store.scheduling import snapshots, wakeups
from tests.support.ledger import peak_holders
from tests.support.queues import PREEMPTS, whole_queue
from tests.support.service import finish

GROUP = "queue/team"


def start_pass(service, threads, group=GROUP):
    """Returns when the pass has decided, and has not yet written."""
    scheduler = threads.pause(run_pass)
    return scheduler, threads.start(admit, service, group, scheduler, until=scheduler)


def test_a_second_worker_leaves_a_taken_group_to_the_first(service, threads):
    service.apply(whole_queue("team", {"spot": 2}))
    service.submit("a")
    scheduler, first = start_pass(service, threads)
    service.submit("b", "c")

    assert admit(service, GROUP, scheduler) is False
    assert scheduler.calls == 1
    scheduler.resume()

    assert first.result() is True, "the first worker must come back for what the second left"
    service.settle()
    assert service.states("a", "b", "c") == ["Admitted", "Admitted", "Pending"]


def test_a_worker_whose_snapshot_predates_another_pass_does_not_grant_the_same_quota(service, threads, monkeypatch):
    service.apply(whole_queue("team", {"spot": 1}))
    service.submit("a")
    lock, old_snapshot = snapshots.Pass.lock, threads.pause(lambda stored: stored._transaction.run("SELECT 1"))
    monkeypatch.setattr(snapshots.Pass, "lock", lambda stored: old_snapshot(stored) and lock(stored))
    slow = threads.start(admit, service, GROUP, until=old_snapshot)

    service.submit("b", priority=1)
    admit(service, GROUP)
    old_snapshot.resume()
    slow.result()

    assert service.states("a", "b") == ["Pending", "Admitted"]


def test_a_pass_holds_up_neither_other_groups_nor_requests(service, threads):
    service.apply(whole_queue("team", {"spot": 1}) + whole_queue("other", {"on-demand": 1}))
    service.submit("a")
    scheduler, worker = start_pass(service, threads)

    service.submit("b", queue="other")
    admit(service, "queue/other")

    assert service.states("a", "b") == ["Pending", "Admitted"]
    scheduler.resume()
    worker.result()


def test_a_release_during_a_pass_is_not_lost(service, threads):
    service.apply(whole_queue("team", {"spot": 1}))
    service.submit("running")
    service.settle()
    service.submit("waiting")
    scheduler, worker = start_pass(service, threads)

    service.change("running", finish)
    scheduler.resume()

    assert worker.result() is True
    assert service.states("waiting") == ["Pending"], "that pass saw a full queue"
    service.settle()
    assert service.states("waiting") == ["Admitted"]


def test_a_victim_that_finishes_during_the_pass_releases_once(service, threads):
    service.apply(whole_queue("team", {"spot": 1}, **PREEMPTS))
    service.submit("victim")
    service.settle()
    service.submit("urgent", "also-urgent", priority=10)
    scheduler, worker = start_pass(service, threads)

    service.change("victim", finish)
    scheduler.resume()
    worker.result()
    service.settle()

    assert service.states("victim", "urgent", "also-urgent") == ["Finished", "Admitted", "Pending"]
    assert service.get("victim")["evictions"] == 0


@pytest.mark.parametrize("withdraw", [commands.finish, commands.deactivate, commands.delete])
def test_a_workload_withdrawn_during_the_pass_is_not_admitted_and_evicts_nobody(service, threads, withdraw):
    service.apply(whole_queue("team", {"spot": 2}, **PREEMPTS))
    service.submit("running")
    service.settle()
    service.submit("large", priority=10, cpu=2)
    service.submit("small")
    scheduler, worker = start_pass(service, threads)

    service.change("large", withdraw)
    scheduler.resume()
    worker.result()
    service.settle()

    assert [each["name"] for each in service.events(type="Admitted")] == ["running", "small"]
    assert service.events(type="Evicted") == []


def test_a_pass_waits_for_a_change_in_flight_and_then_decides_again(service, threads):
    service.apply(whole_queue("team", {"spot": 1}))
    service.submit("a", "b")
    finishing = threads.pause(finish)
    request = threads.start(service.change, "a", finishing, until=finishing)

    worker = threads.as_far_as_it_gets(admit, service, GROUP)
    finishing.resume()
    request.result()
    worker.result()

    assert service.states("a", "b") == ["Finished", "Admitted"]


def test_a_pass_that_goes_stale_is_rerun_with_its_workloads_held_still(service, threads):
    service.apply(whole_queue("team", {"spot": 8}))
    service.submit(*(f"w{number}" for number in range(8)))
    requests = []

    def disturbed(*arguments):
        decisions = run_pass(*arguments)
        first = next(iter(decisions.journal.changed.values()))
        requests.append(threads.as_far_as_it_gets(service.change, first.name, finish))
        return decisions

    assert admit(service, GROUP, disturbed) is True

    assert [each.result()["admittedAt"] is not None for each in requests] == [False, True]
    service.settle()
    assert len(service.events(type="Admitted")) == 7


def test_a_stale_pass_still_holds_its_workloads_if_an_apply_had_the_group_in_between(service, threads, monkeypatch):
    service.apply(whole_queue("team", {"spot": 8}))
    service.submit(*(f"w{number}" for number in range(8)))
    requests, lock = [], snapshots.Pass.lock

    def disturbed(*arguments):
        decisions = run_pass(*arguments)
        first = next(iter(decisions.journal.changed.values()))
        requests.append(threads.as_far_as_it_gets(service.change, first.name, finish))
        return decisions

    def taken_after_the_first_pass(stored):
        with psycopg.connect(service.database.url) as applying:
            if requests:
                applying.execute("SELECT FROM domains FOR NO KEY UPDATE")
            return lock(stored)

    with monkeypatch.context() as patch:
        patch.setattr(snapshots.Pass, "lock", taken_after_the_first_pass)
        assert admit(service, GROUP, disturbed) is False
    admit(service, GROUP, disturbed)

    assert [each.result()["admittedAt"] is not None for each in requests] == [False, True]
    assert service.dropped_passes == {}


def test_a_pass_whose_connection_dies_stores_nothing_and_is_run_again(service, threads):
    service.apply(whole_queue("team", {"spot": 1}))
    service.submit("a")
    scheduler, worker = start_pass(service, threads)

    service.sql(
        "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity "
        "WHERE datname = current_database() AND state = 'idle in transaction'"
    )
    scheduler.resume()
    worker.result()

    assert scheduler.calls == 2
    assert len(service.events("a", "Admitted")) == 1


def test_a_failing_pass_backs_off_says_so_and_keeps_its_wakeups(service):
    def broken(*arguments):
        raise ValueError("a bug")

    service.apply(whole_queue("team", {"spot": 1}))
    service.submit("a")
    service.sql("UPDATE domains SET failures = 10")

    assert admit(service, GROUP, broken) is False

    assert (service.woken(), upkeep.overdue(service, 0).groups) == ([GROUP], [])
    (queue,) = describe.describe_all(service, "ClusterQueue")
    assert "ValueError: a bug" in queue["status"]["conditions"][-1]["message"]
    service.sql("UPDATE domains SET retry_at = now()")
    service.settle()
    assert service.states("a") == ["Admitted"]


def test_settled_waits_for_what_a_pass_leaves_behind_but_not_for_later_work(service):
    def one_change(snapshot, now, draw, max_changes):
        return run_pass(snapshot, now, draw, 1)

    service.apply(whole_queue("team", {"spot": 8}))
    service.submit("a", "b", "c")
    horizon = progress(service).horizon

    assert admit(service, GROUP, one_change) is True
    assert not progress(service).has_passed(horizon, None)
    assert progress(service).has_passed(horizon, "another-namespace")

    service.settle()
    service.submit("later")
    assert progress(service).has_passed(horizon, None)


def test_victims_are_found_at_the_ends_of_the_range_of_priorities(service):
    service.apply(whole_queue("team", {"spot": 40}, **PREEMPTS))
    service.submit(*(f"low-{number}" for number in range(40)), priority=-(2**31))
    service.settle()

    service.submit("high", cpu=40, priority=2**31 - 1)
    service.settle()

    assert service.states("high") == ["Admitted"]
    assert len(service.events(type="Evicted")) == 40


def test_many_workers_and_finishers_never_exceed_the_quota(service, threads):
    service.apply(whole_queue("team", {"on-demand": 2, "spot": 3}, mode="TryPreferredFlavors", **PREEMPTS))

    def client(number):
        for index in range(8):
            service.submit(f"w{number}-{index}", priority=index % 3)
            admit(service, GROUP)
            if index >= 2:
                service.change(f"w{number}-{index - 2}", finish)

    for each in [threads.start(client, number) for number in range(4)]:
        each.result()
    service.settle()

    assert peak_holders(service.events()) == {"on-demand": 2, "spot": 3}
    assert service.sql("SELECT count(*) FROM workloads WHERE state = 'Admitted'") == [(5,)]


def test_a_pass_that_postgres_ends_is_run_again_smaller(service):
    service.apply(whole_queue("team", {"spot": 1}))
    service.submit("a")
    bounds = []

    def too_slow_at_first(snapshot, now, draw, max_changes):
        bounds.append(max_changes)
        if len(bounds) == 1:
            service.sql(
                "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity"
                " WHERE datname = current_database() AND state = 'idle in transaction'"
            )
        return run_pass(snapshot, now, draw, max_changes)

    admit(service, GROUP, too_slow_at_first)

    assert bounds[1] < bounds[0]
    assert service.states("a") == ["Admitted"]


@pytest.mark.parametrize(
    ("statement", "shown"),
    [
        ("SELECT pg_terminate_backend(pg_backend_pid())", "Postgres ended 6 passes in a row"),
        ("SELECT pg_cancel_backend(pg_backend_pid()), pg_sleep(9)", "canceling statement"),
        ("SELECT repeat('x', 2000000000)", "ProgramLimitExceeded"),
    ],
)
def test_a_pass_that_postgres_always_fails_backs_off_and_blocks_no_other_group(service, monkeypatch, statement, shown):
    service.apply(whole_queue("team", {"spot": 1}) + whole_queue("other", {"on-demand": 1}))
    service.submit("a")
    service.submit("b", queue="other")
    service.sql("UPDATE domains SET failures = 10 WHERE name = %s", GROUP)
    with monkeypatch.context() as patch:
        patch.setattr(snapshots.Pass, "save", lambda stored, decisions: stored._transaction.run(statement))
        assert admit(service, GROUP) is False

    assert upkeep.overdue(service, 0).groups == ["queue/other"]
    assert shown in service.sql("SELECT error FROM domains WHERE name = %s", GROUP)[0][0]
    service.sql("UPDATE domains SET retry_at = now()")
    service.settle()
    assert service.states("a", "b") == ["Admitted", "Admitted"]


def test_settled_is_not_fooled_by_a_queue_that_changes_group_meanwhile(service, monkeypatch):
    service.apply(whole_queue("team", {"spot": 1}))
    service.submit("a")
    outstanding = wakeups.outstanding

    def after_a_move(transaction):
        service.apply(whole_queue("team", {"spot": 1}, cohortName="all"))
        return outstanding(transaction)

    monkeypatch.setattr(wakeups, "outstanding", after_a_move)

    seen = progress(service)

    assert not seen.has_passed(seen.horizon, "default")


def test_the_shape_of_a_withdrawn_workload_that_never_fitted_is_dropped(service):
    service.apply(whole_queue("team", {"spot": 2}))
    for name, cpu in (("withdrawn", 3), ("staying", 4)):
        service.submit(name, cpu=cpu)
    service.settle()

    service.change("withdrawn", commands.delete)
    service.settle()

    assert service.database.transaction(lambda each: each.value("SELECT count(*) FROM shapes")) == 1


def test_a_group_is_not_settled_while_a_preemptor_waits_out_a_brief_run(service, monkeypatch):
    for module in (quota, brief_runs):
        monkeypatch.setattr(module, "BRIEF_RUN", timedelta(hours=1))
    service.apply(whole_queue("team", {"spot": 1}, **PREEMPTS))
    for name, priority in (("filler", 0), ("first", 1)):
        service.submit(name, priority=priority, gracePeriodSeconds=0)
        service.settle()
    service.change("first", finish)
    service.settle()
    service.submit("second", priority=1)
    horizon = progress(service).horizon

    assert [admit(service, GROUP) for _ in range(2)] == [False, False]
    assert service.states("filler", "second") == ["Admitted", "Pending"]
    assert not progress(service).has_passed(horizon, "default")

    service.change("filler", finish)
    admit(service, GROUP)
    assert service.states("second") == ["Admitted"]
    assert progress(service).has_passed(horizon, "default")
