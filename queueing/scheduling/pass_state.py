"""A domain as a pass sees it: the snapshot, plus all that the pass has decided so far."""

from collections.abc import Container, Iterable
from functools import cached_property, partial
from weakref import proxy

from queueing.model.lifecycle.journal import Journal
from queueing.model.states import Reason
from queueing.model.wakeup import Wakeup
from queueing.model.workload import Assignment, Workload
from queueing.placement import Site
from queueing.scheduling.constraints.backfill import Bookings
from queueing.scheduling.constraints.base import Restraints
from queueing.scheduling.constraints.budgets import BudgetBalances
from queueing.scheduling.constraints.node_capacity import plan_head
from queueing.scheduling.flavors.assignment import Bookmarks, Plan
from queueing.scheduling.flavors.fit import Grader
from queueing.scheduling.holders import Holders
from queueing.scheduling.preemption.candidates import Candidates
from queueing.scheduling.queues.pending import Lines
from queueing.scheduling.queues.prefilter import sieve_for
from queueing.scheduling.queues.shapes import Waiter
from queueing.scheduling.quota.past_use import PastUse
from queueing.scheduling.quota.tree import forest_of
from queueing.scheduling.quota.usage import Usage
from queueing.scheduling.snapshot import Decisions, Preemptor, QueueState, Roster, Snapshot

MAX_STRIKES = 3


class PassState:
    def __init__(self, snapshot: Snapshot, journal: Journal) -> None:
        self.journal = journal
        self.catalog = catalog = snapshot.catalog
        self.forest = forest_of(catalog, snapshot.domain)
        self.roster = Roster()
        self.admitting = self.forest.active - snapshot.behind if snapshot.behind else self.forest.active
        self.past_use = PastUse(catalog, snapshot.queues, journal.now)
        self.purse = BudgetBalances(catalog, snapshot.backlog, journal.now)
        # A cycle would leave all that a pass has read to the garbage collector, which makes a pass a third dearer.
        itself = proxy(self)
        self.lines = Lines(snapshot, journal, self.roster, self.admitting, partial(sieve_for, itself), self.past_use)
        self.holders = Holders(snapshot.backlog, self.roster, self.forest)
        self._backlog = snapshot.backlog
        self.places = snapshot.domain == catalog.placing_group and bool(catalog.placing_queues)
        self.held = Usage.empty(self.forest.nodes)
        """By every holder, leaving or not."""
        self.preemptors: dict[str, Preemptor] = {}
        self.locked_preemptors: dict[str, Preemptor] = {}
        """They cannot be granted in this pass, but the quota that their victims freed stays theirs."""
        self.bookings = Bookings(itself)
        self.epoch = snapshot.epoch
        self.starting: set[int] = set()
        self.wake_due = False
        self.wake_at_once = False
        self.has_new_pods = False
        self._stored = snapshot.queues
        self._take_in(snapshot)

    def _take_in(self, snapshot: Snapshot) -> None:
        for state in snapshot.queues:
            self.held.add(self.forest.queues[state.name], state.usage)
            if state.preemptor:
                is_locked = state.preemptor.workload_id in snapshot.locked
                (self.locked_preemptors if is_locked else self.preemptors)[state.name] = state.preemptor
            if state.booking:
                self.bookings.stored[state.name] = state.booking
        for workload in snapshot.workloads:
            self.track(self.roster.current(workload))
        self.absorb(snapshot.wakeups)
        for wakeup in snapshot.wakeups:
            if wakeup.left_shapes:
                self.lines.recount(wakeup.cluster_queue, wakeup.left_shapes)
        if counting := self.past_use.queues.keys():  # A queue may only just have begun to.
            for queue in counting & {w.cluster_queue for w in snapshot.wakeups if Reason.RECONFIGURED in w.causes}:
                self.past_use.recount(queue, self._backlog.held_by_local_queue(queue))
        # When a finish and an arrival reach one pass, the line decides. Were arrivals to go first, a stream of them
        # would take all freed quota from parked work of higher priority, often only to be preempted by it.
        if self.wake_due and any(each.shapes for each in snapshot.wakeups):
            self.wake_at_once |= any(Reason.FINISHED in each.causes for each in snapshot.wakeups)

    @cached_property
    def site(self) -> Site:
        return Site(self.catalog, self._backlog)

    def is_gated(self, workload: Workload) -> bool:
        """Under blockAdmission, one workload starts at a time."""
        policy = self.catalog.configuration.pods_ready
        return bool(policy and policy.blocks_admission and self.starting and workload.id not in self.starting)

    def track(self, workload: Workload) -> None:
        """Call after every transition."""
        self.lines.track(workload)
        self.holders.track(workload)
        if self.places:
            self.site.track(workload)
        (self.starting.add if workload.starting else self.starting.discard)(workload.id)

    def absorb(self, wakeups: Iterable[Wakeup]) -> None:
        """Stored wake-ups and those of the pass's own transitions take the same way in."""
        advances_epoch = False
        for wakeup in wakeups:
            queue = self.forest.queues[wakeup.cluster_queue]
            if wakeup.released:
                self.held.remove(queue, wakeup.released)
                self.bookings.outdate()
            for local, amounts in wakeup.released_by.items():
                self.past_use.release(queue.name, local, amounts)
            self.lines.open(queue.name, wakeup.shapes)
            if not wakeup.wakes:
                continue
            self.wake_due = True
            self.wake_at_once |= wakeup.wakes_at_once
            advances_epoch |= wakeup.advances_epoch
            if Reason.RECONFIGURED in wakeup.causes and queue.queue and queue.queue.strict_fifo:
                self.lines.wake(queue.name)  # It may have parked shapes under its former strategy.
        if advances_epoch:
            self.epoch = self.journal.draw()

    def absorb_own(self) -> None:
        journal = self.journal
        # A budget may span domains. The wake-ups of others are left for the store.
        if journal.wakeups:
            self.absorb([journal.wakeups.pop(name) for name in list(journal.wakeups) if name in self.forest.queues])
        while journal.settlements:
            self.purse.settle(journal.settlements.pop())
        if vacated := self.journal.vacated:
            self.journal.vacated = {}
            self.site.settle(vacated, -1)

    @property
    def owes_wake(self) -> bool:
        return self.wake_due or self.has_new_pods

    def wake(self) -> None:
        if self.wake_due or self.wake_at_once:
            self.lines.wake()
        else:
            self.lines.wake_attracted()
        self.wake_due = self.wake_at_once = self.has_new_pods = False

    def strikes(self, workload: Workload) -> int:
        return workload.strikes if workload.strike_epoch == self.epoch else 0

    def strike(self, workload: Workload) -> None:
        """Preemptions can form a cycle, so a workload picks fresh victims only so often between outside changes."""
        if workload.strike_epoch is None:
            self.epoch = self.journal.draw()  # A newcomer may rightly set off further preemption.
        self.journal.touch(workload)
        workload.strikes, workload.strike_epoch = self.strikes(workload) + 1, self.epoch

    def plan(
        self,
        head: Waiter,
        bookmarks: Bookmarks,
        usage: Usage | None = None,
        gone: Container[int] = (),
        chosen: Assignment | None = None,
        *,
        is_early: bool = False,
    ) -> Plan:
        grader, allows = self.grader(head, usage or self.held, gone), self.restraints(head)
        grader.candidates.spares_protected = not is_early
        if not grader.candidates.rules.placing:
            plan = plan_head(self.catalog, None, grader, head, bookmarks, chosen, allows)
        else:
            with self.bookings.keeping_nodes(head):
                plan = plan_head(self.catalog, self.site, grader, head, bookmarks, chosen, allows)
        plan.has_spared, plan.is_early = grader.candidates.has_spared, is_early
        plan.objections = allows.objections if allows else ()
        return plan

    def restraints(self, head: Waiter) -> Restraints | None:
        """None when neither a budget nor a booking bears on it."""
        if not (self.bookings.forecasts or self.catalog.budgets):
            return None
        booked = self.bookings.binding(head)
        return Restraints(self.purse, head, booked) if booked or self.purse.covers(head.workload) else None

    def grader(self, head: Waiter, usage: Usage, gone: Container[int] = (), *, is_peaceful: bool = False) -> Grader:
        rules = self.catalog.queue(head.workload.cluster_queue)
        may_preempt = rules.preemption.is_on and not (is_peaceful or self.bookings.is_behind(head))
        only_leaving = may_preempt and (self.strikes(head.workload) >= MAX_STRIKES or head.workload.barred)
        candidates = Candidates(
            self.forest,
            self.holders,
            head.variant,
            priority=head.workload.priority,
            gone=gone,
            only_leaving=only_leaving,
        )
        return Grader(candidates, usage, self.catalog.configuration.fair_strategies, may_preempt)

    def decisions(self) -> Decisions:
        changed = []
        for stored in self._stored:
            usage = {pair: used for pair, used in self.held.of(self.forest.queues[stored.name]).items() if used}
            name = stored.name
            preemptor = self.preemptors.get(name) or self.locked_preemptors.get(name)
            state = QueueState(name, usage, preemptor, self.bookings.stored.get(name), self.past_use.stored(name))
            if state != stored:
                changed.append(state)
        shapes, emptied = self.lines.changes()
        return Decisions(
            journal=self.journal,
            epoch=self.epoch,
            queues=changed,
            shapes=shapes,
            emptied_shapes=emptied,
            node_usage=self.site.changed_usage() if self.places else {},
            accounts=self.purse.changed(),
        )
