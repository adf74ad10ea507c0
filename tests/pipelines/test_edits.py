"""Edits of whole arrays, of single elements, and of workloads that are kept out of the line."""

from datetime import timedelta

import pytest

from queueing.manifests import read_model
from queueing.manifests.workloads.edit_form import ArrayEdit
from queueing.model.access import SERVICE, Caller, Role
from queueing.model.errors import Conflict
from queueing.model.lifecycle.fencing import UNFENCED
from queueing.service.operations import upkeep
from queueing.service.pipelines import array_edits, follow_ups
from queueing.service.scheduling import admission
from tests.pipelines.labs import work
from tests.store.workloads.test_edits import HOUR, LIMIT, edit, limit, seconds_allowed, start_pass
from tests.support.quota_builders import budget, queue
from tests.upgrades.population import START, at


def send(lab, name, caller=SERVICE, **fields):
    return array_edits.edit(lab.service, ("default", name), read_model(ArrayEdit, fields, name), UNFENCED, caller)


def edit_array(lab, name, **fields):
    found = send(lab, name, **fields)
    lab.service.settle()
    return found


def edit_one(lab, name, **fields):
    edit(lab.service, name, **fields)
    lab.service.settle()


def after(seconds):
    return (START + timedelta(seconds=seconds)).isoformat()


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(follow_ups, "BATCH", 2)


def test_max_parallel_is_raised_lowered_and_removed(lab):
    submitted = work("a", array="0-7", parallel=1)
    lab.submit(submitted)
    assert edit_array(lab, "a", maxParallel=3).array == {"indexes": "0-7", "maxParallel": 3}
    assert lab.names("Admitted") == ["a-0", "a-1", "a-2"]
    edit_array(lab, "a", maxParallel=2)
    assert lab.names("Admitted") == ["a-0", "a-1", "a-2"]
    lab.end("a-0")
    assert lab.names("Admitted") == ["a-1", "a-2"]
    lab.end("a-1")
    assert lab.names("Admitted") == ["a-2", "a-3"]
    assert lab.service.sql("SELECT max_parallel FROM dashboard.arrays") == [(2,)]
    edit_array(lab, "a", maxParallel=0)
    lab.submit(submitted)
    assert lab.counts("a") == {"total": 8, "running": 6, "succeeded": 2}


def test_a_lower_max_parallel_waits_for_the_pass_that_read_the_old_one(lab, threads):
    lab.send(work("a", array="0-4", parallel=3))
    paused, passing = start_pass(lab.service, threads, "queue/team")
    lowering = threads.as_far_as_it_gets(send, lab, "a", maxParallel=1)
    paused.resume()
    passing.result()
    assert lowering.result().counts.running == 3


@pytest.mark.usefixtures("small_batches")
def test_each_element_takes_what_its_state_allows(lab):
    submitted = work("a", array="0-5", parallel=1, **limit(HOUR))
    lab.submit(submitted)
    lab.end("a-0")

    warnings = edit_array(lab, "a", priority=7, requests={"cpu": "500m"}, **limit(2 * HOUR)).warnings

    found = [(each["priority"], each["requests"]["cpu"], each[LIMIT]) for each in map(lab.__getitem__, lab.names())]
    assert found == [(0, "1", HOUR), (7, "1", 2 * HOUR), *[(7, "500m", 2 * HOUR)] * 4]
    assert seconds_allowed(lab["a-1"]) == 2 * HOUR
    assert "running keep their requests" in warnings[-1]
    lab.submit(submitted)
    assert (lab.array("a").priority, lab.array("a")["requests"]) == (7, {"cpu": "500m"})


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize(("cpu", "next_to_start"), [(55, "a-0"), (65, "later")])
def test_an_array_that_asks_for_more_goes_to_the_back_in_its_order(lab, cpu, next_to_start):
    big = {"requests": {"cpu": 60}}
    for each in (work("first", **big), work("a", array="0-4", **big), work("later", **big)):
        lab.submit(each)
    edit_array(lab, "a", requests={"cpu": cpu})
    lab.end("first")
    assert lab.names("Admitted") == [next_to_start]
    lab.end(next_to_start)
    assert lab.names("Admitted") == ["a-0" if next_to_start == "later" else "a-1"]


@pytest.mark.usefixtures("small_batches")
def test_no_element_starts_until_all_are_edited(lab):
    lab.send(work("a", array="0-4"))
    send(lab, "a", priority=0)
    admission.admit(lab.service, "queue/team")
    assert lab.names("Admitted") == []
    lab.service.settle()
    assert lab.counts("a") == {"total": 5, "running": 5}


@pytest.mark.usefixtures("small_batches")
def test_an_array_is_held_and_released(lab):
    lab.submit(work("a", array="0-5", parallel=2))
    lab.end("a-0", outcome="Failed")
    assert edit_array(lab, "a", active=False).active is False
    assert lab.counts("a") == {"total": 6, "inactive": 5, "failed": 1}
    assert len(lab.service.events(type="Admitted")) == 3
    edit_array(lab, "a", active=True)
    assert (lab.names("Admitted"), lab.counts("a")["pending"]) == (["a-1", "a-2"], 3)


@pytest.mark.usefixtures("small_batches")
def test_edits_that_overlap_apply_in_order_and_only_so_many(lab):
    lab.submit(work("a", array="0-19", active=False))
    submitter = Caller("ann", Role.SUBMITTER)
    for count in range(2, 2 + array_edits.MAX_UNDER_WAY):
        send(lab, "a", submitter, count=count)
    with pytest.raises(Conflict, match="still being applied"):
        send(lab, "a", submitter, count=1)
    lab.service.settle()
    assert {lab[name]["count"] for name in lab.names()} == {count}
    assert [each["actor"] for each in lab.service.events("a-19", "Updated")] == ["ann"] * array_edits.MAX_UNDER_WAY
    send(lab, "a", submitter, count=1)


def test_an_ended_array_takes_only_max_parallel_until_it_runs_again(lab):
    lab.submit(work("a", array="0-1"))
    lab.end("a-0", "a-1", outcome="Failed")
    with pytest.raises(Conflict, match="rerun it first"):
        send(lab, "a", priority=1)
    edit_array(lab, "a", maxParallel=1)
    lab.rerun_array("a")
    assert lab.states("a-0", "a-1") == ["Admitted", "Pending"]


def test_running_elements_get_more_time_only_while_the_budget_pays(lab):
    lab.apply([budget("b", 3.5, clusterQueue="team")])
    lab.submit(work("a", array="0-1", **limit(HOUR)))
    warnings = edit_array(lab, "a", priority=1, **limit(2 * HOUR)).warnings
    assert [(seconds_allowed(lab[each]), lab[each]["priority"]) for each in lab.names()] == [(2 * HOUR, 1), (HOUR, 1)]
    assert "a-1" in warnings[-1] and "Budget b" in warnings[-1]
    assert "edit was refused" in lab.service.events("a-1", "Updated")[-1]["message"]


def test_under_backfill_a_running_element_gets_more_time_only_by_itself(lab):
    lab.apply(queue("team", 100, queueingStrategy="Backfill"))
    lab.submit(work("a", array="0-1", parallel=1, **limit(HOUR)))
    assert "by itself" in edit_array(lab, "a", **limit(2 * HOUR)).warnings[-1]
    assert [lab[each][LIMIT] for each in lab.names()] == [HOUR, 2 * HOUR]
    edit_one(lab, "a-0", **limit(2 * HOUR))
    assert seconds_allowed(lab["a-0"]) == 2 * HOUR


def test_an_edited_element_stays_within_its_array(lab):
    lab.submit(work("a", array="0-2", parallel=1))
    edit_one(lab, "a-2", requests={"cpu": 2}, priority=1)
    assert lab.names("Admitted") == ["a-0"]
    lab.end("a-0")
    assert lab.names("Admitted") == ["a-2"]
    assert [lab[each]["requests"]["cpu"] for each in ("a-1", "a-2")] == ["1", "2"]
    assert lab["a-2"]["element"] == {"array": "a", "index": 2, "maxParallel": 1}
    lab.apply(queue("other", 1))
    with pytest.raises(Conflict, match="stay in one queue"):
        edit_one(lab, "a-1", queue="other")


def test_edited_dependants_go_on_waiting(lab):
    lab.apply(queue("other", 100))
    lab.submit(work("first"), work("moved", "first"), work("a", "first", array="0-1"))
    edit_one(lab, "moved", queue="other", count=2)
    edit_array(lab, "a", count=3, notBefore="2020-01-01T00:00:00Z")
    assert lab.names("Admitted") == ["first"]
    lab.end("first")
    assert {each: lab[each]["count"] for each in lab.names("Admitted")} == {"moved": 2, "a-0": 3, "a-1": 3}
    assert lab["moved"]["clusterQueue"] == "other"


def test_an_edit_between_retries_keeps_the_back_off_and_the_count_of_failures(lab):
    with at(lab.service, 0):
        lab.submit(work("w", retries=1, retryBackoffSeconds=60, **limit(100)))
    with at(lab.service, 50):
        lab.end("w", outcome="Failed")
        edit_one(lab, "w", requests={"cpu": 2}, notBefore=after(55), **limit(40))
    for seconds, state in ((109, "Pending"), (110, "Admitted")):
        with at(lab.service, seconds):
            upkeep.fire_timers(lab.service)
        assert lab["w"]["state"] == state
    assert (seconds_allowed(lab["w"]), lab["w"]["requests"]) == (40, {"cpu": "2"})
    with at(lab.service, 111):
        lab.end("w", outcome="Failed")
    assert lab.states("w") == ["Failed"]


def test_not_before_is_added_moved_and_removed(lab):
    full = {"requests": {"cpu": 100}}
    with at(lab.service, 0):
        lab.submit(work("first", **full), work("w"), work("sooner", notBefore=after(900)))
        edit_one(lab, "w", notBefore=after(500))
        for _ in range(2):
            edit_one(lab, "w", notBefore=after(100))
        with pytest.raises(Conflict, match="it is running"):
            edit_one(lab, "first", notBefore=after(100))
        lab.end("first")
        edit_one(lab, "sooner", notBefore=after(-1))
    assert (lab.names("Admitted"), len(lab.service.events("w", "Updated"))) == (["sooner"], 2)
    with at(lab.service, 100):
        upkeep.fire_timers(lab.service)
    assert lab.names("Admitted") == ["w", "sooner"]
