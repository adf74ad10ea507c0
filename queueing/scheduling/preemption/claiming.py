"""Turns a round's plans that need victims into claims, and decides which of those victims are evicted now."""

from queueing.model.states import State
from queueing.scheduling.holders import Holder
from queueing.scheduling.pass_state import PassState
from queueing.scheduling.plan import Plan
from queueing.scheduling.preemption.brief_runs import end_of_wait
from queueing.scheduling.preemption.candidates import Victim
from queueing.scheduling.preemption.claims import Claim
from queueing.scheduling.queues.shapes import PendingVariant


class RoundClaims:
    def __init__(self, state: PassState) -> None:
        self._state, self._group, self._preemptors = state, state.group, state.preemptors
        self.made: list[Claim] = []
        self.victims: dict[int, tuple[Victim, PendingVariant]] = {}
        """Those to evict when the round ends. They are by reservation, each with the head that evicts it."""

    def shared_victims(self, plan: Plan) -> list[Victim]:
        """Returns the plan's victims that other claims await, and that nobody has evicted yet."""
        found, old = self._awaited_by_others(plan), self._group.claim_of(plan.head.workload)
        if not found and old and old.head is plan.head and old.is_early and not old.must_wait:
            # A search prefers holders that are leaving, so none of the claims would evict the one that they await.
            leaving = {number for number, each in self._group.quota.outgoing().items() if each.leaving}
            return self._awaited_by_others(self._state.plan(old.head, {}, spared=leaving - old.awaited.keys()))
        return found

    def _awaited_by_others(self, plan: Plan) -> list[Victim]:
        awaited = (each for each in plan.victims if self._group.quota.is_outgoing(each.holder))
        return [each for each in awaited if not self._is_evicted(each.holder)]

    def add(self, plan: Plan, outgoing: list[Holder], shared: list[Victim]) -> bool:
        """Returns True if the head evicts, or had no claim. `outgoing` and `shared` are from the head's first plan."""
        group, head = self._group, plan.head
        old = group.claim_of(head.workload)
        if old and old.must_wait and (plan.is_early or not (plan.victims or shared)):
            self._preemptors.note_tried(old)
            return False
        claim, victims = self._claim_and_victims(plan, old, outgoing, shared)
        if victims and group.snapshot.waits_for_brief_runs:
            claim.evicts_at = end_of_wait(victims, old, group.journal)
        elif not victims:
            claim.evicts_at = self._preemptors.evict_at(
                each for each in claim.awaited.values() if not self._is_evicted(each)
            )
        evicts = bool(victims) and not (plan.is_early or claim.evicts_at)
        if old and old.must_wait and not evicts:
            self._preemptors.note_tried(old)
            return False
        if evicts:
            group.add_strike(head.workload)
            self.victims |= {victim.holder.reservation: (victim, head) for victim in victims}
        is_news = evicts or old is None
        self._preemptors.add(claim, is_due=is_news)
        self.made.append(claim)
        return is_news

    def _claim_and_victims(
        self, plan: Plan, old: Claim | None, outgoing: list[Holder], shared: list[Victim]
    ) -> tuple[Claim, list[Victim]]:
        head, victims = plan.head, plan.victims
        claim = Claim(head, plan.queue, plan.demand, plan.assignment, self._awaited(plan, outgoing))
        if shared and not claim.must_wait:  # Otherwise claims that share a victim would each leave it to the other.
            victims = victims + _awaited_by(claim, shared)
        own = _awaited_by(old, shared) if old and old.head is head and not old.must_wait else []
        if old and own and not victims and not all(map(self._is_evicted, claim.awaited.values())):
            # It stays, since claims that swapped nodes would each await a victim that only the other may evict.
            return Claim(head, old.queue, old.demand, old.assignment, old.awaited.values()), own
        return claim, victims

    def _awaited(self, plan: Plan, outgoing: list[Holder]) -> list[Holder]:
        quota, awaited = self._group.quota, [each.holder for each in plan.victims]
        if outgoing and plan.is_on_nodes:
            nodes = {node for each in plan.assignment.values() for node in each.nodes}
            in_the_way = [each for each in quota.outgoing().values() if not nodes.isdisjoint(each.nodes)]
            awaited += in_the_way + (outgoing if plan.head.workload.has_anti_affinity or not in_the_way else [])
        awaited = list({each.reservation: each for each in awaited}.values())
        return [*awaited, *quota.also_needed(plan.queue, plan.demand, awaited, outgoing)]

    def _is_evicted(self, holder: Holder) -> bool:
        return holder.variant.state is State.EVICTING or holder.reservation in self.victims


def _awaited_by(claim: Claim, victims: list[Victim]) -> list[Victim]:
    return [each for each in victims if each.holder.reservation in claim.awaited]
