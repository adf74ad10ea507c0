"""`queueing run`, typed at a shell's prompt."""

import os
import shlex
import subprocess
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest

from tests.execution.runners import JOB, state_of
from tests.support.waiting import wait_until


class Prompt:
    def __init__(self, runners, keyboard):
        self.runners, self.keyboard, self.screen = runners, keyboard, ""

    def type(self, text):
        os.write(self.keyboard, text.encode())

    def run(self, script, options=""):
        (self.runners.folder / "job.sh").write_text(script)
        self.type(shlex.join(self.runners.arguments("job", options, ["sh", "job.sh"])) + "\n")

    def shows(self, text):
        def look():
            with suppress(BlockingIOError):
                self.screen += os.read(self.keyboard, 4096).decode()
            return text in self.screen

        wait_until(look, 60, repr(text))
        self.screen = self.screen.partition(text)[2]


@pytest.fixture
def prompt(team, runners):
    team.open()
    keyboard, terminal = os.openpty()
    os.set_blocking(keyboard, False)
    shell = subprocess.Popen(
        ["setsid", "--ctty", "bash", "--norc", "--noediting", "+o", "history", "-i"],
        **dict.fromkeys(("stdin", "stdout", "stderr"), terminal),
        env=runners.environment | {"PS1": "[$?] "},
        cwd=runners.folder,
    )
    os.close(terminal)
    prompt = Prompt(runners, keyboard)
    yield prompt
    print(prompt.screen)
    os.close(keyboard)
    shell.wait(60)


def test_a_command_can_read_the_terminal_be_suspended_and_be_interrupted(team, prompt):
    prompt.run('while read line; do echo "heard $line"; done')
    prompt.shows("is admitted")
    prompt.type("one\n")
    prompt.shows("heard one")
    prompt.type("\x1a")
    prompt.shows("[148] ")
    prompt.type("fg\ntwo\n")
    prompt.shows("heard two")
    prompt.type("\x03")
    prompt.shows("[130] ")
    assert team.get("job").outcome == "Cancelled"


def test_a_command_that_leaves_the_terminal_alone_is_suspended_and_cancelled_with_its_runner(team, runners, prompt):
    prompt.run(JOB)
    wait_until(runners.log, 60)
    pids = (runners.folder / "job.pids").read_text().split()[1:]
    prompt.type("\x1a")
    prompt.shows("[148] ")
    wait_until(lambda: [state_of(pid) for pid in pids] == ["T", "T"])
    prompt.type("fg\n")
    wait_until(lambda: [state_of(pid) for pid in pids] == ["S", "S"])
    prompt.type("\x03")
    prompt.shows("[130] ")
    assert (team.get("job").outcome, runners.log()[-1]) == ("Cancelled", "job stopped")


def test_a_suspended_command_is_gone_when_its_preemptor_is_admitted(team, runners, prompt):
    prompt.run(JOB, "--grace-period 1 --lease 4")
    wait_until(runners.log, 60)
    pids = (runners.folder / "job.pids").read_text().split()
    prompt.type("\x1a")
    prompt.shows("[148] ")
    team.admit("urgent", priority=10)
    assert [pid for pid in pids if state_of(pid)] == []
    prompt.type("fg\n")
    prompt.shows("[75] ")


def test_a_suspended_command_outlasts_a_grace_period_and_gets_a_whole_one_after_fg(team, runners, prompt):
    prompt.run(JOB, "--grace-period 2")
    wait_until(runners.log, 60)
    prompt.type("\x1a")
    prompt.shows("[148] ")
    team.submit("urgent", priority=10)
    grace_ends_at = team.reaches("job", "Evicting").grace_ends_at
    wait_until(lambda: datetime.now(UTC) > grace_ends_at + timedelta(seconds=0.5))
    assert team.get("urgent").state == "Pending"
    prompt.type("fg\n")
    team.reaches("urgent", "Admitted")
    assert runners.log() == ["job started 1 on plain", "job told", "job stopped"]
