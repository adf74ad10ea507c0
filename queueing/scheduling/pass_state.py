"""The state of one pass: the group and its constraints. It passes every change on to both, and plans heads."""

from collections.abc import Container, Iterable, Set

from queueing.model.lifecycle.concurrent_admission import is_behind, join_race, reconcile
from queueing.model.lifecycle.journal import Journal
from queueing.model.states import PREEMPTIONS, Reason
from queueing.model.wakeup import Wakeup
from queueing.model.workload import Assignment, Workload
from queueing.scheduling.constraints.base import Constraint
from queueing.scheduling.constraints.checking import ConstraintCheck, IdleGroup
from queueing.scheduling.constraints.registry import constraints_for
from queueing.scheduling.flavors.fit import FitChecker
from queueing.scheduling.group_state import GroupState
from queueing.scheduling.plan import FlavorCursors, Plan
from queueing.scheduling.preemption.preemptors import Preemptors
from queueing.scheduling.queues.prefilter import ceiling_of, prefilter_for, room_for
from queueing.scheduling.queues.shapes import PendingVariant, Prefilter
from queueing.scheduling.quota.usage import Usage
from queueing.scheduling.snapshot import Ceiling, Decisions, QueueState, ShapeSummary, Snapshot
from queueing.scheduling.stalled_heads import StalledHeads
from queueing.scheduling.wakes import Wakes


class PassState:
    """Nothing that it holds may refer back to it: collecting such a cycle would slow a pass by a third."""

    def __init__(self, snapshot: Snapshot, journal: Journal) -> None:
        self.group = group = GroupState(snapshot, journal)
        self.constraints = constraints_for(group)
        self.wakes = Wakes(group.forest, self.constraints)
        self.preemptors = Preemptors(group, self.constraints, self.wakes)
        self.stalled = StalledHeads(group)
        self._idle: IdleGroup | None = None
        self._reconciled: set[int] = set()
        for workload in snapshot.workloads:
            self.track(group.workloads.current(workload))
        self._absorb(snapshot.wakeups)
        group.pending.recount(snapshot.wakeups)
        if by_past_use := group.past_use.queues.keys():  # A reconfigured queue may have no records of use yet.
            for queue in by_past_use & {w.cluster_queue for w in snapshot.wakeups if Reason.RECONFIGURED in w.causes}:
                group.past_use.recount(queue, snapshot.backlog.held_by_local_queue(queue))
        self.preemptors.load()
        # When a finish and an arrival reach one pass, queue order decides. If arrivals went first, a stream of them
        # would take all freed quota from parked work of higher priority, often only to be preempted by it.
        if self.wakes.queues and any(each.shapes for each in snapshot.wakeups):
            causes = {cause for each in snapshot.wakeups for cause in each.causes}
            # A victim that has left is an arrival too, and could take what its preemptor does not need.
            has_victim_left = bool(group.claims) and not causes.isdisjoint(PREEMPTIONS)
            self.wakes.at_once |= (
                Reason.FINISHED in causes or has_victim_left
            ) and Reason.LINE_UNFINISHED not in causes

    def reconcile(self, workload: Workload) -> None:
        """Ends a round's transitions of the workload."""
        reconcile(self.group.journal, workload)
        self._reconciled.add(workload.id)
        self.track(workload)

    def join_race(self, head: PendingVariant) -> bool:
        """Does the same for a head that has just been reserved, if that affects no other variant. Returns True if so.

        A race gets one reservation a round, so to go over all of its variants each time would be quadratic.
        """
        group, workload = self.group, head.workload
        queue = group.catalog.queue(workload.cluster_queue)
        if workload.id not in self._reconciled and is_behind(group.journal, workload):
            return False
        if not join_race(workload, head.variant, queue):
            return False
        group.pending.remove(head)
        group.holders.add(workload, head.variant)
        self._track_whole(workload)
        return True

    def track(self, workload: Workload) -> None:
        """Brings every index up to date with the workload. Call it after each transition."""
        self.group.pending.track(workload)
        self.group.holders.track(workload)
        self._track_whole(workload)

    def _track_whole(self, workload: Workload) -> None:
        """Updates the indexes that take the workload as a whole, and not variant by variant."""
        group = self.group
        if group.claims:
            self.preemptors.track(workload)
        for constraint in self.constraints:
            constraint.track(workload)
        (group.starting.add if workload.starting else group.starting.discard)(workload.id)

    def absorb_journal(self) -> None:
        """Applies what the pass's own transitions have released and woken."""
        journal, queues = self.group.journal, self.group.forest.queues
        # A transition may wake other groups too. Their wake-ups stay in the journal, for the store.
        if journal.wakeups:
            self._absorb([journal.wakeups.pop(name) for name in list(journal.wakeups) if name in queues])
        for constraint in self.constraints:
            constraint.give_back(journal)

    def _absorb(self, wakeups: Iterable[Wakeup]) -> None:
        group, advances_epoch, opened = self.group, False, set[int]()
        for wakeup in wakeups:
            queue = group.forest.queues[wakeup.cluster_queue]
            if wakeup.released:
                group.quota.add_held(queue, wakeup.released, -1)
                group.pending.shapes.note_release(wakeup.released)
                for constraint in self.constraints:
                    constraint.invalidate()
            for local, amounts in wakeup.released_by.items():
                group.past_use.release(queue.name, local, amounts)
            if shapes := wakeup.shapes - opened:  # Racers join the same ones.
                group.pending.shapes.open(queue.name, shapes)
                opened |= shapes
            if not wakeup.wakes:
                continue
            self.wakes.add(wakeup)
            advances_epoch |= wakeup.advances_epoch
            if Reason.RECONFIGURED in wakeup.causes and queue.queue and queue.queue.strict_fifo:
                group.pending.wake(self, {queue.name})  # Its former strategy may have parked shapes.
        if advances_epoch:
            group.epoch = group.journal.draw()

    def refresh_constraints(self) -> None:
        for constraint in self.constraints:
            if constraint.refresh():
                self.wakes.add_all()
                self.wakes.at_once = True

    @property
    def owes_wake(self) -> bool:
        return bool(self.wakes.queues) or self.group.has_new_pods or self.stalled.may_fit_now

    def wake(self) -> None:
        """Returns to the line the parked shapes that may fit now."""
        group, wakes = self.group, self.wakes
        self.stalled.put_back()
        group.pending.wake(self, wakes.queues)
        if (group.has_new_pods or wakes.pods_have_left) and len(wakes.queues) < len(group.forest.queues):
            group.pending.wake_with_affinity(arrived=group.has_new_pods, left=wakes.pods_have_left)
        self.preemptors.wake(wakes.queues)
        wakes.clear()
        group.has_new_pods = False

    def put_off_wake(self) -> None:
        """Leaves the wake of whole queues to a later pass."""
        for root in {self.group.forest.queues[name].root for name in self.wakes.queues}:
            self.group.journal.wake(self.group.forest.trees[root][0], Reason.TIME_PASSED)
        self.wakes.queues = set()
        self.wake()

    def heads(self) -> dict[str, PendingVariant]:
        return self.group.pending.heads(self)

    def prefilter(self, queue: str, first: ShapeSummary | None) -> Prefilter | None:
        """Returns a filter for the queue's line from `first` on. At a wake `first` is None, for the whole line."""
        rules = self.group.catalog.queue(queue)
        # At a wake it is too early to tell in a queue that preempts: victims may free more than their preemptor takes.
        if rules.strict_fifo or (first is None and rules.preemption.is_on):
            return None
        if reserving := self.reserving_in(queue):
            return reserving.prefilter(queue, first)
        return prefilter_for(self.group, self.constraints, queue, first)

    def ceiling(self, queue: str, first: ShapeSummary | None) -> Ceiling:
        return ceiling_of(room_for(self.group, queue, first)[0])

    def reserving_in(self, queue: str) -> Constraint | None:
        """Returns the constraint that keeps room for the queue's heads that do not fit, if there is one."""
        for constraint in self.constraints:
            if constraint.reserves_in(queue):
                return constraint
        return None

    def plan(
        self,
        head: PendingVariant,
        cursors: FlavorCursors,
        chosen: Assignment | None = None,
        *,
        is_cleared: bool = False,
        is_early: bool = False,
        may_preempt: bool = True,
        spared: Set[int] = frozenset(),
    ) -> Plan:
        """Assigns flavors, or keeps those of `chosen`, and finds victims. It leaves what claims keep.

        With `is_cleared`, the outgoing holders count as gone. With `is_early`, victims may be within their minimum
        runtime. `spared` has the reservations of holders that must not be victims.
        """
        quota = self.group.quota
        if is_cleared:
            checker = self.fit_checker(head, quota.cleared(), quota.outgoing())
        elif may_preempt:
            checker = self.fit_checker(head, quota.claimed(), quota.spent | spared if spared else quota.spent)
        else:
            checker = self.group.fit_checker(head, quota.claimed(), (), may_preempt=False)
        checker.candidates.spares_protected = not is_early
        check = ConstraintCheck(self.constraints, head)
        plan = check.plan(self.group.catalog, checker, cursors, chosen, self.stalled.held_back_from(head))
        plan.has_spared, plan.is_early = checker.candidates.has_spared, is_early
        return plan

    def fit_checker(self, head: PendingVariant, usage: Usage, gone: Container[int] = ()) -> FitChecker:
        return self.group.fit_checker(head, usage, gone, self.may_preempt(head))

    def may_preempt(self, head: PendingVariant) -> bool:
        rules = self.group.catalog.queue(head.workload.cluster_queue)
        return rules.preemption.is_on and not self.why_no_preemption(head)

    def why_no_preemption(self, head: PendingVariant) -> tuple[str, str] | None:
        for constraint in self.constraints:
            if found := constraint.forbids_preemption(head):
                return found
        return None

    def fits_when_idle(self, head: PendingVariant) -> bool:
        self._idle = self._idle or IdleGroup(self.group, self.constraints)
        return self._idle.plan(head) is not None

    @property
    def effort(self) -> float:
        """The work done besides planning heads, counted in plans."""
        total: float = self.preemptors.effort + (self._idle.effort if self._idle else 0)
        for constraint in self.constraints:
            total += constraint.effort
        return total

    def decisions(self) -> Decisions:
        group, queues = self.group, []
        for stored in group.snapshot.queues:
            name = stored.name
            usage = {pair: used for pair, used in group.held.of(group.forest.queues[name]).items() if used}
            # A pass may make a claim anew just as it was, which must not change what is stored.
            preemptors = [each.stored() for _, each in sorted(group.claims.get(name, {}).items())]
            queues.append(QueueState(name, usage, preemptors, past_use=group.past_use.stored(name)))
        self.stalled.put_back()
        shapes, emptied = group.pending.changes(self)
        decisions = Decisions(
            journal=group.journal, epoch=group.epoch, queues=queues, shapes=shapes, emptied_shapes=emptied
        )
        for constraint in self.constraints:
            constraint.save(decisions)
        decisions.queues = [new for new, stored in zip(queues, group.snapshot.queues, strict=True) if new != stored]
        return decisions
