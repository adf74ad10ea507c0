"""An ending and the submission of its dependant, forced into each order in which one could miss the other."""

from functools import partial

import psycopg
import pytest

from queueing.model.access import SERVICE
from queueing.model.config.manifest import Key
from queueing.model.lifecycle import commands
from queueing.model.lifecycle.fencing import Fence
from queueing.model.states import Outcome
from queueing.scheduling.scheduler import run_pass
from queueing.service.config import apply
from queueing.service.pipelines import arrays, follow_ups, reruns
from queueing.service.scheduling import admission
from queueing.store import locks
from queueing.store.pipelines import dependencies
from queueing.store.workloads import journals
from tests.pipelines.labs import each_of, work
from tests.support.node_builders import nodes, placing_queue
from tests.support.quota_builders import queue

succeed = partial(commands.finish, fence=Fence(attempt=1))
CASES = {
    "its first dependant": ([work("a")], "a", work("b", "a"), "b"),
    "a later dependant": ([work("a"), work("earlier", "a")], "a", work("b", "a"), "b"),
    "after an array": ([work("a", array="0")], "a-0", work("b", "a"), "b"),
    "after an element": ([work("a", array="0")], "a-0", work("b", "a-0"), "b"),
    "a whole array": ([work("a")], "a", work("b", "a", array="0"), "b-0"),
    "element by element": ([work("a", array="0")], "a-0", work("b", each_of("a"), array="0"), "b-0"),
}
each_case = pytest.mark.parametrize(("before", "ending", "dependant", "starts"), CASES.values(), ids=CASES)


@each_case
@pytest.mark.parametrize("step", ["targets", "look_again"])
def test_a_finish_within_the_submission(lab, threads, monkeypatch, before, ending, dependant, starts, step):
    lab.submit(*before)
    monkeypatch.setattr(dependencies, step, pause := threads.pause(getattr(dependencies, step)))
    submission = threads.start(lab.send, dependant, until=pause)
    finish = threads.as_far_as_it_gets(lab.service.change, ending, succeed)
    follow_ups.run(lab.service, "default")
    pause.resume()
    assert submission.result()[0].created and finish.result()
    lab.service.settle()
    assert lab.states(starts) == ["Admitted"]


@each_case
def test_a_submission_within_the_finish(lab, threads, monkeypatch, before, ending, dependant, starts):
    lab.submit(*before)
    monkeypatch.setattr(journals, "save", pause := threads.pause(journals.save))
    finish = threads.start(lab.service.change, ending, succeed, until=pause)
    submission = threads.as_far_as_it_gets(lab.send, dependant)
    pause.resume()
    assert finish.result() and submission.result()[0].created
    lab.service.settle()
    assert lab.states(starts) == ["Admitted"]


@each_case
def test_a_submission_while_a_worker_passes_the_ending_on(lab, threads, monkeypatch, before, ending, dependant, starts):
    lab.submit(*before, work("other"), work("others-dependant", "other"))
    for name in (ending, "other"):
        lab.service.change(name, succeed)
    monkeypatch.setattr(dependencies, "note_endings", pause := threads.pause(dependencies.note_endings))
    turn = threads.start(follow_ups.run, lab.service, "default", until=pause)
    submission = threads.as_far_as_it_gets(lab.send, dependant)
    pause.resume()
    assert turn.result() and submission.result()[0].created
    lab.service.settle()
    assert lab.states(starts, "others-dependant") == ["Admitted"] * 2


@pytest.mark.parametrize("has_dependants", [False, True])
def test_a_finished_workload_that_is_deleted_within_the_submission(lab, threads, monkeypatch, has_dependants):
    lab.submit(work("a"), *[work("earlier", "a")] * has_dependants)
    lab.end("a")
    monkeypatch.setattr(dependencies, "targets", pause := threads.pause(dependencies.targets))
    submission = threads.start(lab.send, work("b", "a"), until=pause)
    lab.service.change("a", commands.delete)
    pause.resume()
    (result,) = submission.result()
    lab.service.settle()
    assert lab.states("b") == ["Admitted"] if has_dependants else "a is no workload" in result.detail


def test_a_pass_that_finishes_a_workload_does_not_miss_a_dependant_newer_than_its_snapshot(lab):
    lab.apply([*placing_queue("team"), *nodes(n=1)])
    lab.submit(work("a", gracePeriodSeconds=600))
    lab.change("a", commands.finish)
    apply.delete(lab.service, Key("Node", "", "n"))
    sent = []

    def overtaken(*arguments):
        decisions = run_pass(*arguments)
        sent.extend([] if sent else lab.send(work("b", "a:Failed")))
        return decisions

    admission.run(lab.service, "nodes", overtaken)
    lab.service.settle()
    assert lab.states("a", "b") == ["Succeeded", "Cancelled"]


def test_a_locked_dependant_holds_up_no_other_and_starts_later(lab, monkeypatch):
    monkeypatch.setattr(locks, "BRIEF_SECONDS", 0.01)
    lab.submit(work("a"), work("locked", "a"), work("free", "a"))
    lab.service.change("a", succeed)
    with psycopg.connect(lab.service.database.url) as holder:
        holder.execute("SELECT FROM workloads WHERE name = 'locked' FOR UPDATE")
        for group in ("follow-ups/default", "follow-ups/default", "queue/team"):
            admission.run(lab.service, group)
        assert lab.states("locked", "free") == ["Pending", "Admitted"]
    lab.service.settle()
    assert lab.states("locked") == ["Admitted"]


def test_a_pass_does_not_count_a_place_that_is_freed_after_its_snapshot(lab):
    lab.apply(queue("team", 100))
    lab.submit(work("a", array="0-3", parallel=2))
    lab.service.change("a-0", succeed)

    def overtaken(*arguments):
        if lab["a-1"]["outcome"] is None:
            lab.service.change("a-1", succeed)
        return run_pass(*arguments)

    admission.run(lab.service, "queue/team", overtaken)
    assert lab.names("Admitted") == ["a-2"]
    lab.service.settle()
    assert lab.names("Admitted") == ["a-2", "a-3"]


@pytest.mark.parametrize("is_whole", [False, True])
def test_a_finish_within_the_rerun_of_an_element_reaches_the_other_elements(lab, threads, monkeypatch, is_whole):
    lab.submit(work("a"), work("b", "a", array="0-1"))
    lab.change("b-0", commands.finish, outcome=Outcome.CANCELLED)
    monkeypatch.setattr(reruns, "is_being_cancelled", pause := threads.pause(reruns.is_being_cancelled))
    again = partial(lab.rerun_array, "b", "Cancelled") if is_whole else partial(lab.rerun, "b-0")
    rerun = threads.start(again, until=pause)
    assert threads.as_far_as_it_gets(lab.service.change, "a", succeed).result()
    pause.resume()
    rerun.result()
    assert lab.states("b-0", "b-1") == ["Admitted", "Admitted"]


def test_the_answer_about_a_small_array_waits_for_a_worker_that_began_its_batch_first(lab, threads, monkeypatch):
    lab.submit(work("a", array="0-1", active=False))
    monkeypatch.setattr(arrays, "after_first_follow_ups", lambda service, before, caller: before)
    before = lab.cancel_array("a")
    monkeypatch.undo()
    monkeypatch.setattr(journals, "save", pause := threads.pause(journals.save))
    turn = threads.start(follow_ups.run, lab.service, "default", until=pause)

    answer = threads.as_far_as_it_gets(arrays.after_first_follow_ups, lab.service, before, SERVICE)
    pause.resume()

    assert turn.result() and answer.result().counts.cancelled == 2
