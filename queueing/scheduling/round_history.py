"""Remembers what earlier rounds of a pass have tried, so that the pass never goes in circles."""

from collections.abc import Hashable

from queueing.scheduling.plan import FlavorCursors
from queueing.scheduling.queues.shapes import PendingVariant


class RoundHistory:
    def __init__(self, has_arrivals: bool) -> None:
        self.cursors: dict[PendingVariant, FlavorCursors] = {}
        self.failures: set[Hashable] = set()
        """The heads, each with the cursors it left, that were not viable since the last grant, preemption or wake."""
        self.nothing_to_take: set[Hashable] = set()
        """The heads, each with its cursors, that found no claim to take since the last progress or wake."""
        self.outrun: set[PendingVariant] = set()
        """The heads that went on to later flavors because an earlier plan of the round took or held back theirs."""
        self._started_over: set[PendingVariant] = set()
        self._exhausted: set[PendingVariant] = set()
        self.has_arrivals = has_arrivals
        """Workloads have joined a line since the last pass, and no round has run yet."""
        self._seen: set[Hashable] = set()

    def repeats(self, start: Hashable) -> bool:
        """Whether a round began from this point with no progress or wake since. It remembers the point."""
        if start in self._seen:
            return True
        self._seen.add(start)
        return False

    def starts_over(self, head: PendingVariant) -> bool:
        """Whether an outrun head that has failed on its later flavors is to try them all again. It remembers that."""
        if head not in self.outrun or head not in self.cursors or head in self._started_over:
            return False
        self.outrun.remove(head)
        self._started_over.add(head)
        return True

    def note_set_aside(self, head: PendingVariant) -> None:
        """A StrictFIFO head stays in the rounds. While several cycle through their flavors, rounds seldom repeat."""
        if head in self._started_over:
            self._exhausted.add(head)

    def note_ruled_out(self) -> None:
        """A head will be planned without some quota, so a round that begins as an earlier one did may end otherwise."""
        self._seen = set()

    def note_round(self, cursors: dict[PendingVariant, FlavorCursors], changes: int, made_progress: bool) -> None:
        if changes:
            self.failures = set()
        if made_progress:
            self._forget_rounds()
        self.cursors, self.has_arrivals = cursors, False
        for head in self._exhausted:
            cursors.pop(head, None)

    def note_wake(self, at_rest: bool) -> None:
        self.failures = set()
        self._forget_rounds()
        if at_rest:
            self.cursors = {}

    def _forget_rounds(self) -> None:
        self._seen, self._started_over, self._exhausted, self.nothing_to_take = set(), set(), set(), set()
