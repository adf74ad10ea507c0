"""The quota tree: what each queue and cohort owns, lends and may borrow. It depends only on the configuration."""

from collections import defaultdict
from functools import cached_property
from weakref import WeakKeyDictionary

from queueing.model.amounts import Amounts, Pair, split
from queueing.model.config.catalog import Catalog
from queueing.model.config.rules import ClusterQueue, Quota


class QuotaNode:
    """A queue or a cohort."""

    def __init__(
        self, index: int, name: str, quotas: dict[Pair, Quota], weight: float, queue: ClusterQueue | None = None
    ) -> None:
        self.index = index
        self.name = name
        self.queue = queue
        self.weight = weight
        self.parent: QuotaNode | None = None
        self.children: list[QuotaNode] = []
        self.path: list[QuotaNode] = [self]
        """The nodes from this one up to the root."""
        self.height = 0
        self.nominal: Amounts = {pair: quota.nominal for pair, quota in quotas.items()}
        self.borrowing_limit = {pair: q.borrowing_limit for pair, q in quotas.items() if q.borrowing_limit is not None}
        self.lending_limit = {pair: q.lending_limit for pair, q in quotas.items() if q.lending_limit is not None}
        self.subtree_quota: Amounts = dict(self.nominal)
        self.guaranteed: Amounts = {}
        """The part of the subtree's quota that it does not lend."""

    def __repr__(self) -> str:
        return f"{'ClusterQueue' if self.queue else 'Cohort'} {self.name}"

    @property
    def root(self) -> "QuotaNode":
        return self.path[-1]

    def potential(self, pair: Pair) -> int:
        """Returns what would be available to it if nobody used anything."""
        own = self.subtree_quota.get(pair, 0)
        if self.parent is None:
            return own
        reachable = self.guaranteed.get(pair, 0) + self.parent.potential(pair)
        limit = self.borrowing_limit.get(pair)
        return reachable if limit is None else min(reachable, own + limit)

    @cached_property
    def pool(self) -> dict[str, int]:
        """What its children could borrow from, by resource and over all flavors."""
        pool: dict[str, int] = defaultdict(int)
        for pair in self.root.subtree_quota:
            pool[split(pair)[1]] += self.potential(pair)
        return dict(pool)

    def branch(self, other: "QuotaNode") -> list["QuotaNode"]:
        """Returns its path upward, ending below the lowest cohort that it shares with the other."""
        if self.parent is other.parent is not None and self is not other:
            return [self]
        shared = 1
        while shared < min(len(self.path), len(other.path)) and self.path[-shared - 1] is other.path[-shared - 1]:
            shared += 1
        return self.path[:-shared]


class Forest:
    """The quota trees of one scheduling group. There are several if blockAdmission or nodes join their queues."""

    def __init__(self, catalog: Catalog, group: str) -> None:
        self.nodes: list[QuotaNode] = []
        self.queues: dict[str, QuotaNode] = {}
        self.cohorts: dict[str, QuotaNode] = {}
        for name in catalog.queues_of(group):
            queue = catalog.queue(name)
            node = self.queues[name] = QuotaNode(len(self.nodes), name, queue.quotas, queue.weight, queue)
            self.nodes.append(node)
            if queue.cohort is not None and not catalog.ancestors(queue.cohort)[1]:
                self.add_cohort(catalog, queue.cohort)
                _adopt(self.cohorts[queue.cohort], node)
        for root in [node for node in self.nodes if node.parent is None]:
            _total(root)
        self.trees: dict[QuotaNode, list[str]] = {}
        """By root, the names of its queues."""
        for name, node in self.queues.items():
            self.trees.setdefault(node.root, []).append(name)
        self.active = frozenset(name for name in self.queues if catalog.queue(name).inactive is None)

    def add_cohort(self, catalog: Catalog, name: str) -> None:
        """Adds the cohort's whole tree, since a cohort that has no queues still lends its quota."""
        pending = [] if name in self.cohorts else [catalog.ancestors(name)[0][-1]]
        while pending:
            cohort = catalog.cohort(pending.pop())
            node = self.cohorts[cohort.name] = QuotaNode(len(self.nodes), cohort.name, cohort.quotas, cohort.weight)
            self.nodes.append(node)
            if cohort.parent is not None:
                _adopt(self.cohorts[cohort.parent], node)
            pending += [key.name for key in catalog.users("Cohort", cohort.name, "Cohort")]


_forests: WeakKeyDictionary[Catalog, dict[str, Forest]] = WeakKeyDictionary()


def forest_of(catalog: Catalog, group: str) -> Forest:
    forests = _forests.setdefault(catalog, {})
    if group not in forests:
        forests[group] = Forest(catalog, group)
    return forests[group]


def _adopt(parent: QuotaNode, child: QuotaNode) -> None:
    child.parent = parent
    child.path = [child, *parent.path]
    parent.children.append(child)


def _total(node: QuotaNode) -> None:
    for child in node.children:
        _total(child)
        node.height = max(node.height, child.height + 1)
        for pair, quota in child.subtree_quota.items():
            node.subtree_quota[pair] = node.subtree_quota.get(pair, 0) + quota - child.guaranteed.get(pair, 0)
    node.guaranteed = {pair: max(0, node.subtree_quota[pair] - limit) for pair, limit in node.lending_limit.items()}
