"""When time limits guarantee room for a workload that does not fit, and what is then left for others."""

from collections.abc import Callable
from datetime import datetime, timedelta
from itertools import groupby, islice

from queueing.model.loads import Loads
from queueing.model.pairs import Amounts, split
from queueing.model.workload import Assignment, Workload
from queueing.placement.site import Refusal, Site
from queueing.scheduling.holders import Holder, Holders
from queueing.scheduling.line import Waiter
from queueing.scheduling.outlines import outline_of
from queueing.scheduling.planning import Plan
from queueing.scheduling.tree import Forest, Node
from queueing.scheduling.usage import Usage

MAX_ENDINGS = 5000
"""A forecast looks no further ahead than this many holders."""

Planning = Callable[[Waiter, Usage, Site], Plan]


class _BareNodes:
    def node_usage(self) -> Loads:
        return {}

    def placed_in(self, namespace: str, only_repelling: bool) -> list[Workload]:
        return []


def plan_on_empty(forest: Forest, site: Site, head: Waiter, planning: Planning) -> Plan | None:
    """Its plan, with nodes, if nobody used anything. None for one that no wait for others can help."""
    bare = Site(site.catalog, _BareNodes())
    return _placed(planning(head, Usage.empty(forest.nodes), bare), bare)


def _placed(plan: Plan, site: Site) -> Plan | None:
    if plan.viable and plan.is_on_nodes:
        placed = site.place(plan.head.workload, plan.assignment)
        assert not isinstance(placed, Refusal)
        plan.assignment = placed
    return plan if plan.viable else None


class Forecast:
    at: datetime | None
    """None when work without a time limit stands in the way. All work with one then counts as ended."""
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

    def look_ahead(self, holders: Holders, planning: Planning, on_empty: Plan) -> None:
        needs, plan = outline_of(self.head.workload, 0, 0).needs, self._plan(planning)
        self.at = self._now if plan else None
        lifted = []
        ending = () if plan else islice(holders.ending(), MAX_ENDINGS)
        for moment, group in groupby(ending, lambda each: each.variant.ends_by or self._now):
            for holder in group:
                self.ended[holder.reservation] = holder
                self._usage.remove(holder.queue, holder.usage)
                if on_empty.is_on_nodes and holder.variant.is_placed:
                    self._site.lift(holder.workload, holder.variant)
                    lifted.append(holder)
            if self._might_fit(needs) and (plan := self._plan(planning)):
                self.at = max(moment, self._now)
                break
        for holder in lifted:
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
        return self.at is not None and self._now + timedelta(seconds=workload.hold_seconds or 0) > self.at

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

    def _plan(self, planning: Planning) -> Plan | None:
        return _placed(planning(self.head, self._usage, self._site), self._site)
