"""`queueing checkpoint`, from inside a command that `queueing run` has started."""

import shlex
import subprocess
from pathlib import Path

import psycopg

from tests.support.commands import COMMAND
from tests.support.waiting import wait_until

CHECKPOINT = shlex.join([*COMMAND, "checkpoint"])
UNTIL_DONE = "while [ ! -e w.done ]; do sleep 0.1; done"


def test_the_runner_reports_it_and_describe_shows_it(team, runners):
    team.open()
    script = f'env -u QUEUEING_TOKEN {CHECKPOINT}; echo "$QUEUEING_CHECKPOINT_FILE" > path; echo w saved >> log'
    runner = runners.start("w", "--grace-period 3", script=f"{script}; {UNTIL_DONE}").notes("saved")
    wait_until(lambda: team.get("w").checkpointed_at)
    describe = [*COMMAND, "describe", "w", "-n", team.name]
    assert "Checkpointed:" in subprocess.check_output(describe, env=runners.environment, text=True)
    assert runner.complete() == 0
    assert not Path((runners.folder / "path").read_text().strip()).exists()


def test_a_checkpoint_on_the_way_out_counts(team, runners, stack):
    team.open()
    script = f"""trap 'touch "$QUEUEING_CHECKPOINT_FILE"; exit' TERM; echo w began >> log; {UNTIL_DONE}"""
    runners.start("w", script=script).notes("began")
    team.admit("urgent", priority=10)
    with psycopg.connect(stack.database_url) as connection:
        query = "SELECT checkpointed_at IS NOT NULL FROM dashboard.evictions WHERE uid = %s"
        assert connection.execute(query, [team.get("w").uid]).fetchall() == [(True,)]


def test_outside_a_command_it_says_where_it_works():
    done = subprocess.run([*COMMAND, "checkpoint"], env={}, capture_output=True, text=True)
    assert (done.returncode, "QUEUEING_CHECKPOINT_FILE is not set" in done.stderr) == (2, True)
