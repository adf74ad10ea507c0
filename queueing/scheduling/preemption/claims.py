"""A claim keeps what a preemptor needs while its victims leave. This module does the arithmetic of claimed quota.

A claim is met first from the holders that it awaits, and only the rest from free quota. So it keeps nothing that it
does not need, and it waits for no holder but those.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from itertools import chain

from queueing.model.amounts import Amounts
from queueing.model.states import State
from queueing.model.workload import Assignment, Workload
from queueing.scheduling.holders import Holder, Holders
from queueing.scheduling.preemption.allotment import Allotment, Changes
from queueing.scheduling.queues.shapes import PendingVariant
from queueing.scheduling.quota.tree import QuotaNode
from queueing.scheduling.quota.usage import Usage
from queueing.scheduling.snapshot import Preemptor


class Claim:
    def __init__(
        self, head: PendingVariant, queue: QuotaNode, demand: Amounts, assignment: Assignment, awaited: Iterable[Holder]
    ) -> None:
        self.head = head
        self.queue = queue
        self.demand = demand
        self.assignment = assignment
        self.awaited = {each.reservation: each for each in awaited}
        """By reservation, its victims and the other leaving holders that it counts on."""
        self.nodes = frozenset(node for each in assignment.values() for node in each.nodes)
        self.is_new = True
        """This pass made it."""
        self.evicts_at: datetime | None = None
        """Until then it gives a brief run to victims that were preempted at once the last time."""

    @property
    def workload(self) -> Workload:
        return self.head.workload

    @property
    def is_early(self) -> bool:
        """Its victims have yet to be evicted, since they were within their minimum runtime or a brief run."""
        return any(each.variant.state is not State.EVICTING for each in self.awaited.values())

    @property
    def must_wait(self) -> bool:
        """Those that it awaits are leaving, or some are still protected. It stays as it is until it can do better."""
        awaited = self.awaited.values()
        if not self.is_early:
            return bool(awaited)
        return self.evicts_at is not None or any(each.workload.run.protected_until for each in awaited)

    def stored(self) -> Preemptor:
        awaited = tuple((each.workload.id, each.reservation) for each in self.awaited.values())
        workload, variant = self.workload, self.head.variant.name
        number = workload.run.queue_number
        return Preemptor(workload.id, variant, self.demand, self.assignment, awaited, number, self.evicts_at)


class QuotaClaims:
    """Keeps three views of the usage. Most passes have no claims, so the other two are made from `held` on demand."""

    def __init__(self, held: Usage, holders: Holders) -> None:
        self.held = held
        """The usage of all holders, without claims. It shows what is really free."""
        self.spent: set[int] = set()
        """The reservations of the holders of which claims take everything."""
        self._holders = holders
        self._allotment = Allotment[Claim]()
        self._awaited: dict[int, Holder] = {}
        """By reservation."""
        self._held_back: list[tuple[QuotaNode, Amounts]] = []
        self._claimed: Usage | None = None
        self._cleared: Usage | None = None

    def claimed(self) -> Usage:
        """Returns the usage as if each claim had its quota, and the holders that it awaits had that much less."""
        return self._claimed or self.held

    def cleared(self) -> Usage:
        """Returns the usage as it will be once the outgoing holders have left and every claim is met."""
        if self._cleared is None:
            self._cleared = self.with_whole_claims()
            for holder in self.outgoing().values():
                self._cleared.remove(holder.queue, holder.usage)
        return self._cleared

    def with_whole_claims(self) -> Usage:
        """Returns a copy of the usage with all claims added, and no holder removed."""
        usage = self.held.copy()
        for queue, amounts in chain(((each.queue, each.demand) for each in self._allotment.awaited), self._held_back):
            usage.add(queue, amounts)
        return usage

    def outgoing(self) -> dict[int, Holder]:
        """Returns, by reservation, the holders that are leaving or that a claim awaits."""
        return {each.reservation: each for each in chain(self._awaited.values(), *self._holders.leaving.values())}

    def is_outgoing(self, holder: Holder) -> bool:
        return holder.leaving or holder.reservation in self._awaited

    def keep(self, claim: Claim) -> None:
        self._add(claim.queue, claim.demand)
        self._awaited |= claim.awaited
        self._count(claim, self._allotment.keep(claim, claim.demand, _usages(claim)))

    def withdraw(self, claim: Claim) -> None:
        self._add(claim.queue, claim.demand, -1)
        self._count(claim, self._allotment.withdraw(claim))

    def _count(self, claim: Claim, changes: Changes) -> None:
        for reservation, allotted in changes.items():
            self._add(self._awaited[reservation].queue, allotted, -1)
        for reservation in changes.keys() | claim.awaited.keys():
            self.spent.discard(reservation)
            if reservation not in self._allotment.unclaimed:
                del self._awaited[reservation]
            elif self._is_spent(self._awaited[reservation]):
                self.spent.add(reservation)

    def _is_spent(self, holder: Holder) -> bool:
        claims = self._allotment.claims_on(holder.reservation)
        return not any(self._unclaimed(holder).values()) and all(
            any(node in each.nodes for each in claims) for node in holder.nodes
        )

    def can_meet(self, claim: Claim) -> bool:
        """Whether a claim that is not kept would fit."""
        with self.without_held_back():
            if self.fits_after(claim.queue, claim.demand, claim.awaited.values()):
                return True
            # Another claim may have been allotted a shared holder, and have others that it could use instead.
            self._awaited |= claim.awaited
            self._count(claim, self._allotment.keep_all(claim, _usages(claim)))
            fits = self.claimed().fits(claim.queue, claim.demand)
            self._count(claim, self._allotment.withdraw(claim))
            return fits

    def fits_after(self, queue: QuotaNode, demand: Amounts, holders: Iterable[Holder]) -> bool:
        """Whether the demand fits beside the claims once those holders have left."""
        usage, freed = self.claimed(), [(each.queue, self._unclaimed(each)) for each in holders]
        for its_queue, amounts in freed:
            usage.remove(its_queue, amounts)
        fits = usage.fits(queue, demand)
        for its_queue, amounts in freed:
            usage.add(its_queue, amounts)
        return fits

    def also_needed(
        self, queue: QuotaNode, demand: Amounts, victims: list[Holder], first: list[Holder]
    ) -> Iterator[Holder]:
        """Yields the outgoing holders that must leave besides the victims. It prefers `first`, then the soonest."""
        claimed, held, gone = self.claimed().copy(), self.held.copy(), set[int]()

        def remove(holder: Holder) -> None:
            gone.add(holder.reservation)
            claimed.remove(holder.queue, self._unclaimed(holder))
            held.remove(holder.queue, holder.usage)

        for holder in victims:
            remove(holder)
        others = self._by_soonest_end()
        for usage in (claimed, held):
            candidates = chain(first, others)
            while not usage.fits(queue, demand) and (other := next(candidates, None)):
                freed = other.usage if usage is held else self._unclaimed(other)
                if other.reservation not in gone and _helps(usage, queue, demand, other.queue, freed):
                    remove(other)
                    yield other
            others = self._by_soonest_end()

    def _by_soonest_end(self) -> Iterator[Holder]:
        yield from sorted(self.outgoing().values(), key=lambda each: (each.end is None, each.end or each.reservation))

    def hold_back(self, queue: QuotaNode, amounts: Amounts) -> None:
        """Keeps quota from other queues until the end of the round."""
        self._held_back.append((queue, amounts))
        self._add(queue, amounts)

    @contextmanager
    def without_held_back(self) -> Iterator[None]:
        """What is held back for one round must not end a claim or park a head, since no wake follows that round."""
        held_back, self._held_back = self._held_back, []
        for queue, amounts in held_back:
            self._add(queue, amounts, -1)
        yield
        for queue, amounts in held_back:
            self.hold_back(queue, amounts)

    def end_round(self) -> None:
        while self._held_back:
            self._add(*self._held_back.pop(), -1)
        self._cleared = None

    def add_held(self, queue: QuotaNode, amounts: Amounts, sign: int = 1) -> None:
        """Counts a grant, or a release if `sign` is -1."""
        self.held.add(queue, amounts, sign)
        self._cleared = None
        if self._claimed is not None:
            self._claimed.add(queue, amounts, sign)

    def _add(self, queue: QuotaNode, amounts: Amounts, sign: int = 1) -> None:
        if self._claimed is None:
            self._claimed = self.held.copy()
        self._claimed.add(queue, amounts, sign)
        self._cleared = None

    def _unclaimed(self, holder: Holder) -> Amounts:
        return self._allotment.unclaimed.get(holder.reservation, holder.usage)


def _usages(claim: Claim) -> dict[int, Amounts]:
    return {reservation: holder.usage for reservation, holder in claim.awaited.items()}


def _helps(usage: Usage, queue: QuotaNode, demand: Amounts, other: QuotaNode, freed: Amounts) -> bool:
    """Whether the other queue, by freeing that much, would free some of what the demand lacks."""
    return other.root is queue.root and any(
        freed.get(pair) and amount > usage.available(queue, pair) for pair, amount in demand.items() if amount
    )
