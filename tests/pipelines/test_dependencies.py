from functools import partial

import pytest

from queueing.manifests import read_submission
from queueing.model.errors import Conflict, Invalid
from queueing.model.lifecycle import commands
from queueing.model.lifecycle.fencing import Fence
from queueing.service.operations import upkeep
from queueing.service.scheduling import dry_run, explanations
from queueing.service.workloads import lookups, submissions
from tests.pipelines.labs import each_of, work
from tests.support.quota_builders import configuration, queue
from tests.upgrades.population import at

MET = {("Succeeded", "Succeeded"), ("Failed", "Failed"), ("Any", "Succeeded"), ("Any", "Failed"), ("Any", "Cancelled")}


def test_each_outcome_meets_just_what_it_should_whether_it_comes_before_or_after(lab):
    outcomes, wanted = ["Succeeded", "Failed", "Cancelled"], ["Succeeded", "Failed", "Any"]
    pairs = [(one, other) for one in wanted for other in outcomes]

    def dependants(when):
        return [work(f"{when}-{one}-{other}".lower(), f"{other.lower()}:{one}") for one, other in pairs]

    lab.submit(*(work(each.lower()) for each in outcomes), *dependants("before"))
    assert len(lab.names("Pending")) == len(pairs)
    for outcome in outcomes:
        lab.end(outcome.lower(), outcome=outcome)
    lab.submit(*dependants("after"))
    for when in ("before", "after"):
        states = lab.states(*(each["name"] for each in dependants(when)))
        assert states == ["Admitted" if pair in MET else "Cancelled" for pair in pairs]


def test_a_dependant_holds_nothing_and_blocks_no_line(lab):
    lab.apply(queue("team", 2, queueingStrategy="StrictFIFO"))
    lab.submit(work("first"), work("waits", "first", requests={"cpu": 2}), work("behind"))
    found = explanations.explain(lab.service, "default", "waits")
    assert (lab.names("Admitted"), found.position) == (["first", "behind"], None)
    assert (found.summary, found.no_estimate.reason) == ("It waits for first to succeed.", "WaitingForDependency")


def test_it_waits_for_all_of_them(lab):
    lab.submit(work("a"), work("b"), work("both", "a", "b:Any"))
    lab.end("a")
    found = lookups.dependencies_of(lab.service, ("default", "both"), False).dependencies
    assert (lab.states("both"), [(each.name, each.state) for each in found]) == (
        ["Pending"],
        [("a", "Met"), ("b", "Waiting")],
    )
    lab.end("b", outcome="Failed")
    assert lab.states("both") == ["Admitted"]


def test_a_failure_cancels_down_the_chain_and_each_names_its_cause(lab):
    lab.submit(work("a"), work("slow"), work("b", "slow", "a"), work("c", "b"), work("clean-up", "c:Any"))
    lab.end("a", outcome="Failed")
    assert [(lab[name]["outcome"], lab[name]["reason"], lab[name]["message"]) for name in "bc"] == [
        ("Cancelled", "DependencyNotMet", "it needed a to succeed, and that failed"),
        ("Cancelled", "DependencyNotMet", "it needed b to succeed, and that was cancelled"),
    ]
    assert lab.states("clean-up") == ["Admitted"]


def test_the_new_holder_of_a_name_is_not_the_one_that_was_meant(lab):
    lab.submit(work("a"), work("b"), work("needs-a", "a"), work("needs-both", "a:Any", "b"))
    lab.service.change("a", commands.delete)
    lab.send(work("a"))
    lab.service.settle()
    lab.end("b")
    assert lab.states("a", "needs-a", "needs-both") == ["Admitted", "Cancelled", "Admitted"]


def test_what_was_met_stays_met_once_retention_has_taken_it(lab):
    lab.apply([configuration(objectRetentionPolicies={"workloads": {"afterFinished": "10s"}})])
    with at(lab.service, 0):
        lab.submit(work("a"), work("b"), work("both", "a", "b"))
        lab.end("a")
    with at(lab.service, 60):
        upkeep.retire_workloads(lab.service)
        lab.end("b", "both")
        lab.rerun("both")
        assert lab.names() == ["b", "both"] and lab.states("both") == ["Admitted"]
        (repeat,) = lab.send(work("both", "a", "b"))
        assert not repeat.created


def test_a_time_limit_is_a_failure_and_a_pause_is_not(lab):
    with at(lab.service, 0):
        lab.submit(work("slow", maximumExecutionTimeSeconds=5), work("paused"))
        lab.submit(work("next", "slow"), work("rescue", "slow:Failed"), work("patient", "paused:Any"))
        lab.change("paused", commands.deactivate)
    with at(lab.service, 10):
        upkeep.fire_timers(lab.service)
        lab.service.settle()
    assert lab.states("next", "rescue", "patient") == ["Cancelled", "Admitted", "Pending"]


def test_a_batch_may_name_what_comes_later_in_it(lab):
    lab.submit(work("last", "sweep"), work("sweep", "first", array="0-1"), work("first"))
    lab.end("first", "sweep-0", "sweep-1")
    assert lab.states("last") == ["Admitted"]


@pytest.mark.parametrize(
    ("batch", "words"),
    [
        ([work("a", "nobody")], ["nobody is no workload or array of namespace default"]),
        ([work("a", "a")], ["is its own name, which makes a cycle"]),
        ([work("a", "b"), work("b", "a"), work("c", "a")], ["part of a cycle"] * 3),
        ([work("a", "nobody"), work("b", "a"), work("c", "b")], ["is no workload", "a was refused", "b was refused"]),
        ([work("a", queue="none"), work("b", "a")], ["has no LocalQueue", "a was refused in the same batch"]),
        ([work("a", each_of("old"), array="0")], ["old is no array"]),
        ([work("a", each_of("olds"), array="0-2")], ["olds has no element with the index 2"]),
    ],
)
def test_what_could_never_be_met_is_refused(lab, batch, words):
    lab.submit(work("old"), work("olds", array="0-1"))
    *refused, accepted = lab.send(*batch, work("fine", "old"))
    assert [(type(each), word in each.detail) for each, word in zip(refused, words, strict=True)] == [
        (Invalid, True)
    ] * len(words)
    assert (accepted.created, lab.names()) == (True, ["old", "olds-0", "olds-1", "fine"])


def test_a_dependant_is_not_bound_to_an_old_workload_whose_name_its_batch_failed_to_reuse(lab):
    lab.submit(work("a"))
    clash, dependant = lab.send(work("a", priority=1), work("b", "a"))
    assert (type(clash), type(dependant), lab.names()) == (Conflict, Invalid, ["a"])


def test_an_array_is_waited_for_as_a_whole(lab):
    lab.submit(work("a", array="0-1"), *(work(each.lower(), f"a:{each}") for each in ("Succeeded", "Failed", "Any")))
    lab.end("a-0", outcome="Failed")
    lab.submit(work("late", "a"), work("one", "a-1"))
    assert lab.states("succeeded", "late", "failed", "any", "one") == ["Cancelled"] * 2 + ["Pending"] * 3
    lab.end("a-1")
    assert lab.states("failed", "any", "one") == ["Admitted"] * 3


@pytest.mark.parametrize("is_late", [False, True])
@pytest.mark.parametrize(
    ("outcome", "counts"), [("Succeeded", {"running": 2, "pending": 1}), ("Failed", {"cancelled": 3})]
)
def test_a_whole_array_waits(lab, is_late, outcome, counts):
    lab.submit(work("first"))
    if is_late:
        lab.end("first", outcome=outcome)
    lab.submit(work("a", "first", array="0-2", parallel=2))
    if not is_late:
        assert lab.counts("a") == {"total": 3, "pending": 3}
        lab.end("first", outcome=outcome)
    assert lab.counts("a") == {"total": 3} | counts


def test_element_by_element(lab):
    lab.submit(work("gate"), work("a", array="0-4"))
    lab.end("a-0")
    lab.end("a-1", outcome="Failed")
    lab.change("a-0", commands.delete)
    lab.submit(work("b", each_of("a"), "gate", array="0-3"))
    assert lab.states("b-0", "b-1", "b-2", "b-3") == ["Pending", "Cancelled", "Pending", "Pending"]
    lab.end("gate", "a-3")
    assert lab.states("b-0", "b-2", "b-3") == ["Admitted", "Pending", "Admitted"]
    assert lab["b-1"]["message"] == "it needed a-1 to succeed, and that failed"
    lab.rerun_array("a")
    lab.rerun_array("b", "Cancelled")
    assert lab.states("a-1", "b-1") == ["Admitted", "Pending"]
    lab.end("a-1")
    assert lab.states("b-1") == ["Admitted"]


def test_a_cancelled_dependant_runs_again_only_after_what_it_needs(lab):
    lab.submit(work("a"), work("b", "a"))
    lab.end("a", outcome="Failed")
    with pytest.raises(Conflict, match="it needed a to succeed, and that failed; run a again first"):
        lab.rerun("b")
    lab.rerun("a")
    lab.rerun("b")
    assert lab.states("a", "b") == ["Admitted", "Pending"]
    lab.end("a")
    assert lab.states("b") == ["Admitted"]


def test_an_ending_that_a_rerun_has_undone_does_not_reach_a_new_dependant(lab):
    lab.submit(work("a"), work("old", "a"))
    lab.service.change("a", partial(commands.finish, fence=Fence(attempt=1), outcome=commands.Outcome.FAILED))
    lab.rerun("a")
    lab.submit(work("new", "a"))
    assert lab.states("old", "new") == ["Cancelled", "Pending"]


def test_a_long_list_is_shown_in_part_and_compared_whole(lab):
    names = [f"w{number}" for number in range(102)]
    lab.submit(*map(work, names), work("all", *names[:101]))
    assert len(lab["all"]["after"]) == 100
    same, other = lab.send(work("all", *names[:101]), work("all", *names[:100], names[101]))
    assert (same.created, other.field) == (False, "after")


def test_a_dry_run_knows_of_them(lab):
    def preview(document):
        return dry_run.preview_submission(lab.service, submissions.named(read_submission(document)))

    lab.submit(work("a"))
    assert [each["reason"] for each in preview(work("b", "a")).blockers] == ["WaitingForDependency"]
    with pytest.raises(Invalid, match="is no workload"):
        preview(work("b", "nobody"))
    lab.end("a")
    assert preview(work("b", "a", array="0-9", parallel=2)).would_admit
    assert lab.names() == ["a"]


def test_work_that_is_held_back_gains_no_age(lab):
    lab.apply(queue("team", 1, priorityAgeing={"intervalSeconds": 10, "maxPriority": 9}))
    with at(lab.service, 0):
        lab.submit(work("first"), work("waits", "first"))
    with at(lab.service, 50):
        lab.submit(work("other"))
    with at(lab.service, 65):
        upkeep.fire_timers(lab.service)
        lab.end("first")
    assert lab.states("other", "waits") == ["Admitted", "Pending"]
    assert "agedPriority" not in lab["waits"]["variants"][0]


def test_a_rerun_after_a_deleted_dependency_says_what_to_do(lab):
    lab.submit(work("a"), work("b", "a"))
    lab.change("a", commands.delete)
    lab.submit(work("a"))
    with pytest.raises(Conflict, match="was deleted, submit this anew"):
        lab.rerun("b")
