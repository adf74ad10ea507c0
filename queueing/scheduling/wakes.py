"""Collects which parked work the changes of a pass could help, so that a wake tries only that.

A release helps the queues of its own cohort tree, and those that share something else with it, such as nodes.
"""

from collections.abc import Collection, Sequence

from queueing.model.amounts import Pair
from queueing.model.states import Reason
from queueing.model.wakeup import Wakeup
from queueing.scheduling.constraints.base import Constraint
from queueing.scheduling.quota.tree import Forest, QuotaNode

# These name one queue of the group, whichever queues they concern.
_OF_THE_WHOLE_GROUP = frozenset(
    {Reason.RECONFIGURED, Reason.UPDATED, Reason.NODE_RECOVERED, Reason.NODE_NOT_READY, Reason.NODE_FAILED}
)


class Wakes:
    def __init__(self, forest: Forest, constraints: Sequence[Constraint]) -> None:
        self._forest = forest
        self._constraints = constraints
        self.queues: set[str] = set()
        """The queues whose parked shapes must be tried again."""
        self.at_once = False
        """That must happen before the next round. Otherwise it waits until the rounds come to rest."""
        self.pods_have_left = False
        """That may lift anti-affinity in any queue, since a topology domain can span the nodes of several."""

    def add(self, wakeup: Wakeup) -> None:
        self.at_once |= wakeup.wakes_at_once
        if _OF_THE_WHOLE_GROUP.isdisjoint(wakeup.causes):
            self.add_freed(self._forest.queues[wakeup.cluster_queue], wakeup.released)
        else:
            self.add_all()

    def add_freed(self, queue: QuotaNode, pairs: Collection[Pair]) -> None:
        self.queues.update(self._forest.trees[queue.root])
        for constraint in self._constraints if pairs else ():
            if helped := constraint.helped_by(pairs):
                self.queues.update(helped)
                self.pods_have_left = True

    def add_borrower(self, queue: QuotaNode) -> None:
        """A queue loses pods only while it borrows. Once it borrows more, others may be able to free their room."""
        for name in self._forest.trees[queue.root]:
            rules = self._forest.queues[name].queue
            if (
                rules
                and name != queue.name
                and rules.preemption.reclaim != "Never"
                and (rules.placing or rules.has_agents)
            ):
                self.queues.add(name)

    def add_all(self) -> None:
        self.queues.update(self._forest.queues)

    def clear(self) -> None:
        self.queues = set()
        self.at_once = self.pods_have_left = False
