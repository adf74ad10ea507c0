"""A pass leaves out a workload that stays locked, and comes back to it."""

from functools import partial

import pytest

from queueing.model.lifecycle import commands, runner_reports
from queueing.model.lifecycle.fencing import Fence
from queueing.scheduling.scheduler import run_pass
from queueing.service.operations.doctor import damage
from queueing.service.scheduling import admission, progress
from queueing.service.workloads import changes
from queueing.store.locks import Locked
from queueing.store.scheduling import snapshots
from tests.end_to_end.faults.locking import LOCK, locked
from tests.support.queues import PREEMPTS, cluster_queue, configuration, whole_queue
from tests.support.racks import node, racks, system_workload
from tests.support.service import finish, ready

DOMAIN = "queue/team"


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(snapshots, "LOCK_WAIT_SECONDS", 0.02)


def catch_up(service, domain=DOMAIN):
    """As far as a worker goes by itself. No wake-up may be lost meanwhile."""
    assert not all(admission.admit(service, domain) for _ in range(10))
    assert not damage(service.database)


@pytest.mark.parametrize("strategy", ["BestEffortFIFO", "StrictFIFO", "Backfill"])
def test_a_locked_head_keeps_nobody_out_and_is_admitted_afterwards(service, strategy):
    service.apply(whole_queue("team", {"spot": 4}, queueingStrategy=strategy))
    service.submit("own-shape", cpu=2)
    service.submit("stuck", "a")
    with locked(service.database.url, "own-shape", "stuck"):
        catch_up(service)
        assert service.states("own-shape", "stuck", "a") == ["Pending", "Pending", "Admitted"]

    service.settle()
    assert service.states("own-shape", "stuck") == ["Admitted", "Admitted"]


def test_a_workload_that_was_passed_over_keeps_its_place_in_line(service):
    service.apply(whole_queue("team", {"spot": 1}))
    service.submit("stuck", "a", "b")
    with locked(service.database.url, "stuck"):
        catch_up(service)
    service.change("a", finish)

    service.settle()

    assert service.states("stuck", "b") == ["Admitted", "Pending"]


def test_all_that_one_transaction_holds_cost_one_dropped_pass_and_later_passes_none(service):
    def counted(*arguments):
        runs.append(None)
        return run_pass(*arguments)

    runs, stuck = [], [f"stuck-{number}" for number in range(30)]
    service.apply(whole_queue("team", {"spot": 1}))
    service.submit(*stuck, "a", "b")
    with locked(service.database.url, *stuck):
        admission.admit(service, DOMAIN, counted)
        assert (service.states("a"), len(runs)) == (["Admitted"], 2)
        service.change("a", finish)
        horizon = progress.progress(service).horizon

        admission.admit(service, DOMAIN, counted)

        assert (service.states("b"), len(runs)) == (["Admitted"], 3)
        assert progress.progress(service).has_passed(horizon, None)


@pytest.mark.parametrize("waits_for_pods", [False, True])
def test_a_locked_holder_is_no_victim_and_its_quota_still_counts(service, waits_for_pods):
    service.apply(whole_queue("team", {"spot": 2}, **PREEMPTS))
    if waits_for_pods:
        service.apply([configuration(waitForPodsReady={"timeout": "10m", "blockAdmission": False})])
    service.submit("a", "stuck")
    service.settle()
    service.submit("first", "second", priority=1)
    with locked(service.database.url, "stuck"):
        catch_up(service)
        assert service.states("a", "stuck", "first", "second") == ["Pending", "Admitted", "Admitted", "Pending"]

    service.settle()
    assert service.states("stuck", "second") == ["Pending", "Admitted"]


def test_a_lender_shortens_the_grace_period_of_a_locked_borrower_late_and_admits_meanwhile(service):
    def grace_seconds():
        return service.sql("SELECT run->'eviction'->'grace_seconds' FROM workloads WHERE name = 'stuck'")[0][0]

    lender = whole_queue("team", {"spot": 1}, cohortName="all", preemption={"reclaimWithinCohort": "Any"})
    service.apply(lender + whole_queue("borrower", {"spot": 0}, cohortName="all"))
    service.apply(whole_queue("other", {"more": 1}, cohortName="all"))
    service.submit("stuck", queue="borrower", gracePeriodSeconds=86400)
    service.settle()
    service.change("stuck", finish)
    service.submit("reclaims")
    service.submit("a", queue="other")
    with locked(service.database.url, "stuck"):
        catch_up(service, "cohort/all")
        assert (service.states("a"), grace_seconds()) == (["Admitted"], 86400)

    service.settle()
    assert grace_seconds() == 900


def test_a_queue_is_drained_around_a_locked_workload(service):
    service.apply(whole_queue("team", {"spot": 3}, checks=["capacity"]))
    service.submit("a", "runs", "reserved")
    service.settle()
    for name in ("a", "runs"):
        service.change(name, ready())
    with locked(service.database.url, "runs", "reserved"):
        service.apply([cluster_queue("team", {"spot": 3}, checks=["capacity"], stopPolicy="HoldAndDrain")])
        catch_up(service)
        assert service.states("a", "runs", "reserved") == ["Pending", "Admitted", "QuotaReserved"]

    service.settle()
    assert service.states("runs", "reserved") == ["Pending", "Pending"]


def test_a_locked_workload_gains_a_new_variant_late_and_the_queue_admits_meanwhile(service):
    service.apply(whole_queue("team", {"spot": 0}, mode="HoldFirstAdmission"))
    service.submit("stuck", "a")
    service.settle()
    with locked(service.database.url, "stuck"):
        service.apply(whole_queue("team", {"spot": 0, "more": 2}, mode="HoldFirstAdmission"))
        catch_up(service)
        catch_up(service)
        assert service.states("stuck", "a") == ["Pending", "Admitted"]

    service.settle()
    assert service.variants("stuck")["more"] == "Admitted"


def test_a_failed_node_is_remembered_for_its_locked_occupant(service):
    service.apply(racks("default", a1=2))
    service.submit("stuck", "a", queue="default")
    service.settle()
    with locked(service.database.url, "stuck"):
        service.apply([node("default", "a1", 2, taints=[{"key": "broken", "effect": "NoExecute"}])])
        catch_up(service, "nodes")
        catch_up(service, "nodes")
        assert service.states("stuck", "a") == ["Admitted", "Pending"]

    service.settle()
    assert service.states("stuck") == ["Pending"]


def test_a_rollout_with_a_locked_instance_leaves_the_worker_to_others_and_goes_on_afterwards(service):
    def instances():
        return [row[0] for row in service.sql("SELECT name FROM workloads")]

    service.apply([*racks("default", a1=2), system_workload("default", "v1")])
    service.settle()
    (old,) = instances()
    with locked(service.database.url, old):
        service.apply([system_workload("default", "v2")])
        assert admission.admit(service, "system/default/agent") is False

    service.settle()
    assert old not in instances() and len(instances()) == 1


def test_a_locked_preemptor_keeps_the_quota_that_its_victim_freed(service):
    service.apply(whole_queue("team", {"spot": 1}, **PREEMPTS))
    service.submit("victim", gracePeriodSeconds=600)
    service.settle()
    service.submit("stuck", priority=1)
    service.settle()
    with locked(service.database.url, "stuck"):
        service.change("victim", partial(runner_reports.release, fence=Fence(attempt=1)))
        catch_up(service)
        assert service.states("victim") == ["Pending"]

    service.settle()
    assert (service.states("stuck"), service.get("victim")["evictions"]) == (["Admitted"], 1)


def test_deleting_a_workload_whose_key_is_locked_holds_up_no_other_change(service):
    service.apply(whole_queue("team", {"spot": 0}))
    service.submit("stuck", "other")
    deletions = [changes.Change("default", name, commands.delete) for name in ("stuck", "other")]
    with locked(service.database.url, "stuck", how=LOCK.replace("UPDATE", "KEY SHARE")):
        stuck, other = changes.try_change(service, deletions)
    assert isinstance(stuck, Locked) and other["state"] == "Finished"
