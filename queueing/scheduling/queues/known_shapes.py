"""The shapes that a pass has reached: which of them are parked, what a wake unparks, and what is stored at the end.

If the group has only one queue, a wake leaves parked what the prefilter rules out. A wake reads only the first page of
a queue's parked shapes, and the store leaves out of a later page what is too large to fit.
"""

from collections.abc import Callable, Collection, Container, Iterable
from functools import cache

from queueing.model.amounts import Pair, split
from queueing.scheduling.queues.lines import Lines
from queueing.scheduling.queues.parked import ParkedPages
from queueing.scheduling.queues.shapes import Filters, PendingVariant, Prefilter, Shape, summary_of
from queueing.scheduling.snapshot import Ceiling, Snapshot, StoredShape

_FIRST_PAGE_OPEN, _FIRST_PAGE_FREE, _FIRST_PAGE_PARKED = 4, 2, 1


class KnownShapes:
    def __init__(self, snapshot: Snapshot, lines: Lines) -> None:
        self._backlog = snapshot.backlog
        self._catalog = snapshot.catalog
        self._lines = lines
        self._is_alone = len(snapshot.queues) == 1
        self.first_page = _FIRST_PAGE_OPEN if snapshot.reads_ahead else _FIRST_PAGE_FREE
        """How many variants of an open shape to read at first."""
        self._stored_open = {each.key: each for each in snapshot.open_shapes}
        self._shapes: dict[int, Shape] = {}
        """Of a blocked line's many open shapes, a pass reaches only a few."""
        self.opened = list(self._stored_open)
        """The keys of the open, unread shapes that have no place in a line yet."""
        self._parked: list[Shape] = []
        self._until_wake: set[int] = set()
        """The keys of the parked shapes that a new variant does not unpark."""
        self.pages = ParkedPages(snapshot.backlog)
        self._has_read_affinity = False
        self._ruled_out: dict[int, StoredShape] = {}
        """The shapes of first pages that every wake so far has left parked."""
        self._awaited: set[str] | None = None
        """If it is set, only a release on one of these flavors can help any of those shapes."""

    def reach(self, key: int, queue: str) -> Shape:
        return self._shapes.get(key) or self._add(key, queue)

    def take_opened(self) -> list[Shape | StoredShape]:
        """Empties `opened`, without reaching its shapes."""
        keys, self.opened = self.opened, []
        return [self._shapes.get(key) or self._stored_open[key] for key in keys]

    def park(self, shape: Shape, *, whoever_joins: bool = False) -> None:
        """Takes a shape that does not fit out of the line until the next wake, or else until it gains a variant."""
        shape.parked = True
        if whoever_joins:
            self._until_wake.add(shape.key)
        self._parked.append(shape)

    def unpark(self, shape: Shape) -> None:
        if not shape.parked:
            return
        shape.parked = False
        self._until_wake.discard(shape.key)
        if shape.is_unread:
            self.opened.append(shape.key)
        self._lines.put_back_unparked(shape)

    def open(self, queue: str, keys: Iterable[int]) -> None:
        """Unparks shapes that have gained a variant."""
        for key in keys:
            shape = self.reach(key, queue)
            shape.summary = None
            if shape.is_unread and not shape.parked:
                self.opened.append(key)
            if key not in self._until_wake:
                self.unpark(shape)

    def note_release(self, pairs: Iterable[Pair]) -> None:
        if self._awaited and any(split(each)[0] in self._awaited for each in pairs):
            self._awaited = None

    def wake(self, filters: Filters, queues: Collection[str]) -> None:
        """Wakes the shapes that it knows, and the first page of each queue. `pages.cursors` then has the rest."""
        found = [*self._ruled_out.values(), *self.pages.start(queues)]
        if self._awaited:  # Each migration causes a wake, though no better variant wants the flavor that it leaves.
            self._ruled_out = self._wake_page(found, lambda _: True)
        else:
            rules_out = filters.prefilter(found[0].cluster_queue, None) if found and self._is_alone else None
            self._ruled_out = self._wake_page(found, rules_out)
            self._awaited = self._flavors_of_ruled_out()
        self._unpark_where(lambda shape: shape.cluster_queue in queues)

    def wake_next_page(self, queue: str, rules_out: Prefilter | None, ceiling: Ceiling | None) -> None:
        self._wake_page(self.pages.next(queue, ceiling), rules_out)

    def wake_the_rest(self, queue: str, filters: Filters) -> None:
        rules_out = filters.prefilter(queue, None) if self._is_alone else None
        # Under Backfill, a shape that does not fit may still take the reservation over.
        ceiling = filters.ceiling(queue, None) if rules_out and not self._catalog.queue(queue).backfills else None
        self._wake_page(self.pages.rest(queue, ceiling), rules_out)

    def wake_with_affinity(self, *, arrived: bool, left: bool) -> None:
        if not self._has_read_affinity:
            self._has_read_affinity = True
            for stored in self._backlog.parked_with_affinity():
                (self._shapes.get(stored.key) or self._add(stored.key, stored.cluster_queue, stored)).stored = stored
        self._unpark_where(
            lambda shape: (
                shape.summary is None
                or (arrived and shape.summary.has_affinity)
                or (left and shape.summary.has_anti_affinity)
            )
        )

    def changes(
        self, filters: Filters, members: Iterable[PendingVariant], by_past_use: Container[str]
    ) -> tuple[list[StoredShape], list[int]]:
        """`members` has all the variants that were read and still wait. `by_past_use` has the queues with subqueues."""
        for queue in list(self.pages.cursors):
            self.wake_the_rest(queue, filters)  # The line has not reached them, so a later pass must.
        free = cache(lambda queue: filters.ceiling(queue, None))
        firsts: dict[Shape, PendingVariant] = {}
        for member in members:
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
                local = first.workload.local_queue if shape.cluster_queue in by_past_use else None
                summary = summary_of(first.workload, first.variant, number, local, free(shape.cluster_queue))
            if (now := StoredShape(shape.key, shape.cluster_queue, shape.parked, summary)) != stored:
                changed.append(now)
        return changed, emptied

    def _wake_page(self, page: list[StoredShape], rules_out: Prefilter | None) -> dict[int, StoredShape]:
        """Unparks the unread shapes of the page. Returns those that it leaves parked."""
        ruled_out = {}
        for stored in page:
            if (shape := self._shapes.get(stored.key)) is not None:
                shape.stored = stored
                if not (shape.parked and shape.is_unread):
                    continue
            if rules_out and stored.summary and rules_out(stored.summary):
                ruled_out[stored.key] = stored
                if shape:  # It was met through another variant of a race. Storing it would lose its summary.
                    shape.summary = stored.summary
            elif shape:
                self.unpark(shape)
            else:
                self._shapes[stored.key] = Shape(stored.key, stored.cluster_queue, stored, _FIRST_PAGE_PARKED)
                self.opened.append(stored.key)
        return ruled_out

    def _flavors_of_ruled_out(self) -> set[str] | None:
        """Returns None if one of the shapes may use any flavor, or may be kept out by more than free quota."""
        flavors: set[str] = set()
        for stored in self._ruled_out.values():
            if not (stored.summary and stored.summary.flavors) or self._catalog.queue(stored.cluster_queue).backfills:
                return None
            flavors.update(stored.summary.flavors)
        return flavors

    def _unpark_where(self, is_wanted: Callable[[Shape], bool]) -> None:
        parked, self._parked = self._parked, []
        for shape in parked:
            if is_wanted(shape) and shape.key not in self._ruled_out:
                self.unpark(shape)
            else:
                self._parked.append(shape)

    def _add(self, key: int, queue: str, stored: StoredShape | None = None) -> Shape:
        """A shape that is not stored as open starts parked, until a wake-up says that it has a new member."""
        page = _FIRST_PAGE_PARKED if stored else self.first_page
        shape = self._shapes[key] = Shape(key, queue, stored or self._stored_open.get(key), page)
        if key not in self._stored_open:
            self.park(shape)
        return shape
