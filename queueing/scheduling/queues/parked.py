"""Reads the parked shapes of woken queues in queueing order, a page at a time, so that a wake need not read all."""

from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from queueing.scheduling.snapshot import Backlog, Ceiling, ShapePlace, StoredShape

FIRST_PAGE = 128
_GROWTH, _ALL = 4, 1 << 31


class _Cursor(NamedTuple):
    after: ShapePlace
    page: int


class ParkedPages:
    def __init__(self, backlog: Backlog) -> None:
        self._backlog = backlog
        self._first_pages: dict[str, _Cursor | None] = {}
        """By queue, where its first page ends. It is None if there is no other page."""
        self.cursors: dict[str, _Cursor] = {}
        """The woken queues that have pages left."""

    def start(self, queues: Collection[str]) -> list[StoredShape]:
        """Returns the first pages that have not been read before, and puts each cursor at the end of its first."""
        found: list[StoredShape] = []
        if unread := [each for each in queues if each not in self._first_pages]:
            found = self._backlog.parked_shapes(unread, FIRST_PAGE)
            self._first_pages |= dict.fromkeys(unread)
            for queue, count in Counter(each.cluster_queue for each in found).items():
                if count == FIRST_PAGE:
                    last = max(each.place for each in found if each.cluster_queue == queue)
                    self._first_pages[queue] = _Cursor(last, FIRST_PAGE)
        self.cursors |= {each: cursor for each in queues if (cursor := self._first_pages[each])}
        return found

    def next(self, queue: str, ceiling: Ceiling | None) -> list[StoredShape]:
        after, page = self.cursors.pop(queue)
        found = self._backlog.parked_after(queue, after, ceiling, page)
        if len(found) == page:
            self.cursors[queue] = _Cursor(max(each.place for each in found), page * _GROWTH)
        return found

    def rest(self, queue: str, ceiling: Ceiling | None) -> list[StoredShape]:
        return self._backlog.parked_after(queue, self.cursors.pop(queue).after, ceiling, _ALL)
