import json
import re
from unittest.mock import Mock

import pytest

from queueing.cli.connection import retry_outages
from queueing.client import Unreachable
from tests.support.commands import ROOT, one_line_error


def states(team):
    return {row[0]: row[3] for row in team("get", "wl").cells[1:]}


def test_submit_wait_and_finish(team, name):
    submit = ("submit", "--queue", "team", "--request", "cpu=2", "--count", 2)
    assert team(*submit, "--name", "first").lines == [f"workload/{name}/first submitted"]
    assert team(*submit, "--name", "first").lines == [f"workload/{name}/first already there"]
    (second,) = team(*submit, "--label", "a=b", "-o", "name").lines
    second = second.removeprefix(f"workload/{name}/")
    assert team("wait", "first", "--for=condition=QuotaReserved").lines == [f"workload/{name}/first is Admitted"]
    late = team("wait", "workload", second, "--timeout", "0.05s")
    assert (late.returncode, late.stdout) == (124, "")
    assert "still Pending" in late.stderr

    finished = team("finish", "unknown", "wl/first", "--outcome", "failed")
    assert "unknown" in one_line_error(finished)
    assert finished.stdout == f"workload/{name}/first finished\n"
    assert team("finish", "first", "--outcome", "succeeded").lines == [f"workload/{name}/first was Failed"]
    assert states(team) == {"first": "Finished:Failed", second: "Admitted"}
    codes = [team("wait", "first", "--for", goal).returncode for goal in ("Finished", "Succeeded", "Admitted")]
    assert codes == [0, 4, 4]


def test_wait_returns_once_every_workload_is_there(start, team, submit, name):
    submit("first")
    submit("second")
    team("finish", "first")
    waiting = start("wait", "first", "second", "--for", "Succeeded", "-n", name)
    waiting.prints("first is Finished")
    assert waiting.process.poll() is None
    team("finish", "second")
    assert waiting.process.wait(30) == 0


def test_waiting_outlasts_an_absent_service_until_its_deadline(capsys):
    answers = Mock(side_effect=[Unreachable("No answer."), "back", Unreachable("No answer.")])
    assert retry_outages(answers) == "back"
    assert capsys.readouterr().err == "warning: No answer. Still trying.\n"
    with pytest.raises(Unreachable):
        retry_outages(answers, deadline=0)


def test_stop_and_resume_workloads_and_queues(team, submit, name):
    submit("running")
    assert team("stop", "running").lines == [f"workload/{name}/running stopped"]
    assert team("wait", "running").returncode == 4
    team("resume", "running")
    assert states(team) == {"running": "Admitted"}

    for number, queue in enumerate((f"cq/{name}", "lq/team")):
        team("stop", queue)
        submit(f"late-{number}")
        assert (states(team)["running"], states(team)[f"late-{number}"]) == ("Admitted", "Pending")
        assert "Stopped" in team("get", queue).cells[1]
        team("stop", queue, "--drain")
        assert set(states(team).values()) == {"Pending"}
        team("resume", queue)
        assert set(states(team).values()) == {"Admitted"}


def test_explain_and_describe_say_who_holds_the_quota(team, submit, name):
    submit("holder", cpu=3, priority=2)
    submit("waiter", cpu=2)
    holder = [f"{name}/holder", name, "2", "3"]

    explained = team("explain", "waiter")
    assert explained.lines[0] == f"workload/{name}/waiter is Pending, number 1 in the line of ClusterQueue {name}."
    assert explained.lines[1].startswith("No estimated start: Running work has no time limit")
    assert f"On {name}:" in explained.lines
    assert holder in explained.cells
    assert json.loads(team("explain", "waiter", "-o", "json").stdout)["position"] == 1
    assert holder in team("describe", "waiter").cells
    assert "Why it waits" not in team("describe", "wl", "holder").stdout
    queue = team("describe", "cq", name).cells
    assert [name, "cpu", "4", "3", "3", "0"] in queue
    assert ["1", name, "waiter", "team", "0"] in [row[:5] for row in queue]


def test_a_race_is_decided_by_hand_and_described(run, stack, name):
    race = (ROOT / "examples/race.yaml").read_text().replace("namespace: default", f"namespace: {name}")
    race = re.sub(r"\b(on-demand|spot|cloud-gpus|capacity(?!-))\b", rf"{name}-\1", race)
    spot, on_demand, capacity = (f"{name}-{each}" for each in ("spot", "on-demand", "capacity"))
    train = f"workload/{name}/train"
    run("apply", "-f", "-", input=race)
    run("submit", "-n", name, "-q", "gpus", "-r", "nvidia.com/gpu=8", "--name", "train")
    assert stack.http.get("/v1/settled", params={"namespace": name}).json()["settled"]

    assert "say which" in one_line_error(run("check", train, capacity, "Ready"))
    run("check", train, capacity, "retry", "--flavor", on_demand, "--retry-after", "1h", "-m", "[red]none\x1b[2J")
    assert re.search(rf"{on_demand} +Pending .* not before .*\(in (59|60)m\)", run("describe", train).stdout)
    won = run("check", train, capacity, "ready", "--variant", spot, "--set", "instance=i-42")
    assert won.lines == [f"{train} is Admitted on {spot} after Ready from {capacity}"]

    described = run("describe", train).cells
    assert ["Pinned to:", spot] in described
    assert [spot, capacity, "Ready", '{"instance": "i-42"}'] in described
    history = run("events", train).cells[1:]
    assert history == described[-len(history) :]
    retry = rf"{capacity} answered Retry: [red]none\x1b[2J"
    assert ["CheckReported", on_demand, "admin", retry] in [row[1:] for row in history]
    cursor = json.loads(run("events", train, "-o", "json").lines[-2])["cursor"]
    assert run("events", train, "--after", cursor).cells[1:] == history[-1:]
