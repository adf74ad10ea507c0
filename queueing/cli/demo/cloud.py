"""The demo's cloud: a real `queueing provisioner`, whose machines are folders, each with a local agent once booted."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from queueing.cli.connection import TOKEN, URL
from queueing.client import Client
from queueing.execution.process_tree import die_with_parent, send
from queueing.local.files import is_locked, lock_holders
from queueing.local.waiting import eventually

CHECK = "machines"
HAS_AGENTS = sys.platform == "linux"

_STOP_SECONDS = 20
_MAIN = "from queueing.cli.main import main; main()"
_BOOT = """
mkdir "$DEMO_CLOUD/$QUEUEING_MACHINE" && cd "$DEMO_CLOUD/$QUEUEING_MACHINE" || exit
until [ -e booted ]; do sleep 0.1; done
"""
# The agent inherits the lock, which so tells whether the process id is still its own.
_START_AGENT = f"""
exec 9> lock && flock 9 || exit
"$DEMO_PYTHON" -P -c '{_MAIN}' agent --data-dir agent --resource "$QUEUEING_REQUESTS" &
echo $! > pid
"""
_DESTROY = """
cd "$DEMO_CLOUD/$QUEUEING_MACHINE" 2> /dev/null || exit 0
if [ -s pid ]; then flock -n lock true || kill "$(cat pid)"; flock lock true; fi
cd .. && rm -r "$QUEUEING_MACHINE"
"""


class Cloud:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def machines(self) -> set[str]:
        return {each.name for each in self._folder.iterdir()}

    def finish_booting(self, machine: str) -> None:
        (self._folder / machine / "booted").touch()


@contextmanager
def running_cloud(client: Client, folder: Path) -> Iterator[Cloud]:
    """The check must exist. The caller must end its workloads, and wait until their machines are gone."""
    for each in ("cloud", "logs"):
        (folder / each).mkdir(exist_ok=True)
    token = client.create_token("provisioner", "checker", checks=[CHECK]).token
    variables = {URL: client.url, TOKEN: token, "DEMO_CLOUD": str(folder / "cloud"), "DEMO_PYTHON": sys.executable}
    command = [sys.executable, "-P", "-c", _MAIN, "provisioner", "--check", CHECK, "--destroy-again-after", "0"]
    command += ["--create", _BOOT + _START_AGENT * HAS_AGENTS, "--destroy", _DESTROY]
    with (folder / "logs" / "provisioner.log").open("a") as log:
        # In a session of its own it gets no Ctrl-C, and so can still destroy the machines after one.
        provisioner = subprocess.Popen(
            [*command, "--data-dir", folder / "provisioner"],
            env=os.environ | variables,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
            preexec_fn=die_with_parent,
        )
    try:
        yield Cloud(folder / "cloud")
    finally:
        provisioner.terminate()
        provisioner.wait()


def stop_orphans(folder: Path) -> None:
    """Stops the agents and the commands that have outlived a killed demo's provisioner. Each holds a lock."""
    for locks in ("provisioner/machines/*/lock", "cloud/*/lock"):
        held = list(folder.glob(locks))
        for pid in set[int]().union(*map(lock_holders, held)):
            send(pid, signal.SIGTERM)
        _wait_until_free(held)


def _wait_until_free(locks: list[Path]) -> None:
    eventually(lambda: not any(map(is_locked, locks)), _STOP_SECONDS)
