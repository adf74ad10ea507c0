"""Preemption under fair sharing: it takes victims from the queue or cohort with the highest share first."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain

from queueing.model.amounts import Amounts, Pair, split
from queueing.model.states import Reason
from queueing.scheduling.holders import Holder
from queueing.scheduling.preemption.candidates import Candidates, Victim
from queueing.scheduling.preemption.removal import Attempt
from queueing.scheduling.preemption.search import first_to_succeed
from queueing.scheduling.quota.fair_share import share
from queueing.scheduling.quota.tree import QuotaNode
from queueing.scheduling.quota.usage import Usage


def find_victims(
    candidates: Candidates, usage: Usage, demand: Amounts, contested: Collection[Pair], strategies: Sequence[str]
) -> list[Victim]:
    """Returns no victims if no choice of candidates makes the demand fit. It leaves the usage as it was."""
    queues = candidates.queues(usage, contested)
    if not queues:
        return []
    search = _Search(candidates, usage, demand, contested, strategies, queues)
    return first_to_succeed(candidates, usage, search.attempts())


class _Remaining:
    """The candidates that each queue has left, in preemption order."""

    def __init__(self, ranked: Iterable[tuple[QuotaNode, Iterator[Holder]]]) -> None:
        self._rest = dict(ranked)
        self.best = {queue: first for queue, rest in self._rest.items() if (first := next(rest, None))}

    def take(self, queue: QuotaNode) -> Holder:
        holder = self.best.pop(queue)
        if following := next(self._rest[queue], None):
            self.best[queue] = following
        return holder


class _Search:
    def __init__(
        self,
        candidates: Candidates,
        usage: Usage,
        demand: Amounts,
        contested: Collection[Pair],
        strategies: Sequence[str],
        queues: list[QuotaNode],
    ) -> None:
        self.candidates, self.usage, self.demand, self.contested = candidates, usage, demand, contested
        self.strategies, self.queues = strategies, queues
        self.head = candidates.queue
        flavors = {split(pair)[0] for pair in contested}
        self.of_flavors = [pair for pair in self.head.root.subtree_quota if split(pair)[0] in flavors]
        """All resources of the contested flavors."""

    def attempts(self) -> Iterator[Attempt]:
        """Shares decide first. If that finds too few victims, a cohort that owns the quota takes it back."""
        head, usage, demand = self.head, self.usage, self.demand
        has_quota = partial(usage.fits, head, demand)
        is_within_nominal = usage.fits_nominal(head, {pair: demand[pair] for pair in self.contested if pair in demand})
        yield Attempt(partial(self._in_order, head if is_within_nominal else head.root), has_quota)
        if (owner := usage.source(head, demand)) not in (head, head.root) and not is_within_nominal:
            yield Attempt(partial(self._in_order, owner), has_quota)

    def _in_order(self, owner: QuotaNode) -> Iterator[Victim]:
        """Yields victims. Those outside `owner` have borrowed its quota, and lose it whatever their share."""
        victims = self._by_share(owner)
        while True:
            # The head's share is the one that it would have once admitted.
            with self.usage.adding(self.head, self.demand):
                victim = next(victims, None)
            if victim is None:
                return
            yield victim

    def _by_share(self, owner: QuotaNode) -> Iterator[Victim]:
        candidates, contested, head = self.candidates, self.contested, self.head
        remaining = _Remaining(
            (queue, chain(candidates.leaving(queue, contested), candidates.staying(queue, contested)))
            for queue in self.queues
        )
        set_aside: dict[QuotaNode, list[Holder]] = defaultdict(list)
        while queue := self._select(head.root, remaining):
            while queue in remaining.best:
                holder = remaining.take(queue)
                if queue is head:
                    yield Victim(holder, Reason.IN_CLUSTER_QUEUE)
                elif not self._is_exposed(holder):
                    continue
                elif owner not in queue.path:
                    yield Victim(holder, Reason.IN_COHORT_RECLAMATION)
                elif self._passes(holder, self.strategies[0]):
                    yield Victim(holder, Reason.IN_COHORT_FAIR_SHARING)
                else:
                    set_aside[queue].append(holder)
                    continue
                break
        if len(self.strategies) > 1:
            remaining = _Remaining((queue, iter(holders[:1])) for queue, holders in set_aside.items())
            while queue := self._select(head.root, remaining):
                if self._is_exposed(holder := remaining.take(queue)) and self._passes(holder, self.strategies[1]):
                    yield Victim(holder, Reason.IN_COHORT_FAIR_SHARING)

    def _is_exposed(self, holder: Holder) -> bool:
        """Whether its queue, and each cohort above it that the head is not in, borrows any of what it holds.

        Otherwise the holder runs on quota that its side owns, and would only take it back.
        """
        return self.usage.all_over(holder.queue.branch(self.head), holder.usage)

    def _passes(self, holder: Holder, strategy: str) -> bool:
        """Whether the preemption strategy allows taking the holder."""
        usage, head = self.usage, self.head
        ours, theirs = share(usage, head.branch(holder.queue)[-1]), holder.queue.branch(head)[-1]
        if strategy == "LessThanInitialShare":
            return ours < share(usage, theirs)
        with usage.adding(holder.queue, holder.usage, -1):
            return ours <= share(usage, theirs)

    def _select(self, node: QuotaNode, remaining: _Remaining) -> QuotaNode | None:
        """Returns the queue to take from next, at or below the node."""
        if node.queue is not None:
            return node if node in remaining.best else None
        usage, head = self.usage, self.head
        options = [
            (child, queue)
            for child in node.children
            if (child.queue is None or child in remaining.best)
            and (child in head.path or usage.is_over(child, self.of_flavors))
            and (queue := self._select(child, remaining))
        ]
        if not options:
            return None

        def precedence(option: tuple[QuotaNode, QuotaNode]) -> tuple[object, ...]:
            child, queue = option
            weightless, value = share(usage, child)
            best = remaining.best[queue]
            return not weightless, -value, not best.leaving, queue is head, best.order

        return min(options, key=precedence)[1]
