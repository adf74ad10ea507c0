"""Backfill. In each such queue, the first in line that does not fit is booked for the time that limits guarantee.

Only who is booked need outlast a pass. The time is worked out again from the holders, and since nobody who is bound
by a booking takes what it counts on, it can only move earlier.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from queueing.placement import Refusal, Site
from queueing.scheduling.constraints.backfill_forecast import BareNodes, Forecast
from queueing.scheduling.constraints.base import Restraints
from queueing.scheduling.constraints.node_capacity import plan_head
from queueing.scheduling.flavors.assignment import Plan, following_bookmarks
from queueing.scheduling.preemption.claims import NodeClaims
from queueing.scheduling.queues.shapes import Waiter
from queueing.scheduling.quota.usage import Usage
from queueing.scheduling.snapshot import BackfillReservation

if TYPE_CHECKING:
    from queueing.scheduling.pass_state import PassState

_ENDINGS_A_PLAN = 10


class Bookings:
    def __init__(self, domain: "PassState") -> None:
        self._domain = domain
        self.stored: dict[str, BackfillReservation] = {}
        """By queue."""
        self.forecasts: dict[str, Forecast] = {}
        self.effort = 0
        """In plans."""
        self._on_empty: dict[Waiter, Plan | None] = {}
        self._is_current = False

    @cached_property
    def bare(self) -> Site:
        return Site(self._domain.catalog, BareNodes())

    def current(self, queue: str) -> Forecast | None:
        return self.forecasts.get(queue) if self._is_current else None

    def outdate(self) -> None:
        self._is_current = False

    def offer(self, head: Waiter) -> None:
        """It does not fit. It takes the booking over, unless it stands behind it, or could never fit."""
        queue = head.workload.cluster_queue
        if self._is_booked(head) or self._stands_behind(head):
            return
        if self.plan_on_empty(head):
            self.stored[queue] = BackfillReservation(head.workload.id, head.variant.name)
            self.outdate()

    def plan_on_empty(self, head: Waiter) -> Plan | None:
        """Its plan if nobody used anything. None for one that no wait for others' quota can help."""
        if head not in self._on_empty or self._domain.catalog.budgets:  # Only a balance changes during a pass.
            self.effort += 1
            site = self.bare if self._places(head) else None
            self._on_empty[head] = self._plan(head, Usage.empty(self._domain.forest.nodes), site)
        return self._on_empty[head]

    def renew(self) -> bool:
        """Call between rounds. True when a booking has changed, so that parked work must be tried again."""
        if self._is_current or not self.stored:
            return False
        before, now = self.stored, self._domain.journal.now
        self.forecasts, self._is_current = {}, True  # Each is made as if there were no other, old or new.
        self.forecasts = {queue: found for queue, each in before.items() if (found := self._forecast(queue, each))}
        self.stored = {}
        for queue, forecast in self.forecasts.items():
            # A time that has come stays as it is, or every pass would see a change.
            was = before[queue].at
            at = was if was and was <= now and forecast.at == now else forecast.at
            self.stored[queue] = BackfillReservation(
                before[queue].workload_id, before[queue].variant, at, forecast.demand
            )
        return self.stored != before

    def binding(self, head: Waiter) -> list[Forecast]:
        """Its own queue's, if it stands behind that, and those of its tree that it may not borrow against."""
        if not self.forecasts or self._has_preempted(head):
            return []
        queue, is_booked = self._domain.forest.queues[head.workload.cluster_queue], self._is_booked(head)
        return [
            each
            for each in self.forecasts.values()
            if (
                self._stands_behind(head)
                if each.queue is queue
                # Of two booked workloads one must give way, or each could wait for the other.
                else each.queue.root is queue.root and not (is_booked and head.place < each.head.place)
            )
        ]

    def is_behind(self, head: Waiter) -> bool:
        return bool(self.forecasts) and self._stands_behind(head) and not self._has_preempted(head)

    @contextmanager
    def keeping_nodes(self, head: Waiter) -> Iterator[None]:
        """Shows as taken the room that the booking of its queue needs, if the head would still be there."""
        forecast = self.forecasts.get(head.workload.cluster_queue)
        if forecast and forecast.placed and self.is_behind(head) and forecast.is_outlasted_by(head.workload):
            claims = NodeClaims(self._domain.site, forecast.ended)
            claims.claim(forecast.queue.name, forecast.head.workload, forecast.placed)
            yield
            claims.close()
        else:
            yield

    def note_grant(self, plan: Plan, has_preempted: bool) -> None:
        for forecast in self.forecasts.values():
            if forecast.head is not plan.head:
                forecast.note_grant(plan.head.workload, plan.queue, plan.demand)
            # A grant that a booking has allowed cannot move it. On nodes, the room that it keeps must be found again.
            is_allowed = forecast.queue is plan.queue and not has_preempted and self._stands_behind(plan.head)
            if not is_allowed or self._domain.places:
                self.outdate()

    def _forecast(self, queue: str, booking: BackfillReservation) -> Forecast | None:
        domain = self._domain
        head = domain.lines.waiter(booking.workload_id, booking.variant)
        if head is None or queue not in domain.admitting or not domain.catalog.queue(queue).backfills:
            return None
        site = domain.site if self._places(head) else None
        forecast = Forecast(domain.forest, domain.held, site, domain.journal.now, head)
        could_fit = forecast.look_ahead(domain.holders, self._plan, self.plan_on_empty)
        self.effort += 1 + forecast.endings_seen // _ENDINGS_A_PLAN
        return forecast if could_fit else None

    def _plan(self, head: Waiter, usage: Usage, site: Site | None) -> Plan | None:
        """With its nodes. None unless it is viable."""
        domain = self._domain
        grader = domain.grader(head, usage, is_peaceful=True)
        allows = Restraints(domain.purse, head, ()) if domain.purse.covers(head.workload) else None
        for plan in following_bookmarks(lambda each: plan_head(domain.catalog, site, grader, head, each, None, allows)):
            if plan.viable:
                break
        else:
            return None
        if site and plan.is_on_nodes:
            if isinstance(placed := site.place(head.workload, plan.assignment), Refusal):
                return None
            plan.assignment = placed
        return plan

    def _places(self, head: Waiter) -> bool:
        return bool(self._domain.catalog.queue(head.workload.cluster_queue).placing)

    def _is_booked(self, head: Waiter) -> bool:
        booking = self.stored.get(head.workload.cluster_queue)
        return booking is not None and booking.workload_id == head.workload.id

    def _stands_behind(self, head: Waiter) -> bool:
        """Past use changes all the time, and must not take a booking over, or none would be kept."""
        forecast = self.forecasts.get(head.workload.cluster_queue)
        if forecast is None or self._is_booked(head):
            return False
        lane = self._domain.lines.lane
        return forecast.head.place < head.place or lane(forecast.head.workload) != lane(head.workload)

    def _has_preempted(self, head: Waiter) -> bool:
        preemptor = self._domain.preemptors.get(head.workload.cluster_queue)
        return preemptor is not None and preemptor.workload_id == head.workload.id
