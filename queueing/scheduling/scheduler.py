"""One pass over a domain: rounds to a fixpoint, up to a bound on work."""

from collections.abc import Callable, Hashable
from datetime import datetime

from queueing.model.lifecycle.concurrent_admission import reconcile
from queueing.model.lifecycle.journal import Journal
from queueing.model.states import Reason
from queueing.placement import tend
from queueing.scheduling.flavors.assignment import Bookmarks
from queueing.scheduling.pass_state import PassState
from queueing.scheduling.preemption.reclaim_limit import limit_waits
from queueing.scheduling.queues.shapes import Waiter
from queueing.scheduling.rounds import Round
from queueing.scheduling.snapshot import Decisions, Snapshot

MAX_CHANGES = 1000
"""Grants and preemptions in one pass."""
PLANS_A_CHANGE = 10
"""A pass may plan this many heads for each change that it may make."""
_NODES_A_PLAN = 200
"""Looking at this many counts as planning a head."""
_CHANGES_A_NODE = 16


def run_pass(snapshot: Snapshot, now: datetime, draw: Callable[[], int], max_changes: int = MAX_CHANGES) -> Decisions:
    journal = Journal(snapshot.catalog, now, draw)
    domain = PassState(snapshot, journal)
    for stored in snapshot.to_reconcile:
        workload = domain.roster.current(stored)
        reconcile(journal, workload)
        domain.track(workload)
    left = {queue: set(each.left_shapes) for queue, each in journal.wakeups.items() if each.left_shapes}
    untended = _tend_nodes(domain, snapshot, max_changes) if domain.places else []
    domain.absorb_own()
    came_to_rest = _play_rounds(domain, max_changes)
    limit_waits(domain)
    if not came_to_rest:
        if domain.owes_wake:
            domain.wake()
        journal.wake(snapshot.queues[0].name, Reason.CONTINUED)
    for queue, shapes in left.items():  # Whether these are empty shows only once this pass is stored.
        journal.wake(queue, Reason.CONTINUED).left_shapes.update(shapes)
    for queue in snapshot.behind:
        journal.wake(queue, Reason.RECONFIGURED)
    if untended:
        journal.wake(snapshot.queues[0].name, Reason.CONTINUED).nodes.update(untended)
    return domain.decisions()


def _effort(domain: PassState) -> int:
    """In plans, the work beside planning heads."""
    on_nodes = domain.site.effort + domain.bookings.bare.effort if domain.places else 0
    return on_nodes // _NODES_A_PLAN + domain.bookings.effort


def _tend_nodes(domain: PassState, snapshot: Snapshot, max_changes: int) -> list[str]:
    """Before the rounds, so that running work gets spare nodes first. Returns the nodes that are left for later."""
    nodes = sorted({node for wakeup in snapshot.wakeups for node in wakeup.nodes})
    share = max(1, max_changes // _CHANGES_A_NODE)
    for stored in snapshot.backlog.placed_on(nodes[:share]) if nodes else ():
        workload = domain.roster.current(stored)
        tend(domain.journal, domain.site, workload)
        domain.track(workload)
        domain.absorb_own()
        if _effort(domain) >= max_changes * PLANS_A_CHANGE and workload.id in domain.journal.changed:
            return nodes
    return nodes[share:]


def _play_rounds(domain: PassState, max_changes: int) -> bool:
    """True when it came to rest, false when the bound on work cut it short."""
    changes = plans = 0
    bookmarks: dict[Waiter, Bookmarks] = {}
    failures: set[Hashable] = set()
    seen: set[Hashable] = set()
    at_rest = False
    while changes < max_changes:
        domain.wake_at_once |= domain.bookings.renew()
        # New arrivals, StrictFIFO heads and fresh victims go before parked work, so most wakes wait for the fixpoint.
        if domain.wake_at_once or (at_rest and domain.owes_wake):
            domain.wake()
            failures, seen = set(), set()
            if at_rest:
                bookmarks = {}
        elif at_rest:
            return True
        heads = domain.lines.heads()
        if at_rest := not (heads or domain.preemptors):
            continue
        round = Round(domain, heads, bookmarks, failures)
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
            if plans + _effort(domain) >= max_changes * PLANS_A_CHANGE:
                return False
            seen = set()
    return False
