"""Edits on real Postgres: places in line, caps, budgets and reservations, and edits that meet passes."""

from datetime import datetime
from functools import partial

import pytest

from queueing.manifests import read_model
from queueing.manifests.workloads.edit_form import Edit
from queueing.model.errors import Conflict, Invalid, QueueFull
from queueing.model.lifecycle import commands, runner_reports
from queueing.model.lifecycle.fencing import UNFENCED, Fence
from queueing.scheduling.scheduler import run_pass
from queueing.service.operations import upkeep
from queueing.service.scheduling.admission import admit
from queueing.service.workloads import edits, pending_limits
from queueing.service.workloads.changes import Patch
from queueing.store.locks import Locked
from queueing.store.workloads import edits as stored_edits
from tests.scheduling.constraints.test_stored import hours
from tests.support.queues import PREEMPTS, local_queue, whole_queue
from tests.support.quota_builders import budget
from tests.support.service import finish, ready
from tests.upgrades.population import at

HOUR = 3600
LIMIT = "maximumExecutionTimeSeconds"
RACE = {"mode": "HoldFirstAdmission", "checks": ["capacity"]}


def edit(service, name, priority=None, **fields):
    return edits.edit(service, "default", name, read_model(Edit, fields, name), Patch(UNFENCED, priority, {}, {}))


def limit(seconds):
    return {LIMIT: seconds}


def seconds_allowed(workload):
    times = workload["admission"]["endsAt"], workload["admittedAt"]
    ends, began = (each if isinstance(each, datetime) else datetime.fromisoformat(each) for each in times)
    return (ends - began).total_seconds()


def start_pass(service, threads, group):
    scheduler = threads.pause(run_pass)
    return scheduler, threads.start(admit, service, group, scheduler, until=scheduler)


@pytest.mark.parametrize(
    ("change", "next_to_start"),
    [
        ({"requests": {"cpu": "1500m"}}, "edited"),
        ({"count": 1}, "edited"),
        (limit(50), "edited"),
        ({"requests": {"cpu": 2}, "count": 2, "queue": "team", **limit(100)}, "edited"),
        ({"requests": {"cpu": "2500m"}}, "later"),
        ({"requests": {"cpu": 3}, "count": 1}, "later"),
        ({"requests": {"cpu": 1}, "count": 3}, "later"),
        (limit(101), "later"),
        ({"queue": "sibling"}, "later"),
    ],
)
def test_only_an_edit_that_asks_for_no_more_keeps_its_place(service, change, next_to_start):
    service.apply([*whole_queue("team", {"spot": 5}), local_queue("sibling", "team")])
    service.submit("running", cpu=5)
    service.submit("edited", cpu=2, count=2, **limit(100))
    service.submit("later", cpu=5)
    service.settle()

    warnings = edit(service, "edited", **change).get("warnings", [])
    service.change("running", finish)
    service.settle()

    assert [each["name"] for each in service.events(type="Admitted")] == ["running", next_to_start]
    assert any("back of the line" in each for each in warnings) == (next_to_start == "later")


def test_an_eviction_does_not_bring_the_old_place_back(service):
    service.apply(whole_queue("team", {"spot": 4}))
    service.submit("edited", cpu=5)
    service.submit("later", cpu=3, active=False)
    edit(service, "edited", requests={"cpu": 2}, count=2)
    service.settle()

    service.change("later", commands.activate)
    service.change("edited", partial(runner_reports.requeue, fence=Fence(attempt=1)))
    service.settle()

    assert service.states("edited", "later") == ["Pending", "Admitted"]


def test_ageing_starts_again_at_the_back(service):
    with at(service, 0):
        service.apply(whole_queue("team", {"spot": 0}, priorityAgeing={"intervalSeconds": 10, "maxPriority": 100}))
        service.submit("grown", "shrunk", cpu=2)
    with at(service, 50):
        edit(service, "grown", requests={"cpu": 3})
        edit(service, "shrunk", requests={"cpu": 1})
    with at(service, 70):
        upkeep.fire_timers(service)

    assert [service.get(each)["variants"][0]["agedPriority"] for each in ("grown", "shrunk")] == [2, 7]


def test_a_repeat_of_the_submission_or_of_the_edit_changes_nothing(service):
    service.apply(whole_queue("team", {"spot": 0}) + whole_queue("other", {"spot": 0}))
    service.submit("a", cpu=2)
    edit(service, "a", count=2)
    for _ in range(2):
        edit(service, "a", priority=1, queue="other", requests={"cpu": 3}, **limit(60))

    service.submit("a", cpu=2)
    service.submit("a", cpu=3, count=2, queue="other", **limit(60))
    with pytest.raises(Conflict, match="other content"):
        service.submit("a", cpu=4)

    found = service.get("a")
    assert (found["clusterQueue"], found["requests"], found["count"], found[LIMIT]) == ("other", {"cpu": "3"}, 2, 60)
    assert [each["message"] for each in service.events(type="Updated")] == [
        "count 1 -> 2; it goes to the back of the line",
        "priority 0 -> 1",
        f"queue team -> other, requests.cpu 2 -> 3, {LIMIT} none -> 60; it goes to the back of the line",
    ]
    assert service.sql("SELECT queue, cluster_queue FROM dashboard.workloads") == [("other", "other")]


def test_a_refused_edit_changes_nothing(service):
    service.apply(whole_queue("team", {"spot": 0}, executionTime={"maximumSeconds": 60}))
    service.submit("a")
    before = service.get("a")

    with pytest.raises(Invalid, match="at most 60, not 61"):
        edit(service, "a", priority=5, count=2, **limit(61))

    assert (service.get("a"), service.events(type="Updated")) == (before, [])


def test_a_move_takes_the_new_queues_default_limit_and_meets_its_budget(service):
    service.apply(whole_queue("team", {"spot": 0}, executionTime={"defaultSeconds": 500}))
    service.apply(whole_queue("other", {"spot": 1}, executionTime={"defaultSeconds": 60}))
    service.apply([*whole_queue("paid", {"spot": 1}), budget("hours", 1, clusterQueue="paid")])
    service.submit("a")

    with pytest.raises(Invalid, match="is required, since Budget hours"):
        edit(service, "a", queue="paid")
    edit(service, "a", queue="other")
    service.settle()

    assert seconds_allowed(service.get("a")) == 60


def test_a_resized_race_gives_up_its_reservations_and_a_late_ready_is_refused(service):
    service.apply(whole_queue("team", {"reserved": 2, "spot": 4}, **RACE))
    service.submit("a", cpu=2, **limit(100))
    service.settle()
    held = [each["reservation"] for each in service.get("a")["variants"]]

    assert [each["reservation"] for each in edit(service, "a", **limit(90))["variants"]] == held
    edit(service, "a", requests={"cpu": 3})
    service.settle()

    assert [each["reservation"] for each in service.events(type="QuotaReleased")] == held
    assert service.variants("a") == {"reserved": "Pending", "spot": "QuotaReserved"}
    with pytest.raises(Conflict, match="no longer holds quota"):
        service.change("a", partial(ready("spot"), fence=Fence(reservation=held[1])))
    assert service.change("a", ready("spot"))["state"] == "Admitted"


def test_a_reservation_that_grows_gives_way_to_work_that_waited_for_it(service):
    service.apply(whole_queue("team", {"spot": 4}, checks=["capacity"]))
    service.submit("grown")
    service.submit("waited", cpu=4)
    service.settle()

    edit(service, "grown", count=2)
    service.settle()

    assert service.states("grown", "waited") == ["Pending", "QuotaReserved"]


def test_a_ready_that_a_stopped_queue_has_kept_does_not_cover_a_larger_workload(service):
    def with_policy(policy):
        service.apply(whole_queue("team", {"spot": 4}, checks=["capacity", "licence"], stopPolicy=policy))
        service.settle()

    with_policy("None")
    service.submit("a")
    service.settle()
    service.change("a", ready())
    with_policy("Hold")

    edit(service, "a", count=4)
    with_policy("None")

    assert [each["state"] for each in service.get("a")["variants"][0]["checks"]] == ["Pending", "Pending"]


def test_a_workload_moves_into_a_race_and_out_of_it(service):
    service.apply(whole_queue("team", {"plain": 0}) + whole_queue("racing", {"reserved": 1, "spot": 1}, **RACE))
    service.apply(whole_queue("roomy", {"plain": 1}))
    service.submit("a")
    service.settle()

    edit(service, "a", queue="racing")
    service.settle()
    assert service.variants("a") == {"reserved": "QuotaReserved", "spot": "QuotaReserved"}
    edit(service, "a", queue="roomy")
    service.settle()

    assert service.variants("a") == {"default": "Admitted"}
    assert service.sql("SELECT count(*) FROM shapes") == [(0,)]


def test_a_preemptor_at_the_back_loses_its_claim_to_one_that_has_waited(service):
    service.apply(whole_queue("team", {"spot": 2}, **PREEMPTS))
    service.submit("victim", cpu=2, gracePeriodSeconds=60)
    service.settle()
    service.submit("preemptor", "later", cpu=2, priority=1, **limit(10))
    service.settle()
    assert service.events(type="Evicting")[0]["preemptor"]["name"] == "preemptor"

    edit(service, "preemptor", **limit(HOUR))
    service.change("victim", partial(runner_reports.release, fence=Fence(attempt=1)))
    service.settle()

    assert service.states("preemptor", "later") == ["Pending", "Admitted"]


@pytest.mark.parametrize("cohort", [{}, {"cohortName": "all"}])
@pytest.mark.parametrize("policy", [PREEMPTS, {"queueingStrategy": "Backfill"}, {}])
def test_a_move_leaves_no_claim_or_reservation_behind(service, cohort, policy):
    service.apply(whole_queue("team", {"spot": 3}, **policy, **cohort) + whole_queue("other", {"none": 0}, **cohort))
    if not policy:
        service.apply([budget("hours", 3, "Total", clusterQueue="team")])
    service.submit("running", cpu=2, gracePeriodSeconds=60, **limit(HOUR))
    service.settle()
    service.submit("moved", cpu=3 if policy else 1, priority=1, **limit(HOUR))
    service.settle()
    kept = "SELECT name FROM cluster_queues WHERE preemptors <> '[]' OR budget_claims <> '[]' OR booking IS NOT NULL"
    assert service.sql(kept) == [("team",)]

    edit(service, "moved", queue="other")
    service.settle()

    assert (service.sql(kept), service.states("moved")) == ([], ["Pending"])


def test_a_pass_that_has_admitted_a_workload_which_moves_meanwhile_is_dropped(service, threads):
    service.apply(whole_queue("team", {"spot": 1}) + whole_queue("other", {"on-demand": 1}))
    service.submit("a", "b")
    scheduler, worker = start_pass(service, threads, "queue/team")

    edit(service, "a", queue="other")
    admit(service, "queue/other")
    scheduler.resume()
    worker.result()
    service.settle()

    admitted = [(each["name"], each["clusterQueue"]) for each in service.events(type="Admitted")]
    assert admitted == [("a", "other"), ("b", "team")]


def test_a_pass_that_waits_for_a_move_does_not_admit_from_the_old_queue(service, threads, monkeypatch):
    service.apply(whole_queue("team", {"spot": 1}) + whole_queue("other", {"on-demand": 0}))
    service.submit("a")
    monkeypatch.setattr(stored_edits, "save", saved := threads.pause(stored_edits.save))
    move = threads.start(edit, service, "a", queue="other", until=saved)

    worker = threads.as_far_as_it_gets(admit, service, "queue/team")
    saved.resume()
    move.result(), worker.result()
    service.settle()

    assert (service.get("a")["clusterQueue"], service.events(type="Admitted")) == ("other", [])


def test_a_move_and_a_submission_do_not_both_get_a_queues_last_place(service, threads, monkeypatch):
    service.apply(whole_queue("team", {"spot": 0}) + whole_queue("other", {"spot": 0}, maxPendingWorkloads=1))
    service.apply([local_queue("sibling", "other")])
    service.submit("a", "b")
    monkeypatch.setattr(pending_limits, "check_move", counted := threads.pause(pending_limits.check_move))
    move = threads.start(edit, service, "a", queue="other", until=counted)

    submission = threads.as_far_as_it_gets(service.submit, "new", queue="other")
    counted.resume()

    assert move.result()["queue"] == "other"
    assert isinstance(submission.exception(), QueueFull)
    with pytest.raises(QueueFull, match="ClusterQueue other is full"):
        edit(service, "b", queue="other")
    assert edit(service, "a", queue="sibling", count=2)["queue"] == "sibling"


def test_running_work_ends_by_its_new_limit(service):
    with at(service, 0):
        service.apply(whole_queue("team", {"spot": 3}))
        service.submit("longer", "shorter", **limit(100))
        service.submit("unlimited")
    with at(service, 50):
        for name, seconds in (("longer", 200), ("shorter", 60), ("unlimited", 60)):
            assert seconds_allowed(edit(service, name, **limit(seconds))) == seconds
        with pytest.raises(Conflict, match="has run for 50 s already"):
            edit(service, "longer", **limit(50))
        with pytest.raises(Conflict, match="count: it is running"):
            edit(service, "longer", count=2)
    for moment, states in ((60, ["Admitted", "Inactive", "Inactive"]), (199.5, ["Admitted", "Inactive", "Inactive"])):
        with at(service, moment):
            upkeep.fire_timers(service)
        assert service.states("longer", "shorter", "unlimited") == states
    with at(service, 199.5), pytest.raises(Conflict, match="its time is up"):
        edit(service, "longer", **limit(300))


def test_a_runner_that_has_not_heard_of_a_shorter_limit_keeps_its_quota_for_its_lease(service):
    with at(service, 0):
        service.apply(whole_queue("team", {"spot": 1}))
        service.submit("a", "next", leaseSeconds=100, gracePeriodSeconds=5, **limit(HOUR))
    with at(service, 1):
        service.change("a", partial(runner_reports.heartbeat, fence=Fence(attempt=1)))
        edit(service, "a", **limit(10))
    for moment, states in (
        (10, ["Evicting", "Pending"]),
        (100, ["Evicting", "Pending"]),
        (101, ["Inactive", "Admitted"]),
    ):
        with at(service, moment):
            upkeep.fire_timers(service)
        assert service.states("a", "next") == states


def test_a_budget_holds_a_longer_limit_and_gets_back_a_shorter_one(service):
    with at(service, 0):
        service.apply([*whole_queue("team", {"spot": 9}), budget("hours", 6, namespace="default")])
        service.submit("a", cpu=2, **limit(HOUR))
    with at(service, 10):
        with pytest.raises(Conflict, match="costs 6 hours of cpu, and Budget hours has 4 left"):
            edit(service, "a", **limit(4 * HOUR))
        edit(service, "a", **limit(3 * HOUR))
        service.submit("b", **limit(HOUR))
        assert hours(service, "hours") == (0, 6)
    assert service.states("b") == ["Pending"]
    with at(service, 20):
        edit(service, "a", **limit(2 * HOUR))
    assert service.states("b") == ["Admitted"]
    with at(service, 3 * HOUR):
        upkeep.fire_timers(service)
        assert hours(service, "hours") == (5, 0)


def test_a_longer_limit_leaves_what_a_budget_keeps_for_waiting_work(service):
    service.apply([*whole_queue("team", {"spot": 9}), budget("hours", 6, "Total", clusterQueue="team")])
    service.submit("a", **limit(3 * HOUR))
    service.submit("waits", **limit(4 * HOUR))
    service.settle()

    with pytest.raises(Conflict, match="besides 4 that are kept"):
        edit(service, "a", **limit(4 * HOUR))


def test_a_longer_limit_and_a_pass_do_not_spend_the_same_balance(service, threads):
    service.apply(whole_queue("team", {"spot": 1}) + whole_queue("other", {"on-demand": 1}))
    service.apply([budget("hours", 2, "Total", namespace="default")])
    service.submit("a", **limit(HOUR))
    service.settle()
    service.submit("b", queue="other", **limit(HOUR))
    scheduler, worker = start_pass(service, threads, "queue/other")

    edit(service, "a", **limit(2 * HOUR))
    scheduler.resume()
    worker.result()

    assert (service.states("b"), hours(service, "hours")) == (["Pending"], (0, 2))


def test_a_longer_limit_may_not_delay_a_reservation(service):
    with at(service, 0):
        service.apply(whole_queue("team", {"spot": 10}, queueingStrategy="Backfill"))
        service.submit("in-the-way", cpu=5, **limit(100))
        service.submit("large", cpu=8)
        service.submit("backfilled", cpu=3, **limit(50))
        service.submit("spare", cpu=2, **limit(50))
    with at(service, 10):
        edit(service, "backfilled", **limit(100))
        edit(service, "spare", **limit(HOUR))
        for name in ("backfilled", "in-the-way"):
            with pytest.raises(Conflict, match=r"promised room by .* to workload default/large"):
                edit(service, name, **limit(101))
    with at(service, 100):
        upkeep.fire_timers(service)

    assert service.states("large", "spare") == ["Admitted", "Admitted"]


def test_a_longer_limit_waits_for_the_pass_that_is_making_a_reservation(service, threads):
    service.apply(whole_queue("team", {"spot": 2}, queueingStrategy="Backfill"))
    service.submit("running", **limit(HOUR))
    service.settle()
    service.submit("large", cpu=2)
    scheduler, worker = start_pass(service, threads, "queue/team")

    with pytest.raises(Locked):
        edit(service, "running", **limit(2 * HOUR))
    scheduler.resume()
    worker.result()

    with pytest.raises(Conflict, match="promised room"):
        edit(service, "running", **limit(2 * HOUR))
