"""Traces whose jobs save their work at intervals."""

import pytest

from tests.simulation.traces import lines
from tests.support.quota_builders import job


def outcome(report):
    (result,) = report["results"]
    return result["makespanSeconds"], round(result["resources"]["cpu"]["lostHours"] * 3600)


@pytest.mark.parametrize(
    ("fields", "options", "makespan", "lost_cpu_seconds"),
    [
        ({}, (), 160, 200),
        ({}, ("--checkpoints",), 110, 0),
        ({"checkpointSeconds": 20}, (), 120, 40),
        ({"checkpointSeconds": 20}, ("--checkpoints",), 120, 40),
        ({"checkpointSeconds": 20}, ("--unreported-checkpoints",), 120, 40),
        ({"checkpointSeconds": 20, "gracePeriodSeconds": 11}, (), 111, 4),
        ({"checkpointSeconds": 500}, (), 160, 200),
    ],
)
def test_evicted_work_goes_on_from_its_last_checkpoint(simulate, fields, options, makespan, lost_cpu_seconds):
    trace = lines((0, 100, job("low", 4, **fields)), (50, 10, job("high", 4, priority=1)))
    assert outcome(simulate(trace, *options)) == (makespan, lost_cpu_seconds)


@pytest.mark.parametrize(("options", "lost_cpu_seconds"), [((), 2 * 5), (("--unreported-checkpoints",), 2 * 55)])
def test_reports_steer_preemption_to_the_work_that_has_just_been_saved(simulate, options, lost_cpu_seconds):
    saving = [(at, 1000, job(f"at-{at}", 2, checkpointSeconds=100)) for at in (0, 50)]
    trace = lines(*saving, (205, 10, job("high", 2, priority=1)))
    assert outcome(simulate(trace, *options))[1] == lost_cpu_seconds


@pytest.mark.parametrize(
    ("interval", "run_seconds", "words"),
    [(0, 5, "give at least 1,"), (2, 10**6, "give at least 100,"), ("1h", 5, "not a number"), (-1, 5, "out of range")],
)
def test_a_bad_interval_is_refused_with_its_line(simulate, interval, run_seconds, words):
    error = " ".join(simulate(lines((0, run_seconds, job("w", checkpointSeconds=interval)))).split())
    assert "line 1: checkpointSeconds" in error and words in error
