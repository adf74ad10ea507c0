"""The scheduling algorithm. A pass runs rounds over one scheduling group until nothing more can start.

A pass is pure: the same snapshot and time give the same decisions. Its work is bounded, and when it stops early it
leaves a wake-up, so that the next pass goes on from there.
"""

from collections.abc import Callable
from datetime import datetime
from enum import Enum, auto

from queueing.model.lifecycle.concurrent_admission import reconcile
from queueing.model.lifecycle.journal import Journal
from queueing.model.states import Reason
from queueing.scheduling.pass_state import PassState
from queueing.scheduling.preemption.claim_timers import set_claim_timers
from queueing.scheduling.preemption.reclaim_limit import limit_waits
from queueing.scheduling.round_history import RoundHistory
from queueing.scheduling.rounds import Round
from queueing.scheduling.snapshot import Decisions, Snapshot

MAX_CHANGES = 1000
"""The most grants and preemptions in one pass."""
PLANS_A_CHANGE = 10
"""A pass may plan this many heads for each change that it may make."""


class _Ending(Enum):
    AT_REST = auto()
    TOO_MANY_CHANGES = auto()
    TOO_MANY_PLANS = auto()


def run_pass(snapshot: Snapshot, now: datetime, draw: Callable[[], int], max_changes: int = MAX_CHANGES) -> Decisions:
    """`draw` returns the next number of the sequence from which reservations, queue numbers and epochs come."""
    # 1. Load the snapshot, and apply its wake-ups: released quota and new arrivals.
    journal = Journal(snapshot.catalog, now, draw, is_of_a_pass=True)
    state = PassState(snapshot, journal)

    # 2. Bring workloads into line with changed configuration.
    for stored in snapshot.to_reconcile:
        workload = state.group.workloads.current(stored)
        reconcile(journal, workload)
        state.track(workload)
    left_shapes = {queue: set(each.left_shapes) for queue, each in journal.wakeups.items() if each.left_shapes}

    # 3. Let the constraints recheck running work, which gets free room before pending work does.
    _recheck_running(state, max_changes)

    # 4. Admit and preempt, round by round.
    ending = _run_rounds(state, max_changes)

    # 5. Shorten the grace periods that would keep a preemptor waiting too long, and set preemptors' timers.
    limit_waits(state)
    set_claim_timers(state)

    # 6. Leave wake-ups for the work that remains.
    if ending is _Ending.TOO_MANY_PLANS:
        # A wake starts each line from the front again. With one in every pass, the end would never be reached.
        state.put_off_wake()
        journal.wake(snapshot.queues[0].name, Reason.LINE_UNFINISHED)
    if ending is not _Ending.AT_REST:
        if state.owes_wake:
            state.wake()
        journal.wake(snapshot.queues[0].name, Reason.CONTINUED)
    for queue, shapes in left_shapes.items():  # Whether these are empty shows only once this pass is stored.
        journal.wake(queue, Reason.CONTINUED).left_shapes.update(shapes)
    for queue in snapshot.behind:
        journal.wake(queue, Reason.RECONFIGURED)
    return state.decisions()


def _run_rounds(state: PassState, max_changes: int) -> _Ending:
    changes = plans = 0
    history = RoundHistory(has_arrivals=any(each.shapes for each in state.group.snapshot.wakeups))
    at_rest = False
    while changes < max_changes:
        # 4.1. Unpark shapes that may fit now. New arrivals, StrictFIFO heads and new victims go before parked work,
        # so most wakes wait until the rounds are at rest.
        state.refresh_constraints()
        if state.wakes.at_once or (at_rest and state.owes_wake):
            state.wake()
            history.note_wake(at_rest)
        elif at_rest:
            return _Ending.AT_REST

        # 4.2. Take the head of each queue. A preemptor that can start goes before the rest of its queue.
        heads = state.heads()
        if at_rest := not (heads or state.group.claims):
            continue
        round = Round(state, heads, history)
        if at_rest := not round.heads or history.repeats(round.starting_point()):
            # A head that keeps its turn and never starts must not hold up its line, or its workload's claim.
            if queues := state.stalled.rule_out():
                state.preemptors.wake(sorted(queues))
                history.note_wake(at_rest)
                at_rest = False
            continue

        # 4.3. Plan each head: assign its flavors, and find victims if it needs them.
        nominated = round.nominate()

        # 4.4. In order of borrowing or fair share, then of priority: grant each plan, preempt for it, or turn it down.
        for plan in round.in_order(nominated):
            round.decide(plan)

        # 4.5. Write the grants and evictions to the journal.
        round.commit()

        # 4.6. Stop at the bound on work, but only after progress, so that the next pass has less to do.
        changes += round.changes
        plans += len(round.heads)
        history.note_round(round.next_cursors, round.changes, round.made_progress)
        if round.made_progress:
            state.stalled.note_progress()
        if round.made_progress and changes < max_changes and plans + state.effort >= max_changes * PLANS_A_CHANGE:
            return _Ending.TOO_MANY_PLANS
    return _Ending.TOO_MANY_CHANGES


def _recheck_running(state: PassState, max_changes: int) -> None:
    for constraint in state.constraints:
        for workload in constraint.recheck(max_changes):
            state.track(workload)
            state.absorb_journal()
            if state.effort >= max_changes * PLANS_A_CHANGE and workload.id in state.group.journal.changed:
                break
    state.absorb_journal()
