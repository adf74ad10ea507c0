"""How a run ends, and with which status."""

import json
import signal
import subprocess
import sys

import pytest

from tests.execution.runners import state_of
from tests.support.commands import COMMAND, CROWDED, queueing
from tests.support.queues import manifest


def test_the_command_gets_its_streams_and_assignment_and_gives_its_status(team, runners):
    team.open({"fine": 2, "plain": 2}).apply(manifest("WorkloadPriorityClass", team.name, value=7))
    script = 'cat; echo "$QUEUEING_ASSIGNMENT"; exit 3'
    options = f"--count 2 --label a=b --allowed-flavor plain --priority-class {team.name}"
    run = runners.start("job", options, command=["sh", "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    echoed, assignment = run.process.communicate("hello\n", timeout=60)[0].splitlines()
    assert (run.status(), echoed) == (3, "hello")
    assert json.loads(assignment)["podSets"] == {"main": {"count": 2, "flavors": {"cpu": "plain"}, "nodeLabels": {}}}
    job = team.get("job")
    assert (job.outcome, job.priority, job.labels) == ("Failed", 7, {"a": "b"})
    assert (job.lease_seconds, job.grace_period_seconds) == (660, 30)


def test_a_runner_that_inherits_over_a_thousand_open_files_sees_its_command_end(team, runners):
    team.open()
    command = [*CROWDED, *runners.arguments("job", "", ["--", "sh", "-c", "sleep 0.1; exit 3"])]
    result = subprocess.run(command, env=runners.environment, capture_output=True, text=True, timeout=60)
    assert (result.returncode, team.get("job").outcome) == (3, "Failed"), result.stderr


def test_a_command_killed_by_a_signal_fails_and_what_it_left_behind_is_ended(team, runners):
    team.open()
    run = runners.start("job", script="setsid sleep 200 & echo $! > left; kill -KILL $$")
    assert run.status() == 137
    assert team.get("job").outcome == "Failed"
    assert state_of(int((runners.folder / "left").read_text())) is None


def test_a_command_that_cannot_be_started(team, runners):
    team.open()
    (runners.folder / "garbage").write_bytes(b"\0")
    (runners.folder / "garbage").chmod(0o755)
    missing, garbage = runners.start("a", command=["./missing"]), runners.start("b", command=["./garbage"])
    assert (missing.status(), garbage.status()) == (127, 126)
    missing.says("Cannot run ./missing: No such file")
    assert [(each.name, each.outcome) for each in team.all()] == [("b", "Failed")]


@pytest.mark.parametrize(
    ("option", "status", "said"), [("--lease=0.5", 2, "whole seconds"), ("-n=a", 125, "No `queue")]
)
def test_a_mistake_is_told_apart_from_the_commands_own_failure(option, status, said):
    result = queueing("run", "-q", "team", "-r", "cpu=1", option, "true")
    assert result.returncode == status and said in result.stderr


def test_it_says_why_it_waits_and_ctrl_c_cancels(team, runners):
    team.open().admit("first")
    team.submit("second")
    run = runners.start("job").says("waiting at position 2")
    team.finish("second")
    run.says("waiting at position 1").says("cpu")
    run.send(signal.SIGINT)
    assert run.status() == 130
    assert (team.get("job").outcome, runners.log()) == ("Cancelled", [])


def test_sigterm_cancels_and_the_quota_is_held_until_the_command_is_gone(team, runners):
    team.open()
    run = runners.start("job").stop_slowly().started()
    team.event("job", "Ready")
    run.send(signal.SIGTERM)
    run.notes("told")
    run.send(signal.SIGTERM)
    assert team.get("job").state == "Admitted"
    run.let_stop()
    assert run.status() == 143
    assert (team.get("job").outcome, run.survivors, runners.log()[-1]) == ("Cancelled", [], "job stopped")


def test_a_second_ctrl_c_kills(team, runners):
    team.open()
    run = runners.start("job", "--grace-period 10m").stop_slowly().started()
    run.send(signal.SIGINT)
    run.notes("told")
    run.send(signal.SIGINT)
    assert run.status() == 130
    assert (team.get("job").outcome, run.survivors) == ("Cancelled", [])


def test_a_stopped_workload_runs_again_when_resumed(team, client, runners):
    team.open()
    run = runners.start("job").started()
    client.deactivate("job", namespace=team.name)
    run.says("waits to be resumed")
    assert run.survivors == []
    client.activate("job", namespace=team.name)
    assert run.started(2).complete() == 0


def test_a_workload_that_someone_else_finishes_or_deletes_stops_its_command(team, client, runners):
    team.open({"plain": 3})
    finished, taken, deleted = runs = [runners.start(name) for name in ("finished", "taken", "deleted")]
    for run in runs:
        run.started()
    team.finish("finished", outcome="Cancelled")
    team.finish("taken", attempt=1)
    client.delete("deleted", namespace=team.name)
    assert [(run.status(), run.survivors) for run in runs] == [(125, [])] * 3
    finished.notes("stopped").says("finished as Cancelled")
    taken.says("finished as Succeeded")
    deleted.notes("stopped").says("was deleted")


def test_a_name_that_is_taken_runs_nothing_and_disturbs_nobody(team, runners):
    team.open()
    first = runners.start("job").started()
    second, other = runners.start("job"), runners.start("job", "--priority 5")
    assert (second.status(), other.status()) == (125, 125)
    second.says("belongs to runner")
    other.says("already exists with other content")
    assert first.complete() == 0
    assert runners.log() == ["job started 1 on plain"]


def test_ctrl_c_on_a_second_run_of_a_name_leaves_the_first_one_waiting(team, runners):
    team.open().admit("ahead")
    first = runners.start("job").says("is waiting")
    second = runners.start("job").says("is waiting")
    second.send(signal.SIGINT)
    assert (second.status(), team.get("job").state) == (130, "Pending")
    team.finish("ahead")
    assert first.started().complete() == 0


@pytest.mark.parametrize("module", ["typer", "queueing.cli.exits", "queueing.execution"])
def test_ctrl_c_during_start_up_is_quiet(module):
    interrupt = f"lambda event, about: event == 'import' and about[0] == {module!r} and signal.raise_signal(2)"
    script = f"import signal, sys; signal.signal(2, signal.default_int_handler); sys.addaudithook({interrupt})"
    arguments = [sys.executable, "-c", f"{script}; {COMMAND[-1]}", "run", "-q", "team", "-r", "cpu=1", "true"]
    result = subprocess.run(arguments, capture_output=True, text=True, timeout=60)
    assert (result.returncode, result.stderr.strip()) == (130, "")


@pytest.mark.parametrize(("options", "flavors"), [("", ["fine", "plain"]), ("--allowed-flavor plain", ["plain"])])
def test_a_race_in_which_every_variant_is_rejected_ends_the_run(team, client, runners, options, flavors):
    team.open({"fine": 1, "plain": 1}, mode="HoldFirstAdmission", checked=True)
    run = runners.start("job", options).says("is waiting")
    team.settle()
    for flavor in flavors:
        client.report_check("job", team.name, "Rejected", namespace=team.name, flavor=flavor, message="sold out")
    assert run.status() == 125
    run.says("rejected on every variant").says("sold out")
    assert (team.get("job").outcome, runners.log()) == ("Failed", [])
