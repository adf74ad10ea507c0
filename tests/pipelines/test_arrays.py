import pytest

from queueing.manifests import read_submission
from queueing.model.arrays import read_indexes
from queueing.model.errors import Conflict, Invalid, NotFound, QueueFull
from queueing.model.lifecycle import commands
from queueing.service.operations import upkeep
from queueing.service.pipelines import follow_ups
from queueing.service.scheduling import admission, explanations
from tests.pipelines.labs import work
from tests.support.quota_builders import HOLD, check, configuration, queue, race
from tests.support.service import ready
from tests.upgrades.population import at


@pytest.mark.parametrize(
    ("text", "indexes"),
    [("0-3", [0, 1, 2, 3]), ("7", [7]), ("0-15:4", [0, 4, 8, 12]), ("5, 1,3-4", [1, 3, 4, 5]), ("1,1-2", [1, 2])],
)
def test_indexes_are_read_as_in_slurm(text, indexes):
    assert list(read_indexes(text)) == indexes


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "neither an index nor a range"),
        ("3-1", "must count upwards"),
        ("0-9:0", "steps of 1 or more"),
        ("0-9%2", "maxParallel"),
        ("-1", "neither"),
        ("0-100000", "more than 100,000"),
        ("0-2000000000", "more than 100,000"),
        ("9999999999", "the largest is"),
    ],
)
def test_bad_indexes_are_refused_with_the_cause(text, words):
    with pytest.raises(Invalid, match=words) as error:
        read_submission(work("a") | {"array": {"indexes": text}})
    assert error.value.field == "array.indexes"


def test_each_element_is_a_workload_with_a_history_of_its_own(lab):
    lab.submit(work("sweep", array="1-5:2", labels={"team": "x"}))
    assert lab.names("Admitted") == ["sweep-1", "sweep-3", "sweep-5"]
    element = lab["sweep-3"]
    assert (element["labels"], element["element"]) == (
        {"team": "x", "queueing/array": "sweep"},
        {"array": "sweep", "index": 3},
    )
    assert "array" not in element
    assert [each["type"] for each in lab.service.events("sweep-3")] == ["Submitted", "Admitted"]
    assert len({lab[name]["uid"] for name in lab.names()}) == 3


@pytest.mark.parametrize("strategy", ["BestEffortFIFO", "StrictFIFO", "Backfill"])
def test_max_parallel_is_exact_and_blocks_no_line(lab, strategy):
    lab.apply(queue("team", 100, queueingStrategy=strategy))
    lab.submit(work("a", array="0-4", parallel=2), work("b", array="0-2", parallel=1))
    lab.submit(work("behind"))
    assert lab.names("Admitted") == ["a-0", "a-1", "b-0", "behind"]
    assert [each["reason"] for each in explanations.explain(lab.service, "default", "a-2").blockers] == ["MaxParallel"]
    lab.end("a-1", "b-0")
    assert lab.names("Admitted") == ["a-0", "a-2", "b-1", "behind"]


def test_an_element_that_is_leaving_still_counts(lab):
    lab.submit(work("a", array="0-1", parallel=1, gracePeriodSeconds=60))
    lab.change("a-0", commands.deactivate)
    assert lab.states("a-0", "a-1") == ["Evicting", "Pending"]


def test_a_racing_element_counts_once(lab):
    lab.apply([check("capacity"), *queue("team", {"x": 9, "y": 9}, checks={"capacity": None}, **race(HOLD))])
    lab.submit(work("a", array="0-2", parallel=2))
    reserved = dict.fromkeys("xy", "QuotaReserved")
    assert [lab.service.variants(f"a-{n}") for n in range(3)] == [reserved, reserved, dict.fromkeys("xy", "Pending")]
    lab.change("a-0", ready("y"))
    assert lab.states("a-0", "a-2") == ["Admitted", "Pending"]


def test_no_more_elements_preempt_than_may_run(lab):
    lab.apply(queue("team", 4, within="LowerPriority"))
    lab.submit(work("old", array="0-3", gracePeriodSeconds=60))
    lab.submit(work("new", array="0-3", parallel=2, priority=1))
    assert len(lab.names("Evicting")) == 2


@pytest.mark.parametrize(
    ("outcomes", "whole"),
    [(["Succeeded"] * 2, "Succeeded"), (["Cancelled", "Failed"], "Failed"), (["Succeeded", "Cancelled"], "Cancelled")],
)
def test_an_array_ends_with_its_last_element(lab, outcomes, whole):
    lab.submit(work("a", array="0-1"))
    lab.end("a-0", outcome=outcomes[0])
    assert (lab.array("a").state, lab.array("a").outcome) == ("Admitted", None)
    lab.end("a-1", outcome=outcomes[1])
    assert (lab.array("a").state, lab.array("a").outcome) == ("Finished", whole)


def test_deletion_and_retention_change_no_count(lab):
    lab.apply([configuration(objectRetentionPolicies={"workloads": {"afterFinished": "10s"}})])
    with at(lab.service, 0):
        lab.submit(work("a", array="0-3", parallel=3))
        lab.end("a-0")
        lab.change("a-3", commands.delete)
    with at(lab.service, 60):
        upkeep.retire_workloads(lab.service)
        assert (lab.names(), lab.counts("a")) == (
            ["a-1", "a-2"],
            {"total": 4, "running": 2, "succeeded": 1, "cancelled": 1},
        )
        lab.end("a-1", "a-2")
    with at(lab.service, 120):
        upkeep.retire_workloads(lab.service)
    assert lab.service.sql("SELECT (SELECT count(*) FROM arrays) + (SELECT count(*) FROM element_outcomes)") == [(0,)]


def test_no_element_starts_while_a_large_array_is_cancelled(lab, monkeypatch):
    monkeypatch.setattr(follow_ups, "BATCH", 2)
    lab.submit(work("a", array="0-19", parallel=3))
    lab.end("a-0")
    lab.cancel_array("a")
    admission.run(lab.service, "queue/team")
    assert lab.names("Admitted") == []
    lab.service.settle()
    assert lab.counts("a") == {"total": 20, "succeeded": 1, "cancelled": 19}
    assert len(lab.service.events(type="Admitted")) == 4


@pytest.mark.parametrize("has_ended", [False, True])
def test_a_deleted_array_leaves_nothing_and_frees_its_name(lab, has_ended):
    lab.submit(work("first"), work("a", "first:Any", array="0-2"))
    lab.end("first")
    lab.end(*["a-0", "a-1", "a-2"][: 3 if has_ended else 1])
    assert lab.cancel_array("a", deletes=True).deleting
    lab.service.settle()
    with pytest.raises(NotFound):
        lab.array("a")
    assert (lab.names(), lab.service.sql("SELECT * FROM dependencies")) == (["first"], [])
    lab.submit(work("a", array="0"))
    assert lab.counts("a") == {"total": 1, "running": 1}


@pytest.mark.parametrize("batch", [1, 500])
def test_only_its_failed_elements_run_again(lab, batch, monkeypatch):
    monkeypatch.setattr(follow_ups, "BATCH", batch)
    lab.submit(work("a", array="0-5", parallel=4))
    lab.end("a-0", "a-2", "a-4", "a-5", outcome="Failed")
    lab.end("a-1")
    lab.end("a-3", outcome="Cancelled")
    assert lab.rerun_array("a").rerun == 4
    assert (lab.names("Admitted"), lab.array("a").outcome) == (["a-0", "a-2", "a-4", "a-5"], None)
    lab.end("a-0", "a-2", "a-4", "a-5")
    assert lab.array("a").outcome == "Cancelled"
    with pytest.raises(Conflict, match="has no element that is Failed"):
        lab.rerun_array("a")
    lab.rerun("a-3")
    lab.end("a-3")
    assert lab.array("a").outcome == "Succeeded"


def test_an_element_at_its_time_limit_has_failed_until_it_runs_again(lab):
    with at(lab.service, 0):
        lab.submit(work("a", array="0", maximumExecutionTimeSeconds=5))
    with at(lab.service, 10):
        upkeep.fire_timers(lab.service)
        lab.service.settle()
        assert (lab["a-0"]["state"], lab.array("a").outcome) == ("Inactive", "Failed")
        lab.change("a-0", commands.activate)
        assert (lab.counts("a"), lab.array("a").outcome) == ({"total": 1, "running": 1}, None)


def test_a_repeat_makes_nothing_and_other_content_is_a_conflict(lab):
    lab.submit(work("a", array="0-1"))
    lab.change("a-0", commands.delete)
    same, other, single = lab.send(work("a", array="0-1"), work("a", array="0-2"), work("a"))
    assert (same.created, lab.names()) == (False, ["a-1"])
    assert [(type(each), each.field) for each in (other, single)] == [(Conflict, "array")] * 2
    with pytest.raises(Conflict, match="array differs"):
        lab.submit(work("a"))


@pytest.mark.parametrize("is_in_batch", [False, True])
def test_an_array_is_refused_whole_if_the_name_of_an_element_is_taken(lab, is_in_batch):
    if not is_in_batch:
        lab.submit(work("a-7"))
    *_, result = lab.send(work("a-7"), work("a-007"), work("a", array="0-9"))
    assert "the name of its element a-7 is taken" in result.detail
    assert lab.names() == ["a-7", "a-007"]


def test_every_element_counts_against_the_pending_limit(lab):
    lab.apply(queue("team", 0, maxPendingWorkloads=5))
    first, second, third = lab.send(work("a", array="0-2"), work("b", array="0-2"), work("c", array="0-1"))
    assert (first.created, type(second), third.created) == (True, QueueFull, True)


def test_only_the_service_sets_the_label(lab):
    with pytest.raises(Invalid, match="only the service sets it"):
        lab.submit(work("fake", labels={"queueing/array": "a"}))


def test_a_name_that_is_too_long_for_a_label_is_refused(lab):
    with pytest.raises(Invalid, match="may have 63 characters"):
        lab.submit(work("a" * 64, array="0"))
