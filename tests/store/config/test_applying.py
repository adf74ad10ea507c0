"""Changes of configuration that meet passes and submissions."""

import itertools
import threading

import pytest

from queueing.model.config.manifest import Key
from queueing.model.errors import Conflict, Invalid
from queueing.scheduling.scheduler import run_pass
from queueing.service.config import apply
from queueing.service.scheduling.admission import admit
from queueing.store.config import objects
from queueing.store.scheduling import snapshots
from queueing.store.workloads import journals
from tests.support.ledger import peak_holders
from tests.support.queues import cluster_queue, local_queue, whole_queue
from tests.support.service import InProcess, finish, ready

HOLD = {"mode": "HoldFirstAdmission"}


def test_an_apply_waits_for_the_pass_and_the_next_pass_obeys_it(service, threads):
    service.apply(whole_queue("team", {"spot": 1}))
    service.submit("a")
    scheduler = threads.pause(run_pass)
    worker = threads.start(admit, service, "queue/team", scheduler, until=scheduler)

    drain = threads.as_far_as_it_gets(service.apply, cluster_queue("team", {"spot": 1}, stopPolicy="HoldAndDrain"))
    assert not drain.done()
    scheduler.resume()
    worker.result()
    drain.result()
    service.settle()

    assert [each["type"] for each in service.events("a")] == ["Submitted", "Admitted", "Evicted"]


def test_no_pass_runs_on_rules_that_an_apply_is_replacing(service, threads, monkeypatch):
    service.apply(whole_queue("team", {"spot": 1}))
    service.submit("a")
    monkeypatch.setattr(objects, "change", uncommitted := threads.pause(objects.change))
    shrink = threads.start(service.apply, cluster_queue("team", {"spot": 0}), until=uncommitted)

    admit(service, "queue/team")
    uncommitted.resume()
    shrink.result()
    service.settle()

    assert service.states("a") == ["Pending"]


def test_a_submission_in_flight_gains_the_flavor_that_an_apply_adds(service, threads, monkeypatch):
    service.apply(whole_queue("team", {"on-demand": 0}, **HOLD))
    monkeypatch.setattr(journals, "insert_workloads", uncommitted := threads.pause(journals.insert_workloads))
    submission = threads.start(service.submit, "a", until=uncommitted)

    def add_flavor():
        service.apply(whole_queue("team", {"on-demand": 0, "spot": 1}, **HOLD))
        service.settle()

    added = threads.as_far_as_it_gets(add_flavor)
    uncommitted.resume()
    submission.result()
    added.result()
    service.settle()

    assert service.get("a")["pinnedFlavor"] == "spot"


def test_a_local_queue_is_not_deleted_under_a_submission_in_flight(service, threads, monkeypatch):
    service.apply(whole_queue("team", {"spot": 1}))
    monkeypatch.setattr(journals, "insert_workloads", uncommitted := threads.pause(journals.insert_workloads))
    submission = threads.start(service.submit, "a", until=uncommitted)

    deletion = threads.as_far_as_it_gets(apply.delete, service, Key("LocalQueue", "default", "team"))
    uncommitted.resume()
    submission.result()

    with pytest.raises(Conflict, match="in use by workload default/a"):
        deletion.result()


def test_a_submission_that_waited_behind_the_deletion_of_its_queue_is_refused(service, threads, monkeypatch):
    service.apply(whole_queue("team", {"spot": 1}))
    monkeypatch.setattr(objects, "stored_user", uncommitted := threads.pause(objects.stored_user))
    deletion = threads.start(apply.delete, service, Key("LocalQueue", "default", "team"), until=uncommitted)

    submission = threads.as_far_as_it_gets(service.submit, "a")
    uncommitted.resume()
    deletion.result()

    with pytest.raises(Invalid, match="has no LocalQueue team"):
        submission.result()


def test_of_two_submissions_of_one_name_at_once_the_second_is_judged_as_a_repeat(service, threads, monkeypatch):
    service.apply(whole_queue("team", {"spot": 1}))
    monkeypatch.setattr(journals, "insert_workloads", uncommitted := threads.pause(journals.insert_workloads))
    first = threads.start(service.submit, "a", until=uncommitted)

    same = threads.as_far_as_it_gets(service.submit, "a")
    other = threads.as_far_as_it_gets(service.submit, "a", cpu=2)
    uncommitted.resume()
    first.result()
    same.result()

    with pytest.raises(Conflict, match="other content"):
        other.result()
    assert len(service.events("a", "Submitted")) == 1


def test_a_report_is_judged_by_rules_that_no_pass_has_seen_yet(service):
    service.apply(whole_queue("team", {"spot": 1}, checks=["capacity"]))
    service.submit("a")
    service.settle()

    other_process = InProcess(service.database.url)
    other_process.apply(whole_queue("team", {"spot": 1}, checks=["capacity", "budget"]))
    other_process.database.close()

    assert service.change("a", ready())["state"] == "QuotaReserved"
    assert service.change("a", ready(check="budget"))["state"] == "Admitted"


def test_flavors_come_and_go_on_a_queue_with_more_workloads_than_a_pass_reconciles(service, monkeypatch):
    monkeypatch.setattr(snapshots, "RECONCILE_AT_ONCE", 4)
    names = [f"w{number}" for number in range(12)]
    service.apply(whole_queue("team", {"on-demand": 2}, **HOLD))
    service.submit(*names)
    service.settle()

    service.apply(whole_queue("team", {"on-demand": 2, "spot": 3}, **HOLD))
    assert admit(service, "queue/team") is True
    assert service.sql("SELECT count(*) FROM variants WHERE name = 'spot'") == [(4,)]
    service.settle()
    assert [service.get(name)["pinnedFlavor"] for name in names] == 2 * ["on-demand"] + 3 * ["spot"] + 7 * [None]

    service.apply(cluster_queue("team", {"spot": 4}, **HOLD))
    service.settle()
    assert [service.get(name)["pinnedFlavor"] for name in names] == ["spot", None] + 3 * ["spot"] + 7 * [None]
    assert service.sql("SELECT DISTINCT name FROM variants") == [("spot",)]


def test_a_change_of_flavors_that_is_undone_halfway_leaves_no_variant_behind(service, monkeypatch):
    monkeypatch.setattr(snapshots, "RECONCILE_AT_ONCE", 4)
    service.apply(whole_queue("team", {"on-demand": 0}, **HOLD))
    service.submit(*(f"w{number}" for number in range(10)))
    service.apply(whole_queue("team", {"on-demand": 0, "spot": 0}, **HOLD))
    admit(service, "queue/team")

    service.apply(cluster_queue("team", {"on-demand": 0}, **HOLD))
    service.settle()

    assert service.sql("SELECT name, count(*) FROM variants GROUP BY name") == [("on-demand", 10)]


@pytest.mark.parametrize("at_once", [4, 100])
@pytest.mark.parametrize("kind", ["ClusterQueue", "LocalQueue"])
def test_a_queue_is_drained_in_one_pass_or_several_and_resumed(service, monkeypatch, kind, at_once):
    def stop_policy(policy):
        if kind == "LocalQueue":
            service.apply(local_queue("team", "team", stopPolicy=policy))
        else:
            service.apply(cluster_queue("team", {"spot": 6}, stopPolicy=policy))
        service.settle()
        return set(service.states(*names))

    monkeypatch.setattr(snapshots, "RECONCILE_AT_ONCE", at_once)
    names = [f"w{number}" for number in range(6)]
    service.apply(whole_queue("team", {"spot": 6}))
    service.submit(*names[:3])
    service.submit(*names[3:], priority=1)
    service.settle()

    assert stop_policy("HoldAndDrain") == {"Pending"}
    assert stop_policy("None") == {"Admitted"}


def test_a_queue_that_is_deleted_and_made_again_starts_empty(service):
    service.apply(whole_queue("team", {"spot": 1}))
    service.submit("a", "b")
    service.settle()
    service.change("a", finish)
    service.change("b", finish)

    apply.delete(service, Key("LocalQueue", "default", "team"))
    apply.delete(service, Key("ClusterQueue", "", "team"))
    service.apply(whole_queue("team", {"spot": 1}))
    service.submit("c", "d")
    service.settle()

    assert service.states("a", "c", "d") == ["Finished", "Admitted", "Pending"]


def two_cohorts(service):
    """`team` has no quota of its own, and borrows."""
    service.apply(
        whole_queue("team", {"spot": 0}, cohortName="east")
        + whole_queue("east", {"spot": 2}, cohortName="east")
        + whole_queue("west", {"spot": 2}, cohortName="west")
    )


def test_a_queue_that_changes_cohort_during_a_pass_takes_its_usage_and_its_wakeups_along(service, threads):
    two_cohorts(service)
    service.submit("a", "b")
    scheduler = threads.pause(run_pass)
    worker = threads.start(admit, service, "cohort/east", scheduler, until=scheduler)
    service.submit("c")
    service.submit("east-1", queue="east")
    service.submit("west-1", queue="west")

    move = threads.as_far_as_it_gets(service.apply, cluster_queue("team", {"spot": 0}, cohortName="west"))
    scheduler.resume()
    worker.result()
    move.result()
    service.settle()

    assert service.states("a", "b", "east-1") == 3 * ["Admitted"]
    assert service.states("c", "west-1") == 2 * ["Pending"]
    service.change("a", finish)
    service.change("b", finish)
    service.settle()
    assert service.states("c", "west-1") == 2 * ["Admitted"]


def test_a_queue_moves_between_cohorts_again_and_again_while_workers_run(service, threads):
    two_cohorts(service)
    names = [f"w{number}" for number in range(20)]
    service.submit(*names)
    done = threading.Event()

    def worker():
        while not done.is_set():
            for domain in service.woken():
                admit(service, domain)

    workers = [threads.start(worker) for _ in range(3)]
    try:
        for name, cohort in zip(names[:16], itertools.cycle(["west", "east"])):
            service.apply(cluster_queue("team", {"spot": 0}, cohortName=cohort))
            service.change(name, finish)
    finally:
        done.set()
    for each in workers:
        each.result()
    service.settle()

    assert peak_holders(service.events()) == {"spot": 2}
    assert service.states(*names[16:]) == ["Admitted", "Admitted", "Pending", "Pending"]
