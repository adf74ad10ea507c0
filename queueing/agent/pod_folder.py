"""A pod's folder, through which the agent and the supervisor talk, and from which a new agent takes the pod up.

| File | Written by | Holds |
|---|---|---|
| `pod.json` | The agent, first | Which pod it is, and its devices |
| `control` | The agent | A FIFO for deadlines. The supervisor has it open for reading until the pod is gone |
| `result` | The supervisor | Blanks, then `started` and a `Start` before the command is, then how it ended |
| `output.N` | The supervisor | What the command printed, from byte N on |

The agent opens the FIFO's reading end itself and passes it on, so there is no moment at which a supervisor could still
start the command while the folder looks abandoned.

A folder serves one pod after another, and is not synced, so after a power cut it may hold an earlier pod's files. The
description and the result therefore name their pod. This module imports only the standard library.
"""

import errno
import json
import os
from contextlib import suppress
from typing import Any, NamedTuple

_FILE_BYTES = 4096
"""A file has this size from the start, so that a result can be written to a disk that has since filled up."""
_STARTED = b"started"
_FILES = {"pod.json", "control", "result"}
_SEGMENT_BYTES, _SEGMENTS = 4 * 2**20, 3
_OUTPUT = "output."


class Start(NamedTuple):
    """What the sampler needs to tell a pod's processes, and their CPU time, from all others."""

    at: float
    supervisor: int
    earlier_cpu_seconds: float
    """That of the supervisor's earlier pods."""


class PodFolder:
    def __init__(self, path: str) -> None:
        self.path, self._pod = path, path.rpartition("/")[2]

    def create(self, description: dict[str, Any]) -> None:
        os.mkdir(self.path, 0o700)
        _write(f"{self.path}/result", b"", os.O_CREAT)
        _write(f"{self.path}/pod.json", self._encoded(description), os.O_CREAT)
        os.mkfifo(f"{self.path}/control", 0o600)

    def create_from(self, cleared: "PodFolder", description: dict[str, Any]) -> None:
        _write(f"{cleared.path}/pod.json", self._encoded(description))
        cleared.move_to(self)

    def move_to(self, other: "PodFolder") -> None:
        os.rename(self.path, other.path)

    def clear(self) -> None:
        """Drops the output and the result. Raises OSError if the folder is not fit for another pod."""
        if not (names := set(os.listdir(self.path))) >= _FILES:
            raise FileNotFoundError(f"{self.path} lacks a file")
        for name in names - _FILES:
            os.unlink(f"{self.path}/{name}")
        _write(f"{self.path}/result", b"")

    def remove(self) -> None:
        """The description goes first, so that what a crash leaves behind is never taken for a pod."""
        with suppress(FileNotFoundError):
            for name in sorted(os.listdir(self.path), key=lambda name: name != "pod.json"):
                os.unlink(f"{self.path}/{name}")
            os.rmdir(self.path)

    def description(self) -> dict[str, Any] | None:
        with suppress(FileNotFoundError), open(f"{self.path}/pod.json", "rb") as file:
            return self._decoded(file.read())
        return None

    def _encoded(self, fields: dict[str, Any]) -> bytes:
        return json.dumps(fields | {"pod": self._pod}).encode() + b"\n"

    def _decoded(self, content: bytes) -> dict[str, Any] | None:
        """What follows the first line is left from a longer one."""
        try:
            fields = dict(json.loads(content.partition(b"\n")[0].decode()))
        except ValueError:
            return None
        return fields if fields.pop("pod", self._pod) == self._pod else None

    def open_for_supervisor(self) -> int:
        """It is open for writing too, so that the supervisor never reads an end of file."""
        return os.open(f"{self.path}/control", os.O_RDWR | os.O_NONBLOCK)

    def open_for_agent(self) -> int | None:
        """Returns None if no supervisor has the pod. Otherwise the file polls as broken once the pod is gone."""
        try:
            return os.open(f"{self.path}/control", os.O_WRONLY | os.O_NONBLOCK)
        except OSError as error:
            if error.errno in (errno.ENXIO, errno.ENOENT):
                return None
            raise

    def has_supervisor(self) -> bool:
        if (control := self.open_for_agent()) is not None:
            os.close(control)
        return control is not None

    def mark_started(self, start: Start) -> None:
        _write(f"{self.path}/result", b"%s %f %d %f" % (_STARTED, *start))

    def start(self) -> Start | None:
        """Returns None before the start, and once there is a result."""
        with suppress(OSError, ValueError), open(f"{self.path}/result", "rb") as file:
            word, at, supervisor, cpu_seconds = file.read().split()
            return Start(float(at), int(supervisor), float(cpu_seconds)) if word == _STARTED else None
        return None

    def write_result(self, result: dict[str, Any]) -> None:
        _write(f"{self.path}/result", self._encoded(result))

    def outcome(self) -> tuple[bool, dict[str, Any] | None]:
        """Returns whether the command may have started, and its result if there is one."""
        try:
            with open(f"{self.path}/result", "rb", buffering=0) as file:
                content = file.read()
        except FileNotFoundError:  # Someone has deleted it, so it proves nothing.
            return True, None
        return bool(content.strip()), self._decoded(content)

    def segments(self) -> list[int]:
        """Returns the offsets at which the files of output start, in order."""
        return sorted(int(name.removeprefix(_OUTPUT)) for name in os.listdir(self.path) if name.startswith(_OUTPUT))

    def segment(self, start: int) -> str:
        return f"{self.path}/{_OUTPUT}{start}"

    def read_output(self, offset: int, most: int, kept: int) -> tuple[int, bytes]:
        """Returns the next bytes from the offset on, and where they start. It skips all but the last `kept`."""
        with suppress(FileNotFoundError):  # The supervisor has just dropped a file. The next read goes on.
            spans = [(start, start + os.stat(self.segment(start)).st_size) for start in self.segments()]
            offset = max(offset, spans[-1][1] - kept) if spans else offset
            for start, end in spans:
                if end > max(offset, start):
                    with open(self.segment(start), "rb") as file:
                        file.seek(max(0, offset - start))
                        return max(offset, start), file.read(most)
        return offset, b""


def _write(path: str, content: bytes, flags: int = 0) -> None:
    """It pads instead of truncating, which would give up the file's room on the disk."""
    file, rest = os.open(path, os.O_WRONLY | flags, 0o600), content.ljust(_FILE_BYTES)
    try:
        while rest:
            rest = rest[os.write(file, rest) :]
    finally:
        os.close(file)


class OutputWriter:
    """Keeps the newest output in a few files. What the disk refuses is dropped, so that the command goes on."""

    def __init__(self, folder: PodFolder) -> None:
        self.size = 0
        self._folder = folder
        self._file: int | None = None
        self._start = 0

    def write(self, data: bytes) -> None:
        is_whole = False
        with suppress(OSError):
            if self._file is None:
                self._file = self._open_next()
            is_whole = os.write(self._file, data) == len(data)
        self.size += len(data)
        if not is_whole or self.size - self._start >= _SEGMENT_BYTES:
            self.close()

    def close(self) -> None:
        if self._file is not None:
            os.close(self._file)
            self._file = None

    def _open_next(self) -> int:
        for start in self._folder.segments()[: 1 - _SEGMENTS] if self.size else ():
            os.unlink(self._folder.segment(start))
        self._start = self.size
        return os.open(self._folder.segment(self.size), os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
