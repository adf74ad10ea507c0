"""Replays know arrays, dependencies, retries and notBefore. The queue has 4 cpu."""

import pytest

from tests.simulation.traces import lines
from tests.support.quota_builders import job


def step(name, *after, **fields):
    named = [dict(zip(("name", "outcome"), each.split(":"), strict=False)) for each in after]
    return job(name, 1) | ({"after": named} if named else {}) | fields


def result(simulate, *jobs):
    return simulate(lines(*jobs))["results"][0]


def unfinished(found):
    return {each["reason"]: (each["workloads"], each["message"]) for each in found["unfinished"]}


def test_a_pipeline_runs_in_order_and_waits_count_from_when_work_is_queued(simulate):
    found = result(
        simulate,
        (0, 5, step("summary", "sweep")),
        (0, 10, step("sweep", "prepare", array={"indexes": "0-5", "maxParallel": 2})),
        (0, 100, step("prepare")),
    )
    assert (found["finished"], found["makespanSeconds"], found["waits"]["maxSeconds"]) == (8, 135, 20)
    assert found["timeline"]["waiting"][:80] == [0] * 80 and max(found["timeline"]["waiting"]) == 4


def test_lines_of_one_moment_make_one_array_whose_elements_others_follow_one_by_one(simulate):
    follows = {"array": {"indexes": "0-1"}, "after": [{"name": "a", "elementwise": True}]}
    found = result(
        simulate,
        (0, 10, step("a", array={"indexes": 0, "maxParallel": 1})),
        (0, 30, step("a", array={"indexes": 1, "maxParallel": 1})),
        (1, 35, job("b", 4) | follows | {"requests": {"cpu": 3}}),
    )
    assert (found["finished"], found["makespanSeconds"]) == (4, 80)


def test_failed_attempts_are_retried_after_the_backoff_and_are_no_evictions(simulate):
    flaky = step("flaky", retries=2, retryBackoffSeconds=7, retryOnExitCodes=[3], failures=2.0)
    found = result(simulate, (0, 10, flaky), (0, 1, step("next", "flaky")))
    assert (found["finished"], found["makespanSeconds"], found["evictions"]) == (2, 45, {})
    assert found["resources"]["cpu"]["lostHours"] == 0


@pytest.mark.parametrize("submitted", [0, 1000])
@pytest.mark.parametrize("fails", [{"failures": 2, "retries": 1}, {"maximumExecutionTimeSeconds": 1}])
def test_a_failure_cancels_what_needed_success_and_starts_what_needed_failure(simulate, fails, submitted):
    found = result(
        simulate,
        (0, 100, step("a", **fails)),
        *((submitted, 1, each) for each in (step("b", "a"), step("c", "b"), step("d", "a:Failed"), step("e", "c:Any"))),
    )
    assert unfinished(found)["DependencyNotMet"] == (2, "it needed a to succeed, and that failed")
    assert found["waits"]["started"] == 3


def test_a_name_means_its_latest_holder_and_one_from_before_the_trace_is_met(simulate):
    found = result(
        simulate,
        (0, 1, step("a", failures=1)),
        (10, 5, step("a")),
        (11, 1, step("b", "a", "earlier")),
        (20, 1, step("a", failures=1)),
    )
    assert (found["finished"], found["unfinished"]) == (4, [])


def test_a_cycle_and_a_refused_dependency_are_reported(simulate):
    jobs = step("a", "b"), step("b", "a"), step("c", queue="none"), step("d", "c")
    found = unfinished(result(simulate, *((0, 1, each) for each in jobs)))
    assert {reason: count for reason, (count, _) in found.items()} == {
        "WaitingForDependency": 2,
        "Refused": 1,
        "DependencyNotMet": 1,
    }


def test_work_starts_at_its_time_however_far_off(simulate):
    found = result(simulate, (0, 1, step("late", notBefore="1971-01-01T00:00:00Z")))
    assert (found["finished"], found["makespanSeconds"], found["waits"]["maxSeconds"]) == (1, 365 * 86400 + 1, 0)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (step("a", failures=-1), "failures: -1 is not a count"),
        (step("a", failures=1.5), "is not a count"),
        (step("a", failures="1"), "is not a count"),
        (step("a", *(f"d{n}" for n in range(30)), array={"indexes": "0-99999"}), "more than 2,000,000 dependencies"),
    ],
)
def test_bad_lines_are_refused(simulate, line, message):
    assert message in simulate(lines((0, 1, line)))
