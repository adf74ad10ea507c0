"""Decides whether a head takes the claims of others, where it would otherwise wait, evict, or start with fewer pods."""

from collections.abc import Container

from queueing.scheduling.group_state import MAX_STRIKES
from queueing.scheduling.pass_state import PassState
from queueing.scheduling.plan import Plan
from queueing.scheduling.planning import plan_head
from queueing.scheduling.preemption.claims import Claim


def claims_to_take(state: PassState, plan: Plan, spared: Container[Claim]) -> tuple[Plan, list[Claim]] | None:
    """Returns a better plan, with the claims that must be set aside for it. Those that it leaves room for stay."""
    head, preemptors = plan.head, state.preemptors
    if _is_best(plan) or state.group.strikes(head.workload) >= MAX_STRIKES:
        return None
    takeable = [each for each in preemptors.takeable_by(head) if each not in spared]
    if (own := state.group.claim_of(head.workload)) and own.awaited and not own.is_early:
        takeable = [each for each in takeable if not each.awaited]  # It would gain nothing by waiting for others.
    count = 1
    while taken := takeable[:count]:
        preemptors.effort += len(taken)
        with preemptors.without(taken):
            other = plan_head(state, head, {})
        if other.viable and (barred := {each for each in taken if not preemptors.may_take(head, each, other.height)}):
            takeable = [each for each in takeable if each not in barred]
        elif _is_best(other) or count >= len(takeable):
            return (other, taken) if _merit(other) > _merit(plan) else None
        else:
            count *= 2
    return None


def _is_best(plan: Plan) -> bool:
    return _merit(plan) == (True, sum(each.count for each in plan.head.workload.pod_sets), 0)


def _merit(plan: Plan) -> tuple[bool, int, int]:
    """A plan is better if it is viable, then if it has more pods, then if it evicts fewer workloads."""
    if not plan.viable:
        return False, 0, 0
    evictions = sum(not each.holder.leaving for each in plan.victims)
    return True, plan.pods, -evictions
