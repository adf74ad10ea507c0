"""One round of a pass: each queue offers its head, and each head is granted quota, preempts, or is turned down.

No grant relies on quota that has yet to be released. What victims release one by one is kept for their preemptor.
"""

from collections.abc import Hashable, Iterable, Iterator
from contextlib import ExitStack
from itertools import chain

from queueing.model.config.rules import ClusterQueue
from queueing.model.lifecycle.concurrent_admission import reconcile
from queueing.model.lifecycle.quota import evict, reserve
from queueing.model.lifecycle.required_checks import checks_for
from queueing.model.lifecycle.status import could_replace
from queueing.model.workload import Eviction, Run, Workload
from queueing.scheduling.constraints.base import Claims
from queueing.scheduling.constraints.checking import ConstraintCheck
from queueing.scheduling.pass_state import PassState
from queueing.scheduling.plan import FlavorCursors, Plan
from queueing.scheduling.preemption.candidates import Victim, add_victims, highest_victim
from queueing.scheduling.preemption.claims import QuotaClaims
from queueing.scheduling.queues.ordering import classical_order, fair_order
from queueing.scheduling.queues.shapes import PendingVariant
from queueing.scheduling.quota.tree import QuotaNode
from queueing.scheduling.snapshot import Preemptor


class RoundHistory:
    """Remembers what earlier rounds of the pass tried, so that the pass never goes in circles."""

    def __init__(self) -> None:
        self.cursors: dict[PendingVariant, FlavorCursors] = {}
        self.failures: set[Hashable] = set()
        """The heads, each with the cursors it left, that were not viable since the last grant, preemption or wake."""
        self._seen: set[Hashable] = set()

    def repeats(self, round: "Round") -> bool:
        """Whether a round began like this one with no progress or wake since. It remembers this one."""
        if (start := round.starting_point()) in self._seen:
            return True
        self._seen.add(start)
        return False

    def note_round(self, round: "Round") -> None:
        self.cursors = round.next_cursors
        if round.changes:
            self.failures = set()
        if round.made_progress:
            self._seen = set()

    def note_wake(self, at_rest: bool) -> None:
        self.failures, self._seen = set(), set()
        if at_rest:
            self.cursors = {}


class Round:
    """`scheduler._run_rounds` calls its public methods in order."""

    def __init__(self, state: PassState, heads: dict[str, PendingVariant], history: RoundHistory) -> None:
        self._state = state
        self._group = group = state.group
        self._history = history
        self._quota = QuotaClaims(group.held, chain.from_iterable(group.holders.leaving.values()))
        self._claims: list[Claims] = []
        """What the constraints keep for preemptors."""
        for constraint in state.constraints:
            if claims := constraint.claims(self._quota.outgoing):
                self._claims.append(claims)
        self._grants: list[tuple[Plan, bool]] = []
        self._victims: list[tuple[Victim, PendingVariant]] = []
        self._marked: dict[int, Workload] = {}
        self.heads = heads
        self._blocked_queues = self._put_preemptors_first() if group.preemptors else []
        self.next_cursors: dict[PendingVariant, FlavorCursors] = {}
        self.made_progress = False
        """It granted, preempted or parked something."""

    @property
    def changes(self) -> int:
        return len(self._grants) + len(self._victims)

    def starting_point(self) -> Hashable:
        cursors, preemptors = self._history.cursors, self._group.preemptors
        if not (cursors or preemptors):
            return frozenset(self.heads.values())
        return (
            frozenset(self.heads.values()),
            frozenset((head, frozenset(each.items())) for head, each in cursors.items()),
            frozenset((each.workload_id, each.variant) for each in preemptors.values()),
        )

    def nominate(self) -> list[Plan]:
        """Plans every head, and claims what the preemptors that have no turn in this round wait for."""
        group = self._group
        group.holders.read_ahead = self._own_victim_limits
        if self._blocked_queues:
            self._claim(self._blocked_queues)
        plans = [self._plan(head) for head in self.heads.values() if not group.is_gated(head.workload)]
        for queue in self._blocked_queues:
            self._quota.claim(group.forest.queues[queue], group.preemptors[queue].demand)
        for queue, locked in group.locked_preemptors.items():
            self._quota.claim(group.forest.queues[queue], locked.demand)
        return plans

    def in_order(self, plans: list[Plan]) -> Iterator[Plan]:
        """Yields the viable plans of preemptors, and then the rest. Decide each before asking for the next."""
        first = [each for each in plans if self._goes_first(each)] if self._group.preemptors else []
        if not first:
            return self._sorted(plans)
        rest = [each for each in plans if not self._goes_first(each)]
        return chain.from_iterable(map(self._sorted, (first, rest)))

    def decide(self, plan: Plan) -> None:
        """Grants the plan, preempts for it, turns it down, or leaves its head in line for the next round."""
        quota = self._quota
        if self._group.is_gated(plan.head.workload):
            return
        # If a victim is leaving already, the head is planned again as if all outgoing holders had left.
        if replanned := any(victim.holder.reservation in quota.outgoing for victim in plan.victims):
            with self._cleared(plan):
                plan = self._state.plan(plan.head, {}, quota.cleared(), quota.outgoing, plan.assignment)
        if not plan.viable:
            self._turn_down(plan)
            return
        check = ConstraintCheck(self._state.constraints, plan.head)
        if check.refusal(plan.demand, plan.height > 0):
            return  # An earlier plan has taken what it counted on.
        if not self._fits_after_its_victims(plan):
            self._keep_in_line(plan)
        elif plan.victims or replanned:
            # It counts on other leaving holders only if it was planned so, since they may leave much later.
            with self._cleared(plan) if replanned else ExitStack():
                is_confirmed = check.confirm(plan)
            if is_confirmed:
                self._wait_for_victims(plan)
        elif not quota.held.fits(plan.queue, plan.demand):
            self._keep_in_line(plan)
        elif check.confirm(plan):
            self._grant(plan)

    def commit(self) -> None:
        """Makes the transitions that the round has decided on."""
        journal, touched = self._group.journal, {}
        for claims in self._claims:
            claims.close()
        self._group.holders.read_ahead = dict
        for (holder, reason), head in self._victims:
            eviction = Eviction(reason, f"preempted by {head.workload}", head.workload.identity)
            evict(journal, holder.workload, holder.variant, eviction)
            touched[holder.workload.id] = holder.workload
        for plan, preempted in self._grants:
            reserve(journal, plan.head.workload, plan.head.variant, plan.assignment, plan.demand, preempted)
            touched[plan.head.workload.id] = plan.head.workload
        touched |= self._marked
        for workload in touched.values():
            reconcile(journal, workload)
            self._state.track(workload)
        if touched:
            self._state.absorb_journal()

    def _put_preemptors_first(self) -> list[str]:
        """Makes each preemptor its queue's head. Returns the queues that offer none, as victims are still leaving."""
        group, preemptors, blocked = self._group, {}, []
        for name, stored in list(group.preemptors.items()):
            if (head := group.pending.find(stored.workload_id, stored.variant)) and name in group.admitting:
                preemptors[name] = head
            else:
                del group.preemptors[name]
        self._claim(preemptors)
        for name, head in preemptors.items():
            for claims in self._claims:
                claims.withdraw(head.workload)
            if self._must_wait(group.forest.queues[name], head.workload, group.preemptors[name]):
                blocked.append(name)
                self.heads.pop(name, None)
            else:
                self.heads[name] = head
            self._claim([name])
        for claims in self._claims:
            claims.close()
        return blocked

    def _must_wait(self, queue: QuotaNode, workload: Workload, preemptor: Preemptor) -> bool:
        """Whether what it has claimed is not free yet, but will be once the outgoing holders have left."""
        demand, claims = preemptor.demand, self._claims
        if self._group.held.fits(queue, demand) and all(each.is_free(workload, preemptor) for each in claims):
            return False
        fits_later = self._quota.cleared().fits(queue, demand)
        return fits_later and all(each.will_be_free(workload, preemptor) for each in claims)

    def _claim(self, queues: Iterable[str]) -> None:
        for name in queues:
            preemptor = self._group.preemptors[name]
            for claims in self._claims:
                claims.claim(self._group.workloads[preemptor.workload_id], preemptor)

    def _cleared(self, plan: Plan) -> ExitStack:
        """Returns a context in which the constraints count the outgoing holders as gone."""
        stack = ExitStack()
        for claims in self._claims:
            stack.enter_context(claims.cleared(plan))
        return stack

    def _is_preemptor(self, head: PendingVariant) -> bool:
        preemptor = self._group.preemptors.get(head.workload.cluster_queue)
        return (
            preemptor is not None
            and preemptor.workload_id == head.workload.id
            and preemptor.variant == head.variant.name
        )

    def _goes_first(self, plan: Plan) -> bool:
        return plan.viable and self._is_preemptor(plan.head)

    def _own_victim_limits(self) -> dict[QuotaNode, float]:
        """When one head needs victims, the others mostly do too. So their queues' holders are read together."""
        return {
            self._group.forest.queues[name]: highest_victim(policy, head.workload.priority)
            for name, head in self.heads.items()
            if (policy := self._group.catalog.queue(name).preemption.within_queue) != "Never"
        }

    def _plan(self, head: PendingVariant) -> Plan:
        plan = self._state.plan(head, self._history.cursors.get(head, {}))
        # A head that is kept out only by minimum runtimes claims its victims' quota now. If it were parked, each
        # protected holder could be followed by another, and it would never find all of them preemptible.
        if (
            plan.has_spared
            and not (plan.viable or plan.cursors)
            and (early := self._state.plan(head, {}, is_early=True)).victims
        ):
            plan = early
        return (plan.victims and self._sibling_without_victims(plan)) or plan

    def _sibling_without_victims(self, plan: Plan) -> Plan | None:
        """Returns the plan of another variant that would end the workload's race without preempting."""
        rules = plan.queue.queue
        if rules is None or rules.race is None:
            return None
        for sibling in self._group.pending.siblings(plan.head):
            if could_replace(rules, plan.head.variant, sibling.variant):
                continue
            other = self._state.plan(sibling, {})
            if other.viable and not other.victims and not checks_for(rules, other.assignment):
                return other
        return None

    def _sorted(self, plans: list[Plan]) -> Iterator[Plan]:
        if len(plans) == 1:
            return iter(plans)
        if self._group.catalog.configuration.fair_strategies:
            return fair_order(plans, self._quota.counted)
        return classical_order(plans)

    def _fits_after_its_victims(self, plan: Plan) -> bool:
        usage = self._quota.cleared()
        if not plan.victims:
            return usage.fits(plan.queue, plan.demand)
        add_victims(usage, plan.victims, -1)
        fits = usage.fits(plan.queue, plan.demand)
        add_victims(usage, plan.victims)
        return fits

    def _turn_down(self, plan: Plan) -> None:
        rules, failures = plan.queue.queue, self._history.failures
        assert rules is not None
        if self._is_preemptor(plan.head):
            del self._group.preemptors[rules.name]
        if not plan.no_fit and rules.preemption.reclaim != "Any" and not self._state.reserving_in(rules.name):
            self._hold_capacity(plan)
        if plan.needs_own_shape and not plan.head.workload.run.repelled:
            self._mark(plan.head.workload).repelled = True
            self.made_progress = True
        elif plan.cursors and (failure := (plan.head, frozenset(plan.cursors.items()))) not in failures:
            failures.add(failure)
            self._keep_in_line(plan)
        else:
            self._set_aside(plan, rules)

    def _set_aside(self, plan: Plan, rules: ClusterQueue) -> None:
        """Parks the head's shape, unless it blocks a StrictFIFO queue. Sets a timer if time alone may help."""
        group, head = self._group, plan.head
        retries = [each.retry_at for each in plan.refusals if each.retry_at]
        if not rules.strict_fifo or (
            any(each.is_namespaced for each in plan.refusals) and not self._state.fits_when_idle(head)
        ):
            group.pending.park(head.shape)
            self.made_progress = True
        elif seconds := group.past_use.overtaken_after(head, group.pending.rivals.get(rules.name, ())):
            retries.append(group.journal.after(seconds))
        if retries and (head.workload.run.wake_at is None or min(retries) < head.workload.run.wake_at):
            self._mark(head.workload).wake_at = min(retries)
        for constraint in self._state.constraints:
            constraint.note_waiting(head)

    def _mark(self, workload: Workload) -> Run:
        """Returns the run of a head that was turned down, for a change. `commit` reconciles the workload."""
        self._group.journal.touch(workload)
        self._marked[workload.id] = workload
        return workload.run

    def _hold_capacity(self, plan: Plan) -> None:
        """Keeps other queues from borrowing what this head could not reclaim from them."""
        if plan.queue.parent is None:
            return
        queue, used, amounts = plan.queue, self._quota.counted().of(plan.queue), {}
        for pair, amount in plan.demand.items():
            borrowable = queue.borrowing_limit.get(pair) if plan.height else 0
            room = amount if borrowable is None else queue.nominal.get(pair, 0) + borrowable - used.get(pair, 0)
            amounts[pair] = max(0, min(amount, room))
        self._quota.claim(queue, amounts)

    def _keep_in_line(self, plan: Plan) -> None:
        if plan.cursors:
            self.next_cursors[plan.head] = plan.cursors

    def _wait_for_victims(self, plan: Plan) -> None:
        head, queue = plan.head, plan.queue
        self._quota.claim(queue, plan.demand)
        self._group.preemptors[queue.name] = Preemptor(head.workload.id, head.variant.name, plan.demand, plan.placed)
        for victim in plan.victims:
            self._quota.add_outgoing(victim.holder)
        if plan.victims and not plan.is_early:
            self._group.add_strike(head.workload)
            self._victims += ((victim, head) for victim in plan.victims)
            self.made_progress = True
            for constraint in self._state.constraints:
                constraint.invalidate()
        self._claim([queue.name])

    def _grant(self, plan: Plan) -> None:
        group = self._group
        if preempted := self._is_preemptor(plan.head):
            del group.preemptors[plan.queue.name]
        self._quota.grant(plan.queue, plan.demand)
        self._grants.append((plan, preempted))
        self.made_progress = True
        group.past_use.grant(plan.head.workload, plan.demand)
        for constraint in self._state.constraints:
            constraint.take(plan, preempted)
        if group.catalog.configuration.pods_ready:
            group.starting.add(plan.head.workload.id)
