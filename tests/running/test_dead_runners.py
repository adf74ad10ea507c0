"""Runners that die or freeze."""

import os
import signal
from pathlib import Path

import pytest

from queueing.client import Conflict
from tests.support.waiting import wait_until


def test_a_killed_runners_command_dies_its_quota_is_freed_and_the_same_line_takes_it_up_again(team, runners):
    team.open()
    run = runners.start("job", "--lease 4").stop_slowly().started()
    team.submit("next")
    run.send(signal.SIGKILL)
    team.reaches("next", "Admitted")
    assert run.survivors == []
    assert (team.get("job").state, team.get("job").reason) == ("Inactive", "LeaseExpired")
    team.finish("next")
    assert runners.start("job", "--lease 4").started(2).complete() == 0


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


def test_a_killed_guard_takes_the_process_group_with_it(team, runners):
    team.open()
    run = runners.start("job").started()
    guard = int(Path(f"/proc/{run.pids[0]}/stat").read_text().split()[3])
    os.kill(run.pids.pop(), signal.SIGKILL)  # Only the guard could have found the one outside the group.
    os.kill(guard, signal.SIGKILL)
    assert run.status() == 125
    wait_until(lambda: not run.survivors)
    assert team.get("job").outcome == "Failed"
