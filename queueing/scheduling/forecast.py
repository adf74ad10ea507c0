"""When time limits guarantee room for a workload that does not fit, and what is then left for others."""

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from datetime import datetime, timedelta
from itertools import groupby, islice

from queueing.model.loads import Loads
from queueing.model.pairs import Amounts, split
from queueing.model.workload import Assignment, Workload
from queueing.placement.site import Ration, Refusal, Site
from queueing.scheduling.holders import Holder, Holders
from queueing.scheduling.line import Waiter
from queueing.scheduling.outlines import outline_of
from queueing.scheduling.planning import Plan
from queueing.scheduling.tree import Forest, Node
from queueing.scheduling.usage import Usage

MAX_ENDINGS = 5000
"""A forecast looks no further ahead than this many holders."""
_RATIONS = 2

Planning = Callable[[Waiter, Usage, Site], Plan]


class BareNodes:
    """Nodes with nothing on them."""

    def node_usage(self) -> Loads:
        return {}

    def placed_in(self, namespace: str, only_repelling: bool) -> list[Workload]:
        return []


def placed_plan(planning: Planning, head: Waiter, usage: Usage, site: Site) -> Plan | None:
    """With its nodes. None unless it is viable."""
    plan = planning(head, usage, site)
    if plan.viable and plan.is_on_nodes:
        if isinstance(placed := site.place(head.workload, plan.assignment), Refusal):
            return None
        plan.assignment = placed
    return plan if plan.viable else None


class Forecast:
    at: datetime | None
    """None when work without a time limit stands in the way. All work with one then counts as ended."""
    is_out_of_sight: bool
    """It has no time because finding one would take too long."""
    demand: Amounts
    placed: Assignment

    def __init__(self, forest: Forest, held: Usage, site: Site, now: datetime, head: Waiter) -> None:
        self.head = head
        self.queue: Node = forest.queues[head.workload.cluster_queue]
        self.ended: dict[int, Holder] = {}
        """By reservation, those that are gone by then."""
        self._forest = forest
        self._site = site
        self._now = now
        self._usage = held.copy()
        """As it will be then, with its own demand."""
        self._steps: list[tuple[datetime, list[Holder]]] = [(now, [])]
        """The moments at which holders end, as far as they have been read."""
        self._step = self._seen = 0

    def look_ahead(self, holders: Holders, planning: Planning, on_empty: Plan) -> None:
        self._on_nodes, self._unread = on_empty.is_on_nodes, self._endings(holders, self._usage.copy())
        needs = outline_of(self.head.workload, 0, 0).needs
        while not self._might_fit(needs) and self._move_to(self._step + 1):
            pass
        soonest = self._step
        with self._site.rationed(Ration(_RATIONS)) if self._on_nodes else nullcontext():
            plan = self._first_plan(planning)
            is_too_hard = plan is None and self._on_nodes and self._site.occupancy.is_exhausted
        if is_too_hard:
            self._move_to(soonest)
        # When it could not look far enough, nothing that ends by the last moment it is sure of can delay it.
        self.is_out_of_sight = plan is None and (is_too_hard or self._seen >= MAX_ENDINGS)
        self._bar = self._steps[self._step][0] if plan or self.is_out_of_sight else None
        self.at = self._bar if plan else None
        self.ended = {each.reservation: each for _, group in self._steps[: self._step + 1] for each in group}
        for holder in self.ended.values() if self._on_nodes else ():
            self._site.lower(holder.workload, holder.variant)
        plan = plan or on_empty
        self.demand, self.placed = plan.demand, plan.assignment if plan.is_on_nodes else {}
        self._usage.add(self.queue, self.demand)

    def counts_as_endless(self, workload: Workload) -> bool:
        """Nobody knows when a workload that must pass checks will start, and so when it will end."""
        return workload.hold_seconds is None or bool(self._site.catalog.queue(workload.cluster_queue).checks)

    def is_outlasted_by(self, workload: Workload) -> bool:
        if self.counts_as_endless(workload):
            return True
        return self._bar is not None and self._now + timedelta(seconds=workload.hold_seconds or 0) > self._bar

    def leaves_room_for(self, workload: Workload, demand: Amounts) -> bool:
        """Whether the workload would be gone in time, or takes nothing that this one will need."""
        if not self.is_outlasted_by(workload):
            return True
        usage, queue = self._usage, self._forest.queues[workload.cluster_queue]
        before = {pair: usage.available(self.queue, pair) for pair in demand if self.demand.get(pair)}
        with usage.adding(queue, demand):
            return all(usage.available(self.queue, pair) >= min(0, left) for pair, left in before.items())

    def note_grant(self, workload: Workload, queue: Node, demand: Amounts) -> None:
        if self.is_outlasted_by(workload):
            self._usage.add(queue, demand)

    def _might_fit(self, needs: dict[str, int]) -> bool:
        """Many times cheaper than a plan."""
        short = {resource for resource, amount in needs.items() if amount}
        for pair in self.queue.nominal:
            if (resource := split(pair)[1]) in short and self._usage.available(self.queue, pair) >= needs[resource]:
                short.remove(resource)
        return not short

    def _endings(self, holders: Holders, usage: Usage) -> Iterator[tuple[datetime, list[Holder]]]:
        """What a neighbour uses of its own quota it may take again, so that does not count as ending."""
        for moment, group in groupby(islice(holders.ending(), MAX_ENDINGS), lambda each: each.variant.ends_by):
            counted = []
            for holder in group:
                self._seen += 1
                queue = holder.queue
                if queue is self.queue or queue.root is not self.queue.root or usage.is_over(queue, holder.usage):
                    usage.remove(queue, holder.usage)
                    counted.append(holder)
            yield max(moment or self._now, self._now), counted

    def _move_to(self, step: int) -> bool:
        """Suppose that all up to that step have ended, or as many as there are. False if that changes nothing."""
        self._steps += islice(self._unread, max(0, step + 1 - len(self._steps)))
        before, self._step = self._step, min(step, len(self._steps) - 1)
        forward = before < self._step
        for _, group in self._steps[min(before, self._step) + 1 : max(before, self._step) + 1]:
            for holder in group:
                self._usage.add(holder.queue, holder.usage, -1 if forward else 1)
                if self._on_nodes:
                    (self._site.lift if forward else self._site.lower)(holder.workload, holder.variant)
        return self._step != before

    def _first_plan(self, planning: Planning) -> Plan | None:
        """A plan on nodes is dear, so it doubles its stride until one is viable, and then bisects."""
        failed, stride = self._step - 1, 1
        while (plan := placed_plan(planning, self.head, self._usage, self._site)) is None:
            failed, stride = self._step, stride * 2
            if not self._move_to(self._step + stride // 2):
                return None
        found = self._step
        while found - failed > 1:
            self._move_to((failed + found) // 2)
            if earlier := placed_plan(planning, self.head, self._usage, self._site):
                plan, found = earlier, self._step
            else:
                failed = self._step
        self._move_to(found)
        return plan
