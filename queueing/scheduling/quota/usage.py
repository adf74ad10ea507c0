"""Tracks usage on the quota tree, and computes what is still available to each queue."""

# ruff: noqa: SIM110 (these are the hottest lines of a victim search, where a generator costs too much)

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager

from queueing.model.amounts import Amounts, Pair
from queueing.scheduling.quota.tree import QuotaNode


class Usage:
    __slots__ = ("_used",)

    def __init__(self, used: list[Amounts]) -> None:
        self._used = used
        """The usage by node index. A cohort's is what its children use beyond their guaranteed quota."""

    @classmethod
    def empty(cls, nodes: list[QuotaNode]) -> "Usage":
        return cls([{} for _ in nodes])

    def copy(self) -> "Usage":
        return Usage([each.copy() for each in self._used])

    def of(self, node: QuotaNode) -> Amounts:
        return self._used[node.index]

    def add(self, queue: QuotaNode, amounts: Amounts, sign: int = 1) -> None:
        for pair, amount in amounts.items():
            change = amount * sign
            for node in queue.path:
                used = self._used[node.index]
                before = used.get(pair, 0)
                after = used[pair] = before + change
                if guaranteed := node.guaranteed.get(pair):
                    change = max(0, after - guaranteed) - max(0, before - guaranteed)

    def remove(self, queue: QuotaNode, amounts: Amounts) -> None:
        self.add(queue, amounts, -1)

    @contextmanager
    def adding(self, queue: QuotaNode, amounts: Amounts, sign: int = 1) -> Iterator[None]:
        self.add(queue, amounts, sign)
        try:
            yield
        finally:
            self.add(queue, amounts, -sign)

    def available(self, node: QuotaNode, pair: Pair) -> int:
        """Returns what the node could still take, with borrowing. It is negative if quota was lowered below its use."""
        used = self._used[node.index].get(pair, 0)
        unused = node.subtree_quota.get(pair, 0) - used
        if node.parent is None:
            return unused
        reachable = self.available(node.parent, pair)
        if (kept := node.guaranteed.get(pair, 0) - used) > 0:
            reachable += kept
        limit = node.borrowing_limit.get(pair)
        return reachable if limit is None or reachable < unused + limit else unused + limit

    def fits(self, queue: QuotaNode, demand: Amounts) -> bool:
        for pair, amount in demand.items():
            if amount and amount > self.available(queue, pair):
                return False
        return True

    def has_in_any(self, queue: QuotaNode, pairs: Iterable[Pair], amount: int) -> bool:
        for pair in pairs:
            if amount <= self.available(queue, pair):
                return True
        return False

    def fits_nominal(self, queue: QuotaNode, demand: Amounts) -> bool:
        used = self._used[queue.index]
        for pair, amount in demand.items():
            if used.get(pair, 0) + amount > queue.nominal.get(pair, 0):
                return False
        return True

    def is_over(self, node: QuotaNode, pairs: Iterable[Pair]) -> bool:
        """Whether the node borrows any of the pairs."""
        used, quota = self._used[node.index], node.subtree_quota
        for pair in pairs:
            if used.get(pair, 0) > quota.get(pair, 0):
                return True
        return False

    def all_over(self, nodes: Iterable[QuotaNode], pairs: Collection[Pair]) -> bool:
        for node in nodes:
            if not self.is_over(node, pairs):
                return False
        return True

    def source(self, queue: QuotaNode, demand: Amounts) -> QuotaNode:
        """Returns the lowest node that can cover the demand without borrowing, or else the root."""
        if queue.parent is None or self.fits_nominal(queue, demand):
            return queue
        self.add(queue, demand)
        for source in queue.path:
            if not self.is_over(source, demand):
                break
        self.add(queue, demand, -1)
        return source
