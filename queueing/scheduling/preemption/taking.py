"""Decides whether a head takes the claims of others, where it would otherwise wait, evict, or start with fewer pods."""

from collections.abc import Callable, Container

from queueing.scheduling.group_state import MAX_STRIKES
from queueing.scheduling.pass_state import PassState
from queueing.scheduling.plan import FlavorCursors, Plan
from queueing.scheduling.planning import plan_head
from queueing.scheduling.preemption.claims import Claim

_Merit = tuple[bool, int, int]


def claims_to_take(
    state: PassState, plan: Plan, cursors: FlavorCursors, spared: Container[Claim], replan: Callable[[Plan], Plan]
) -> tuple[Plan, list[Claim]] | None:
    """Returns a better plan, with the claims that must be set aside for it. Those that it leaves room for stay.

    `replan` plans as if the outgoing holders had left.
    """
    head, preemptors = plan.head, state.preemptors

    def merit_of(plan: Plan) -> _Merit:
        # A search counts on the whole of a victim, even if a claim has part of it.
        is_shared = any(state.group.quota.is_outgoing(each.holder) for each in plan.victims)
        return _merit(replan(plan) if is_shared else plan)

    best = True, sum(each.count for each in head.workload.pod_sets), 0
    if (not plan.victims and _merit(plan) == best) or state.group.strikes(head.workload) >= MAX_STRIKES:
        return None
    takeable = [each for each in preemptors.takeable_by(head) if each not in spared]
    if (own := state.group.claim_of(head.workload)) and own.awaited and not own.is_early:
        takeable = [each for each in takeable if not each.awaited]  # It would gain nothing by waiting for others.
    if not takeable or (without_taking := merit_of(plan)) == best:
        return None

    def plan_without(taken: list[Claim], start: FlavorCursors) -> tuple[Plan, _Merit]:
        preemptors.effort += len(taken)
        with preemptors.without(taken, head):
            other = plan_head(state, head, start)
            return other, merit_of(other)

    def barred_by(other: Plan, taken: list[Claim]) -> set[Claim]:
        return {each for each in taken if not preemptors.may_take(head, each, other)} if other.viable else set()

    count = 1
    while taken := takeable[:count]:
        other, merit = plan_without(taken, cursors)
        if merit != best and count < len(takeable):
            count *= 2
            continue
        barred, tried = barred_by(other, taken), [cursors]
        while barred == set(taken) and other.cursors and other.cursors not in tried:  # A later flavor may be allowed.
            tried.append(other.cursors)
            later, its_merit = plan_without(taken, other.cursors)
            if not later.viable:
                break
            other, merit, barred = later, its_merit, barred_by(later, taken)
        if not barred:
            return (other, taken) if merit > without_taking else None
        takeable = [each for each in takeable if each not in barred]
    return None


def _merit(plan: Plan) -> _Merit:
    """A plan is better if it is viable, then if it has more pods, then if it evicts fewer workloads."""
    if not plan.viable:
        return False, 0, 0
    evictions = sum(not each.holder.leaving for each in plan.victims)
    return True, plan.pods, -evictions
