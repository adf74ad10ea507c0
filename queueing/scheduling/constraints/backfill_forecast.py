"""Forecasts when time limits guarantee room for a workload that does not fit, and what that leaves for others."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import cached_property
from heapq import merge
from itertools import islice
from math import inf
from operator import itemgetter

from queueing.model.amounts import Amounts, Pair, split
from queueing.model.maintenance import Calendar
from queueing.model.workload import Assignment, Workload
from queueing.placement import EffortLimit, NodeSnapshot
from queueing.scheduling.holders import Holder, Holders
from queueing.scheduling.plan import Plan
from queueing.scheduling.queues.shapes import PendingVariant, least_needs
from queueing.scheduling.quota.tree import Forest, QuotaNode
from queueing.scheduling.quota.usage import Usage

MAX_ENDINGS = 5000
"""A forecast looks no further ahead than this many holders."""
_EFFORT_LIMITS = 2

Planning = Callable[[PendingVariant, Usage], Plan | None]
_Step = tuple[datetime, list[Holder]]
"""A moment, and the holders that end at it. The end of a maintenance window is a step too."""
_moment = itemgetter(0)


class Forecast:
    at: datetime | None
    """It is None when work without a time limit is in the way. All work that has a limit then counts as ended."""
    is_too_far_ahead: bool
    """It has no time, because finding one would take too long."""
    seconds_left: float
    """Work that ends within this time cannot delay it."""
    demand: Amounts
    placed: Assignment

    def __init__(
        self,
        forest: Forest,
        usage: Usage,
        nodes: NodeSnapshot | None,
        calendar: Calendar,
        now: datetime,
        head: PendingVariant,
    ) -> None:
        self.head = head
        self.queue: QuotaNode = forest.queues[head.workload.cluster_queue]
        self.endings_seen = 0
        self._forest = forest
        self._nodes = nodes
        """It is set if the queue places pods on nodes."""
        self._its_nodes: NodeSnapshot | None = None
        """It is set if this workload's pods go on nodes."""
        self._now = now
        self._calendar = calendar
        self._closings, self._reopenings = calendar.changes_for(head.workload)
        self._usage = usage
        """The usage at the forecast time, including this workload's demand."""
        self._steps: list[_Step] = [(now, [])]
        """The steps that have been read so far."""
        self._step = 0

    def look_ahead(
        self, holders: Holders, planning: Planning, when_idle: Callable[[PendingVariant], Plan | None]
    ) -> bool:
        """Computes the forecast. Returns False if the workload could never fit."""
        if self._nodes:
            if (idle := when_idle(self.head)) is None:
                return False
            self._its_nodes = self._nodes if idle.is_on_nodes else None
        unread = self._endings(holders, self._usage.copy())
        if self._reopenings:
            reopenings: list[_Step] = [(moment, []) for moment in self._reopenings]
            unread = iter(merge(unread, reopenings, key=_moment))
        self._skip_to_enough_quota(unread)
        soonest, is_too_hard = self._step, False
        if nodes := self._its_nodes:
            with nodes.limited(EffortLimit(_EFFORT_LIMITS)):
                plan = self._first_plan(planning, unread)
                is_too_hard = plan is None and nodes.occupancy.is_exhausted
        else:
            plan = self._first_plan(planning, unread)
        if is_too_hard:
            self._move_to(soonest, unread)
        # If it could not look far enough, work that ends by the last moment examined still cannot delay it.
        self.is_too_far_ahead = plan is None and (is_too_hard or self.endings_seen >= MAX_ENDINGS)
        moment = self._steps[self._step][0]
        self.at = moment if plan else None
        self.seconds_left = (moment - self._now).total_seconds() if plan or self.is_too_far_ahead else inf
        if nodes := self._its_nodes:
            for holder in self.ended.values():
                nodes.restore_pods(holder.workload, holder.variant)
        if (plan := plan or when_idle(self.head)) is None:
            return False
        self.demand, self.placed = plan.demand, plan.placed
        self._usage.add(self.queue, self.demand)
        return True

    @cached_property
    def ended(self) -> dict[int, Holder]:
        """By reservation, the holders that will have ended by the forecast time."""
        return {each.reservation: each for _, holders in self._steps[: self._step + 1] for each in holders}

    def seconds_left_for(self, queue: QuotaNode) -> float:
        """Returns how long work of that queue may hold quota and still be gone in time.

        In a queue with checks no work is sure to be, since nobody knows when it starts.
        """
        return -inf if queue.queue and queue.queue.checks else self.seconds_left

    def is_outlasted_by(self, workload: Workload) -> bool:
        seconds = workload.hold_seconds
        return seconds is None or seconds > self.seconds_left_for(self._forest.queues[workload.cluster_queue])

    def spare(self, pair: Pair) -> int:
        """Returns the most that work of its own queue may keep beyond the forecast time."""
        return self._usage.available(self.queue, pair) if self.demand.get(pair) else self.queue.potential(pair)

    def leaves_room_for(self, workload: Workload, demand: Amounts) -> bool:
        """Whether the workload would be gone in time, or takes nothing that this one will need."""
        if not self.is_outlasted_by(workload):
            return True
        usage, queue = self._usage, self._forest.queues[workload.cluster_queue]
        before = {pair: usage.available(self.queue, pair) for pair in demand if self.demand.get(pair)}
        usage.add(queue, demand)
        short = [pair for pair, left in before.items() if usage.available(self.queue, pair) < min(0, left)]
        usage.add(queue, demand, -1)
        return not short

    def note_grant(self, workload: Workload, queue: QuotaNode, demand: Amounts) -> None:
        if self.is_outlasted_by(workload):
            self._usage.add(queue, demand)

    def _skip_to_enough_quota(self, unread: Iterator[_Step]) -> None:
        """Advances until each resource has a flavor with enough quota. That is far cheaper than planning."""
        for resource, amount in least_needs(self.head.workload).items():
            pairs = [pair for pair in self.queue.nominal if split(pair)[1] == resource]
            while amount and not self._usage.has_in_any(self.queue, pairs, amount):
                if (step := next(unread, None)) is None:
                    return
                self._steps.append(step)
                self._step += 1
                self._suppose(step[1], -1)

    def _endings(self, holders: Holders, usage: Usage) -> Iterator[_Step]:
        """Yields the moments at which holders end.

        Another queue may take its own nominal quota again, so only what it borrows counts as ending.
        """
        moment, counted = None, list[Holder]()
        for holder in islice(holders.ending(), MAX_ENDINGS):
            if holder.variant.ends_by != moment:
                if moment is not None:
                    yield max(moment, self._now), counted
                moment, counted = holder.variant.ends_by, []
            self.endings_seen += 1
            queue = holder.queue
            if queue is self.queue or queue.root is not self.queue.root:
                counted.append(holder)
            elif usage.is_over(queue, holder.usage):
                usage.remove(queue, holder.usage)
                counted.append(holder)
        if moment is not None:
            yield max(moment, self._now), counted

    def _move_to(self, step: int, unread: Iterator[_Step]) -> bool:
        """Counts the holders up to that step, or the last, as ended. Returns False if that changes nothing."""
        self._steps += islice(unread, max(0, step + 1 - len(self._steps)))
        before, self._step = self._step, min(step, len(self._steps) - 1)
        for _, holders in self._steps[min(before, self._step) + 1 : max(before, self._step) + 1]:
            self._suppose(holders, -1 if before < self._step else 1)
        return self._step != before

    def _suppose(self, holders: list[Holder], sign: int) -> None:
        """Counts the holders as gone if `sign` is -1, and as back if it is 1."""
        for holder in holders:
            self._usage.add(holder.queue, holder.usage, sign)
            if nodes := self._its_nodes:
                (nodes.remove_pods if sign < 0 else nodes.restore_pods)(holder.workload, holder.variant)

    def _plan(self, planning: Planning) -> Plan | None:
        with self._calendar.starting(self._steps[self._step][0]):
            return planning(self.head, self._usage)

    def _step_after(self, stride: int, unread: Iterator[_Step]) -> int:
        """Room only grows until a window closes to the workload, so no stride may pass over that moment."""
        steps, first, last = self._steps, self._step + 1, self._step + stride
        steps += islice(unread, max(0, last + 1 - len(steps)))
        if first < len(steps) and (index := bisect_right(self._closings, steps[first][0])) < len(self._closings):
            return min(last, bisect_left(steps, self._closings[index], key=_moment) - 1)
        return last

    def _first_plan(self, planning: Planning, unread: Iterator[_Step]) -> Plan | None:
        """Finds the earliest viable plan. Plans on nodes are costly, so it doubles its stride and then bisects."""
        failed, stride = self._step - 1, 1
        while (plan := self._plan(planning)) is None:
            failed, stride = self._step, stride * 2
            if not self._move_to(self._step_after(stride // 2, unread), unread):
                return None
        found = self._step
        while found - failed > 1:
            self._move_to((failed + found) // 2, unread)
            if earlier := self._plan(planning):
                plan, found = earlier, self._step
            else:
                failed = self._step
        if found != self._step:
            self._move_to(found, unread)
        return plan
