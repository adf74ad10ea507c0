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
        """Whether an outrun head that has failed on its later flavors is to try them all again. `repeats` ends that."""
        if head not in self.outrun or head not in self.cursors:
            return False
        self.outrun.remove(head)
        return True

    def note_round(self, cursors: dict[PendingVariant, FlavorCursors], changes: int, made_progress: bool) -> None:
        self.cursors, self.has_arrivals = cursors, False
        if changes:
            self.failures = set()
        if made_progress:
            self._seen, self.nothing_to_take = set(), set()

    def note_wake(self, at_rest: bool) -> None:
        self.failures, self._seen, self.nothing_to_take = set(), set(), set()
        if at_rest:
            self.cursors = {}
