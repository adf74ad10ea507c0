"""One round of a pass: each queue offers its head, and each head is granted quota, preempts, or is turned down.

No grant relies on quota that has yet to be released. A head that preempts gets a claim, and leaves the line.
"""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import ExitStack
from datetime import datetime
from functools import partial
from itertools import chain

from queueing.model.config.rules import ClusterQueue
from queueing.model.lifecycle.new_admissions import take_back
from queueing.model.lifecycle.quota import evict, reserve
from queueing.model.workload import Eviction, Run, Workload
from queueing.scheduling.constraints.checking import ConstraintCheck
from queueing.scheduling.pass_state import PassState
from queueing.scheduling.plan import FlavorCursors, Plan
from queueing.scheduling.planning import borrows_beyond, next_turn, plan_head
from queueing.scheduling.preemption.candidates import Victim, add_victims, highest_victim
from queueing.scheduling.preemption.claiming import RoundClaims
from queueing.scheduling.preemption.claims import Claim
from queueing.scheduling.preemption.taking import claims_to_take
from queueing.scheduling.queues.ordering import classical_order, fair_order
from queueing.scheduling.queues.shapes import PendingVariant
from queueing.scheduling.quota.next_in_line import NextInLine
from queueing.scheduling.quota.tree import QuotaNode
from queueing.scheduling.round_history import RoundHistory


class Round:
    """`scheduler._run_rounds` calls its public methods in order."""

    def __init__(self, state: PassState, heads: dict[str, PendingVariant], history: RoundHistory) -> None:
        self._state = state
        self._group = group = state.group
        self._history = history
        self._quota = group.quota
        self._grants: list[tuple[Plan, bool]] = []
        self._next_in_line = NextInLine()
        self._has_granted_affinity = False
        self._marked: dict[int, Workload] = {}
        self._claims = RoundClaims(state)
        self._turns: dict[str, Claim] = {}
        """By queue, the claim of its head."""
        self._yielding: list[str] = []
        """The queues whose claims leave this round to an arrival that may take them."""
        self.heads = heads
        if group.claims:
            self._put_preemptors_first()
        self.next_cursors: dict[PendingVariant, FlavorCursors] = {}
        self.made_progress = False
        """It granted, claimed or parked something."""

    @property
    def changes(self) -> int:
        return len(self._grants) + len(self._claims.victims)

    def starting_point(self) -> Hashable:
        if not ((cursors := self._history.cursors) or self._turns or self._yielding):
            return frozenset(self.heads.values())
        return (
            frozenset(self.heads.values()),
            frozenset((head, frozenset(each.items())) for head, each in cursors.items()),
            frozenset(self._turns),
            frozenset(self._yielding),
        )

    def nominate(self) -> list[Plan]:
        group, preemptors = self._group, self._state.preemptors
        group.holders.read_ahead = self._own_victim_limits
        heads = [each for each in self.heads.values() if not group.is_gated(each.workload)]
        if not self._turns:
            return [self._plan(head) for head in heads]
        # As in Kueue, a preemptor whose victims left at once is planned side by side with the other heads.
        beside = [each for each in self._turns.values() if each.is_new and not each.awaited]
        with preemptors.without(beside):
            plans = [self._plan(head) for head in heads if head.workload.cluster_queue not in self._turns]
        for claim in self._turns.values():
            with preemptors.without([claim]):
                plans.append(self._plan(claim.head))
        return plans

    def in_order(self, plans: list[Plan]) -> Iterator[Plan]:
        """Yields the viable plans of preemptors, and then the rest. Decide each before asking for the next."""
        first = [each for each in plans if self._goes_first(each)] if self._turns else []
        if not first:
            return self._sorted(plans)
        rest = [each for each in plans if not self._goes_first(each)]
        return chain.from_iterable(map(self._sorted, (first, rest)))

    def decide(self, plan: Plan) -> None:
        """Grants the plan, preempts for it, turns it down, or leaves its head in line for the next round."""
        group, preemptors, workload = self._group, self._state.preemptors, plan.head.workload
        if group.is_gated(workload):
            return
        if not (group.claims or self._turns):
            self._carry_out(plan)
            return
        own = self._turns.get(plan.queue.name)
        if own is not group.claim_of(workload):
            return  # An earlier plan has taken its claim.
        withdrawn, made, victims = [own] if own else [], self._claims.made, self._claims.victims
        preemptors.withdraw(withdrawn)
        plan, taken = self._claims_to_take(plan) or (plan, [])
        preemptors.withdraw(taken)
        granted, claimed, evicted = len(self._grants), len(made), len(victims)
        with preemptors.kept_from(plan.head, taken):
            self._carry_out(plan)
        if taken and (len(self._grants) > granted or len(made) > claimed):
            assignment = made[-1].assignment if len(made) > claimed else self._grants[-1][0].assignment
            preemptors.end_conflicting(taken, workload, assignment)
            if len(victims) == evicted:  # Claims could be taken in a circle too. A plan with victims has its strike.
                group.add_strike(workload)
        preemptors.restore(withdrawn + taken)

    def commit(self) -> None:
        """Makes the transitions that the round has decided on."""
        journal, touched = self._group.journal, {}
        self._quota.end_round()
        self._group.holders.read_ahead = dict
        for claim in () if self.made_progress else self._turns.values():
            if claim.head not in self.next_cursors:
                self._state.preemptors.note_tried(claim)
        for (holder, reason), head in self._claims.victims.values():
            eviction = Eviction(reason, f"preempted by {head.workload}", head.workload.identity)
            take_back(journal, holder.workload, holder.variant)
            evict(journal, holder.workload, holder.variant, eviction)
            touched[holder.workload.id] = holder.workload
        for plan, preempted in self._grants:
            reserve(journal, plan.head.workload, plan.head.variant, plan.assignment, plan.demand, preempted)
            if not self._state.join_race(plan.head):
                touched[plan.head.workload.id] = plan.head.workload
        touched |= self._marked
        for workload in touched.values():
            self._state.reconcile(workload)
        if touched or self._grants:
            self._state.absorb_journal()

    def _put_preemptors_first(self) -> None:
        preemptors, heads = self._state.preemptors, self.heads
        # A head that arrives just as a claim is met may take it, as it could have a moment before.
        arrivals = list(heads.values()) if self._history.has_arrivals else []
        takers: set[PendingVariant] = set()
        # Trying a claim changes which victims' quota the others count on, so the queues' names must not set the order.
        for _, queue in sorted((due[0].head.place, name) for name, due in preemptors.due.items() if due):
            if (claim := next_turn(self._state, queue)) is None:
                continue
            if found := [each for each in arrivals if preemptors.may_take(each, claim)]:
                takers.update(found)
                self._yielding.append(queue)
            else:
                self._turns[queue], heads[queue] = claim, claim.head
        for queue in self._yielding:
            if heads.get(queue) not in takers:
                heads.pop(queue, None)

    def _claims_to_take(self, plan: Plan) -> tuple[Plan, list[Claim]] | None:
        """A blocked StrictFIFO head is in every round, and would go over all claims each time."""
        cursors, known = self._cursors_of(plan.head), self._history.nothing_to_take
        key = plan.head, frozenset(cursors.items())
        if key in known and not (plan.viable or self.made_progress):
            return None
        found = claims_to_take(self._state, plan, cursors, self._claims.made, self._replan)
        if not (found or plan.viable):
            known.add(key)
        return found

    def _carry_out(self, plan: Plan) -> None:
        quota, shared = self._quota, list[Victim]()
        # If a victim is leaving already, the head is planned again as if all outgoing holders had left.
        if outgoing := [each.holder for each in plan.victims if quota.is_outgoing(each.holder)]:
            shared, plan = self._claims.shared_victims(plan), self._replan(plan)
        if not plan.viable:
            # After this round's evictions it was planned only on the flavors that it had chosen. It may have others.
            if not (outgoing and self._claims.victims):
                self._turn_down(plan)
            return
        if self._next_in_line.would_overtake(plan):
            return
        check = ConstraintCheck(self._state.constraints, plan.head)
        if check.refusal(plan.demand, plan.height > 0):
            return  # An earlier plan has taken what it counted on.
        if self._may_break_affinity(plan):
            self._keep_in_line(plan)
        elif plan.victims or outgoing:
            if not self._fits_after_its_victims(plan):
                self._keep_in_line(plan)
                return
            # It counts on other leaving pods only if it was planned so, since they may leave much later.
            with self._state.preemptors.cleared() if outgoing and plan.is_on_nodes else ExitStack():
                is_confirmed = check.confirm(plan)
            if is_confirmed:
                self.made_progress |= self._claims.add(plan, outgoing, shared)
        elif not quota.claimed().fits(plan.queue, plan.demand):
            self._keep_in_line(plan)
        elif quota.claimed() is not quota.held and not quota.held.fits(plan.queue, plan.demand):
            # A victim still holds it. Only this round's victims may be gone by the next.
            (self._keep_in_line if self._claims.victims else self._turn_down)(plan)
        elif self._next_in_line.puts_off(plan):
            return  # The owner's grant has made progress, so another round follows.
        elif not self._must_not_overtake(plan) and check.confirm(plan):
            self._grant(plan)

    def _may_break_affinity(self, plan: Plan) -> bool:
        """A round's evictions come before its grants, so they could remove the pods that a grant must be near."""
        if plan.victims:
            return self._has_granted_affinity
        return bool(self._claims.victims) and _has_affinity(plan)

    def _replan(self, plan: Plan) -> Plan:
        head, is_early = plan.head, plan.is_early
        with self._quota.without_held_back(), self._state.preemptors.cleared():
            again = self._state.plan(head, {}, plan.assignment, is_cleared=True, is_early=is_early)
            if again.viable or self._claims.victims:
                return again
            return self._state.plan(head, self._cursors_of(head), is_cleared=True, is_early=is_early)

    def _must_not_overtake(self, plan: Plan) -> bool:
        """Under StrictFIFO, work behind a preemptor may preempt too, but starts after it."""
        rules = plan.queue.queue
        if not (rules and rules.strict_fifo and (first := self._state.preemptors.first_in(rules.name))):
            return False
        return first.head.place < plan.head.place

    def _goes_first(self, plan: Plan) -> bool:
        claim = self._turns.get(plan.queue.name)
        # A claim gives no right to borrow other flavors, which an earlier head may be holding back.
        return plan.viable and claim is not None and claim.head is plan.head and not borrows_beyond(claim, plan)

    def _own_victim_limits(self) -> dict[QuotaNode, float]:
        """When one head needs victims, the others mostly do too. So their queues' holders are read together."""
        return {
            self._group.forest.queues[name]: highest_victim(policy, head.workload.priority)
            for name, head in self.heads.items()
            if (policy := self._group.catalog.queue(name).preemption.within_queue) != "Never"
        }

    def _plan(self, head: PendingVariant) -> Plan:
        return plan_head(self._state, head, self._cursors_of(head))

    def _cursors_of(self, head: PendingVariant) -> FlavorCursors:
        return self._history.cursors.get(head, {})

    def _sorted(self, plans: list[Plan]) -> Iterator[Plan]:
        if len(plans) == 1:
            return iter(plans)
        if self._group.catalog.configuration.fair_strategies:
            return fair_order(plans, self._quota.claimed)
        return classical_order(plans)

    def _fits_after_its_victims(self, plan: Plan) -> bool:
        if self._quota.fits_after(plan.queue, plan.demand, (each.holder for each in plan.victims)):
            return True
        usage = self._quota.cleared()
        add_victims(usage, plan.victims, -1)
        fits = usage.fits(plan.queue, plan.demand)
        add_victims(usage, plan.victims)
        return fits

    def _turn_down(self, plan: Plan) -> None:
        rules, failures = plan.queue.queue, self._history.failures
        assert rules is not None
        if claim := self._group.claim_of(plan.head.workload):
            if claim.must_wait:
                self._state.preemptors.note_tried(claim)
                return
            self._state.preemptors.end(claim)
        if not plan.no_fit and rules.preemption.reclaim != "Any" and not self._state.reserving_in(rules.name):
            self._hold_capacity(plan)
        if plan.needs_own_shape and not plan.head.workload.run.repelled:
            self._mark(plan.head.workload).repelled = True
            self.made_progress = True
        elif plan.cursors and (failure := (plan.head, frozenset(plan.cursors.items()))) not in failures:
            failures.add(failure)
            self._keep_in_line(plan)
        elif self._history.starts_over(plan.head):
            self._set_timer(plan)
        elif self._state.stalled.rule_out_for(plan.head):  # It must not be parked for quota that is only held back.
            self._history.note_ruled_out()
        else:
            self._history.note_set_aside(plan.head)
            self._set_aside(plan, rules)

    def _set_aside(self, plan: Plan, rules: ClusterQueue) -> None:
        """Parks the head's shape, unless it blocks a StrictFIFO queue. Sets a timer if time alone may help."""
        group, head = self._group, plan.head
        waits = [found for each in self._state.constraints if (found := each.wait_of(head))]
        retries = [each.retry_at for each in waits]
        if not rules.strict_fifo or (
            (any(each.leaves_line for each in plan.refusals) or any(each.lets_others_pass for each in waits))
            and not self._state.fits_when_idle(head)
        ):
            if not self._state.stalled.pass_over(head.shape):
                # Each racer that preempts brings its other variants to such shapes, where they can evict nobody.
                group.pending.shapes.park(head.shape, whoever_joins=head.workload.has_preempting_variant)
                self.made_progress = True
        elif seconds := group.past_use.overtaken_after(head, group.pending.rivals.get(rules.name, ())):
            retries.append(group.journal.after(seconds))
        self._set_timer(plan, retries)
        for constraint in self._state.constraints:
            constraint.note_waiting(head)

    def _set_timer(self, plan: Plan, also: Sequence[datetime] = ()) -> None:
        workload, retries = plan.head.workload, [*also, *(each.retry_at for each in plan.refusals if each.retry_at)]
        if retries and (workload.run.wake_at is None or min(retries) < workload.run.wake_at):
            self._mark(workload).wake_at = min(retries)

    def _mark(self, workload: Workload) -> Run:
        """Returns the run of a head that was turned down, for a change. `commit` reconciles the workload."""
        self._group.journal.touch(workload)
        self._marked[workload.id] = workload
        return workload.run

    def _hold_capacity(self, plan: Plan) -> None:
        """Keeps other queues from borrowing what this head could not reclaim from them."""
        if plan.queue.parent is None:
            return
        queue, used, amounts = plan.queue, self._quota.claimed().of(plan.queue), {}
        for pair, amount in plan.demand.items():
            borrowable = queue.borrowing_limit.get(pair) if plan.height else 0
            room = amount if borrowable is None else queue.nominal.get(pair, 0) + borrowable - used.get(pair, 0)
            amounts[pair] = max(0, min(amount, room))
        self._quota.hold_back(queue, amounts)

    def _keep_in_line(self, plan: Plan) -> None:
        if plan.viable:
            free = partial(self._quota.claimed().available, plan.queue)
            self._state.stalled.note_refused(
                plan.head, {pair for pair, need in plan.needs.items() if need > free(pair)}
            )
        if plan.cursors:
            self.next_cursors[plan.head] = plan.cursors
            if plan.viable:
                self._history.outrun.add(plan.head)

    def _grant(self, plan: Plan) -> None:
        group, claim = self._group, self._group.claim_of(plan.head.workload)
        preempted = claim is not None and claim.head is plan.head
        if claim and preempted:
            # After a longer wait, parked work may be able to preempt the workload, which it could not do to a claim.
            self._state.preemptors.end(claim, frees=not claim.is_new or claim.assignment != plan.assignment)
        self._quota.add_held(plan.queue, plan.demand)
        self._next_in_line.note_grant(plan, self._quota.claimed())
        if plan.height and group.has_nodes:
            self._state.wakes.add_borrower(plan.queue)
        self._grants.append((plan, preempted))
        self._has_granted_affinity |= plan.is_on_nodes and _has_affinity(plan)
        self.made_progress = True
        group.past_use.grant(plan.head.workload, plan.demand)
        for constraint in self._state.constraints:
            constraint.take(plan, preempted)
        if group.catalog.configuration.pods_ready:
            group.starting.add(plan.head.workload.id)


def _has_affinity(plan: Plan) -> bool:
    return any(not term.weight for each in plan.head.workload.pod_sets for term in each.affinity)
