"""The record of a run: what clients sent and received, and what commands noted. The audit reads nothing else."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from bench.chaos.evidence import Note
from bench.chaos.quotas import Tree
from bench.wire import Json


class Request(NamedTuple):
    queue: str
    cpu: int


class Command(NamedTuple):
    """A workload that agents run."""

    pods: int
    gpus: int
    """Of each pod."""
    array: str | None = None
    max_parallel: int = 0


class Report(NamedTuple):
    """A check's Ready report, and whether it won the race."""

    name: str
    reservation: int
    api: int
    won: bool
    was_repeated: bool


class ObservedPin(NamedTuple):
    """The pin of a workload, as one response showed it."""

    name: str
    attempt: int
    pinned_flavor: str | None


@dataclass
class History:
    sent: dict[str, Request] = field(default_factory=dict)
    edits: dict[str, Tree] = field(default_factory=dict)
    """Every quota edit that was sent, by the name of the workload that marks it."""
    acknowledged: dict[str, str | None] = field(default_factory=dict)
    """The workloads that the service accepted, each with its uid if the response gave one."""
    finishes: list[tuple[str, int]] = field(default_factory=list)
    """The name and attempt of each finish that was answered with 200."""
    races: list[list[Report]] = field(default_factory=list)
    observed_pins: list[ObservedPin] = field(default_factory=list)
    renewed_leases: dict[str, int] = field(default_factory=dict)
    """The workloads whose runners never stop sending heartbeats, each with the seconds of its lease."""
    heartbeats: int = 0
    """The number of heartbeats that were answered with 200."""
    frozen_locks: list[tuple[datetime, datetime]] = field(default_factory=list)
    """Each period from just before a process was frozen with locks until the cluster had recovered."""
    live: list[Json] = field(default_factory=list)
    """The feed as it was read across the faults."""
    stored: list[Json] = field(default_factory=list)
    """The feed as it was read afterwards."""
    workloads: list[Json] = field(default_factory=list)
    """The workloads as they were listed afterwards."""
    commands: dict[str, Command] = field(default_factory=dict)
    steady_commands: set[str] = field(default_factory=set)
    """These run throughout, on a lease that outlasts every fault."""
    rollouts: int = 0
    """The number of versions that succeeded."""
    evidence: list[Note] = field(default_factory=list)
    machines_left: list[str] = field(default_factory=list)
    """What the provisioner's cloud still had, once the service listed no machine."""
    nodes_left: list[str] = field(default_factory=list)
