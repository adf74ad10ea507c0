"""The results that only the client has. All others are the types in `queueing.schemas`."""

from typing import NamedTuple

import yaml

from queueing.schemas import Event, Schema, Workload

# PyYAML, unlike json, refuses a subclass of dict that it has not been told of.
yaml.SafeDumper.add_multi_representer(Schema, yaml.SafeDumper.represent_dict)


class Submitted(Workload):
    created = False
    """False if it was there already with the same content, also if a first try, whose answer was lost, made it."""


class Log(NamedTuple):
    """What one pod has printed, or a part of that."""

    data: bytes
    attempt: int
    offset: int
    """The `after` of the next read."""
    is_complete: bool
    """The pod will print no more."""
    uid: str
    """That of the workload."""

    @property
    def text(self) -> str:
        """The data as UTF-8, with U+FFFD for what is not. A part may end in the middle of a character."""
        return self.data.decode(errors="replace")


class WorkloadPage(NamedTuple):
    items: list[Workload]
    next: str | None


class EventPage(NamedTuple):
    items: list[Event]
    cursor: str
