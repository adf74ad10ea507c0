"""An in-memory store for simulations: it makes snapshots and saves decisions, under a catalog that never changes."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import datetime

from msgspec.structs import replace

from queueing.model.config.budgets import Account, BudgetCharge
from queueing.model.config.catalog import Catalog
from queueing.model.lifecycle.journal import Journal
from queueing.model.node_loads import Loads, add_loads
from queueing.model.states import State
from queueing.model.wakeup import Wakeup
from queueing.model.workload import Workload
from queueing.scheduling.snapshot import BudgetClaim, Ceiling, Decisions, QueueState, ShapePlace, Snapshot, StoredShape
from queueing.simulation.indexes import Indexes


class _Group(Indexes):
    """One scheduling group. It is the Backlog of that group's passes."""

    def __init__(self, memory: "MemoryStore", name: str) -> None:
        super().__init__()
        self._memory = memory
        self.queues = memory.catalog.queues_of(name)
        self.epoch = 0
        self.open: dict[int, StoredShape] = {}
        self.parked: dict[int, StoredShape] = {}

    def keep(self, shapes: Iterable[StoredShape], emptied: Iterable[int] = ()) -> None:
        for shape in shapes:
            (self.open if shape.parked else self.parked).pop(shape.key, None)
            (self.parked if shape.parked else self.open)[shape.key] = shape
        for key in emptied:
            self.open.pop(key, None)
            self.parked.pop(key, None)

    def parked_shapes(self, queues: Collection[str], limit: int) -> list[StoredShape]:
        by_queue: dict[str, list[StoredShape]] = {queue: [] for queue in queues}
        for shape in self.parked.values():
            if shape.cluster_queue in by_queue:
                by_queue[shape.cluster_queue].append(shape)
        return [shape for shapes in by_queue.values() for shape in _first(shapes, limit)]

    def parked_after(self, queue: str, after: ShapePlace, ceiling: Ceiling | None, limit: int) -> list[StoredShape]:
        own = (each for each in self.parked.values() if each.cluster_queue == queue)
        fitting = own if ceiling is None else (each for each in own if each.may_fit_under(ceiling))
        return _first([each for each in fitting if each.place > after], limit)

    def parked_with_affinity(self) -> list[StoredShape]:
        shapes = self.parked.values()
        return [each for each in shapes if not (it := each.summary) or it.has_affinity or it.has_anti_affinity]

    def budget_claims(self, queues: Collection[str]) -> list[BudgetClaim]:
        states = self._memory.queues
        return [claim for name in queues if name in states for claim in states[name].budget_claims]

    def node_usage(self) -> Loads:
        return {node: dict(load) for node, load in self._memory.node_usage.items()}

    def account(self, budget: str) -> tuple[Account, list[BudgetCharge]]:
        account = self._memory.accounts[budget]
        return replace(account, spent=dict(account.spent), held=dict(account.held)), self._memory.charges[budget]


class MemoryStore:
    """It starts empty, and `seed` fills it from a live group. It owns, and changes, whatever it is given."""

    def __init__(self, catalog: Catalog, now: datetime) -> None:
        self.catalog = catalog
        self.workloads: dict[int, Workload] = {}
        """It drops a workload once that has finished."""
        self.queues: dict[str, QueueState] = {}
        self.node_usage: Loads = {}
        self.accounts = {name: Account(name, each.period_at(now)[0]) for name, each in catalog.budgets.items()}
        self.charges: dict[str, list[BudgetCharge]] = defaultdict(list)
        self.wakeups: dict[str, list[Wakeup]] = {}
        """The wake-ups by group. The group that was woken first is in front."""
        self._groups: dict[str, _Group] = {}
        self._seeded: str | None = None

    def seed(
        self,
        group: str,
        *,
        queues: Iterable[QueueState],
        workloads: Iterable[Workload],
        epoch: int = 0,
        wakeups: Iterable[Wakeup] = (),
        shapes: Iterable[StoredShape] = (),
        node_usage: Loads | None = None,
        accounts: Iterable[tuple[Account, list[BudgetCharge]]] = (),
    ) -> None:
        """Loads one group. A queue's usage still counts what its wake-ups release, and a shape not given is open.

        Holders that are left out keep their quota for ever. Waiting workloads that are left out do not exist, and nor
        do other groups, which a shared budget would wake.
        """
        kept, self._seeded = self._group(group), group
        kept.epoch = epoch
        kept.keep(shapes)
        self.queues |= {each.name: each for each in queues}
        self.node_usage |= node_usage or {}
        for account, charges in accounts:
            self.accounts[account.budget], self.charges[account.budget] = account, charges
        for workload in workloads:
            self._index(workload)
            for key in (each.shape for each in workload.variants):
                if key is not None and key not in kept.parked and key not in kept.open:
                    kept.open[key] = StoredShape(key, workload.cluster_queue, False, None)
        self.wakeups.setdefault(group, []).extend(wakeups)

    def save(self, journal: Journal) -> None:
        for workload in journal.changed.values():
            self._index(workload)
        for wakeup in journal.wakeups.values():
            group = self.catalog.scheduling_group_of(wakeup.cluster_queue)
            if self._seeded in (None, group):
                self.wakeups.setdefault(group, []).append(wakeup)
        for charge in journal.charges:
            self.charges[charge.budget].append(charge)
        if journal.vacated:
            add_loads(self.node_usage, journal.vacated, -1)

    def take_snapshot(self, group: str) -> Snapshot:
        """Returns the group's snapshot, and consumes its wake-ups."""
        kept = self._group(group)
        queues, workloads = [self.queues[name] for name in kept.queues], dict(kept.in_transit)
        for state in queues:
            for id in state.workload_ids():
                if id in self.workloads:
                    workloads[id] = self.workloads[id]
        return Snapshot(
            catalog=self.catalog,
            group=group,
            epoch=kept.epoch,
            queues=queues,
            wakeups=self.wakeups.pop(group, []),
            open_shapes=list(kept.open.values()),
            workloads=[workloads[id] for id in sorted(workloads)],
            backlog=kept,
            has_arrays=kept.has_arrays,
            reads_ahead=False,
        )

    def save_pass(self, group: str, decisions: Decisions) -> None:
        """Saves all of the decisions but their journal, which goes to `save`."""
        kept = self._groups[group]
        kept.epoch = decisions.epoch
        kept.keep(decisions.shapes, decisions.emptied_shapes)
        for state in decisions.queues:
            self.queues[state.name] = state
        for account in decisions.accounts:
            self.accounts[account.budget], self.charges[account.budget] = account, []
        self.node_usage |= decisions.node_usage

    def _index(self, workload: Workload) -> None:
        kept = self._group(self.catalog.scheduling_group_of(workload.cluster_queue))
        if workload.state is State.FINISHED:
            self.workloads.pop(workload.id, None)
            kept.remove(workload)
        else:
            self.workloads[workload.id] = workload
            kept.add(workload)

    def _group(self, name: str) -> _Group:
        if (kept := self._groups.get(name)) is None:
            kept = self._groups[name] = _Group(self, name)
            for queue in kept.queues:
                self.queues.setdefault(queue, QueueState(queue))
        return kept


def _first(shapes: list[StoredShape], limit: int) -> list[StoredShape]:
    return shapes if len(shapes) <= limit else sorted(shapes, key=lambda each: each.place)[:limit]
