"""One round: every queue puts forward its head, and the plans are handled in order.

No grant rests on quota that is yet to be released, and what victims release one by one is kept for their preemptor.
"""

from collections.abc import Hashable, Iterable, Iterator
from contextlib import nullcontext
from functools import cached_property
from itertools import chain

from queueing.model.config.rules import ClusterQueue
from queueing.model.lifecycle.concurrent_admission import reconcile
from queueing.model.lifecycle.quota import evict, reserve
from queueing.model.workload import Eviction, Run, Workload
from queueing.placement import Refusal
from queueing.scheduling.constraints.budgets import Overspend
from queueing.scheduling.flavors.assignment import Bookmarks, Plan
from queueing.scheduling.pass_state import PassState
from queueing.scheduling.preemption.candidates import Victim, count_again, highest_victim
from queueing.scheduling.preemption.claims import Claims, NodeClaims
from queueing.scheduling.preemption.node_room import without
from queueing.scheduling.preemption.siblings import plan_without_victims
from queueing.scheduling.queues.ordering import classical_order, fair_order
from queueing.scheduling.queues.shapes import Waiter
from queueing.scheduling.quota.tree import Node
from queueing.scheduling.snapshot import Preemptor


class Round:
    def __init__(
        self, domain: PassState, heads: dict[str, Waiter], bookmarks: dict[Waiter, Bookmarks], failures: set[Hashable]
    ) -> None:
        self._domain = domain
        self._bookmarks = bookmarks
        self._failures = failures
        """Heads, each with the bookmarks it left, that were not viable since the last grant, preemption or wake."""
        self._claims = Claims(domain.held, chain.from_iterable(domain.holders.leaving.values()))
        self._grants: list[tuple[Plan, bool]] = []
        self._victims: list[tuple[Victim, Waiter]] = []
        self._marked: dict[int, Workload] = {}
        self.heads = heads
        self._patient = self._put_preemptors_first() if domain.preemptors else []
        self.bookmarks_left: dict[Waiter, Bookmarks] = {}
        self.parked = False

    @cached_property
    def _nodes(self) -> NodeClaims:
        return NodeClaims(self._domain.site, self._claims.outgoing)

    @property
    def changes(self) -> int:
        return len(self._grants) + len(self._victims)

    def situation(self) -> Hashable:
        """When it recurs with nothing granted, preempted or woken in between, further rounds are of no use."""
        if not (self._bookmarks or self._domain.preemptors):
            return frozenset(self.heads.values())
        return (
            frozenset(self.heads.values()),
            frozenset((head, frozenset(marks.items())) for head, marks in self._bookmarks.items()),
            frozenset((each.workload_id, each.variant) for each in self._domain.preemptors.values()),
        )

    def play(self) -> None:
        domain = self._domain
        domain.holders.likely = self._own_victims
        if self._patient:
            self._claim_nodes(self._patient)
        plans = [self._plan(head) for head in self.heads.values() if not domain.is_gated(head.workload)]
        for queue in self._patient:
            self._claims.claim(domain.forest.queues[queue], domain.preemptors[queue].demand)
        for queue, locked in domain.locked_preemptors.items():
            self._claims.claim(domain.forest.queues[queue], locked.demand)
        first = [plan for plan in plans if plan.viable and self._is_preemptor(plan.head)] if domain.preemptors else []
        rest = [plan for plan in plans if not (plan.viable and self._is_preemptor(plan.head))] if first else plans
        for group in (first, rest) if first else (rest,):
            for plan in self._in_order(group):
                if not domain.is_gated(plan.head.workload):
                    self._handle(plan)
        if domain.places:
            self._nodes.close()
        domain.holders.likely = dict
        self._conclude()

    def _own_victims(self) -> dict[Node, float]:
        """Once one head needs victims, the others mostly do too, and each would read its own queue apart."""
        domain = self._domain
        return {
            domain.forest.queues[name]: highest_victim(policy, head.workload.priority)
            for name, head in self.heads.items()
            if (policy := domain.catalog.queue(name).preemption.within_queue) != "Never"
        }

    def _put_preemptors_first(self) -> list[str]:
        """Returns the queues that put forward no head, because their preemptor's victims are still leaving."""
        domain, patient = self._domain, []
        waiters = {}
        for name, preemptor in list(domain.preemptors.items()):
            if (waiter := domain.lines.waiter(preemptor.workload_id, preemptor.variant)) and name in domain.admitting:
                waiters[name] = waiter
            else:
                del domain.preemptors[name]
        self._claim_nodes(waiters)
        for name, waiter in waiters.items():
            self._nodes.withdraw(name)
            if self._must_wait(domain.forest.queues[name], domain.preemptors[name], waiter):
                patient.append(name)
                self.heads.pop(name, None)
            else:
                self.heads[name] = waiter
            self._claim_nodes([name])
        self._nodes.close()
        return patient

    def _must_wait(self, queue: Node, preemptor: Preemptor, waiter: Waiter) -> bool:
        demand, placed, nodes = preemptor.demand, preemptor.placed, self._nodes
        if self._domain.held.fits(queue, demand) and (not placed or nodes.has_room_now(waiter.workload, placed)):
            return False
        return self._claims.cleared().fits(queue, demand) and (
            not placed or nodes.has_room_later(waiter.workload, placed)
        )

    def _claim_nodes(self, queues: Iterable[str]) -> None:
        for name in queues:
            if (preemptor := self._domain.preemptors[name]).placed:
                self._nodes.claim(name, self._domain.roster[preemptor.workload_id], preemptor.placed)

    def _is_preemptor(self, head: Waiter) -> bool:
        preemptor = self._domain.preemptors.get(head.workload.cluster_queue)
        return (
            preemptor is not None
            and preemptor.workload_id == head.workload.id
            and preemptor.variant == head.variant.name
        )

    def _plan(self, head: Waiter) -> Plan:
        domain = self._domain
        plan = domain.plan(head, self._bookmarks.get(head, {}))
        # Were it set aside, each protected holder could be followed by another, and it would never find them all due.
        if (
            plan.has_spared
            and not (plan.viable or plan.bookmarks)
            and (early := domain.plan(head, {}, is_early=True)).victims
        ):
            plan = early
        return (plan.victims and plan_without_victims(domain, plan)) or plan

    def _in_order(self, plans: list[Plan]) -> Iterator[Plan]:
        if len(plans) == 1:
            return iter(plans)
        if self._domain.catalog.configuration.fair_strategies:
            return fair_order(plans, self._claims.counted)
        return classical_order(plans)

    def _handle(self, plan: Plan) -> None:
        claims = self._claims
        replanned = any(victim.holder.reservation in claims.outgoing for victim in plan.victims)
        if replanned:
            with self._nodes.cleared() if plan.is_on_nodes else nullcontext():
                plan = self._domain.plan(plan.head, {}, claims.cleared(), claims.outgoing, plan.assignment)
        if not plan.viable:
            self._turn_down(plan)
        elif (allows := self._domain.restraints(plan.head)) and not allows(plan.demand, plan.height > 0):
            return  # A plan before it has used up what it counted on. The next round plans it anew.
        elif not self._fits_after_its_victims(plan):
            self._keep_in_line(plan)
        elif plan.victims or replanned:
            # It counts on other leaving pods only if it was planned so: their room may come free much later.
            outgoing = self._nodes.cleared() if replanned and plan.is_on_nodes else nullcontext()
            with outgoing, without(self._domain.site, (each.holder for each in plan.victims)):
                has_nodes = self._choose_nodes(plan)
            if has_nodes:
                self._wait_for_victims(plan)
        elif not claims.held.fits(plan.queue, plan.demand):
            self._keep_in_line(plan)
        elif self._choose_nodes(plan):
            self._grant(plan)

    def _choose_nodes(self, plan: Plan) -> bool:
        """False when plans before it have taken the room. It then stays in line, and is planned anew."""
        if plan.is_on_nodes:
            with self._domain.bookings.keeping_nodes(plan.head):
                placed = self._domain.site.place(plan.head.workload, plan.assignment)
            if isinstance(placed, Refusal):
                return False
            plan.assignment = placed
        return True

    def _fits_after_its_victims(self, plan: Plan) -> bool:
        usage = self._claims.cleared()
        if not plan.victims:
            return usage.fits(plan.queue, plan.demand)
        count_again(usage, plan.victims, -1)
        fits = usage.fits(plan.queue, plan.demand)
        count_again(usage, plan.victims)
        return fits

    def _turn_down(self, plan: Plan) -> None:
        rules = plan.queue.queue
        assert rules is not None
        if self._is_preemptor(plan.head):
            del self._domain.preemptors[rules.name]
        if not (plan.no_fit or rules.backfills) and rules.preemption.reclaim != "Any":
            self._hold_capacity(plan)
        if plan.is_repelled and not plan.head.workload.run.repelled:
            self._mark(plan.head.workload).repelled = True  # The rest of its shape may have other labels.
            self.parked = True
        elif plan.bookmarks and (failure := (plan.head, frozenset(plan.bookmarks.items()))) not in self._failures:
            self._failures.add(failure)
            self._keep_in_line(plan)
        else:
            self._set_aside(plan, rules)

    def _set_aside(self, plan: Plan, rules: ClusterQueue) -> None:
        domain, head = self._domain, plan.head
        alarms, lacks_own_budget = [], False
        for objection in plan.objections:
            if isinstance(objection, Overspend):
                lacks_own_budget |= bool(objection.budget.namespace)
                if end := objection.budget.period_at(domain.journal.now)[1]:
                    alarms.append(end)
        # One namespace's empty budget must not stop a line that it shares with others.
        if not rules.strict_fifo or (lacks_own_budget and not domain.bookings.plan_on_empty(head)):
            domain.lines.park(head.shape)
            self.parked = True
        elif seconds := domain.past_use.overtaken_after(head, domain.lines.rivals.get(rules.name, ())):
            alarms.append(domain.journal.after(seconds))
        if alarms and (head.workload.run.wake_at is None or min(alarms) < head.workload.run.wake_at):
            self._mark(head.workload).wake_at = min(alarms)
        if rules.backfills:
            domain.bookings.offer(head)

    def _mark(self, workload: Workload) -> Run:
        """For a note on a head that was turned down. What follows from it is drawn when the round ends."""
        self._domain.journal.touch(workload)
        self._marked[workload.id] = workload
        return workload.run

    def _hold_capacity(self, plan: Plan) -> None:
        """Keep others from borrowing what this head could not take back."""
        if plan.queue.parent is None:
            return
        queue, used, amounts = plan.queue, self._claims.counted().of(plan.queue), {}
        for pair, amount in plan.demand.items():
            borrowable = queue.borrowing_limit.get(pair) if plan.height else 0
            room = amount if borrowable is None else queue.nominal.get(pair, 0) + borrowable - used.get(pair, 0)
            amounts[pair] = max(0, min(amount, room))
        self._claims.claim(queue, amounts)

    def _keep_in_line(self, plan: Plan) -> None:
        if plan.bookmarks:
            self.bookmarks_left[plan.head] = plan.bookmarks

    def _wait_for_victims(self, plan: Plan) -> None:
        head = plan.head
        self._claims.claim(plan.queue, plan.demand)
        placed = plan.assignment if plan.is_on_nodes else {}
        self._domain.preemptors[plan.queue.name] = Preemptor(head.workload.id, head.variant.name, plan.demand, placed)
        for victim in plan.victims:
            self._claims.send_away(victim.holder)
        if plan.victims and not plan.is_early:
            self._domain.strike(head.workload)
            self._victims += ((victim, head) for victim in plan.victims)
            self._domain.bookings.outdate()
        self._claim_nodes([plan.queue.name])

    def _grant(self, plan: Plan) -> None:
        if preempted := self._is_preemptor(plan.head):
            del self._domain.preemptors[plan.queue.name]
        self._claims.grant(plan.queue, plan.demand)
        self._grants.append((plan, preempted))
        self._domain.purse.hold(plan.head.workload, plan.demand)
        self._domain.past_use.grant(plan.head.workload, plan.demand)
        self._domain.bookings.note_grant(plan, preempted)
        if plan.is_on_nodes:
            self._domain.site.take(plan.head.workload, plan.assignment)
            self._domain.has_new_pods = True
        if self._domain.catalog.configuration.pods_ready:
            self._domain.starting.add(plan.head.workload.id)

    def _conclude(self) -> None:
        domain, journal = self._domain, self._domain.journal
        touched = {}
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
            domain.track(workload)
        if touched:
            domain.absorb_own()
