"""The Backfill constraint: the first in line that does not fit gets a reservation, which others may not delay.

The reservation is for the time by which running work's time limits guarantee it room. Only its owner must outlast a
pass. The time is computed again from the holders, and it can only move earlier, because no workload that the
reservation binds takes what it counts on.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from datetime import timedelta
from functools import partial

from msgspec.structs import replace

from queueing.model.amounts import Amounts
from queueing.model.visibility import Visibility
from queueing.model.workload import Workload
from queueing.scheduling.constraints.backfill_forecast import Forecast
from queueing.scheduling.constraints.base import Constraint, Promise, ReservationTime
from queueing.scheduling.constraints.checking import IdleGroup, plan_without_preemption
from queueing.scheduling.explain.blockers import Blocker, time_of
from queueing.scheduling.group_state import GroupState
from queueing.scheduling.holders import Holder
from queueing.scheduling.plan import Plan, Refusal
from queueing.scheduling.queues.prefilter import ceiling_of, exceeds, prefilter_for
from queueing.scheduling.queues.shapes import PendingVariant, Prefilter
from queueing.scheduling.snapshot import BackfillReservation, Decisions, ShapeSummary

_ENDINGS_A_PLAN = 10
"""Reading this many holders for a forecast counts as planning one head."""
_NOBODY: Mapping[int, Holder] = {}


class _Reserved(Promise, frozen=True):
    forecast: Forecast


class Backfill(Constraint):
    def __init__(self, group: GroupState, earlier: Sequence[Constraint] = ()) -> None:
        super().__init__(group)
        self._earlier = earlier
        self._idle = IdleGroup(group, earlier)
        self._reservations = {each.name: each.booking for each in group.snapshot.queues if each.booking}
        self._forecasts: dict[str, Forecast] = {}
        """By queue, as the reservations are."""
        self._is_current = False
        self._effort = 0

    @staticmethod
    def is_needed(group: GroupState) -> bool:
        for each in group.snapshot.queues:  # noqa: SIM110 (it runs in every pass, where a generator costs too much)
            if each.booking or group.catalog.queue(each.name).backfills:
                return True
        return False

    def check(self, head: PendingVariant, demand: Amounts, promises: Sequence[Promise]) -> Refusal | None:
        for each in promises:
            if isinstance(each, _Reserved) and not each.forecast.leaves_room_for(head.workload, demand):
                has_checks = bool(self.group.catalog.queue(head.workload.cluster_queue).checks)
                return Refusal(partial(_describe, each.forecast, head.workload, has_checks), withholds_quota=True)
        return None

    def forbids_preemption(self, head: PendingVariant) -> tuple[str, str] | None:
        if self._forecasts and self._stands_behind(head) and not self._has_preempted(head):
            return "Backfilling", "It stands behind a reservation, and so preempts nobody."
        return None

    def when_idle(self) -> Constraint:
        return Constraint(self.group)

    def take(self, plan: Plan, has_preempted: bool) -> None:
        for forecast in self._forecasts.values():
            if forecast.head is not plan.head:
                forecast.note_grant(plan.head.workload, plan.queue, plan.demand)
            # A grant that a reservation has allowed cannot move it. On nodes, its room must be found again.
            is_allowed = forecast.queue is plan.queue and not has_preempted and self._stands_behind(plan.head)
            if not is_allowed or self.group.has_nodes:
                self.invalidate()

    def invalidate(self) -> None:
        self._is_current = False

    def refresh(self) -> bool:
        if self._is_current or not self._reservations:
            return False
        before, now = self._reservations, self.group.journal.now
        # Each forecast is made as if there were no other reservation.
        self._forecasts = {queue: found for queue, each in before.items() if (found := self._forecast(queue, each))}
        self._reservations, self._is_current = {}, True
        for queue, forecast in self._forecasts.items():
            # A time that has come stays as it is, or every pass would see a change.
            old = before[queue]
            at = old.at if old.at and old.at <= now and forecast.at == now else forecast.at
            self._reservations[queue] = replace(old, at=at, demand=forecast.demand)
        return self._reservations != before

    def save(self, decisions: Decisions) -> None:
        for queue in decisions.queues:
            queue.booking = self._reservations.get(queue.name)

    def reservation_times(self) -> Mapping[str, ReservationTime]:
        forecasts = self._forecasts.items()
        return {queue: ReservationTime(each.head.workload, each.at, each.seconds_left) for queue, each in forecasts}

    @property
    def effort(self) -> float:
        return self._effort + self._idle.effort

    def promises(self, head: PendingVariant) -> Sequence[Promise]:
        """Returns its own queue's reservation if it stands behind it, and those that it may not borrow against."""
        if not self._forecasts or self._has_preempted(head):
            return ()
        queue, promises = self.group.forest.queues[head.workload.cluster_queue], []
        for each in self._forecasts.values():
            if is_own := each.queue is queue:
                binds = self._stands_behind(head)
            else:  # Of two workloads with reservations one must give way, or each could wait for the other.
                binds = each.queue.root is queue.root and not (self._is_reserved(head) and head.place < each.head.place)
            if binds:
                placed = each.placed if each.placed and is_own and each.is_outlasted_by(head.workload) else {}
                outgoing = each.ended if placed else _NOBODY
                promises.append(_Reserved(each.head.workload, each.demand, not is_own, placed, outgoing, each))
        return promises

    def note_waiting(self, head: PendingVariant) -> None:
        """Gives the head its queue's reservation, unless it stands behind it or could never fit."""
        queue = head.workload.cluster_queue
        if not self.reserves_in(queue) or self._is_reserved(head) or self._stands_behind(head):
            return
        if self._plan_when_idle(head):
            self._reservations[queue] = BackfillReservation(
                head.workload.id, head.variant.name, queue_number=head.workload.run.queue_number
            )
            self.invalidate()

    def reserves_in(self, queue: str) -> bool:
        return self.group.catalog.queue(queue).backfills

    def prefilter(self, queue: str, first: ShapeSummary | None) -> Prefilter | None:
        """Work behind the reservation may not preempt, and work that outlasts it gets only what it can spare."""
        # Where each LocalQueue has its own line, a summary cannot tell who stands behind the reservation.
        if not self._is_current or self.group.catalog.queue(queue).by_usage or queue not in self._forecasts:
            return None
        forecast = self._forecasts[queue]
        node, place = forecast.queue, forecast.head.place[:2]
        if first is not None and (-first.priority, first.first) <= place:
            return None
        free = {pair: self.group.held.available(node, pair) for pair in node.nominal}
        brief = ceiling_of(free)
        lasting = ceiling_of({pair: min(each, forecast.spare(pair)) for pair, each in free.items()})
        seconds_left = forecast.seconds_left_for(node)
        cannot_fit = prefilter_for(self.group, self._earlier, queue, first) if first and self._earlier else None

        def rules_out(summary: ShapeSummary) -> bool:
            if (own := (-summary.priority, summary.first)) < place:
                return False  # It may take the reservation over.
            is_brief = summary.hold_seconds is not None and summary.hold_seconds <= seconds_left
            # The reserved workload's own shape is not held to what the reservation can spare.
            return exceeds(summary, brief if is_brief or own == place else lasting) or bool(
                cannot_fit and cannot_fit(summary)
            )

        return rules_out

    def notes(self, head: PendingVariant) -> Iterator[Blocker]:
        workload, catalog = head.workload, self.group.catalog
        forecast = self._forecasts.get(workload.cluster_queue)
        if forecast is None or forecast.head.workload.id != workload.id:
            return
        if forecast.is_too_far_ahead:
            message = "It is first in line, and room is kept for it, but too much must end first to name a time."
        elif forecast.at is None:
            message = "It is first in line, but no time limit guarantees that the work in its way will make room."
        else:
            message = f"It is first in line, and time limits guarantee it room by {time_of(forecast.at)}."
        for budget in catalog.budgets_of(workload.cluster_queue, workload.namespace):
            if len(catalog.queues_under(budget)) > 1 and any(each.part_of(forecast.demand) for each in budget.limits):
                message += f" It loses its turn if work in other queues uses up Budget {budget.name}."
        yield Blocker("Reservation", message, until=forecast.at)

    def _forecast(self, queue: str, reservation: BackfillReservation) -> Forecast | None:
        group = self.group
        head = group.pending.find(reservation.workload_id, reservation.variant)
        if head is None or queue not in group.admitting or not self.reserves_in(queue) or self._has_preempted(head):
            return None
        if head.workload.run.queue_number != reservation.queue_number:
            return None
        nodes = (
            group.nodes
            if group.catalog.queue(queue).placing or (group.has_nodes and head.workload.runs_on_agents)
            else None
        )
        forecast = Forecast(
            group.forest, group.quota.with_whole_claims(), nodes, group.calendar, group.journal.now, head
        )
        planning = partial(plan_without_preemption, group, self._earlier)
        with ExitStack() as stack:  # What victims release goes to their preemptors.
            for constraint in self._earlier:
                stack.enter_context(constraint.cleared(()))
            could_fit = forecast.look_ahead(group.holders, planning, self._plan_when_idle)
        self._effort += 1 + forecast.endings_seen // _ENDINGS_A_PLAN
        return forecast if could_fit else None

    def _plan_when_idle(self, head: PendingVariant) -> Plan | None:
        """A head that only maintenance keeps out gets a reservation too, for when that is over."""
        with self.group.calendar.ignored():
            return self._idle.plan(head)

    def _is_reserved(self, head: PendingVariant) -> bool:
        reservation = self._reservations.get(head.workload.cluster_queue)
        return reservation is not None and reservation.workload_id == head.workload.id

    def _stands_behind(self, head: PendingVariant) -> bool:
        """Other LocalQueues always stand behind. Their order changes all the time, so no reservation would last."""
        forecast = self._forecasts.get(head.workload.cluster_queue)
        if forecast is None or self._is_reserved(head):
            return False
        subqueue = self.group.pending.subqueue
        return forecast.head.place < head.place or subqueue(forecast.head.workload) != subqueue(head.workload)

    def _has_preempted(self, head: PendingVariant) -> bool:
        return self.group.claim_of(head.workload) is not None


def _describe(forecast: Forecast, workload: Workload, has_checks: bool, visibility: Visibility) -> Blocker:
    who, at = visibility.name_of(forecast.head.workload), forecast.at
    if workload.hold_seconds is None:
        why = "it has no time limit"
    elif has_checks:
        why = "its checks leave open when it would end"
    else:
        why = f"it could run for {timedelta(seconds=workload.hold_seconds)}"
    when = f" at {time_of(at)}" if at else ""
    return Blocker("BehindReservation", f"What is free is reserved for {who}{when}, and {why}.", until=at)
