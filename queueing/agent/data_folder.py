"""The agent's data folder. It holds the agent's id and its pods, and serves one agent at a time."""

import fcntl
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from queueing.model.errors import Conflict, Invalid


def default_for(node: str) -> Path:
    """Each node has its own, since machines often share their home folders."""
    return platformdirs.user_state_path("queueing-agent") / node


@contextmanager
def locked(folder: Path, node: str) -> Iterator[str]:
    """Yields the agent's id. The service lets only the agent with that id speak for the pods in this folder."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    # Whoever can write here could make an agent that runs as root delete any file.
    if (status := folder.stat()).st_uid != os.geteuid() or status.st_mode & 0o022:
        raise Invalid(f"Others can write to {folder}. Give the agent a folder of its own: --data-dir.")
    with open(os.open(folder / "agent", os.O_RDWR | os.O_CREAT, 0o600), "r+") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Conflict(f"Another agent is running on {folder}. Stop it, or give this one another --name.") from None
        if not (words := file.read().split()):
            words = [node, secrets.token_hex(16)]
            print(*words, file=file, flush=True)
            os.fsync(file.fileno())
        if len(words) != 2 or words[0] != node:
            raise Invalid(f"{folder} is the data folder of node {words[0]}. Use that --name, or another --data-dir.")
        yield words[1]
