"""Dry runs: predicts what the next pass would do with a workload, without storing it."""

from collections.abc import Collection, Sequence
from datetime import datetime
from itertools import count

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from queueing.model.amounts import Amounts
from queueing.model.arrays import ArrayRules
from queueing.model.config.budgets import Account, BudgetCharge
from queueing.model.config.catalog import Catalog
from queueing.model.lifecycle.journal import Journal
from queueing.model.lifecycle.required_checks import checks_for
from queueing.model.node_loads import Loads
from queueing.model.states import Reason, State
from queueing.model.visibility import UNRESTRICTED, Visibility
from queueing.model.workload import Assignment, Identity, Workload
from queueing.scheduling.explain.blockers import Blocker
from queueing.scheduling.explain.workload import explain, waiting_for
from queueing.scheduling.scheduler import run_pass
from queueing.scheduling.snapshot import (
    Backlog,
    BudgetClaim,
    Ceiling,
    Decisions,
    Found,
    HolderPage,
    Preemptor,
    ShapePage,
    ShapePlace,
    Snapshot,
    StoredShape,
)

FIRST_UNUSED_NUMBER = 1 << 62
"""It is above every number that the store's sequence will draw."""

_decode = msgspec.json.Decoder(Workload).decode


class Prospect(Struct, frozen=True):
    """The result of a dry run."""

    assignment: Assignment | None = None
    would_admit: bool = False
    waits_for: list[str] = []
    """What it would still wait for before it starts: Victims, Checks or both."""
    victims: list[Identity] = []
    blockers: list[Blocker] = []
    hopeless: bool = False


def arrival_journal(catalog: Catalog, now: datetime) -> Journal:
    """Returns a journal for a submission that is never saved. Its numbers put it behind all stored work."""
    return Journal(catalog, now, count(FIRST_UNUSED_NUMBER).__next__)


def what_if(snapshot: Snapshot, arrival: Journal, visibility: Visibility = UNRESTRICTED) -> Prospect:
    """Runs a pass with the one submission in `arrival`. It changes neither that nor the snapshot."""
    (newcomer,) = arrival.changed.values()

    def with_newcomer() -> Snapshot:
        return replace(
            snapshot,
            wakeups=[*snapshot.wakeups, *arrival.wakeups.values()],
            workloads=[_copy(each) for each in snapshot.workloads],
            to_reconcile=[_copy(each) for each in snapshot.to_reconcile],
            backlog=_WithNewcomer(snapshot.backlog, newcomer),
            waits_for_brief_runs=False,
        )

    decisions = run_pass(with_newcomer(), arrival.now, arrival.draw)
    after = decisions.journal.changed.get(newcomer.id, newcomer)
    evicted = (each for each in decisions.journal.events if each.preemptor == newcomer.identity)
    victims = list(dict.fromkeys(Identity(each.namespace, each.name, each.uid) for each in evicted))
    if after.state is State.ADMITTED and after.running:
        return Prospect(after.running.assignment, True, [], victims)
    if reserved := next((each for each in after.variants if each.state is State.QUOTA_RESERVED), None):
        return Prospect(reserved.assignment, True, ["Checks"], victims)
    preemptors = (each for queue in decisions.queues for each in queue.preemptors)
    preemptor = next((each for each in preemptors if each.workload_id == newcomer.id), None)
    # A preemptor without victims only waits: for a minimum runtime to end, or for holders that leave anyway.
    if preemptor and victims:
        checks = checks_for(snapshot.catalog.queue(newcomer.cluster_queue), preemptor.assignment)
        return Prospect(preemptor.assignment, True, ["Victims", "Checks"] if checks else ["Victims"], victims)
    before = _without_ended_claims(with_newcomer(), decisions) if preemptor else with_newcomer()
    found = explain(before, _copy(newcomer), arrival.now, visibility)
    blockers = found.blockers
    if preemptor and not blockers:
        blockers = _victims_of_others(decisions.journal, preemptor, visibility)
    if any(Reason.CONTINUED in each.causes for each in decisions.journal.wakeups.values()):
        message = "More is to be decided before its turn than one pass does. Ask again in a moment."
        blockers = [*blockers, Blocker("Undecided", message)]
    elif not blockers:
        blockers = [Blocker("QuotaClaimed", "What is free goes to, or is kept for, workloads that go before it.")]
    return Prospect(victims=victims, blockers=blockers, hopeless=found.hopeless)


def _without_ended_claims(snapshot: Snapshot, decisions: Decisions) -> Snapshot:
    """Drops the claims that the pass ended without a grant. The newcomer has taken them, so they do not block it."""
    kept = {each.workload_id for queue in decisions.queues for each in queue.preemptors}
    kept.update(id for id, each in decisions.journal.changed.items() if each.state is not State.PENDING)
    changed = {queue.name for queue in decisions.queues}
    queues = [
        replace(queue, preemptors=[each for each in queue.preemptors if each.workload_id in kept])
        if queue.name in changed
        else queue
        for queue in snapshot.queues
    ]
    return replace(snapshot, queues=queues)


def _victims_of_others(journal: Journal, preemptor: Preemptor, visibility: Visibility) -> list[Blocker]:
    """Names the victims that the same pass evicts for others. `explain` cannot, as it sees them still running."""
    awaited = (journal.changed.get(id) for id, _ in preemptor.awaited)
    leaving = [each for each in awaited if each and each.state is State.EVICTING]
    return [waiting_for(journal.catalog, leaving, visibility)] if leaving else []


def _copy(workload: Workload) -> Workload:
    return _decode(msgspec.json.encode(workload))


class _WithNewcomer:
    """A backlog with one more workload, which is the last of each of its shapes."""

    def __init__(self, stored: Backlog, newcomer: Workload) -> None:
        self._stored = stored
        self._newcomer = newcomer

    def waiting(self, pages: Sequence[ShapePage]) -> Found:
        found = self._stored.waiting(pages)
        for page, rows in zip(pages, found, strict=True):
            for variant in self._newcomer.variants:
                if variant.shape == page.shape and variant.queue_number > page.after and len(rows) < page.limit:
                    rows.append((_copy(self._newcomer), variant.name))
        return found

    def parked_shapes(self, queues: Collection[str], limit: int) -> list[StoredShape]:
        return self._stored.parked_shapes(queues, limit)

    def parked_after(self, queue: str, after: ShapePlace, ceiling: Ceiling | None, limit: int) -> list[StoredShape]:
        return self._stored.parked_after(queue, after, ceiling, limit)

    def parked_with_affinity(self) -> list[StoredShape]:
        return self._stored.parked_with_affinity()

    def holding_elements(self, array_id: int) -> list[int]:
        return self._stored.holding_elements(array_id)

    def array_rules(self, array_id: int) -> ArrayRules | None:
        return self._stored.array_rules(array_id)

    def is_being_cancelled(self, array_id: int) -> bool:
        return self._stored.is_being_cancelled(array_id)

    def budget_claims(self, queues: Collection[str]) -> list[BudgetClaim]:
        return self._stored.budget_claims(queues)

    def holding(self, pages: Sequence[HolderPage]) -> Found:
        return self._stored.holding(pages)

    def node_usage(self) -> Loads:
        return self._stored.node_usage()

    def placed_in(self, namespace: str, only_repelling: bool) -> list[Workload]:
        return self._stored.placed_in(namespace, only_repelling)

    def placed_on(self, nodes: Sequence[str]) -> list[Workload]:
        return self._stored.placed_on(nodes)

    def ending(self, after: tuple[datetime, int], limit: int) -> list[tuple[Workload, str]]:
        return self._stored.ending(after, limit)

    def held_by_local_queue(self, cluster_queue: str) -> dict[str, Amounts]:
        return self._stored.held_by_local_queue(cluster_queue)

    def account(self, budget: str) -> tuple[Account, list[BudgetCharge]]:
        return self._stored.account(budget)
