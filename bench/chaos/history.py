"""All that the clients sent and were told during a run. The audit reads nothing else."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from bench.chaos.quotas import Tree
from bench.wire import Json


class Request(NamedTuple):
    queue: str
    cpu: int


class Report(NamedTuple):
    """A Ready, and its answer."""

    name: str
    reservation: int
    api: int
    won: bool
    was_repeated: bool


class Sighting(NamedTuple):
    """A pinned workload, as an answer showed it."""

    name: str
    attempt: int
    pinned_flavor: str | None


@dataclass
class History:
    sent: dict[str, Request] = field(default_factory=dict)
    edits: dict[str, Tree] = field(default_factory=dict)
    """Every one that was sent, by the name of the workload that marks it."""
    acknowledged: dict[str, str | None] = field(default_factory=dict)
    """With the uid, where the answer gives it."""
    finishes: list[tuple[str, int]] = field(default_factory=list)
    """Those answered with 200, each with its attempt."""
    races: list[list[Report]] = field(default_factory=list)
    sightings: list[Sighting] = field(default_factory=list)
    tended: dict[str, int] = field(default_factory=dict)
    """The workloads whose runners never stop sending heartbeats, each with the seconds of its lease."""
    heartbeats: int = 0
    """Those answered with 200."""
    frozen_locks: list[tuple[datetime, datetime]] = field(default_factory=list)
    """From when a process was about to be frozen with locks, until all had recovered."""
    live: list[Json] = field(default_factory=list)
    """The feed as it was read across the faults."""
    stored: list[Json] = field(default_factory=list)
    """The feed as it was read afterwards."""
    workloads: list[Json] = field(default_factory=list)
    """As they were listed afterwards."""
