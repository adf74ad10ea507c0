"""The room on nodes that one round keeps for preemptors, as `claims` keeps their quota."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from queueing.model.loads import Loads, add_loads, loads_of
from queueing.model.workload import Assignment, Workload
from queueing.placement import Refusal, Site
from queueing.scheduling.holders import Holder
from queueing.scheduling.room import without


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
