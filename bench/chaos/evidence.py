"""The file in which commands, the provisioner's scripts and the webhook note what they do, as they do it.

Each appends whole lines of the form `TIME ACTION SUBJECT DETAIL...`, so their order is the order of what happened.

| Action | Subject | Details |
|---|---|---|
| `start` | A pod | Its workload, attempt, rank, node, GPUs and SystemWorkload; `-` for none |
| `alive`, `succeeded` | A pod | |
| `create` | A machine | Its reservation and pod |
| `created`, `destroy`, `destroyed` | A machine | |
| `provision` | A reservation | What the webhook answered |
| `release` | A reservation | |
"""

import os
import pwd
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from queueing.agent.accounts import DEFAULT_ACCOUNT

VARIABLE = "CHAOS_EVIDENCE"


class Note(NamedTuple):
    time: float
    action: str
    subject: str
    details: tuple[str, ...] = ()

    @classmethod
    def parse(cls, line: str) -> "Note":
        at, action, subject, *details = line.split()
        return cls(float(at), action, subject, tuple(details))


@dataclass
class PodRun:
    """One run of a command. It ran at least from the note at `first` to the one at `last`."""

    id: str
    workload: str
    attempt: int
    rank: int
    node: str
    gpus: list[str]
    rollout: str | None
    first: int
    last: int
    has_succeeded: bool = False

    def __str__(self) -> str:
        return f"pod {self.rank} of {self.workload}, attempt {self.attempt}, on {self.node}"


def pod_runs(notes: Iterable[Note]) -> list[PodRun]:
    """Returns them in the order of their starts."""
    runs: list[PodRun] = []
    latest: dict[str, PodRun] = {}
    for index, note in enumerate(notes):
        if note.action == "start":
            workload, attempt, rank, node, gpus, rollout = note.details
            devices, owner = [] if gpus == "-" else gpus.split(","), None if rollout == "-" else rollout
            runs.append(PodRun(note.subject, workload, int(attempt), int(rank), node, devices, owner, index, index))
            latest[note.subject] = runs[-1]
        elif note.action in ("alive", "succeeded"):
            latest[note.subject].last = index
            latest[note.subject].has_succeeded |= note.action == "succeeded"
    return runs


class Evidence:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._notes: list[Note] = []
        self._offset = 0
        self._lock = threading.Lock()

    def add(self, action: str, *words: object) -> None:
        with self.path.open("a") as file:
            file.write(" ".join(map(str, (time.time(), action, *words))) + "\n")

    def notes(self) -> list[Note]:
        with self._lock, self.path.open("rb") as file:
            file.seek(self._offset)
            lines = [line for line in file if line.endswith(b"\n")]
            self._offset += sum(map(len, lines))
            self._notes += [Note.parse(line.decode()) for line in lines]
            return list(self._notes)

    def close_load(self) -> None:
        """Ends the commands that run for as long as the load does."""
        Path(f"{self.path}.closed").touch()


@contextmanager
def temporary_evidence() -> Iterator[Evidence]:
    """It has a folder of its own, since under root the commands' account cannot enter the run's."""
    with tempfile.TemporaryDirectory(prefix="queueing-chaos-evidence-") as folder:
        (path := Path(folder, "evidence")).touch()
        if os.geteuid() == 0:
            os.chmod(folder, 0o711)
            os.chown(path, pwd.getpwnam(DEFAULT_ACCOUNT).pw_uid, -1)
        yield Evidence(path)
