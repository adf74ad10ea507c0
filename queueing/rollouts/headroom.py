"""Works out how much quota an instance could have: what is free, and what it may preempt.

It errs towards too little, since a healthy instance is stopped on its answer. So it counts on no victim that only fair
shares or the order of submission would give.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from copy import copy
from math import inf

from queueing.model.amounts import Amounts, Pair
from queueing.rollouts.prospects import Grant
from queueing.rollouts.state import Holding
from queueing.scheduling.quota.tree import Forest, QuotaNode
from queueing.scheduling.quota.usage import Usage


class Headroom:
    def __init__(
        self, forest: Forest, queue: QuotaNode, priority: int, others: Sequence[Holding], shares_fairly: bool
    ) -> None:
        """`queue` and `priority` are those of the newest version. `others` is what all other workloads hold."""
        assert queue.queue is not None
        self._queue, self._queues, policy = queue, forest.queues, queue.queue.preemption
        self._preempts_to_borrow = policy.while_borrowing or (shares_fairly and policy.reclaim != "Never")
        self._held = Usage.empty(forest.nodes)
        for each in others:
            self._held.add(forest.queues[each.cluster_queue], each.usage, each.count)
        own = -inf if policy.within_queue == "Never" else priority - 1
        borrowers = {"Never": -inf, "Any": inf}.get(policy.reclaim, priority - 1)
        threshold = inf if policy.max_priority_threshold is None else policy.max_priority_threshold
        rivals = min(priority - 1, threshold) if policy.while_borrowing and not shares_fairly else -inf
        self._when_borrowing = self._without_victims(others, own, rivals)
        self._when_reclaiming = self._without_victims(others, own, borrowers)
        self._own_victims = [each for each in others if each.cluster_queue == queue.name and each.priority <= own]
        self._changes: dict[Grant, int] = defaultdict(int)
        """Thousands of instances share a few grants, so they are counted first, and added when they are needed."""

    def add(self, grants: Iterable[Grant], sign: int) -> None:
        """Counts the quota of an instance, which is never a victim."""
        for each in grants:
            self._changes[each] += sign

    def spare(self, priority: float) -> bool:
        """Stops counting on the victims in its own queue that have at least this priority. Returns True if any has."""
        spared = [each for each in self._own_victims if each.priority >= priority]
        self._own_victims = [each for each in self._own_victims if each.priority < priority]
        for each in spared:
            for usage in (self._when_borrowing, self._when_reclaiming):
                usage.add(self._queue, each.usage, each.count)
        return bool(spared)

    def free(self, queue: QuotaNode, pair: Pair) -> int:
        self._apply_changes()
        return self._held.available(queue, pair)

    def available(self, grant: Grant) -> Amounts:
        """Returns how much of each of its pairs an instance that needs this grant could have."""
        usage = self._usage_for(grant)
        return {pair: usage.available(grant.queue, pair) for pair in grant.amounts}

    def fits(self, grant: Grant) -> bool:
        return self._usage_for(grant).fits(grant.queue, grant.amounts)

    def copy(self) -> "Headroom":
        self._apply_changes()
        other = copy(self)
        other._held, other._when_borrowing, other._when_reclaiming = (each.copy() for each in self._usages())
        other._changes = defaultdict(int)
        return other

    def _usage_for(self, grant: Grant) -> Usage:
        self._apply_changes()
        queue = grant.queue
        if queue is not self._queue or not self._may_preempt(grant):
            return self._held
        is_within_its_cohort = self._held.source(queue, grant.amounts) is not queue.root
        is_entitled = is_within_its_cohort or self._when_borrowing.fits_nominal(queue, grant.amounts)
        return self._when_reclaiming if is_entitled else self._when_borrowing

    def _may_preempt(self, grant: Grant) -> bool:
        """As in `FitChecker.fit`, a workload that is larger than its queue's own quota mostly preempts nobody."""
        queue, held = grant.queue, self._held
        return self._preempts_to_borrow or all(
            amount <= queue.nominal.get(pair, 0)
            or amount <= held.available(queue, pair)
            or held.source(queue, {pair: amount}) is not queue.root
            for pair, amount in grant.amounts.items()
        )

    def _without_victims(self, others: Iterable[Holding], highest_own: float, highest_borrower: float) -> Usage:
        usage = self._held.copy()
        for each in others:
            queue = self._queues[each.cluster_queue]
            if queue is self._queue and each.priority <= highest_own:
                usage.add(queue, each.usage, -each.count)
            elif queue is not self._queue and queue.root is self._queue.root and each.priority <= highest_borrower:
                for pair, amount in each.usage.items():  # Another queue loses work only while it borrows.
                    branch = queue.branch(self._queue)
                    borrowed = min(usage.of(node).get(pair, 0) - node.subtree_quota.get(pair, 0) for node in branch)
                    usage.remove(queue, {pair: max(0, min(amount * each.count, borrowed))})
        return usage

    def _apply_changes(self) -> None:
        while self._changes:
            grant, count = self._changes.popitem()
            for usage in self._usages() if count else ():
                usage.add(grant.queue, grant.amounts, count)

    def _usages(self) -> tuple[Usage, ...]:
        return self._held, self._when_borrowing, self._when_reclaiming
