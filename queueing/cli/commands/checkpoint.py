"""`queueing checkpoint` says, from inside a command, that its work has just been saved. It calls no service."""

import os

from queueing.cli.exits import Usage
from queueing.execution.checkpoint_file import CHECKPOINT_FILE, touch


def checkpoint() -> None:
    """Say, from inside a running command, that its work has just been saved."""
    if not (path := os.environ.get(CHECKPOINT_FILE)):
        raise Usage(
            f"{CHECKPOINT_FILE} is not set. Call this from a command that `queueing run` or an agent has started. "
            "A runner of your own sends checkpointedAt with a heartbeat."
        )
    touch(path)
