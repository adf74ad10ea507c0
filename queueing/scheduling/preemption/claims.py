"""Tracks the quota that one round has granted, has claimed for waiting heads, and expects victims to release."""

from collections.abc import Iterable

from queueing.model.amounts import Amounts
from queueing.scheduling.holders import Holder
from queueing.scheduling.quota.tree import QuotaNode
from queueing.scheduling.quota.usage import Usage


class QuotaClaims:
    """Keeps three views of the usage. Most rounds need only `held`, so the other two are made on demand."""

    def __init__(self, held: Usage, leaving: Iterable[Holder]) -> None:
        self.held = held
        """The usage of all holders, without claims. It shows what is really free."""
        self.outgoing = {holder.reservation: holder for holder in leaving}
        """By reservation, the leaving holders and the victims chosen so far."""
        self._claims: list[tuple[QuotaNode, Amounts]] = []
        self._counted: Usage | None = None
        self._cleared: Usage | None = None

    def counted(self) -> Usage:
        """Returns the usage of all holders and all claims."""
        if self._counted is None:
            if not self._claims:
                return self.held
            self._counted = self.held.copy()
            for queue, amounts in self._claims:
                self._counted.add(queue, amounts)
        return self._counted

    def cleared(self) -> Usage:
        """Returns the same usage as it will be once the outgoing holders have left."""
        if self._cleared is None:
            if not self.outgoing:
                return self.counted()
            self._cleared = self.counted().copy()
            for holder in self.outgoing.values():
                self._cleared.remove(holder.queue, holder.usage)
        return self._cleared

    def claim(self, queue: QuotaNode, amounts: Amounts) -> None:
        self._claims.append((queue, amounts))
        self._add_to_copies(queue, amounts)

    def grant(self, queue: QuotaNode, amounts: Amounts) -> None:
        self.held.add(queue, amounts)
        self._add_to_copies(queue, amounts)

    def add_outgoing(self, holder: Holder) -> None:
        self.outgoing[holder.reservation] = holder
        if self._cleared is not None:
            self._cleared.remove(holder.queue, holder.usage)

    def _add_to_copies(self, queue: QuotaNode, amounts: Amounts) -> None:
        for usage in (self._counted, self._cleared):
            if usage is not None:
                usage.add(queue, amounts)
