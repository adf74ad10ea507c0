"""One pod as its agent knows it, and what is still to be reported about it."""

import asyncio
import base64
import os
import socket
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct

from queueing.agent.cgroups import Parents
from queueing.agent.pod_folder import PodFolder
from queueing.agent.spare_folders import SpareFolders
from queueing.agent.supervisors import Supervisor
from queueing.execution.checkpoint_file import CheckpointFile, new_path
from queueing.execution.process_tree import now
from queueing.model.pods import MAX_LOG_BYTES
from queueing.schemas import AssignedPod, Json, PodProgram

_BYTES_A_SECOND = 64 * 1024
"""Once a running pod has sent as much output as the service keeps, it sends no faster than this."""


class Description(Struct):
    """What a later agent needs to take the pod up. It is stored in the pod's folder."""

    namespace: str
    name: str
    uid: str
    attempt: int
    rank: int
    gpus: list[str] = []
    ready_after_seconds: float = 0
    hostfile: str | None = None
    checkpoint_file: str | None = None
    cgroups: Parents | None = None
    boot_id: str = ""

    @property
    def json(self) -> dict[str, Any]:
        return dict(msgspec.to_builtins(self))


class Pod:
    def __init__(self, id: str, description: Description, folder: PodFolder, spares: SpareFolders) -> None:
        self.id, self.description, self.folder, self._spares = id, description, folder, spares
        self.assigned: AssignedPod | None = None
        """The service's latest word on it. It is None until there is one, and once it is disowned."""
        self.is_disowned = False
        """The service no longer lists it."""
        self.asked_at = 0.0
        """When the request for that was sent."""
        self.program: PodProgram | None = None
        self.is_prepared = False
        """It has its devices, which it keeps until it has ended."""
        self.listener: socket.socket | None = None
        """Until rank 0 starts, this keeps its port free."""
        self.rendezvous: Json | None = None
        self.launched_at: float | None = None
        self.supervisor: Supervisor | None = None
        self.control: int | None = None
        self.start_timer: asyncio.TimerHandle | None = None
        self.end: Json | None = None
        self.is_delivered = False
        """The service has its end."""
        self._reported: set[str] = set()
        self._checkpoints = CheckpointFile(description.checkpoint_file or new_path())
        description.checkpoint_file = self.checkpoint_file = self._checkpoints.path
        self._unreported_checkpoint: float | None = None
        self._offset = 0
        self._allowance, self._allowance_at = float(MAX_LOG_BYTES), now()

    def __str__(self) -> str:
        each = self.description
        return f"pod {each.rank} of {each.namespace}/{each.name} (attempt {each.attempt})"

    @property
    def is_waiting(self) -> bool:
        return self.launched_at is None and self.end is None

    def deadlines(self) -> tuple[float, float, float]:
        """Returns when it gets SIGTERM, when it must be gone, and its grace period."""
        if (assigned := self.assigned) is None:
            return 0, 0, 0
        terminate_at = 0 if assigned.action == "Stop" else self.asked_at + assigned.terminate_after
        return terminate_at, self.asked_at + assigned.kill_after, assigned.grace_period_seconds

    def send_deadlines(self) -> None:
        if self.control is not None:
            with suppress(BrokenPipeError, BlockingIOError):  # Its supervisor has just finished, or is frozen.
                os.write(self.control, b"%f %f %f\n" % self.deadlines())

    def free_port(self) -> None:
        if self.listener is not None:
            self.listener.close()
            self.listener = None

    def create_files(self, hosts: str) -> None:
        assert self.description.hostfile is not None
        self._spares.create(self.folder, self.description.json)
        with open(self.description.hostfile, "xb") as file:
            os.fchmod(file.fileno(), 0o644)
            file.write(hosts.encode())

    def remove_files(self) -> None:
        if self.description.hostfile:
            with suppress(OSError):  # A command of the agent's own account can put a folder there.
                os.unlink(self.description.hostfile)
        self._checkpoints.remove()
        self._spares.remove(self.folder)

    def news(self, most_bytes: int) -> Json | None:
        """Returns the next report, if there is anything to say. The end comes only after the last of the output."""
        if self.is_delivered:
            return None
        news: Json = {}
        offset, data = self._output(most_bytes)
        if data:
            news["output"] = {"offset": offset, "data": base64.b64encode(data).decode()}
        if self.launched_at is not None and (age := self._checkpoints.new_checkpoint_age()) is not None:
            self._unreported_checkpoint = now() - age
        if self._unreported_checkpoint is not None:
            news["checkpointedSecondsAgo"] = now() - self._unreported_checkpoint
        if self.end is not None and not self._output_after(offset + len(data)):
            end = news["end"] = dict(self.end)
            end["secondsAgo"] = max(0, now() - end.pop("endedAt"))
        elif self.is_waiting and self.is_prepared and self.assigned and self.assigned.action == "Prepare":
            news |= {} if "prepared" in self._reported else {"prepared": True, "rendezvous": self.rendezvous}
        elif self.end is None and self.launched_at is not None and "started" not in self._reported:
            news |= {"started": True} if now() - self.launched_at >= self.description.ready_after_seconds else {}
        each = self.description
        identity = {"namespace": each.namespace, "name": each.name, "uid": each.uid}
        return identity | {"attempt": each.attempt, "rank": each.rank} | news if news else None

    def note_taken(self, report: Json) -> None:
        self._reported |= report.keys() & {"prepared", "started"}
        if "checkpointedSecondsAgo" in report:
            self._unreported_checkpoint = None
        if output := report.get("output"):
            size = len(base64.b64decode(output["data"]))
            self._offset, self._allowance = output["offset"] + size, self._allowance - size
        if "end" in report:
            self.is_delivered = True
            self.remove_files()

    def _output(self, most_bytes: int) -> tuple[int, bytes]:
        if self.launched_at is None or (self.end is not None and self.end.get("outputBytes") == self._offset):
            return self._offset, b""
        if self.end is None:
            earned = (now() - self._allowance_at) * _BYTES_A_SECOND
            self._allowance, self._allowance_at = min(self._allowance + earned, MAX_LOG_BYTES), now()
            # A trickle would cost a request for every few bytes.
            most_bytes = min(most_bytes, int(self._allowance)) if self._allowance >= _BYTES_A_SECOND else 0
        return self.folder.read_output(self._offset, most_bytes, MAX_LOG_BYTES) if most_bytes else (self._offset, b"")

    def _output_after(self, offset: int) -> bool:
        assert self.end is not None
        if self.launched_at is None or self.end.get("outputBytes") == offset:
            return False
        return bool(self.folder.read_output(offset, 1, MAX_LOG_BYTES)[1])
