"""The pending workloads of a group's queues, in queueing order. It gives each round the head of each queue.

A line is read only as far as needed. Each shape's variants arrive in pages, and reaching a shape's marker reads its
next. Shapes are read in batches too, in the order of their summaries. After the first batch, the prefilter parks those
that cannot fit without reading them. Parked shapes come in pages as well, with a marker of their own.

A queue that orders its LocalQueues by past use has a subqueue for each. Any other queue is a single subqueue.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Container, Iterable

from queueing.model.amounts import split
from queueing.model.lifecycle.journal import Journal
from queueing.model.lifecycle.status import competing
from queueing.model.wakeup import Wakeup
from queueing.model.workload import Workload
from queueing.scheduling.queues.known_shapes import KnownShapes
from queueing.scheduling.queues.lines import Lines
from queueing.scheduling.queues.shapes import Filters, PendingVariant, Prefilter, Shape, place_of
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
_LARGEST_PAGE = 256
_NEXT_PAGE = 1 << 64
"""In place of a key, this marks where a queue's next page of parked shapes would begin."""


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
        self._released = _released(snapshot.wakeups) if self._is_alone and self._reads_ahead else {}
        """By resource, until it has given the size of the first page that is read."""
        self._past_use = past_use
        self.lines = Lines(queues)
        self.shapes = KnownShapes(snapshot, self.lines)
        self._unread: list[Shape] = []
        """The shapes to read before the next heads are taken."""
        self._later: dict[str, list[tuple[int, int, int, str]]] = defaultdict(list)
        """By subqueue, the shapes that can wait until the line reaches them.

        Each has its place, key and queue, and the first in line is last in the list.
        """
        self._deep: set[str] = set()
        """The subqueues whose first batch of shapes has been read since the last wake."""
        self._members: dict[int, dict[str, PendingVariant]] = {}
        self.rivals: dict[str, list[PendingVariant]] = {}
        """By queue, the first variants of the subqueues that the latest head went before."""

    def heads(self, filters: Filters) -> dict[str, PendingVariant]:
        """Returns the first variant of every queue that has one."""
        lines, shapes = self.lines, self.shapes
        while lines.by_subqueue or self._later or self._unread or shapes.opened:
            if shapes.opened:
                self._sort_opened(filters)
            if self._unread:
                self._read(self._unread)
                self._unread = []
            heads: dict[str, PendingVariant] = {}
            self.rivals, has_advanced = {}, False
            for subqueue in list(lines.by_subqueue | self._later):
                head = lines.first(subqueue, self._unread)
                if self._advance(subqueue, head, filters):
                    has_advanced = True
                elif head:
                    if rival := heads.get(queue := head.shape.cluster_queue):
                        head, rival = sorted((rival, head), key=self._rank)
                        self.rivals.setdefault(queue, []).append(rival)
                    heads[queue] = head
            if not (self._unread or shapes.opened or has_advanced):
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
        subqueue = None
        kept_out: Container[str] = ()
        for variant in workload.variants:
            if variant.shape is None or variant.name in known:
                continue
            if subqueue is None:  # Once for all the variants of a race.
                subqueue, kept_out = self.subqueue(workload), self._kept_out(workload)
            shape = self.shapes.reach(variant.shape, workload.cluster_queue)
            shape.subqueue = subqueue
            if variant.name not in kept_out:
                member = known[variant.name] = PendingVariant(workload, variant, shape)
                shape.members += 1
                self.lines.add(member)
            else:
                shape.held_back = True

    def remove(self, member: PendingVariant) -> None:
        member.waits = False
        member.shape.members -= 1
        del self._members[member.workload.id][member.variant.name]

    def recount(self, wakeups: Iterable[Wakeup]) -> None:
        """Asks to read shapes that have lost a variant, parked or not. Only reading a shape finds it empty."""
        left = {key: each.cluster_queue for each in wakeups for key in each.left_shapes}  # Racers leave the same ones.
        self._unread += (self.shapes.reach(key, queue) for key, queue in left.items())

    def wake(self, filters: Filters, queues: Collection[str]) -> None:
        """Unparks the shapes of those queues, except those that the prefilter of a group's only queue rules out."""
        if not queues:
            return
        self._deep = set()
        self.shapes.wake(filters, queues)
        for queue in [each for each in self.shapes.pages.cursors if each in queues]:
            if queue in self._past_use.queues or queue not in self._queues:
                self.shapes.wake_the_rest(queue, filters)  # It has no single line in which a marker could stand.
            else:
                self._mark_next_page(queue)

    def wake_with_affinity(self, *, arrived: bool, left: bool) -> None:
        """Unparks the shapes that may have waited for other pods to arrive, or to leave."""
        self._deep = set()
        self.shapes.wake_with_affinity(arrived=arrived, left=left)

    def changes(self, filters: Filters) -> tuple[list[StoredShape], list[int]]:
        """Returns the shapes to store, and the keys of those that are empty."""
        members = (member for known in self._members.values() for member in known.values())
        return self.shapes.changes(filters, members, self._past_use.queues)

    def subqueue(self, workload: Workload) -> str:
        return workload.local_queue if workload.cluster_queue in self._past_use.queues else workload.cluster_queue

    def _is_served(self, workload: Workload) -> bool:
        local = self._catalog.local_queue(workload.namespace, workload.queue)
        return (
            local is not None
            and local.stop_policy == "None"
            and self._catalog.serves(self._catalog.queue(workload.cluster_queue), workload.namespace)
        )

    def _kept_out(self, workload: Workload) -> Container[str]:
        """Returns the names of the variants that stand in no line, even if they have a shape."""
        if not self._is_served(workload):
            return {each.name for each in workload.variants}
        if workload.due_at is None or workload.due_at > self._now:
            return ()
        # A variant's time as a migration target may be over, though the timer has not yet taken it out of line.
        in_the_race = competing(workload, self._catalog.queue(workload.cluster_queue), self._now)
        return {each.name for each in workload.variants} - in_the_race

    def _sort_opened(self, filters: Filters) -> None:
        """Sorts the opened shapes into `_later`, or into `_unread` if their place is not known."""
        added = set()
        for shape in self.shapes.take_opened():
            if (queue := shape.cluster_queue) not in self._queues:
                continue
            if (summary := shape.summary) is None or (queue in self._past_use.queues) != bool(summary.local_queue):
                self._unread.append(self.shapes.reach(shape.key, queue))
            else:
                self._later[subqueue := summary.local_queue or queue].append(
                    (-summary.priority, summary.first, shape.key, queue)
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
            shape = self.shapes.reach(key, queue)
            if shape.summary is None or shape.parked or not shape.is_unread:
                continue
            if rules_out and not shape.members and rules_out(shape.summary):
                self.shapes.park(shape)
            else:
                batch.append(shape)
        if not later:
            del self._later[subqueue]
        self._unread += batch
        return bool(batch)

    def _read_next_page(self, queue: str, rules_out: Prefilter | None, ceiling: Ceiling | None) -> None:
        self._later[queue].pop()
        self.shapes.wake_next_page(queue, rules_out, ceiling)
        if queue in self.shapes.pages.cursors:
            self._mark_next_page(queue)
        elif not self._later[queue]:
            del self._later[queue]

    def _mark_next_page(self, queue: str) -> None:
        later = self._later[queue]
        later[:] = (each for each in later if each[2] != _NEXT_PAGE)
        later.append((*self.shapes.pages.cursors[queue].after[:2], _NEXT_PAGE, queue))
        later.sort(reverse=True)

    def _read(self, shapes: list[Shape]) -> None:
        shapes = list(dict.fromkeys(shapes))
        if self._released and (summary := (first := shapes[0]).summary):
            # One read brings as many as take the place of those that left, and the one that will not fit.
            fitting = (self._released.get(name, 0) // amount for name, amount in summary.needs.items() if amount)
            first.page, self._released = max(first.page, min(min(fitting, default=0) + 1, _LARGEST_PAGE)), {}
        pages = self._backlog.waiting([ShapePage(shape.key, shape.cursor, shape.page) for shape in shapes])
        for shape, page in zip(shapes, pages, strict=True):
            if page and not self._is_served(page[0][0]):
                continue  # Its LocalQueue is stopped or its namespace not selected, which holds for the whole shape.
            shape.complete = len(page) < shape.page
            shape.page = min(max(shape.page * 2, self.shapes.first_page), _LARGEST_PAGE)
            if page:
                last = page[-1][0].variant(page[-1][1])
                assert last is not None
                shape.cursor, shape.subqueue = last.queue_number, self.subqueue(page[-1][0])
                if not shape.complete:
                    self.lines.add_marker(shape, last)
            for stored, _ in page:
                if stored.id not in self._members:
                    self.track(self._workloads.current(stored))


def _released(wakeups: Iterable[Wakeup]) -> dict[str, int]:
    total = Counter[str]()
    for wakeup in wakeups:
        for pair, amount in wakeup.released.items():
            total[split(pair)[1]] += amount
    return total
