"""Reads the CPU time and the memory of a pod from /proc, where it has no control group that counts them.

A supervisor adopts its pod's orphans, so its descendants are the whole pod. A process that has ended is counted in the
parent that collected it.
"""

import os
from collections import defaultdict
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

_TICKS, _PAGE_BYTES = os.sysconf("SC_CLK_TCK"), os.sysconf("SC_PAGE_SIZE")


class _Status(NamedTuple):
    parent: int
    own_ticks: int
    children_ticks: int
    resident: int


class Processes:
    """The machine's processes. They are listed once, when a pod first needs them."""

    def cpu_seconds(self, supervisor: int) -> float:
        """It includes the supervisor's earlier pods. Parents are read first, so that no child is counted twice."""
        ticks = status.children_ticks if (status := _status(supervisor)) else 0
        for status in filter(None, map(_status, self._descendants(supervisor))):
            ticks += status.own_ticks + status.children_ticks
        return ticks / _TICKS

    def resident(self, supervisor: int) -> int | None:
        """Pages that several processes share, as forked workers do, count once."""
        pids = self._descendants(supervisor)
        sizes = [_share_of_memory(pid) if len(pids) > 1 else _resident(pid) for pid in pids]
        return sum(sizes) or None

    def _descendants(self, ancestor: int) -> list[int]:
        found = list(self._children[ancestor])
        for pid in found:
            found += (each for each in self._children[pid] if each != ancestor)
        return found

    @cached_property
    def _children(self) -> defaultdict[int, list[int]]:
        children = defaultdict(list)
        for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
            if status := _status(pid):
                children[status.parent].append(pid)
        return children


def _status(pid: int) -> _Status | None:
    with suppress(OSError, IndexError), open(f"/proc/{pid}/stat", "rb") as file:
        # The name before these may hold spaces and brackets.
        fields = file.read().rpartition(b")")[2].split()
        user, system, children_user, children_system = (int(fields[index]) for index in range(11, 15))
        return _Status(int(fields[1]), user + system, children_user + children_system, int(fields[21]) * _PAGE_BYTES)
    return None


def _resident(pid: int) -> int:
    return status.resident if (status := _status(pid)) else 0


def _share_of_memory(pid: int) -> int:
    """The file is closed to us if the process has changed its account."""
    with suppress(OSError), open(f"/proc/{pid}/smaps_rollup", "rb") as file:
        for line in file:
            if line.startswith(b"Pss:"):
                return int(line.split()[1]) * 1024
    return _resident(pid)
