"""The variants that a pass has read, in queueing order, with a line for each subqueue.

Each shape's variants arrive in pages. A marker in the line stands where the unread ones would begin.
"""

from collections import defaultdict
from heapq import heappop, heappush
from itertools import count

from queueing.model.workload import Variant, Workload
from queueing.scheduling.queues.shapes import PendingVariant, Shape

_AFTER_EVERY_RANK = 1 << 30

_Entry = tuple[int, int, int, int, Shape, PendingVariant | None]
"""A place in line, a tie-breaker, a shape, and its variant. A marker has no variant."""


class Lines:
    def __init__(self, queues: frozenset[str]) -> None:
        self._queues = queues
        """The queues that admit. The shapes of the others stand in no line."""
        self.by_subqueue: dict[str, list[_Entry]] = defaultdict(list)
        self._aside: dict[Shape, list[_Entry]] = defaultdict(list)
        """The entries that are out of the line while their shape is parked."""
        self._taken_out: dict[int, list[_Entry]] = {}
        """By workload, the entries of those that have a claim."""
        self._ticks = count()

    def add(self, member: PendingVariant) -> None:
        self._insert((*member.place, next(self._ticks), member.shape, member))

    def add_marker(self, shape: Shape, last_read: Variant) -> None:
        self._insert((-last_read.priority, last_read.queue_number, _AFTER_EVERY_RANK, next(self._ticks), shape, None))

    def take_out(self, workload: Workload) -> None:
        self._taken_out[workload.id] = []

    def put_back(self, workload: Workload) -> None:
        for entry in self._taken_out.pop(workload.id):
            self._insert(entry)

    def put_back_unparked(self, shape: Shape) -> None:
        for entry in self._aside.pop(shape, ()):
            self._insert(entry)

    def first(self, subqueue: str, to_read: list[Shape]) -> PendingVariant | None:
        """Returns None if the line is empty, or if a marker comes first. Then it adds that shape to `to_read`."""
        line = self.by_subqueue[subqueue]
        while line:
            shape, member = line[0][4:]
            if member is not None and not member.waits:
                heappop(line)
            elif shape.parked:
                self._aside[shape].append(heappop(line))
            elif member is None:
                # The shapes of a race hold the same workloads, so their markers stand together. One read serves all.
                place = line[0][:3]
                while line and line[0][:3] == place and not line[0][4].parked:
                    to_read.append(heappop(line)[4])
                return None
            elif member.workload.id in self._taken_out:
                self._taken_out[member.workload.id].append(heappop(line))
            else:
                return member
        del self.by_subqueue[subqueue]
        return None

    def _insert(self, entry: _Entry) -> None:
        shape = entry[4]
        if shape.parked:
            self._aside[shape].append(entry)
        elif shape.cluster_queue in self._queues:
            heappush(self.by_subqueue[shape.subqueue], entry)
