"""Classical preemption, used when fair sharing is off: it takes borrowers first, and the lowest priority first."""

from collections.abc import Collection, Iterator
from functools import partial
from heapq import merge
from itertools import chain
from math import inf
from operator import attrgetter

from queueing.model.amounts import Amounts, Pair
from queueing.model.states import Reason
from queueing.scheduling.holders import Holder
from queueing.scheduling.preemption.candidates import Candidates, Victim
from queueing.scheduling.preemption.removal import Attempt
from queueing.scheduling.preemption.search import first_to_succeed
from queueing.scheduling.quota.tree import QuotaNode
from queueing.scheduling.quota.usage import Usage


def find_victims(candidates: Candidates, usage: Usage, demand: Amounts, contested: Collection[Pair]) -> list[Victim]:
    """Returns no victims if no choice of candidates makes the demand fit. It leaves the usage as it was."""
    alone = _is_limited_to_own_queue(candidates, usage, demand, contested)
    queues = candidates.queues(usage, contested, outsiders=not alone)
    if not queues:
        return []
    search = _Search(candidates, usage, demand, contested, queues)
    return first_to_succeed(candidates, usage, map(search.attempt, search.attempts()))


def _is_limited_to_own_queue(
    candidates: Candidates, usage: Usage, demand: Amounts, contested: Collection[Pair]
) -> bool:
    """Whether the head may take nothing from other queues. This shortcut saves searching them all."""
    queue = candidates.queue
    if queue.parent is None or candidates.rules.preemption.while_borrowing:
        return False
    if usage.source(queue, demand) is not queue.root:
        return False
    if _is_at_nominal(usage, queue, contested):
        return True
    used = usage.of(queue)
    excess = {pair: used.get(pair, 0) + amount - queue.nominal.get(pair, 0) for pair, amount in demand.items()}
    if candidates.queues(usage, contested, outsiders=False):
        for holder in chain.from_iterable(each(queue, contested) for each in candidates.sources()):
            excess = {pair: amount - holder.usage.get(pair, 0) for pair, amount in excess.items() if amount > 0}
            if max(excess.values(), default=0) <= 0:
                break
    return max(excess.values(), default=0) > 0


def _is_at_nominal(usage: Usage, queue: QuotaNode, contested: Collection[Pair]) -> bool:
    return any(usage.of(queue).get(pair, 0) >= queue.nominal.get(pair, 0) for pair in contested)


class _Search:
    def __init__(
        self,
        candidates: Candidates,
        usage: Usage,
        demand: Amounts,
        contested: Collection[Pair],
        queues: list[QuotaNode],
    ) -> None:
        self.candidates, self.usage, self.demand, self.contested = candidates, usage, demand, contested
        self.queue = head = candidates.queue
        self.own = [head] if head in queues else []
        self.branches = {queue: queue.branch(head) for queue in queues if queue is not head}
        # The head is entitled to an outsider's quota when its own branch could cover the demand.
        source_depth = len(usage.source(head, demand).path)
        self.entitled: list[QuotaNode] = []
        self.rivals: list[QuotaNode] = []
        """The other borrowers. The head is not entitled to their quota, since it would borrow it too."""
        for queue, branch in self.branches.items():
            if self._is_exposed(queue):
                shared_depth = len(queue.path) - len(branch)
                (self.entitled if source_depth > shared_depth else self.rivals).append(queue)
        policy = candidates.rules.preemption
        threshold = inf if policy.max_priority_threshold is None else policy.max_priority_threshold
        self.rival_limit = min(candidates.priority - 1, threshold) if policy.while_borrowing else -inf
        """The highest priority of a rival that may be preempted in order to borrow."""

    def attempts(self) -> tuple[bool, ...]:
        """Returns, for each attempt to make, whether the head may borrow in it."""
        any_entitled = self._has_candidates(self.entitled)
        if not self.candidates.rules.preemption.while_borrowing:
            if _is_at_nominal(self.usage, self.queue, self.contested):
                return (True,)
            if not any_entitled and self._has_candidates(self.rivals):
                return False, True
        return (True, False) if any_entitled or self._has_candidates(self.rivals) else (True,)

    def attempt(self, borrowing: bool) -> Attempt:
        usage, queue, demand = self.usage, self.queue, self.demand
        return Attempt(
            partial(self._in_order, borrowing),
            lambda: usage.fits(queue, demand) and (borrowing or usage.fits_nominal(queue, demand)),
        )

    def _in_order(self, borrowing: bool) -> Iterator[Victim]:
        classes = (self.entitled, inf), (self.rivals, self.rival_limit if borrowing else inf), (self.own, inf)
        may_stop = not (borrowing or self.candidates.room.is_on_nodes)
        for among in self.candidates.sources():
            for queues, limit in classes:
                stops = may_stop and queues is not self.own
                if not queues or limit == -inf or (stops and self._is_only_over_nominal()):
                    continue
                ranked = [self._while_exposed(queue, among(queue, self.contested, limit)) for queue in queues]
                for holder in merge(*ranked, key=attrgetter("order")):
                    if self._is_exposed(holder.queue):
                        yield Victim(holder, self._reason(holder, queues is self.rivals))
                        if stops and self._is_only_over_nominal():
                            break

    def _is_only_over_nominal(self) -> bool:
        """Whether the head would fit once its own queue had made room within the nominal quota.

        Further victims from other queues would then all be spared in the end, and a large cohort has thousands.
        """
        queue, used = self.queue, self.usage.of(self.queue)
        return all(
            min(amount, queue.nominal.get(pair, 0) - used.get(pair, 0)) <= self.usage.available(queue, pair)
            for pair, amount in self.demand.items()
            if amount
        )

    def _while_exposed(self, queue: QuotaNode, holders: Iterator[Holder]) -> Iterator[Holder]:
        # Removals only lower usage, so a queue that has stopped being exposed need not be read further.
        while self._is_exposed(queue) and (holder := next(holders, None)):
            yield holder

    def _is_exposed(self, queue: QuotaNode) -> bool:
        """Whether the queue, and each cohort above it that the head is not in, borrows what is contested."""
        return self.usage.all_over(self.branches.get(queue, ()), self.contested)

    def _has_candidates(self, queues: list[QuotaNode]) -> bool:
        among = self.candidates.sources()
        return any(next(each(queue, self.contested), None) for queue in queues for each in among)

    def _reason(self, holder: Holder, is_rival: bool) -> Reason:
        if holder.queue is self.queue:
            return Reason.IN_CLUSTER_QUEUE
        if is_rival and holder.order[0] <= self.rival_limit:
            return Reason.IN_COHORT_RECLAIM_WHILE_BORROWING
        return Reason.IN_COHORT_RECLAMATION
