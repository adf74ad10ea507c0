"""What one round has promised and taken away so far."""

from collections.abc import Iterable

from queueing.model.amounts import Amounts
from queueing.scheduling.holders import Holder
from queueing.scheduling.quota.tree import QuotaNode
from queueing.scheduling.quota.usage import Usage


class QuotaClaims:
    """Three views of the usage. Most rounds need only the first, so the others are made on demand."""

    def __init__(self, held: Usage, leaving: Iterable[Holder]) -> None:
        self.held = held
        """Every holder, and no claims: what is really free."""
        self.outgoing = {holder.reservation: holder for holder in leaving}
        """The leaving holders, and the victims chosen so far."""
        self._claims: list[tuple[QuotaNode, Amounts]] = []
        self._counted: Usage | None = None
        self._cleared: Usage | None = None

    def counted(self) -> Usage:
        """Every holder and every claim."""
        if self._counted is None:
            if not self._claims:
                return self.held
            self._counted = self.held.copy()
            for queue, amounts in self._claims:
                self._counted.add(queue, amounts)
        return self._counted

    def cleared(self) -> Usage:
        """Every claim, with the outgoing gone."""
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
