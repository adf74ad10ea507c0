"""An index of the variants that hold a group's quota, in preemption order. It reads only as many as a search needs."""

from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from datetime import UTC, datetime
from heapq import merge
from operator import attrgetter

from queueing.model.amounts import Pair, split
from queueing.model.states import State
from queueing.model.workload import Variant, VictimOrder, Workload
from queueing.scheduling.quota.tree import Forest, QuotaNode
from queueing.scheduling.snapshot import Backlog, HolderPage, LoadedWorkloads

_FIRST_PAGE, _FIRST_ENDING_PAGE, _LARGEST_SHARED_PAGE, _LARGEST_PAGE = 4, 16, 16, 1024
_BEFORE_EVERY_HOLDER = (-(2**31), -(2**62), 0)
_BEFORE_EVERY_END = (datetime.min.replace(tzinfo=UTC), 0)
_HIGHEST_PRIORITY = 2**31 - 1
_by_order, _by_end = attrgetter("order"), attrgetter("end")


class Holder:
    """A variant that holds quota. It is `leaving` once it has been told to stop."""

    __slots__ = ("end", "leaving", "order", "queue", "reservation", "usage", "variant", "workload")

    def __init__(self, workload: Workload, variant: Variant, queue: QuotaNode) -> None:
        assert variant.reservation is not None
        self.workload = workload
        self.variant = variant
        self.queue = queue
        self.reservation = variant.reservation
        self.usage = variant.usage
        self.leaving = variant.state is State.EVICTING
        self.order = variant.victim_order
        self.end = (variant.ends_by, variant.reservation) if variant.ends_by else None

    @property
    def nodes(self) -> Iterator[str]:
        return (node for each in self.variant.assignment.values() for node in each.nodes)


class HolderGroup:
    """One queue's staying holders that hold the same pairs. A search skips a group that has nothing that it needs."""

    __slots__ = ("has_anti_affinity", "holders", "nodes", "pairs")

    def __init__(self, pairs: frozenset[Pair]) -> None:
        self.pairs = pairs
        self.holders: list[Holder] = []
        self.nodes: set[str] = set()
        """It may include those of former holders, and so may `has_anti_affinity`."""
        self.has_anti_affinity = False

    def add(self, holder: Holder) -> None:
        insort(self.holders, holder, key=_by_order)
        for held in holder.variant.assignment.values():
            if held.nodes:
                self.nodes.update(held.nodes)
                self.has_anti_affinity |= holder.workload.has_anti_affinity


GroupFilter = Callable[[HolderGroup], bool]


class _Cursor:
    """All of a queue's holders up to `after` have been read or, with `flavors`, all that are on one of those."""

    __slots__ = ("after", "count", "flavors", "page")

    def __init__(self, flavors: frozenset[str] | None = None) -> None:
        self.flavors = flavors
        self.after = _BEFORE_EVERY_HOLDER
        self.page = _FIRST_PAGE
        self.count = 0
        """How many it has read."""


class _Staying:
    """One queue's holders that are not leaving, as far as they have been read."""

    __slots__ = ("by_flavors", "cursor", "groups", "known")

    def __init__(self) -> None:
        self.known: list[Holder] = []
        self.groups: dict[frozenset[Pair], HolderGroup] = {}
        self.cursor = _Cursor()
        self.by_flavors: dict[frozenset[str], _Cursor] = {}

    def lacks_first(self, end: VictimOrder) -> bool:
        return (after := self.cursor.after) < end and not (self.known and self.known[0].order <= after)

    def cursor_for(self, needed: Collection[Pair] | None) -> _Cursor:
        """The first pages serve the searches of every flavor. Later ones leave out the flavors that are not needed."""
        if needed is None or not self.groups or self.cursor.page <= _LARGEST_SHARED_PAGE:
            return self.cursor
        flavors = frozenset(split(each)[0] for each in needed)
        cursor = self.by_flavors.get(flavors) or self.by_flavors.setdefault(flavors, _Cursor(flavors))
        cursor.after = max(cursor.after, self.cursor.after)
        return cursor

    def add(self, holder: Holder) -> None:
        insort(self.known, holder, key=_by_order)
        if group := self._group_of(holder):
            group.add(holder)

    def remove(self, holder: Holder) -> None:
        _remove(self.known, holder)
        if group := self._group_of(holder):
            _remove(group.holders, holder)

    def between(self, after: VictimOrder, until: VictimOrder, is_wanted: GroupFilter | None) -> Iterable[Holder]:
        if is_wanted is None or not self.groups:
            return _between(self.known, after, until)
        wanted = [_between(each.holders, after, until) for each in self.groups.values() if is_wanted(each)]
        return wanted[0] if len(wanted) == 1 else merge(*wanted, key=_by_order)

    def _group_of(self, holder: Holder) -> HolderGroup | None:
        """A queue with one flavor has no groups, since a search could seldom skip one."""
        if (rules := holder.queue.queue) is None or len(rules.flavors) <= 1:
            return None
        if (pairs := frozenset(holder.usage)) not in self.groups:
            self.groups[pairs] = HolderGroup(pairs)
        return self.groups[pairs]


def _remove(holders: list[Holder], holder: Holder) -> None:
    del holders[bisect_left(holders, holder.order, key=_by_order)]


def _between(holders: list[Holder], after: VictimOrder, until: VictimOrder) -> Iterator[Holder]:
    """It copies nothing, since a search mostly stops after the first few."""
    first, last = bisect_right(holders, after, key=_by_order), bisect_right(holders, until, key=_by_order)
    return map(holders.__getitem__, range(first, last))


def _end(highest_priority: float) -> VictimOrder:
    """Returns an order that sorts after every holder of that priority."""
    return int(min(highest_priority, _HIGHEST_PRIORITY)), 0, 0


class Holders:
    def __init__(self, backlog: Backlog, workloads: LoadedWorkloads, forest: Forest) -> None:
        self._backlog = backlog
        self._workloads = workloads
        self._forest = forest
        self._staying: dict[QuotaNode, _Staying] = defaultdict(_Staying)
        self._tracked: dict[int, list[Holder]] = {}
        self._unlisted: dict[int, Workload] = {}
        """The tracked workloads whose staying holders are not listed yet. Most passes never ask for them."""
        self.leaving: dict[QuotaNode, list[Holder]] = defaultdict(list)
        self._ending: list[tuple[Workload, str]] = []
        self._ending_cursor: tuple[datetime, int] | None = _BEFORE_EVERY_END
        """The holders up to it have been read. It is None once all have."""
        self._ending_page = _FIRST_ENDING_PAGE
        self.read_ahead: Callable[[], Mapping[QuotaNode, float]] = dict
        """Returns the queues that are likely to be asked about next, with their priority limits.

        They join the next read.
        """

    def track(self, workload: Workload) -> None:
        """Updates the index after the workload has changed."""
        for holder in self._tracked.get(workload.id, ()):
            if holder.leaving:
                _remove(self.leaving[holder.queue], holder)
            else:
                self._staying[holder.queue].remove(holder)
        self._tracked[workload.id] = []
        self._unlisted[workload.id] = workload
        if (running := workload.running) and running.state is State.EVICTING:
            self._list(workload, running)

    def add(self, workload: Workload, variant: Variant) -> None:
        """Updates the index after the workload has gained this reservation, and had no other change."""
        if workload.id not in self._tracked:
            self.track(workload)
        elif workload.id not in self._unlisted:
            self._list(workload, variant)

    def with_any(self, limits: Mapping[QuotaNode, float]) -> list[QuotaNode]:
        """Returns the queues that have a leaving holder, or one within their priority limit. It reads all at once."""
        self._list_staying()
        ends = {queue: _end(priority) for queue, priority in limits.items()}
        while unknown := self._unknown(ends):
            likely, self.read_ahead = self.read_ahead(), dict
            wanted = self._unknown({queue: _end(priority) for queue, priority in likely.items()}) | unknown
            self._read([(queue, self._staying[queue].cursor, end) for queue, end in wanted.items()])
        return [
            queue
            for queue, end in ends.items()
            if self.leaving.get(queue) or ((known := self._staying[queue].known) and known[0].order <= end)
        ]

    def staying(
        self,
        queue: QuotaNode,
        highest_priority: float,
        is_wanted: GroupFilter | None = None,
        needed: Collection[Pair] | None = None,
    ) -> Iterator[Holder]:
        """Yields the queue's holders that are not leaving, in preemption order, up to that priority.

        It may leave out the groups that are not wanted. Give `needed` only if `is_wanted` refuses every group that has
        none of those pairs.
        """
        self._list_staying()
        staying, end, after = self._staying[queue], _end(highest_priority), _BEFORE_EVERY_HOLDER
        while after < end:
            cursor = staying.cursor if staying.cursor.after > after else staying.cursor_for(needed)
            if cursor.after <= after:
                self._read([(queue, cursor, end)])
            until = min(cursor.after, end)
            yield from staying.between(after, until, is_wanted)
            after = until

    def has_read(self, queue: QuotaNode, highest_priority: float) -> bool:
        """Whether `staying` would yield all up to that priority without another read."""
        return self._staying[queue].cursor.after >= _end(highest_priority)

    def read_by_flavor(self, queue: QuotaNode) -> int:
        """Returns how many of the queue's holders were read by searches that left out other flavors."""
        return sum(each.count for each in self._staying[queue].by_flavors.values())

    def ending(self) -> Iterator[Holder]:
        """Yields the group's holders that are sure to end, earliest first. It does not track those that it reads."""
        self._list_staying()
        tracked = [each for holders in self._tracked.values() for each in holders if each.end]
        tracked.sort(key=_by_end, reverse=True)
        index, stored = 0, self._ending
        while index < len(stored) or self._read_ending():
            workload, name = stored[index]
            index += 1
            if workload.id not in self._tracked:
                variant = workload.variant(name)
                assert variant is not None
                holder = Holder(workload, variant, self._forest.queues[workload.cluster_queue])
                while tracked and _by_end(tracked[-1]) < holder.end:
                    yield tracked.pop()
                yield holder
        yield from reversed(tracked)

    def _read_ending(self) -> bool:
        """Reads the next page. Returns False when there are no more."""
        if self._ending_cursor is None:
            return False
        page, self._ending_cursor = self._backlog.ending(self._ending_cursor, self._ending_page), None
        if len(page) == self._ending_page:
            last = page[-1][0].variant(page[-1][1])
            assert last is not None and last.ends_by is not None and last.reservation is not None
            self._ending_cursor = last.ends_by, last.reservation
            self._ending_page = min(self._ending_page * 4, _LARGEST_PAGE)
        self._ending += page
        return bool(page)

    def _track_page(self, page: list[tuple[Workload, str]]) -> None:
        for stored, _ in page:
            if stored.id not in self._tracked:
                self._tracked[stored.id] = []
                workload = self._workloads.current(stored)
                for variant in workload.variants:
                    if variant.holds_quota:
                        self._list(workload, variant)

    def _unknown(self, ends: dict[QuotaNode, VictimOrder]) -> dict[QuotaNode, VictimOrder]:
        return {queue: end for queue, end in ends.items() if self._staying[queue].lacks_first(end)}

    def _list_staying(self) -> None:
        while self._unlisted:
            _, workload = self._unlisted.popitem()
            for variant in workload.variants:
                if variant.holds_quota and variant.state is not State.EVICTING:
                    self._list(workload, variant)

    def _list(self, workload: Workload, variant: Variant) -> None:
        holder = Holder(workload, variant, self._forest.queues[workload.cluster_queue])
        self._tracked[workload.id].append(holder)
        if holder.leaving:
            insort(self.leaving[holder.queue], holder, key=_by_order)
        else:
            self._staying[holder.queue].add(holder)

    def _read(self, wanted: list[tuple[QuotaNode, _Cursor, VictimOrder]]) -> None:
        pages = [HolderPage(queue.name, each.after, each.page, end[0], each.flavors) for queue, each, end in wanted]
        for (_, cursor, end), page in zip(wanted, self._backlog.holding(pages), strict=True):
            cursor.count += len(page)
            if len(page) < cursor.page:
                cursor.after = end
            else:
                last = page[-1][0].variant(page[-1][1])
                assert last is not None
                cursor.after, cursor.page = last.victim_order, min(cursor.page * 4, _LARGEST_PAGE)
            self._track_page(page)
