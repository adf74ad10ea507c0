"""The process that runs one create or destroy command, and holds its machine's lock for exactly that long.

It outlives the provisioner, so that a later one can wait for the command, stop it, or read its result. The command does
not inherit the lock, since what it leaves in the background would keep it. This module imports only the standard
library, so that it starts quickly.
"""

import os
import signal
import subprocess
import sys

from queueing.execution.process_tree import ProcessTree, adopt_orphans, now, wait_readable, wake_on_signals

GRACE_SECONDS = 5
"""A command that is stopped has this long between SIGTERM and SIGKILL."""
MARK = "QUEUEING_STEP"
"""The command's processes inherit this variable, by which they are found if the wrapper is killed."""
SUCCEEDED = "exited with 0"
_TICK_SECONDS = 0.05


def main() -> None:
    """`stem` starts the paths of its files: `.stop` asks it to stop the command, and `.result` says how that ended."""
    stem, deadline, command = sys.argv[1:]
    result = _run(stem, float(deadline), command)
    with open(f"{stem}.new", "w") as file:
        file.write(result)
    os.rename(f"{stem}.new", f"{stem}.result")


def _run(stem: str, deadline: float, command: str) -> str:
    heard: set[int] = set()
    woken = wake_on_signals(heard.add)

    def why_stop() -> str | None:
        if now() >= deadline:
            return "ran out of time"
        return "was stopped" if heard - {signal.SIGCHLD} or os.path.exists(f"{stem}.stop") else None

    def pause() -> None:
        if wait_readable([woken], _TICK_SECONDS):
            os.read(woken, 4096)

    if why := why_stop():
        return why
    adopt_orphans()
    child = subprocess.Popen(["/bin/sh", "-c", command], env=os.environ | {MARK: stem}, process_group=0)
    tree = ProcessTree(child.pid)
    while tree.reap() and tree.status is None and not (why := why_stop()):
        pause()
    if tree.status == 0:
        return SUCCEEDED
    if (status := tree.status) is not None:
        why = f"exited with {status}" if status > 0 else f"was killed by signal {-status}"
    # Only a success may leave processes behind. Any other might yet make the machine, after it has been destroyed.
    kill_at = now() + GRACE_SECONDS
    while tree.reap():
        (tree.terminate if now() < kill_at else tree.kill)()
        pause()
    return why or "was stopped"
