"""Decides whether a head takes the claims of others, where it would otherwise wait, evict, or start with fewer pods."""

from collections.abc import Callable, Container
from operator import attrgetter
from typing import NamedTuple

from queueing.scheduling.group_state import MAX_STRIKES
from queueing.scheduling.pass_state import PassState
from queueing.scheduling.plan import FlavorCursors, Plan
from queueing.scheduling.planning import plan_head
from queueing.scheduling.preemption.candidates import Victim
from queueing.scheduling.preemption.claims import Claim
from queueing.scheduling.queues.shapes import PendingVariant

_Merit = tuple[bool, int, int]


class _Taking(NamedTuple):
    plan: Plan
    merit: _Merit
    taken: list[Claim]
    """The claims that were set aside for the plan."""
    barred: set[Claim]
    """Those of them that it may not take."""


def claims_to_take(
    state: PassState, plan: Plan, cursors: FlavorCursors, spared: Container[Claim], replan: Callable[[Plan], Plan]
) -> tuple[Plan, list[Claim]] | None:
    """Returns a better plan, with the claims that must be set aside for it. Those that it leaves room for stay.

    `replan` plans as if the outgoing holders had left.
    """
    head, preemptors = plan.head, state.preemptors

    def carried_out(plan: Plan) -> Plan:
        # A search counts on the whole of a victim, even if a claim has part of it.
        return replan(plan) if any(state.group.quota.is_outgoing(each.holder) for each in plan.victims) else plan

    best = True, sum(each.count for each in head.workload.pod_sets), 0
    if (not plan.victims and _merit(plan) == best) or state.group.strikes(head.workload) >= MAX_STRIKES:
        return None
    takeable = [each for each in preemptors.takeable_by(head) if each not in spared]
    if (own := state.group.claim_of(head.workload)) and own.awaited and not own.is_early:
        takeable = [each for each in takeable if not each.awaited]  # It would gain nothing by waiting for others.
    if not takeable or (without_taking := _merit(carried_out(plan))) == best:
        return None

    def plan_without(taken: list[Claim], start: FlavorCursors) -> _Taking:
        preemptors.effort += len(taken)
        with state.group.quota.without_held_back(), preemptors.without(taken), preemptors.kept_from(head, taken):
            final = carried_out(other := plan_head(state, head, start))
            waiting = _with_victims_of(taken, state, head, start) if _merit(final) != best else None
            if waiting and _merit(waiting) > _merit(final):
                final = other = waiting
        judged = final if final.viable else other
        return _Taking(other, _merit(final), taken, preemptors.barred(judged, taken) if judged.viable else set())

    found, skipped = _lowest_that_suffice(takeable, cursors, best, plan_without)
    if skipped and not (found and found.merit == best):
        # Lower claims that it does not need may have used up what their queue borrows.
        other, _ = _lowest_that_suffice(skipped, cursors, best, plan_without)
        found = max(filter(None, (found, other)), key=attrgetter("merit"), default=None)
    return (found.plan, found.taken) if found and found.merit > without_taking else None


def _lowest_that_suffice(
    takeable: list[Claim],
    cursors: FlavorCursors,
    best: _Merit,
    plan_without: Callable[[list[Claim], FlavorCursors], _Taking],
) -> tuple[_Taking | None, list[Claim]]:
    """Also returns the claims that were barred beside others that were not."""
    count, skipped = 1, list[Claim]()
    while taken := takeable[:count]:
        found, tried = plan_without(taken, cursors), [cursors]
        if (found.merit != best or found.barred) and count < len(takeable):
            count *= 2
            continue
        # It may be allowed to take them on a later flavor.
        while len(found.barred) == len(taken) and (start := found.plan.cursors) and start not in tried:
            tried.append(start)
            if (later := plan_without(taken, start)).plan.viable:
                found = later
        if not found.barred:
            return found, skipped
        if len(found.barred) < len(taken):
            skipped += (each for each in taken if each in found.barred)
        takeable = [each for each in takeable if each not in found.barred]
    return None, skipped


def _with_victims_of(taken: list[Claim], state: PassState, head: PendingVariant, start: FlavorCursors) -> Plan | None:
    """Plans with the leaving holders that those claims await, which the head may have no right to preempt itself.

    It must not borrow, or a reclaim by a lower priority would win its queue more than that owns.
    """
    awaited = {reservation for claim in taken for reservation in claim.awaited}
    leaving = [each for each in state.group.quota.outgoing().values() if each.leaving and each.reservation in awaited]
    if not (leaving and state.may_preempt(head)):
        return None

    def planned() -> Plan:
        with state.preemptors.cleared():
            plan = state.plan(head, start, is_cleared=True)
        if plan.victims or plan.height or not plan.viable:
            return Plan(head, plan.queue, no_fit=True)
        plan.victims = [Victim(each, each.workload.reason) for each in leaving]
        return plan

    plan = planned()
    for constraint in state.constraints if plan.viable else ():
        plan = constraint.allow_for_victims(plan, planned)
    return plan


def _merit(plan: Plan) -> _Merit:
    """A plan is better if it is viable, then if it has more pods, then if it evicts fewer workloads."""
    if not plan.viable:
        return False, 0, 0
    evictions = sum(not each.holder.leaving for each in plan.victims)
    return True, plan.pods, -evictions
