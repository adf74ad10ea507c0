"""A pod says that it has saved its work, without a token, and its agent reports that."""

import os
import shlex
import subprocess

import psycopg
import pytest

from tests.support.agents import OWN_ACCOUNT, until
from tests.support.commands import COMMAND
from tests.support.waiting import wait_until

TOUCH = 'touch "$QUEUEING_CHECKPOINT_FILE"'
PREEMPTS = {"withinClusterQueue": "LowerPriority"}


def checkpointed_at(lab, name):
    return lab.get(name)["checkpointedAt"]


def test_the_pod_that_has_just_saved_is_the_victim_and_its_file_goes_with_it(lab):
    lab.open(preemption=PREEMPTS).agent(cpu=2).launch().wait_ready()
    lab.run("older", f'echo "$QUEUEING_CHECKPOINT_FILE" > path; {until("save")}; {TOUCH}; {until("end")}')
    (path,) = lab.wait_for_lines("path")
    lab.run("newer", until("end"))
    lab.wait_for("newer", "Admitted")
    assert checkpointed_at(lab, "older") is None

    (lab.shared / "save").touch()
    wait_until(lambda: checkpointed_at(lab, "older"))
    lab.run("urgent", "true", priority=1)
    lab.finished("urgent")

    assert [lab.get(name)["evictions"] for name in ("older", "newer")] == [1, 0]
    wait_until(lambda: not os.path.exists(path))


def test_the_command_works_inside_a_pod(lab):
    if subprocess.run([*OWN_ACCOUNT, "true"]).returncode:
        pytest.skip("Root needs a user namespace to run a pod as itself")
    lab.agent().launch(under=OWN_ACCOUNT).wait_ready()

    lab.run("w", f"{shlex.join(COMMAND)} checkpoint; echo $? > status; {until('end')}")

    assert lab.wait_for_lines("status") == ["0"], lab.logs("w")
    wait_until(lambda: checkpointed_at(lab, "w"))


def test_any_pod_speaks_for_its_gang(lab):
    lab.agent().launch().wait_ready()
    lab.run("gang", f'[ "$QUEUEING_RANK" = 0 ] || {TOUCH}; {until("end")}', count=2)

    wait_until(lambda: checkpointed_at(lab, "gang"))


def test_a_checkpoint_on_the_way_out_counts(lab):
    lab.open(preemption=PREEMPTS).agent(cpu=1).launch().wait_ready()
    uid = lab.run("w", f"trap '{TOUCH}; exit' TERM; echo > started; {until('end')}")["uid"]
    lab.wait_for_lines("started")

    lab.run("urgent", until("end"), priority=1)
    lab.wait_for("urgent", "Admitted")

    with psycopg.connect(lab.stack.database_url) as connection:
        query = "SELECT checkpointed_at IS NOT NULL FROM dashboard.evictions WHERE uid = %s"
        assert connection.execute(query, [uid]).fetchall() == [(True,)]


def test_a_new_agent_reports_a_checkpoint_from_while_there_was_none(lab):
    agent = lab.agent()
    agent.launch().wait_ready()
    lab.run("w", f"echo > started; {until('save')}; {TOUCH}; echo > saved; {until('end')}")
    lab.wait_for_lines("started")
    agent.process.terminate()
    agent.process.wait(30)
    (lab.shared / "save").touch()
    lab.wait_for_lines("saved")

    agent.launch()

    wait_until(lambda: checkpointed_at(lab, "w"))


def test_an_odd_file_does_not_hold_up_the_agents_reports(lab):
    lab.agent().launch().wait_ready()
    lab.run("old", 'touch -d 1970-01-02 "$QUEUEING_CHECKPOINT_FILE"')
    lab.run("folder", 'mkdir "$QUEUEING_CHECKPOINT_FILE"; echo "$QUEUEING_CHECKPOINT_FILE"')

    assert [lab.finished(name)["outcome"] for name in ("old", "folder")] == ["Succeeded", "Succeeded"]
    os.rmdir(lab.logs("folder").strip())
