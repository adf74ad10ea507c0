"""What one round has promised and taken away so far."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

from queueing.model.amounts import Amounts
from queueing.model.node_loads import Loads, add_loads, loads_of
from queueing.model.workload import Assignment, Workload
from queueing.placement import Refusal, Site
from queueing.scheduling.holders import Holder
from queueing.scheduling.preemption.node_room import without
from queueing.scheduling.quota.tree import Node
from queueing.scheduling.quota.usage import Usage


class Claims:
    """Three views of the usage. Most rounds need only the first, so the others are made on demand."""

    def __init__(self, held: Usage, leaving: Iterable[Holder]) -> None:
        self.held = held
        """Every holder, and no claims: what is really free."""
        self.outgoing = {holder.reservation: holder for holder in leaving}
        """The leaving holders, and the victims chosen so far."""
        self._claims: list[tuple[Node, Amounts]] = []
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

    def claim(self, queue: Node, amounts: Amounts) -> None:
        self._claims.append((queue, amounts))
        self._add_to_copies(queue, amounts)

    def grant(self, queue: Node, amounts: Amounts) -> None:
        self.held.add(queue, amounts)
        self._add_to_copies(queue, amounts)

    def send_away(self, holder: Holder) -> None:
        self.outgoing[holder.reservation] = holder
        if self._cleared is not None:
            self._cleared.remove(holder.queue, holder.usage)

    def _add_to_copies(self, queue: Node, amounts: Amounts) -> None:
        for usage in (self._counted, self._cleared):
            if usage is not None:
                usage.add(queue, amounts)


# MERGED: The room on nodes that one round keeps for preemptors, as `claims` keeps their quota.


class NodeClaims:
    """Until it is closed, the site shows as taken whatever is free now and part of a claim."""

    def __init__(self, site: Site, outgoing: Mapping[int, Holder]) -> None:
        self._site = site
        self._outgoing = outgoing
        self._claims: dict[str, tuple[Workload, Assignment]] = {}
        self._kept: Loads = {}

    def claim(self, queue: str, workload: Workload, placed: Assignment) -> None:
        self._claims[queue] = workload, placed
        self._keep()

    def withdraw(self, queue: str) -> None:
        if self._claims.pop(queue, None):
            self._keep()

    def close(self) -> None:
        if self._claims:
            self._claims = {}
            self._keep()

    def has_room_now(self, workload: Workload, placed: Assignment) -> bool:
        return self._site.has_room(workload, placed) or not isinstance(self._site.place(workload, placed), Refusal)

    def has_room_later(self, workload: Workload, placed: Assignment) -> bool:
        with self.cleared():
            return self._site.has_room(workload, placed)

    @contextmanager
    def cleared(self) -> Iterator[None]:
        """Every claim, with the outgoing gone."""
        claimed = self._claimed()
        add_loads(claimed, self._kept, -1)
        self._site.occupancy.add(claimed)
        with without(self._site, self._outgoing.values()):
            yield
        self._site.occupancy.add(claimed, -1)

    def _claimed(self) -> Loads:
        total: Loads = {}
        for workload, placed in self._claims.values():
            add_loads(total, loads_of(workload.pod_sets, placed))
        return total

    def _keep(self) -> None:
        """What leaving pods will free covers a claim first."""
        self._site.expect(self, self._claims.values())
        kept = self._claimed()
        for holder in self._outgoing.values() if kept else ():
            freed = loads_of(holder.workload.pod_sets, holder.variant.assignment)
            add_loads(kept, {node: load for node, load in freed.items() if node in kept}, -1)
        self._site.occupancy.add(self._kept, -1)
        self._kept = {node: {name: each for name, each in load.items() if each > 0} for node, load in kept.items()}
        self._site.occupancy.add(self._kept)
