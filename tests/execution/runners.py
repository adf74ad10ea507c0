"""Starts `queueing run` in the background, on a command that tests can control."""

import os
import signal
import subprocess
from pathlib import Path

from tests.support.commands import COMMAND
from tests.support.waiting import wait_until

# The job logs to ./log, and ends when ./NAME.done exists. When told to stop, it waits until ./NAME.slow is removed.
# It has one child in its process group and one outside. All of them end by themselves soon after a test run.
JOB = """
name=$QUEUEING_WORKLOAD
stop() { echo "$name told" >> log; while [ -e $name.slow ]; do sleep 0.1; done; echo "$name stopped" >> log; exit; }
sleep 200 & near=$!
setsid sleep 200 & far=$!
trap stop TERM
echo $$ $near $far > $name.pids
echo "$name started $QUEUEING_ATTEMPT on $QUEUEING_FLAVOR" >> log
while [ ! -e $name.done ]; do sleep 0.1; done
kill $near $far
"""


def state_of(pid):
    """Returns the process's state as ps shows it, or None if it has ended."""
    try:
        state = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except OSError:
        return None
    return None if state == "Z" else state


class Runner:
    def __init__(self, runners, name, options, command, **popen):
        self.name, self.folder = name, runners.folder
        self.errors = self.folder / f"{name}.{len(runners.all)}.err"
        with self.errors.open("w") as errors:
            self.process = subprocess.Popen(
                runners.arguments(name, options, command),
                **{"stdin": subprocess.DEVNULL, "stderr": errors, "start_new_session": True, **popen},
                env=runners.environment,
                cwd=self.folder,
                text=True,
            )

    def says(self, text):
        wait_until(lambda: text in self.errors.read_text(), 60, f"{self.name} to say {text!r}")
        return self

    def notes(self, text):
        log = self.folder / "log"
        wait_until(lambda: f"{self.name} {text}" in log.read_text(), 60, f"{self.name} to note {text!r}")
        return self

    def started(self, attempt=1):
        self.notes(f"started {attempt}")
        self.pids = [int(each) for each in (self.folder / f"{self.name}.pids").read_text().split()]
        return self

    @property
    def survivors(self):
        return [pid for pid in self.pids if state_of(pid)]

    def stop_slowly(self):
        (self.folder / f"{self.name}.slow").touch()
        return self

    def let_stop(self):
        (self.folder / f"{self.name}.slow").unlink()

    def complete(self):
        (self.folder / f"{self.name}.done").touch()
        return self.status()

    def send(self, number):
        """Signals the runner's process group, as a terminal or a supervisor would."""
        os.killpg(self.process.pid, number)

    def status(self):
        status = self.process.wait(60)
        assert "Traceback" not in self.errors.read_text()
        return status


class Runners:
    def __init__(self, team, folder):
        self.team, self.folder, self.all = team, folder, []
        self.environment = {**os.environ, "QUEUEING_URL": team.client.url, "QUEUEING_TOKEN": team.client.token}
        (folder / "log").touch()

    def arguments(self, name, options, command):
        where = ["--queue", self.team.name, "--namespace", self.team.name, "--name", name]
        return [*COMMAND, "run", *where, "--request", "cpu=1", *options.split(), *command]

    def start(self, name, options="", *, script=JOB, command=None, **popen):
        self.all.append(Runner(self, name, options, command or ["--", "sh", "-c", script], **popen))
        return self.all[-1]

    def log(self):
        return (self.folder / "log").read_text().splitlines()

    def close(self):
        for runner in self.all:
            if runner.process.poll() is None:
                runner.send(signal.SIGKILL)
            runner.process.wait(60)
            print(f"--- {runner.errors.name}\n{runner.errors.read_text()}")
