"""The claims of a group's preemptors during a pass: which still stand, whose turn it is, and who may take them.

A workload has at most one claim. While it has one it stands in no line, so its queue goes on without it.
"""

from bisect import insort
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import datetime
from operator import attrgetter

from queueing.model.amounts import Amounts, add_amounts, pair
from queueing.model.workload import Assignment, Workload
from queueing.scheduling.constraints.base import Constraint
from queueing.scheduling.flavors.assignment import requests_by_group
from queueing.scheduling.flavors.eligibility import exclusion
from queueing.scheduling.group_state import GroupState
from queueing.scheduling.holders import Holder
from queueing.scheduling.plan import Plan
from queueing.scheduling.preemption.candidates import highest_victim
from queueing.scheduling.preemption.claims import Claim
from queueing.scheduling.queues.shapes import PendingVariant
from queueing.scheduling.quota.tree import QuotaNode
from queueing.scheduling.quota.usage import Usage
from queueing.scheduling.snapshot import Preemptor
from queueing.scheduling.wakes import Wakes

_by_place = attrgetter("head.place")


class Preemptors:
    def __init__(self, group: GroupState, constraints: Sequence[Constraint], wakes: Wakes) -> None:
        self._group = group
        self._constraints = constraints
        self._wakes = wakes
        self._withdrawn: set[Claim] = set()
        self._awaiting: dict[int, dict[Claim, None]] = defaultdict(dict)
        """By workload, the claims that await one of its variants."""
        self.due: dict[str, list[Claim]] = {}
        """By queue and in queueing order, the claims that have not been tried since the last change."""
        self.effort = 0
        """The claims that were tried outside a round, or set aside for another head."""

    def __iter__(self) -> Iterator[Claim]:
        for claims in self._group.claims.values():
            yield from claims.values()

    def load(self) -> None:
        """Takes up the stored claims that can still be met. The others go back in line."""
        group = self._group
        for queue in group.snapshot.queues:
            for stored in queue.preemptors:
                if (claim := self._claim_of(queue.name, stored)) is None:
                    self._wakes.add_all()
                    continue
                self._register(claim, is_due=True)
                self._withdrawn.add(claim)
        if self._withdrawn:
            self.restore(list(self._withdrawn))

    def add(self, claim: Claim, *, is_due: bool) -> None:
        """Keeps a new claim, in place of any that its workload had."""
        if old := self._group.claim_of(claim.workload):
            self.end(old, frees=old.stored() != claim.stored())
        self._register(claim, is_due)
        self._keep(claim)
        for constraint in self._constraints:
            constraint.invalidate()

    def end(self, claim: Claim, *, frees: bool = True) -> None:
        """`frees` says that parked work may be able to use what the claim kept."""
        group, name = self._group, claim.queue.name
        if claim not in self._withdrawn:
            self._withdraw(claim)
        self._withdrawn.remove(claim)
        del group.claims[name][claim.workload.id]
        if not group.claims[name]:
            del group.claims[name]
        for holder in claim.awaited.values():
            self._awaiting[holder.workload.id].pop(claim, None)
        self.note_tried(claim)
        group.pending.lines.put_back(claim.workload)
        for constraint in self._constraints:
            constraint.invalidate()
        if frees:
            self._wakes.add_freed(claim.queue, claim.demand)

    def track(self, workload: Workload) -> None:
        """Updates the claims after the workload has changed, whether it has one or is awaited by some."""
        if claim := self._group.claim_of(workload):
            if head := self._group.pending.find(workload.id, claim.head.variant.name):
                claim.head = head
            else:
                self.end(claim)
        for claim in list(self._awaiting.get(workload.id, ())):
            left = {number: each for number, each in claim.awaited.items() if each.variant.reservation == number}
            if len(left) < len(claim.awaited):
                self._withdraw(claim)
                claim.awaited = left
                self._keep(claim)
                self._make_due(claim)
            if not any(each.workload is workload for each in left.values()):
                del self._awaiting[workload.id][claim]

    def wake(self, queues: Iterable[str]) -> None:
        for name in queues:
            if claims := self._group.claims.get(name):
                self.due[name] = sorted(filter(self._is_unlocked, claims.values()), key=_by_place)

    def note_tried(self, claim: Claim) -> None:
        if claim in (due := self.due.get(claim.queue.name, [])):
            due.remove(claim)

    def first_in(self, queue: str) -> Claim | None:
        return min(self._group.claims.get(queue, {}).values(), key=_by_place, default=None)

    def evict_at(self, holders: Iterable[Holder]) -> datetime | None:
        """Returns when the claims that give those holders a brief run will have evicted them."""
        times = (each.evicts_at for holder in holders for each in self._awaiting.get(holder.workload.id, ()))
        return max(filter(None, times), default=None)

    @contextmanager
    def without(self, claims: Sequence[Claim]) -> Iterator[None]:
        """Sets the claims aside while a head is planned. Nothing may be decided inside."""
        for claim in claims:
            self._withdraw(claim)
        yield
        for claim in claims:
            self._keep(claim)

    def withdraw(self, claims: Sequence[Claim]) -> None:
        """Sets the claims aside while a head is decided. `restore` must follow."""
        for claim in claims:
            self._withdraw(claim)

    def kept_from(self, taker: PendingVariant, withdrawn: Iterable[Claim]) -> ExitStack:
        """Returns a context in which the claims that the taker does not outrank give up only their quota and room."""
        stack = ExitStack()
        for claim in withdrawn:
            for constraint in self._constraints if taker.workload.priority <= claim.workload.priority else ():
                stack.enter_context(constraint.kept_from_owner(claim))
        return stack

    def restore(self, claims: Iterable[Claim]) -> None:
        """Keeps each of the claims that can still be met, in queueing order. The others go back in line."""
        doubtful = []
        for claim in sorted(self._withdrawn.intersection(claims), key=_by_place):
            if not self._is_unlocked(claim) or self._can_be_met(claim):
                self._keep(claim)
            else:
                doubtful.append(claim)
        for claim in doubtful:  # It may count on holders that a later claim awaits.
            if self._can_be_met(claim):
                self._keep(claim)
            else:
                self._send_back(claim)

    def end_conflicting(self, taken: Iterable[Claim], workload: Workload, assignment: Assignment) -> None:
        """Sends back in line the withdrawn claims that their taker's assignment rules out."""
        for claim in taken:
            if any(each.is_in_conflict(claim, workload, assignment) for each in self._constraints):
                self._send_back(claim)

    def _send_back(self, claim: Claim) -> None:
        self.end(claim)
        self._group.pending.shapes.unpark(claim.head.shape)

    def cleared(self) -> ExitStack:
        """Returns a context in which, for the constraints, the outgoing holders have left and every claim is met."""
        stack, outgoing = ExitStack(), list(self._group.quota.outgoing().values())
        for constraint in self._constraints:
            stack.enter_context(constraint.cleared(outgoing))
        return stack

    def takeable_by(self, head: PendingVariant) -> list[Claim]:
        """Returns the claims that the head may take unless it borrows. The last in queueing order comes first."""
        return sorted((each for each in self if self.may_take(head, each)), key=_by_place, reverse=True)

    def barred(self, plan: Plan, claims: Iterable[Claim]) -> set[Claim]:
        """Returns those that the plan may not take. As with victims, a queue loses claims only while it borrows."""
        barred, usage = set(), self._group.quota.cleared().copy()
        for claim in claims:
            if self.may_take(plan.head, claim, plan, usage):
                usage.remove(claim.queue, claim.demand)
            else:
                barred.add(claim)
        return barred

    def may_take(
        self, head: PendingVariant, claim: Claim, plan: Plan | None = None, usage: Usage | None = None
    ) -> bool:
        """Without a plan, it assumes that the head need not borrow, and that it needs the claim's quota."""
        workload, its = head.workload, claim.workload
        is_higher = workload.priority > its.priority
        if workload.cluster_queue == its.cluster_queue:
            return is_higher and self._is_unlocked(claim)
        queue = self._group.forest.queues[workload.cluster_queue]
        assert queue.queue is not None
        policy = queue.queue.preemption
        if not (is_higher or policy.reclaim == "Any") or not self._is_unlocked(claim):
            return False
        if queue.root is not claim.queue.root:
            return is_higher and bool(claim.nodes)
        branch = claim.queue.branch(queue)
        is_entitled = (plan.height if plan else 0) < claim.queue.path[len(branch)].height
        if is_entitled and is_higher:
            return True
        # A head that would preempt the workload as soon as it started may as well go first.
        threshold = policy.max_priority_threshold
        outranks = is_higher and policy.while_borrowing and (threshold is None or its.priority <= threshold)
        contested = claim.demand.keys() & plan.demand.keys() if plan else claim.demand
        return (is_entitled or outranks) and (usage or self._group.quota.claimed()).all_over(branch, contested)

    def _claim_of(self, name: str, stored: Preemptor) -> Claim | None:
        group = self._group
        head = group.pending.find(stored.workload_id, stored.variant)
        if head is None or name not in group.admitting or head.workload.run.queue_number != stored.queue_number:
            return None
        awaited = [
            Holder(victim, variant, group.forest.queues[victim.cluster_queue])
            for id, reservation in stored.awaited
            if (victim := group.workloads.get(id))
            for variant in victim.variants
            if variant.reservation == reservation
        ]
        claim = Claim(head, group.forest.queues[name], stored.demand, stored.assignment, awaited)
        claim.is_new = False
        if stored.evicts_at and stored.evicts_at > group.journal.now and group.snapshot.waits_for_brief_runs:
            claim.evicts_at = stored.evicts_at
        return claim

    def _can_be_met(self, claim: Claim) -> bool:
        return (
            (claim.is_new or (self._demand_today(claim) == claim.demand and self._can_be_cleared(claim)))
            and self._group.quota.can_meet(claim)
            and all(each.can_keep(claim) for each in self._constraints)
        )

    def _can_be_cleared(self, claim: Claim) -> bool:
        """Whether each awaited holder is leaving, or may still be evicted by one of the claims that await it."""
        return all(
            holder.leaving or any(self._may_evict(each, holder) for each in self._awaiting[holder.workload.id])
            for holder in claim.awaited.values()
        )

    def _may_evict(self, claim: Claim, holder: Holder) -> bool:
        """Policies, priorities and quotas may all have changed during the holder's minimum runtime."""
        preemption = self._group.catalog.queue(claim.queue.name).preemption
        policy = preemption.within_queue if holder.queue is claim.queue else preemption.reclaim
        return (
            policy != "Never"
            and holder.queue.root is claim.queue.root
            and (holder.queue is claim.queue or self._borrows(holder.queue))
            and holder.workload.priority <= highest_victim(policy, claim.workload.priority)
        )

    def _borrows(self, queue: QuotaNode) -> bool:
        """Its claims count too, as they do in a search for victims."""
        used = dict(self._group.held.of(queue))
        for claim in self._group.claims.get(queue.name, {}).values():
            add_amounts(used, claim.demand)
        return any(amount > queue.subtree_quota.get(each, 0) for each, amount in used.items())

    def _demand_today(self, claim: Claim) -> Amounts | None:
        """Returns what its assignment takes, or None if an edit of the workload or its queue has ruled that out."""
        catalog, allowed, demand = self._group.catalog, claim.head.variant.flavors, Amounts()
        rules = catalog.queue(claim.queue.name)
        for pod_set in claim.workload.pod_sets:
            held, least = claim.assignment.get(pod_set.name), pod_set.count if pod_set.min_count is None else 0
            if held is None or not least <= held.count <= pod_set.count:
                return None
            for index, requests in requests_by_group(pod_set, held.count, rules).items():
                flavor = held.flavors.get(next(iter(requests)), "")
                if index is None or flavor not in rules.groups[index].flavors or flavor not in (allowed or [flavor]):
                    return None
                if exclusion(catalog, rules, flavor, pod_set):
                    return None
                add_amounts(demand, {pair(flavor, resource): amount for resource, amount in requests.items()})
        return demand

    def _is_unlocked(self, claim: Claim) -> bool:
        """A workload that another transaction has locked cannot start in this pass, but keeps its claim."""
        return claim.workload.id not in self._group.snapshot.locked

    def _register(self, claim: Claim, is_due: bool) -> None:
        self._group.claims.setdefault(claim.queue.name, {})[claim.workload.id] = claim
        self._group.pending.lines.take_out(claim.workload)
        for holder in claim.awaited.values():
            self._awaiting[holder.workload.id][claim] = None
        if is_due:
            self._make_due(claim)

    def _make_due(self, claim: Claim) -> None:
        if self._is_unlocked(claim) and claim not in (due := self.due.setdefault(claim.queue.name, [])):
            insort(due, claim, key=_by_place)

    def _keep(self, claim: Claim) -> None:
        self._withdrawn.discard(claim)
        self._group.quota.keep(claim)
        for constraint in self._constraints:
            constraint.keep(claim)

    def _withdraw(self, claim: Claim) -> None:
        self._withdrawn.add(claim)
        self._group.quota.withdraw(claim)
        for constraint in self._constraints:
            constraint.withdraw(claim)
