"""Chooses the plan of a head's turn. A preemptor's turn comes when it can start, or when its victims have all left."""

from functools import partial

from queueing.model.lifecycle.required_checks import checks_for
from queueing.model.lifecycle.status import could_replace
from queueing.scheduling.flavors.assignment import successive_plans
from queueing.scheduling.pass_state import PassState
from queueing.scheduling.plan import FlavorCursors, Plan
from queueing.scheduling.preemption.claims import Claim
from queueing.scheduling.queues.shapes import PendingVariant, Shape


def plan_head(state: PassState, head: PendingVariant, cursors: FlavorCursors) -> Plan:
    """If the head's workload has a claim, the caller must have set that aside."""
    claim = state.group.claim_of(head.workload)
    if claim and claim.awaited:
        if plan := _start_without_victims(state, claim, set()):
            return plan
        if not claim.is_early:
            return Plan(claim.head, claim.queue, no_fit=True)
    plan = state.plan(head, cursors)
    # A new claim was made because the other flavors could not be had. To borrow one now would waste its evictions.
    if claim and (plan.victims or not plan.viable or (claim.is_new and borrows_beyond(claim, plan))):
        claimed = state.plan(head, {}, claim.assignment, may_preempt=False)
        if _meets(state, claim, claimed) and not (plan.viable and plan.pods > claimed.pods):
            return claimed
    # A head that is kept out only by minimum runtimes claims its victims' quota now. If it were parked, each
    # protected holder could be followed by another, and it would never find all of them preemptible.
    if plan.has_spared and not (plan.viable or plan.cursors or (claim and claim.must_wait)):
        early = state.plan(head, {}, is_early=True)
        plan = early if early.victims else plan
    return (plan.victims and _sibling_without_victims(state, plan)) or plan


def next_turn(state: PassState, queue: str) -> Claim | None:
    """Returns the first of the queue's claims that has something to decide, and notes the others before it as tried."""
    group, preemptors = state.group, state.preemptors
    due = list(preemptors.due[queue])
    first = preemptors.first_in(queue) if due and group.catalog.queue(queue).strict_fifo else None
    ready = [each for each in due if not each.awaited]
    rather_preempting: set[Shape] = set()
    for claim in due:
        if group.is_gated(claim.workload) or (first not in (None, claim) and not claim.is_early):
            continue
        if not claim.awaited or claim.is_early:
            return claim
        preemptors.effort += 1
        with preemptors.without([claim, *(each for each in ready if preemptors.may_take(claim.head, each))]):
            can_start = _start_without_victims(state, claim, rather_preempting) is not None
        if can_start:
            return claim
        preemptors.note_tried(claim)
    return None


def borrows_beyond(claim: Claim, plan: Plan) -> bool:
    """Whether the plan borrows, and takes other flavors than the claim keeps."""
    return plan.height > 0 and not _is_on_claimed_flavors(claim, plan)


def _is_on_claimed_flavors(claim: Claim, plan: Plan) -> bool:
    return plan.demand.keys() <= claim.demand.keys()


def _start_without_victims(state: PassState, claim: Claim, rather_preempting: set[Shape]) -> Plan | None:
    """Returns a plan with which the preemptor, or another variant of its workload, need not wait any longer.

    `rather_preempting` gathers the shapes that would rather preempt, so that each is searched for victims once.
    """
    for head in (claim.head, *state.group.pending.siblings(claim.head)):
        for plan in successive_plans(partial(state.plan, head, may_preempt=False)):
            if not _meets(state, claim, plan):
                continue
            if _is_on_claimed_flavors(claim, plan):
                return plan
            if head.shape not in rather_preempting and not _would_rather_preempt(state, head):
                return plan
            rather_preempting.add(head.shape)
    return None


def _would_rather_preempt(state: PassState, head: PendingVariant) -> bool:
    """Whether flavorFungibility passes over its free flavors. To take one now would waste the evictions."""
    fungibility = state.group.catalog.queue(head.workload.cluster_queue).fungibility
    return (fungibility.stops_when_preempting or fungibility.prefers_preemption) and bool(state.plan(head, {}).victims)


def _meets(state: PassState, claim: Claim, plan: Plan) -> bool:
    """With fewer pods than it has claimed, a preemptor would have evicted its victims for nothing."""
    return (
        plan.viable
        and state.group.held.fits(plan.queue, plan.demand)
        and all(each.count >= claim.assignment[name].count for name, each in plan.assignment.items())
    )


def _sibling_without_victims(state: PassState, plan: Plan) -> Plan | None:
    """Returns the plan of another variant that would end the workload's race without preempting."""
    rules = plan.queue.queue
    if rules is None or rules.race is None or any(each.on_flavors is None for each in rules.checks):
        return None
    for sibling in state.group.pending.siblings(plan.head):
        if could_replace(rules, plan.head.variant, sibling.variant):
            continue
        if not state.plan(sibling, {}, may_preempt=False).viable:  # That spares a search for victims on every flavor.
            continue
        other = state.plan(sibling, {})
        # What a claim's victim still holds cannot be granted yet. The head would get its turn again, without end.
        is_free = other.viable and not other.victims and state.group.held.fits(other.queue, other.demand)
        if is_free and not checks_for(rules, other.assignment):
            return other
    return None
