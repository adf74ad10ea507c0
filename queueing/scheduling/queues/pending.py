"""The pending workloads of a group's queues, in queueing order. It gives each round the head of each queue.

A line is read only as far as needed. Each shape's variants arrive in pages. A marker in the line stands where the
unread ones would begin, and reaching it reads the next page. Shapes are read in batches too, in the order of their
summaries. After the first batch, the prefilter parks those that cannot fit without reading them. If the group has only
one queue, a wake mostly leaves those parked in the first place. Parked shapes come in pages as well, with a marker of
their own, and the store leaves out of a later page what is too large to fit.

A queue that orders its LocalQueues by past use has a subqueue for each. Any other queue is a single subqueue.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from functools import cache
from heapq import heappop, heappush
from itertools import count

from queueing.model.lifecycle.journal import Journal
from queueing.model.lifecycle.status import competing
from queueing.model.workload import Variant, Workload
from queueing.scheduling.queues.parked import ParkedPages
from queueing.scheduling.queues.shapes import Filters, PendingVariant, Prefilter, Shape, place_of, summary_of
from queueing.scheduling.quota.past_use import PastUse
from queueing.scheduling.snapshot import Ceiling, LoadedWorkloads, ShapePage, ShapeSummary, Snapshot, StoredShape

SHAPES_AT_ONCE = 64
_FIRST_SHAPES_ALONE = 2
"""The first batch of a group's only queue.

A head that fails uses up its queue's turn in a round, but that matters only where other queues have turns too.
"""
_SHAPES_WITHOUT_A_PREFILTER = 8
_SHAPES_THAT_PREEMPT_ON_NODES = 8
"""A search for room may go over every holder, so the prefilter gets its turn sooner."""
_FIRST_PAGE_OPEN, _FIRST_PAGE_FREE, _FIRST_PAGE_PARKED, _LARGEST_PAGE = 4, 2, 1, 256
_AFTER_EVERY_RANK = 1 << 30
_NEXT_PAGE = 1 << 64
"""In place of a key, this marks where a queue's next page of parked shapes would begin."""

Entry = tuple[int, int, int, int, Shape, PendingVariant | None]
"""A place in line, a tie-breaker, a shape, and its variant. A marker has no variant."""


class PendingQueues:
    def __init__(
        self,
        snapshot: Snapshot,
        journal: Journal,
        workloads: LoadedWorkloads,
        queues: frozenset[str],
        past_use: PastUse,
    ) -> None:
        self._backlog = snapshot.backlog
        self._catalog = journal.catalog
        self._now = journal.now
        self._workloads = workloads
        self._queues = queues
        """The queues that admit. The shapes of the others stand in no line."""
        self._is_alone = len(snapshot.queues) == 1
        self._reads_ahead = snapshot.reads_ahead
        self._first_page = _FIRST_PAGE_OPEN if snapshot.reads_ahead else _FIRST_PAGE_FREE
        self._past_use = past_use
        self._stored_open = {each.key: each for each in snapshot.open_shapes}
        self._shapes: dict[int, Shape] = {}
        """The shapes that the pass has reached. Of a blocked line's many open shapes, it reaches only a few."""
        self._opened = list(self._stored_open)
        """The keys of unread shapes that have yet to be sorted into `_unread` or `_later`."""
        self._unread: list[Shape] = []
        self._later: dict[str, list[tuple[int, int, int, str]]] = defaultdict(list)
        """By subqueue, the shapes that can wait until the line reaches them.

        Each has its place, key and queue, and the first in line is last in the list.
        """
        self._deep: set[str] = set()
        """The subqueues whose first batch of shapes has been read since the last wake."""
        self._parked: list[Shape] = []
        self._pages = ParkedPages(snapshot.backlog)
        self._has_read_affinity = False
        self._ruled_out: dict[int, StoredShape] = {}
        """The stored parked shapes that every wake so far has left parked."""
        self._aside: dict[Shape, list[Entry]] = defaultdict(list)
        """The entries that are out of the line while their shape is parked."""
        self._out_of_line: dict[int, list[Entry]] = {}
        """By workload, the entries of those that have a claim."""
        self._lines: dict[str, list[Entry]] = defaultdict(list)
        self._members: dict[int, dict[str, PendingVariant]] = {}
        self._ticks = count()
        self.rivals: dict[str, list[PendingVariant]] = {}
        """By queue, the first variants of the subqueues that the latest head went before."""

    def heads(self, filters: Filters) -> dict[str, PendingVariant]:
        """Returns the first variant of every queue that has one."""
        while self._lines or self._later or self._unread or self._opened:
            if self._opened:
                self._sort_opened(filters)
            if self._unread:
                self._read(self._unread)
                self._unread = []
            heads: dict[str, PendingVariant] = {}
            self.rivals, has_advanced = {}, False
            for subqueue in list(self._lines | self._later):
                head = self._first(subqueue)
                if self._advance(subqueue, head, filters):
                    has_advanced = True
                elif head:
                    if rival := heads.get(queue := head.shape.cluster_queue):
                        head, rival = sorted((rival, head), key=self._rank)
                        self.rivals.setdefault(queue, []).append(rival)
                    heads[queue] = head
            if not (self._unread or self._opened or has_advanced):
                return heads
        return {}

    def _rank(self, member: PendingVariant) -> tuple[float, tuple[int, int, int]]:
        """Returns a key that orders the first variants of a queue's subqueues."""
        return self._past_use.of(member.workload), member.place

    def find(self, workload_id: int, variant: str) -> PendingVariant | None:
        return self._members.get(workload_id, {}).get(variant)

    def siblings(self, member: PendingVariant) -> list[PendingVariant]:
        """Returns the workload's other pending variants, parked or not, best first."""
        self.track(member.workload)
        others = [each for each in self._members[member.workload.id].values() if each is not member]
        return sorted(others, key=lambda each: each.variant.rank)

    def track(self, workload: Workload) -> None:
        """Updates the lines after the workload has changed."""
        known = self._members.setdefault(workload.id, {})
        for member in list(known.values()) if known else ():
            if member.variant.shape != member.shape.key or place_of(member.variant) != member.place:
                self.remove(member)
        for variant in workload.variants:
            if variant.shape is None or variant.name in known:
                continue
            shape = self._shapes.get(variant.shape) or self._add_shape(variant.shape, workload.cluster_queue)
            shape.subqueue = self.subqueue(workload)
            if self._is_served(workload) and not self._has_lapsed(workload, variant):
                member = known[variant.name] = PendingVariant(workload, variant, shape)
                shape.members += 1
                self._insert((*member.place, next(self._ticks), shape, member))
            else:
                shape.held_back = True

    def remove(self, member: PendingVariant) -> None:
        member.waits = False
        member.shape.members -= 1
        del self._members[member.workload.id][member.variant.name]

    def take_out_of_line(self, workload: Workload) -> None:
        self._out_of_line[workload.id] = []

    def return_to_line(self, workload: Workload) -> None:
        for entry in self._out_of_line.pop(workload.id):
            self._insert(entry)

    def park(self, shape: Shape) -> None:
        """Takes a shape that does not fit out of the line until the next wake."""
        shape.parked = True
        self._parked.append(shape)

    def open(self, queue: str, keys: Iterable[int]) -> None:
        """Unparks shapes that have gained a variant."""
        for key in keys:
            shape = self._shapes.get(key) or self._add_shape(key, queue)
            shape.summary = None
            if shape.is_unread and not shape.parked:
                self._opened.append(key)
            self.unpark(shape)

    def recount(self, queue: str, keys: Iterable[int]) -> None:
        """Asks to read shapes that have lost a variant, parked or not. Only reading a shape finds it empty."""
        self._unread += (self._shapes.get(key) or self._add_shape(key, queue) for key in keys)

    def wake(self, filters: Filters, queues: Collection[str]) -> None:
        """Unparks the shapes of those queues, except those that the prefilter of a group's only queue rules out."""
        if not queues:
            return
        found, self._ruled_out = list(self._ruled_out.values()), {}
        found += self._pages.start(queues)
        rules_out = filters.prefilter(found[0].cluster_queue, None) if found and self._is_alone else None
        self._add_parked(found, rules_out, are_woken=True)
        self._unpark_where(lambda shape: shape.cluster_queue in queues)
        for queue in [each for each in self._pages.cursors if each in queues]:
            if queue in self._past_use.queues or queue not in self._queues:
                self._wake_the_rest(queue, filters)  # It has no single line in which a marker could stand.
            else:
                self._mark_next_page(queue)

    def _mark_next_page(self, queue: str) -> None:
        later = self._later[queue]
        later[:] = (each for each in later if each[2] != _NEXT_PAGE)
        later.append((*self._pages.cursors[queue].after[:2], _NEXT_PAGE, queue))
        later.sort(reverse=True)

    def _wake_the_rest(self, queue: str, filters: Filters) -> None:
        rules_out = filters.prefilter(queue, None) if self._is_alone else None
        self._wake_page(self._pages.rest(queue, rules_out and filters.ceiling(queue, None)), rules_out)

    def _wake_page(self, page: list[StoredShape], rules_out: Prefilter | None) -> None:
        for stored in page:
            if (shape := self._shapes.get(stored.key)) is not None:
                shape.stored = stored
                if not (shape.parked and shape.is_unread):
                    continue
            if not (rules_out and stored.summary and rules_out(stored.summary)):
                self.unpark(shape or self._add_shape(stored.key, stored.cluster_queue, stored))
            elif shape:
                shape.summary = stored.summary

    def wake_with_affinity(self, *, arrived: bool, left: bool) -> None:
        """Unparks the shapes that may have waited for other pods to arrive, or to leave."""
        if not self._has_read_affinity:
            self._has_read_affinity = True
            self._add_parked(self._backlog.parked_with_affinity(), None, are_woken=False)
        self._unpark_where(
            lambda shape: (
                shape.summary is None
                or (arrived and shape.summary.has_affinity)
                or (left and shape.summary.has_anti_affinity)
            )
        )

    def _unpark_where(self, is_wanted: Callable[[Shape], bool]) -> None:
        self._deep = set()
        parked, self._parked = self._parked, []
        for shape in parked:
            if is_wanted(shape) and shape.key not in self._ruled_out:
                self.unpark(shape)
            else:
                self._parked.append(shape)

    def _add_parked(self, found: list[StoredShape], rules_out: Prefilter | None, *, are_woken: bool) -> None:
        for stored in found:
            if (shape := self._shapes.get(stored.key)) is not None:
                shape.stored = stored
                if not (shape.parked and shape.is_unread):
                    continue
            if rules_out and stored.summary and rules_out(stored.summary):
                self._ruled_out[stored.key] = stored
                if shape:  # It was met through another variant of a race. Storing it would lose its summary.
                    shape.summary = stored.summary
            elif shape is None and are_woken:
                self._shapes[stored.key] = Shape(stored.key, stored.cluster_queue, stored, _FIRST_PAGE_PARKED)
                self._opened.append(stored.key)
            elif shape is None:
                self._add_shape(stored.key, stored.cluster_queue, stored)

    def changes(self, filters: Filters) -> tuple[list[StoredShape], list[int]]:
        """Returns the shapes to store, and the keys of those that are empty."""
        for queue in list(self._pages.cursors):
            self._wake_the_rest(queue, filters)  # The line has not reached them, so a later pass must.
        free = cache(lambda queue: filters.ceiling(queue, None))
        firsts: dict[Shape, PendingVariant] = {}
        for known in self._members.values():
            for member in known.values():
                if member.shape not in firsts or member.place < firsts[member.shape].place:
                    firsts[member.shape] = member
        changed, emptied = [], []
        for shape in self._shapes.values():
            if shape.complete and not shape.members and not shape.held_back:
                emptied.append(shape.key)
                continue
            summary, stored = shape.summary, shape.stored
            if shape.is_unread:
                if shape.parked and (stored is None or (stored.parked and summary is stored.summary)):
                    continue  # It was parked before, and nothing has been learnt of it.
            elif shape.held_back:
                summary = None
            elif first := firsts.get(shape):
                number = first.variant.queue_number
                number = number if shape.complete else min(number, shape.cursor + 1)
                local = first.workload.local_queue if shape.cluster_queue in self._past_use.queues else None
                summary = summary_of(first.workload, first.variant, number, local, free(shape.cluster_queue))
            if (now := StoredShape(shape.key, shape.cluster_queue, shape.parked, summary)) != stored:
                changed.append(now)
        return changed, emptied

    def subqueue(self, workload: Workload) -> str:
        return workload.local_queue if workload.cluster_queue in self._past_use.queues else workload.cluster_queue

    def _is_served(self, workload: Workload) -> bool:
        local = self._catalog.local_queue(workload.namespace, workload.queue)
        return (
            local is not None
            and local.stop_policy == "None"
            and self._catalog.serves(self._catalog.queue(workload.cluster_queue), workload.namespace)
        )

    def _has_lapsed(self, workload: Workload, variant: Variant) -> bool:
        """Whether its time as a migration target is over, though its timer has not yet taken it out of line."""
        if workload.due_at is None or workload.due_at > self._now:
            return False
        return variant.name not in competing(workload, self._catalog.queue(workload.cluster_queue), self._now)

    def _add_shape(self, key: int, queue: str, stored: StoredShape | None = None) -> Shape:
        """A shape that is not stored as open starts parked, until a wake-up says that it has a new member."""
        page = _FIRST_PAGE_PARKED if stored else self._first_page
        shape = self._shapes[key] = Shape(key, queue, stored or self._stored_open.get(key), page)
        if key not in self._stored_open:
            self.park(shape)
        return shape

    def unpark(self, shape: Shape) -> None:
        if not shape.parked:
            return
        shape.parked = False
        if shape.is_unread:
            self._opened.append(shape.key)
        for entry in self._aside.pop(shape, ()):
            self._insert(entry)

    def _insert(self, entry: Entry) -> None:
        shape = entry[4]
        if shape.parked:
            self._aside[shape].append(entry)
        elif shape.cluster_queue in self._queues:
            heappush(self._lines[shape.subqueue], entry)

    def _sort_opened(self, filters: Filters) -> None:
        opened, self._opened, added = self._opened, [], set()
        for key in opened:
            shape = self._shapes.get(key) or self._stored_open[key]
            if (queue := shape.cluster_queue) not in self._queues:
                continue
            if (summary := shape.summary) is None or (queue in self._past_use.queues) != bool(summary.local_queue):
                self._unread.append(self._shapes.get(key) or self._add_shape(key, queue))
            else:
                self._later[subqueue := summary.local_queue or queue].append(
                    (-summary.priority, summary.first, key, queue)
                )
                added.add(subqueue)
        for subqueue in added:
            self._later[subqueue].sort(reverse=True)
            if subqueue not in self._deep:
                self._advance(subqueue, None, filters)

    def _advance(self, subqueue: str, head: PendingVariant | None, filters: Filters) -> bool:
        """Asks for the next batch of shapes, if one of them may stand before the head. Returns True if it did."""
        later = self._later.get(subqueue)
        if not later or (head is not None and head.place[:2] < later[-1][:2]):
            return False
        rules_out, size, first = None, SHAPES_AT_ONCE, ShapeSummary(-later[-1][0], later[-1][1], {})
        if subqueue in self._deep:
            rules_out = filters.prefilter(later[-1][3], first)
            size = size if rules_out else min(size, _SHAPES_WITHOUT_A_PREFILTER)
        elif self._is_alone:
            size = min(size, _FIRST_SHAPES_ALONE)
        rules = self._catalog.queue(later[-1][3])
        if rules.preemption.is_on and (rules.placing or rules.has_agents):
            size = min(size, _SHAPES_THAT_PREEMPT_ON_NODES)
        if self._is_alone and not self._reads_ahead:
            size = 1
        self._deep.add(subqueue)
        batch: list[Shape] = []
        while later and len(batch) < size:
            if later[-1][2] == _NEXT_PAGE:
                if not batch:  # Otherwise the batch goes first, since what it takes lowers the ceiling.
                    self._read_next_page(subqueue, rules_out, rules_out and filters.ceiling(subqueue, first))
                    return True
                break
            _, _, key, queue = later.pop()
            shape = self._shapes.get(key) or self._add_shape(key, queue)
            if shape.summary is None or shape.parked or not shape.is_unread:
                continue
            if rules_out and not shape.members and rules_out(shape.summary):
                self.park(shape)
            else:
                batch.append(shape)
        if not later:
            del self._later[subqueue]
        self._unread += batch
        return bool(batch)

    def _read_next_page(self, queue: str, rules_out: Prefilter | None, ceiling: Ceiling | None) -> None:
        self._later[queue].pop()
        self._wake_page(self._pages.next(queue, ceiling), rules_out)
        if queue in self._pages.cursors:
            self._mark_next_page(queue)
        elif not self._later[queue]:
            del self._later[queue]

    def _first(self, subqueue: str) -> PendingVariant | None:
        line = self._lines[subqueue]
        while line:
            shape, member = line[0][4:]
            if shape.parked:
                self._aside[shape].append(heappop(line))
            elif member is None:
                # The shapes of a race hold the same workloads, so their markers stand together. One read serves all.
                place = line[0][:3]
                while line and line[0][:3] == place and not line[0][4].parked:
                    self._unread.append(heappop(line)[4])
                return None
            elif not member.waits:
                heappop(line)
            elif member.workload.id in self._out_of_line:
                self._out_of_line[member.workload.id].append(heappop(line))
            else:
                return member
        del self._lines[subqueue]
        return None

    def _read(self, shapes: list[Shape]) -> None:
        shapes = list(dict.fromkeys(shapes))
        pages = self._backlog.waiting([ShapePage(shape.key, shape.cursor, shape.page) for shape in shapes])
        for shape, page in zip(shapes, pages, strict=True):
            if page and not self._is_served(page[0][0]):
                continue  # Its LocalQueue is stopped or its namespace not selected, which holds for the whole shape.
            shape.complete = len(page) < shape.page
            shape.page = min(max(shape.page * 2, self._first_page), _LARGEST_PAGE)
            if page:
                last = page[-1][0].variant(page[-1][1])
                assert last is not None
                shape.cursor, shape.subqueue = last.queue_number, self.subqueue(page[-1][0])
                if not shape.complete:
                    self._insert((-last.priority, shape.cursor, _AFTER_EVERY_RANK, next(self._ticks), shape, None))
            for stored, _ in page:
                if stored.id not in self._members:
                    self.track(self._workloads.current(stored))
