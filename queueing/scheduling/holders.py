"""The holders of a domain's quota, in the order in which they are preempted, read only as far as a search needs."""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Iterable, Iterator
from operator import attrgetter

from queueing.model.states import State
from queueing.model.workload import Variant, Workload
from queueing.scheduling.roster import Roster
from queueing.scheduling.snapshot import Backlog, HolderPage
from queueing.scheduling.tree import Forest, Node

_FIRST_PAGE, _LARGEST_PAGE = 4, 1024
_BEFORE_EVERY_HOLDER = (-(2**31), -(2**63))
_by_order = attrgetter("order")


class Holder:
    __slots__ = ("leaving", "order", "queue", "reservation", "usage", "variant", "workload")

    def __init__(self, workload: Workload, variant: Variant, queue: Node) -> None:
        assert variant.reservation is not None
        self.workload = workload
        self.variant = variant
        self.queue = queue
        self.reservation = variant.reservation
        self.usage = variant.usage
        self.leaving = variant.state is State.EVICTING
        self.order = (workload.priority, -variant.reservation)
        """Lower priority first, then the later grant."""


class _Staying:
    """One queue's holders that are not leaving. Those up to the cursor are all known."""

    __slots__ = ("complete", "cursor", "known", "page")

    def __init__(self) -> None:
        self.known: list[Holder] = []
        self.cursor = _BEFORE_EVERY_HOLDER
        self.page = _FIRST_PAGE
        self.complete = False


class Holders:
    def __init__(self, backlog: Backlog, roster: Roster, forest: Forest) -> None:
        self._backlog = backlog
        self._roster = roster
        self._forest = forest
        self._staying: dict[Node, _Staying] = defaultdict(_Staying)
        self._tracked: dict[int, list[Holder]] = {}
        self.leaving: dict[Node, list[Holder]] = defaultdict(list)

    def track(self, workload: Workload) -> None:
        """Put the workload's holdings where they now belong."""
        for holder in self._tracked.pop(workload.id, ()):
            known = self._list_for(holder)
            del known[bisect_left(known, holder.order, key=_by_order)]
        queue = self._forest.queues[workload.cluster_queue]
        if holders := [Holder(workload, variant, queue) for variant in workload.variants if variant.holds_quota]:
            self._tracked[workload.id] = holders
            for holder in holders:
                insort(self._list_for(holder), holder, key=_by_order)

    def prepare(self, queues: Iterable[Node]) -> None:
        """Read the first page of many queues at once."""
        self._read([queue for queue in queues if self._staying[queue].page == _FIRST_PAGE])

    def staying(self, queue: Node, highest_priority: float) -> Iterator[Holder]:
        staying, index = self._staying[queue], 0
        while True:
            holder = staying.known[index] if index < len(staying.known) else None
            if not staying.complete and (holder is None or holder.order > staying.cursor):
                if staying.cursor[0] > highest_priority:
                    return
                self._read([queue])
            elif holder is None or holder.order[0] > highest_priority:
                return
            else:
                yield holder
                index += 1

    def _list_for(self, holder: Holder) -> list[Holder]:
        return self.leaving[holder.queue] if holder.leaving else self._staying[holder.queue].known

    def _read(self, queues: list[Node]) -> None:
        if not queues:
            return
        states = [self._staying[queue] for queue in queues]
        pages = [HolderPage(queue.name, each.cursor, each.page) for queue, each in zip(queues, states, strict=True)]
        for staying, page in zip(states, self._backlog.holding(pages), strict=True):
            staying.complete = len(page) < staying.page
            staying.page = min(staying.page * 4, _LARGEST_PAGE)
            if page:
                last = page[-1][0].variant(page[-1][1])
                assert last is not None and last.reservation is not None
                staying.cursor = (last.priority, -last.reservation)
            for stored, _ in page:
                if stored.id not in self._tracked:
                    self.track(self._roster.current(stored))
