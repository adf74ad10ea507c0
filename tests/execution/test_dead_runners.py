"""Runners that die or freeze."""

import os
import signal
from pathlib import Path

import pytest

from queueing.client import Conflict
from tests.execution.runners import JOB


def test_a_killed_runners_command_dies_its_quota_is_freed_and_the_same_line_takes_it_up_again(team, runners):
    team.open()
    run = runners.start("job").stop_slowly().started()
    assert team.submit("next") and team.get("job").lease_seconds > 600
    run.send(signal.SIGKILL)
    team.reaches("next", "Admitted")
    assert run.survivors == []
    assert (team.get("job").state, team.get("job").reason) == ("Inactive", "LeaseExpired")
    team.finish("next")
    assert runners.start("job").started(2).complete() == 0


def test_the_workload_of_a_runner_that_is_killed_while_it_waits_leaves_the_line(team, runners):
    team.open().admit("first")
    runners.start("job").says("is waiting").send(signal.SIGKILL)
    assert team.reaches("job", "Inactive").message == "its runner is gone"
    team.finish("first")
    assert runners.start("job").started(1).complete() == 0


def test_when_runner_and_guard_are_both_killed_the_quota_waits_for_the_lease(team, runners):
    team.open()
    run = runners.start("job", "--lease 4").started()
    run.send(signal.SIGSTOP)
    os.kill(guard_of(run), signal.SIGKILL)
    run.send(signal.SIGKILL)
    assert team.reaches("job", "Inactive").message == "no heartbeat for 4 s"
    for pid in run.survivors:
        os.kill(pid, signal.SIGKILL)


def test_a_frozen_runners_command_dies_in_time_and_its_stale_attempt_cannot_finish_a_newer_one(team, client, runners):
    team.open()
    run = runners.start("job", "--lease 4").started()
    stale = team.get("job").fence(team.get("job").runner)
    run.send(signal.SIGSTOP)
    team.reaches("job", "Inactive")
    assert run.survivors == []
    with client.admitted(team.get("job")) as newer:
        run.send(signal.SIGCONT)
        assert run.status() == 125
        with pytest.raises(Conflict, match="attempt 1 is not live"):
            client.finish("job", **stale)
        assert (team.get("job").state, newer.admission.attempt) == ("Admitted", 2)
    assert runners.log() == ["job started 1 on plain"]


def guard_of(run):
    return int(Path(f"/proc/{run.pids[0]}/stat").read_text().split()[3])


def test_when_the_guard_is_killed_the_runner_kills_all_of_the_command_before_it_reports(team, runners):
    team.open()
    run = runners.start("job").started()
    os.kill(guard_of(run), signal.SIGKILL)
    assert team.reaches("job", "Finished").outcome == "Failed"
    assert run.survivors == []
    assert run.status() == 125


def test_the_guards_arguments_match_neither_our_name_nor_the_command_which_arrives_intact(team, runners):
    team.open()
    words = ["", "two\nlines", os.fsdecode(b"\xff"), "x" * 100_000]
    script = f'printf "%s|" "$@" > words; {JOB}'
    run = runners.start("job", command=["--", "sh", "-c", script, "sh", *words]).started()
    arguments = Path(f"/proc/{guard_of(run)}/cmdline").read_text()
    assert "queueing" not in arguments and "sleep" not in arguments
    assert (runners.folder / "words").read_bytes() == os.fsencode("|".join(words) + "|")
    assert run.complete() == 0
