"""Lists the holders that a head may preempt."""

from collections.abc import Callable, Collection, Container, Hashable, Iterable, Iterator, Sequence
from math import inf
from typing import NamedTuple

from queueing.model.amounts import Pair
from queueing.model.config.rules import ClusterQueue, PreemptionPolicy
from queueing.model.states import Reason, State
from queueing.model.workload import Variant
from queueing.scheduling.holders import Holder, HolderGroup, Holders
from queueing.scheduling.quota.tree import Forest, QuotaNode
from queueing.scheduling.quota.usage import Usage


class Victim(NamedTuple):
    holder: Holder
    reason: Reason


class Room:
    """What a victim search must free besides quota. This base class needs nothing, and so always suffices."""

    is_on_nodes = False

    def remove_pods(self, holder: Holder) -> None: ...

    def restore_pods(self, holder: Holder) -> None: ...

    def suffices(self) -> bool:
        return True

    def spares(self, holder: Holder) -> bool:
        """Whether the holder must not be a victim."""
        return False

    def is_taken_by(self, holder: Holder) -> bool:
        """Whether the holder's pods may be in the head's way."""
        return False

    def is_taken_by_any(self, group: HolderGroup) -> bool:
        """It is False only if `is_taken_by` is for each of the group's holders."""
        return False

    def gives_up(self) -> bool:
        return False

    def needs_last_check(self) -> bool:
        """Whether `suffices` skipped its check after the last candidate. If so, the next call makes it."""
        return False

    def restart(self) -> None:
        """Forgets what earlier checks found, before another choice of victims is tried."""

    def domains_of(self, holder: Holder) -> Iterable[Hashable]:
        """Returns the domains in which the holder has pods, if the head needs its room within one domain."""
        return ()

    def is_beyond(self, unlimited: Sequence[Holder], borrowers: Sequence[Holder], usage: Usage) -> bool:
        """Whether those holders are sure to free too little, given that `borrowers` go only while they borrow."""
        return False


ANY_ROOM = Room()


def highest_victim(policy: PreemptionPolicy, priority: float) -> float:
    """Returns the highest priority that a head of this priority may preempt."""
    return inf if policy == "Any" else priority - (policy == "LowerPriority")


class Candidates:
    """The holders that one head may preempt."""

    def __init__(
        self,
        forest: Forest,
        holders: Holders,
        head: Variant,
        *,
        priority: int,
        gone: Container[int],
        only_leaving: bool,
    ) -> None:
        self.head = head
        self.priority = priority
        """The workload's own priority. Ageing moves a workload up the line, but gives it no victims."""
        self.spares_protected = True
        """Whether to skip holders that are within their minimum runtime."""
        self.has_spared = False
        self.queue = forest.queues[head.cluster_queue]
        assert self.queue.queue is not None
        self.rules: ClusterQueue = self.queue.queue
        self._forest = forest
        self._holders = holders
        self._gone = gone
        """The reservations that the plan already counts as released."""
        self._only_leaving = only_leaving
        self.room = ANY_ROOM
        """On nodes, a pod of the head's own queue may be in its way, whatever that pod's flavor."""
        self.shortlist: Sequence[Holder] | None = None
        """While it is set, these are the only candidates, in this order."""

    def queues(self, usage: Usage, contested: Collection[Pair], *, outsiders: bool = True) -> list[QuotaNode]:
        """Returns the queues to search: its own, and those in its tree that borrow what is contested."""
        policy, root = self.rules.preemption, self.queue.root
        found = [self.queue] if policy.within_queue != "Never" else []
        if outsiders and policy.reclaim != "Never" and root is not self.queue:
            found += [
                node
                for node in self._forest.queues.values()
                if usage.is_over(node, contested) and node is not self.queue and node.root is root
            ]
        if self._only_leaving:
            return found
        return self._holders.with_any({queue: self._highest_priority(queue) for queue in found})

    def sources(self) -> tuple[Callable[..., Iterator[Holder]], ...]:
        """Returns the methods `leaving` and `staying`, in preemption order. It omits the first if nobody is leaving."""
        return (self.leaving, self.staying) if any(self._holders.leaving.values()) else (self.staying,)

    def leaving(self, queue: QuotaNode, contested: Collection[Pair], highest_priority: float = inf) -> Iterator[Holder]:
        limit = min(highest_priority, self._highest_priority(queue))
        if self.shortlist is not None:
            return self._shortlisted(queue, limit, leaving=True)
        holders = (each for each in self._holders.leaving.get(queue, ()) if each.order[0] <= limit)
        return self._permitted(queue, holders, contested)

    def staying(self, queue: QuotaNode, contested: Collection[Pair], highest_priority: float = inf) -> Iterator[Holder]:
        if self._only_leaving:
            return iter(())
        limit = min(highest_priority, self._highest_priority(queue))
        if self.shortlist is not None:
            return self._shortlisted(queue, limit, leaving=False)
        on_nodes = queue is self.queue and self.room.is_on_nodes

        def is_wanted(group: HolderGroup) -> bool:
            return not group.pairs.isdisjoint(contested) or (on_nodes and self.room.is_taken_by_any(group))

        needed = None if self.room.is_on_nodes else contested
        return self._permitted(queue, self._holders.staying(queue, limit, is_wanted, needed), contested)

    def _shortlisted(self, queue: QuotaNode, limit: float, leaving: bool) -> Iterator[Holder]:
        listed = self.shortlist or ()
        return (each for each in listed if each.queue is queue and each.leaving == leaving and each.order[0] <= limit)

    def _highest_priority(self, queue: QuotaNode) -> float:
        policy = self.rules.preemption.within_queue if queue is self.queue else self.rules.preemption.reclaim
        return highest_victim(policy, self.priority)

    def _permitted(self, queue: QuotaNode, holders: Iterator[Holder], contested: Collection[Pair]) -> Iterator[Holder]:
        head, own = self.head, queue is self.queue
        on_nodes = own and self.room.is_on_nodes
        for holder in holders:
            if holder.usage.keys().isdisjoint(contested) and not (on_nodes and self.room.is_taken_by(holder)):
                continue
            if own and holder.order[0] == self.priority and holder.variant.queue_number <= head.queue_number:
                continue
            if holder.workload.id == head.workload_id or holder.reservation in self._gone:
                continue
            if self.room.is_on_nodes and self.room.spares(holder):
                continue
            if holder.workload.run.protected_until and self.spares_protected and holder.variant.state is State.ADMITTED:
                self.has_spared = True
                continue
            yield holder


def add_victims(usage: Usage, victims: list[Victim], sign: int = 1) -> None:
    """Adds the victims' quota to the usage, or removes it if `sign` is -1."""
    for victim in victims:
        usage.add(victim.holder.queue, victim.holder.usage, sign)
