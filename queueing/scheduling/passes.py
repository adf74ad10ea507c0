"""One pass over a domain: rounds to a fixpoint, up to a bound on work."""

from collections.abc import Callable, Hashable
from datetime import datetime

from queueing.model.lifecycle.journal import Journal
from queueing.model.lifecycle.race import settle
from queueing.model.states import Reason
from queueing.scheduling.domain import Domain
from queueing.scheduling.line import Waiter
from queueing.scheduling.planning import Bookmarks
from queueing.scheduling.rounds import Round
from queueing.scheduling.snapshot import Decisions, Snapshot

MAX_CHANGES = 1000
"""Grants and preemptions in one pass."""
PLANS_A_CHANGE = 10
"""A pass may plan this many heads for each change that it may make."""


def run_pass(snapshot: Snapshot, now: datetime, draw: Callable[[], int], max_changes: int = MAX_CHANGES) -> Decisions:
    journal = Journal(snapshot.catalog, now, draw)
    domain = Domain(snapshot, journal)
    for stored in snapshot.to_reconcile:
        workload = domain.roster.current(stored)
        settle(journal, workload)
        domain.track(workload)
    domain.absorb_own()
    if not _play_rounds(domain, max_changes):
        if domain.wake_due:
            domain.wake()
        journal.wake(snapshot.queues[0].name, Reason.CONTINUED)
    for queue in snapshot.behind:
        journal.wake(queue, Reason.RECONFIGURED)
    return domain.decisions()


def _play_rounds(domain: Domain, max_changes: int) -> bool:
    """True when it came to rest, false when the bound on work cut it short."""
    changes = plans = 0
    bookmarks: dict[Waiter, Bookmarks] = {}
    failures: set[Hashable] = set()
    seen: set[Hashable] = set()
    at_rest = False
    while changes < max_changes:
        # New arrivals, StrictFIFO heads and fresh victims go before parked work, so most wakes wait for the fixpoint.
        if domain.wake_at_once or (at_rest and domain.wake_due):
            domain.wake()
            failures, seen = set(), set()
            if at_rest:
                bookmarks = {}
        elif at_rest:
            return True
        round = Round(domain, bookmarks, failures)
        if at_rest := not round.heads or (situation := round.situation()) in seen:
            continue
        seen.add(situation)
        round.play()
        bookmarks = round.bookmarks_left
        changes += round.changes
        plans += len(round.heads)
        if round.changes:
            failures = set()
        if round.changes or round.parked:
            # Only after progress, so that the next pass never has the same work before it.
            if plans >= max_changes * PLANS_A_CHANGE:
                return False
            seen = set()
    return False
