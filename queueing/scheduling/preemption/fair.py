"""Preemption under fair sharing: it takes victims from the queue or cohort with the highest share first."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain

from queueing.model.amounts import Amounts, Pair
from queueing.model.states import Reason
from queueing.scheduling.holders import Holder
from queueing.scheduling.preemption.candidates import Candidates, Victim, fill_back, put_back, take_out
from queueing.scheduling.quota.fair_share import share
from queueing.scheduling.quota.tree import QuotaNode
from queueing.scheduling.quota.usage import Usage


def find_victims(
    candidates: Candidates, usage: Usage, demand: Amounts, contested: Collection[Pair], strategies: Sequence[str]
) -> list[Victim]:
    """Returns no victims if no choice of candidates makes the demand fit. It leaves the usage as it was."""
    head, room = candidates.queue, candidates.room
    remaining = _Remaining(
        (queue, chain(candidates.leaving(queue, contested), candidates.staying(queue, contested)))
        for queue in candidates.queues(usage, contested)
    )
    removed: list[Victim] = []
    fits = False
    with usage.adding(head, demand):
        for victim in _in_order(usage, head, remaining, strategies, within_nominal=not usage.is_over(head, contested)):
            take_out(usage, room, victim.holder)
            removed.append(victim)
            with usage.adding(head, demand, -1):
                if (fits := usage.fits(head, demand) and room.suffices()) or room.gives_up():
                    break
    fits = fits or (room.needs_last_check() and usage.fits(head, demand) and room.suffices())
    if fits:
        removed = fill_back(usage, room, removed, lambda: usage.fits(head, demand) and room.suffices())
    put_back(usage, room, removed)
    return removed if fits else []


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


def _in_order(
    usage: Usage, head: QuotaNode, remaining: _Remaining, strategies: Sequence[str], within_nominal: bool
) -> Iterator[Victim]:
    """Yields victims. The caller removes each from the usage before it asks for the next."""
    set_aside: dict[QuotaNode, list[Holder]] = defaultdict(list)
    while queue := _select(usage, head, head.root, remaining):
        while queue in remaining.best:
            holder = remaining.take(queue)
            if queue is head:
                yield Victim(holder, Reason.IN_CLUSTER_QUEUE)
            elif within_nominal:
                yield Victim(holder, Reason.IN_COHORT_RECLAMATION)
            elif _passes(usage, head, holder, strategies[0]):
                yield Victim(holder, Reason.IN_COHORT_FAIR_SHARING)
            else:
                set_aside[queue].append(holder)
                continue
            break
    if len(strategies) > 1:
        remaining = _Remaining((queue, iter(holders[:1])) for queue, holders in set_aside.items())
        while queue := _select(usage, head, head.root, remaining):
            if _passes(usage, head, holder := remaining.take(queue), strategies[1]):
                yield Victim(holder, Reason.IN_COHORT_FAIR_SHARING)


def _passes(usage: Usage, head: QuotaNode, holder: Holder, strategy: str) -> bool:
    """Whether the preemption strategy allows taking the holder."""
    ours, theirs = share(usage, head.branch(holder.queue)[-1]), holder.queue.branch(head)[-1]
    if strategy == "LessThanInitialShare":
        return ours < share(usage, theirs)
    with usage.adding(holder.queue, holder.usage, -1):
        return ours <= share(usage, theirs)


def _select(usage: Usage, head: QuotaNode, node: QuotaNode, remaining: _Remaining) -> QuotaNode | None:
    """Returns the queue to take from next, at or below the node."""
    if node.queue is not None:
        return node if node in remaining.best else None
    options = [
        (child, queue)
        for child in node.children
        if (child.queue is None or child in remaining.best)
        and (child in head.path or usage.is_over(child, usage.of(child)))
        and (queue := _select(usage, head, child, remaining))
    ]
    if not options:
        return None

    def precedence(option: tuple[QuotaNode, QuotaNode]) -> tuple[object, ...]:
        child = option[0]
        weightless, value = share(usage, child)
        if child.queue is None:
            return not weightless, -value, 0, child.name
        best = remaining.best[child]
        return not weightless, -value, 1, not best.leaving, child is head, best.order

    return min(options, key=precedence)[1]
