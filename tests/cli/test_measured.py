"""The commands that set what work asked for against what it used."""

import csv
import json
from contextlib import closing

import pytest

from tests.support.agents import Lab
from tests.support.measured import measure


@pytest.fixture(scope="module")
def measured(stack, tmp_path_factory):
    with closing(Lab(stack, tmp_path_factory.mktemp("measured")).open()) as lab:
        node = measure(lab)
        lab.submit("own")
        yield lab.name, node.name


def test_usage_by_owner_and_by_workload(run, measured):
    command = "usage", "--measured", "-n", measured[0]

    assert run(*command, "--by", "owner").cells[1:] == [
        ["ada", "40", "5", "12%", "80Gi", "10Gi", "12%", "30", "6", "20%", "10"],
        ["eve", "<0.01", "<0.01", "50%", "unknown", "unknown", "unknown", "-", "-", "-", "-"],
    ]
    first = run(*command, "--by", "workload", "--sort", "cpu", "--limit", 1)
    assert ([row[1::12] for row in first.cells], "Raise --limit" in first.stderr) == (
        [["NAME", "MEMORY-PEAK"], ["notebook", "2Gi"]],
        True,
    )
    rows = list(csv.DictReader(run(*command, "--by", "workload", "-o", "csv").lines))
    assert [(each["name"], each["gpuUsedHours"], each["peakMemoryBytes"]) for each in rows] == [
        ("notebook", "6.000000", "2147483648.000000"),
        ("blink", "", ""),
    ]
    assert "Nothing was measured" in run(*command, "--owner", "nobody").stderr


def test_idle_gpus(run, measured):
    team, node = measured
    command = "get", "idle-gpus", "-n", team

    assert (listed := run(*command)).cells[1:] == [[team, "notebook", "ada", team, "4", "2", "15m", node]]
    assert "whose use is unknown: 1" in listed.stderr
    assert run(*command, "--for", "1h").cells[1][5:7] == ["1", "2h"]
    assert run(*command, "-o", "name").lines == [f"workload/{team}/notebook"]
    assert f"No measured GPU in namespace {team} has been idle for 3h" in run(*command, "--for", "3h").stderr
    assert run(*command, "--mine").lines == []


def test_one_workload(run, measured):
    team, node = measured
    gpus = ["0=50%,1=0%,2=10%,3=unknown", "0=unknown,1=unknown,2=unknown,3=unknown", "1=2h,2=15m"]
    pod = ["0", node, "10h", "4", "0.5", "8Gi", "1Gi", "2Gi", *gpus]

    listed = run("get", "measurements", "notebook", "blink", "own", "-n", team)

    assert listed.cells[1:] == [
        ["notebook", *pod],
        ["blink", "0", node, "<1s", "2", "1", "-", "unknown", "unknown", "-", "-", "-"],
    ]
    assert "own is not measured: only commands that agents run" in listed.stderr
    described = run("describe", "notebook", "-n", team).cells
    assert pod in described and ["gpu", "30", "6", "20%"] in described
    assert json.loads(run("get", "measurements", "blink", "-n", team, "-o", "json").stdout)["total"]["memory"] is None
    assert run("get", "measurements", "absent", "-n", team).returncode == 1


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("usage --by workload", "only with --measured"),
        ("usage --measured --sort cpu", "--by workload"),
        ("get workloads --for 1h", "only with `get idle-gpus`"),
        ("get idle-gpus --watch", "no other filter"),
        ("get idle-gpus --for soon", "should look like"),
        ("get measurements", "takes names"),
        ("agent --report-every 1h", "from 1s to 2m"),
    ],
)
def test_flags_that_would_do_nothing_are_refused(run, command, cause):
    refused = run(*command.split())

    assert (refused.returncode, cause in refused.stderr) == (2, True)
