"""Chooses victims by where their pods are, when those that come first in order leave no room on nodes.

A borrower loses workloads only while it borrows, so it matters which of them go. This search proposes candidates that
free the room, one domain at a time, and then asks the policy whether all of them may be taken together.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from itertools import islice

from queueing.scheduling.holders import Holder
from queueing.scheduling.preemption.candidates import ANY_ROOM, Candidates, Victim
from queueing.scheduling.preemption.removal import Attempt, Removal
from queueing.scheduling.quota.usage import Usage

MAX_CANDIDATES = 4096
MAX_RETRIES = 256
"""How many more proposals it makes once the policy has refused the first in every domain."""


class DomainSearch:
    def __init__(self, candidates: Candidates, usage: Usage, attempt: Attempt) -> None:
        self._candidates = candidates
        self._room = candidates.room
        self._usage = usage
        self._attempt = attempt
        # Nothing is removed meanwhile, so these are the holders that the policy would allow as the only victim.
        self._allowed = list(islice(attempt.in_order(), MAX_CANDIDATES))
        self._rank = {victim.holder: rank for rank, victim in enumerate(self._allowed)}
        self._retries: list[tuple[Sequence[Victim], frozenset[Holder]]] = [(self._allowed, frozenset())]
        """A stack of proposals to make: the candidates, and those of them to spare."""

    def victims(self) -> list[Victim]:
        """Prefers the domain whose last victim comes earliest in the policy's order."""
        own = [each.holder for each in self._allowed if each.holder.queue is self._candidates.queue]
        borrowers = [each.holder for each in self._allowed if each.holder.queue is not self._candidates.queue]
        if self._room.is_beyond(own, borrowers, self._usage):
            return []
        best: list[Victim] = []
        last_rank = len(self._allowed)
        for domain in self._domains():
            if self._room.gives_up():
                break
            earlier = [each for each in domain if self._rank[each.holder] < last_rank]
            if earlier and (proposal := self._propose(earlier)) and (found := self._try(proposal, domain)):
                best, last_rank = found, self._rank[proposal[-1].holder]
        return best or self._retry()

    def _domains(self) -> list[list[Victim]]:
        by_domain: dict[Hashable, list[Victim]] = defaultdict(list)
        for victim in self._allowed:
            for domain in self._room.domains_of(victim.holder):
                by_domain[domain].append(victim)
        return list(by_domain.values())

    def _retry(self) -> list[Victim]:
        tried: set[tuple[int, frozenset[Holder]]] = set()
        while self._retries and len(tried) < MAX_RETRIES and not self._room.gives_up():
            among, spared = self._retries.pop()
            if (id(among), spared) in tried:
                continue
            tried.add((id(among), spared))
            proposal = self._propose([each for each in among if each.holder not in spared])
            if proposal and (found := self._try(proposal, among, spared)):
                return found
        return []

    def _propose(self, among: Sequence[Victim]) -> list[Victim]:
        """Returns candidates that free the room, whatever the quota, or none if these cannot."""
        with Removal(self._usage, self._room, lambda: True) as removal:
            if removal.fits():
                return []
            return removal.spare_needless() if removal.take_until_it_fits(among) else []

    def _try(
        self, proposal: list[Victim], among: Sequence[Victim], spared: frozenset[Holder] = frozenset()
    ) -> list[Victim]:
        """Returns the proposal with any further victims that the quota needs. If it is refused, it notes retries."""
        permitted = self._permitted([each.holder for each in proposal])
        taken = {each.holder for each in permitted}
        if len(permitted) < len(proposal):
            # One of them must stay. The stack gives those that were refused the first turn.
            holders = sorted((each.holder for each in proposal), key=lambda holder: holder not in taken)
            self._retries += [(among, spared | {holder}) for holder in holders]
            return []
        with Removal(self._usage, self._room, self._attempt.has_quota) as removal:
            for victim in permitted:
                removal.take(victim)
            others = (each for each in self._attempt.in_order() if each.holder not in taken)
            return removal.spare_needless() if removal.fits() or removal.take_until_it_fits(others) else []

    def _permitted(self, holders: list[Holder]) -> list[Victim]:
        """Returns those that the policy lets go together. The smallest go first, so that a queue borrows longest."""
        self._candidates.shortlist = sorted(holders, key=self._borrowed_amounts)
        with Removal(self._usage, ANY_ROOM, self._attempt.has_quota) as removal:
            for victim in self._attempt.in_order():
                removal.take(victim)
        self._candidates.shortlist = None
        return removal.victims

    def _borrowed_amounts(self, holder: Holder) -> list[int]:
        """Returns what it holds of each flavor and resource that its queue borrows."""
        queue, usage = holder.queue, self._usage
        return [holder.usage.get(pair, 0) for pair in sorted(usage.of(queue)) if usage.is_over(queue, (pair,))]
