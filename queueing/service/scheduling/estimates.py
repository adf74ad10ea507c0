"""Estimates when a waiting workload will start.

It reads a bounded part of the workload's scheduling group, and simulates the scheduler on that after the transaction
has ended. Results are cached for a few seconds.
"""

import time
from collections.abc import Callable, Hashable
from datetime import datetime, timedelta
from threading import Lock

from queueing.model.config.catalog import Catalog
from queueing.model.lifecycle.bridge_reports import for_simulation
from queueing.model.states import State
from queueing.model.workload import Workload
from queueing.scheduling.explain.blockers import Blocker, Explanation
from queueing.scheduling.snapshot import Snapshot
from queueing.simulation.estimates import LATEST_RUNS, TOO_FAR_AHEAD, Estimate, EstimateInput, NoEstimate, estimate
from queueing.store.scheduling import budget_accounts, estimates
from queueing.store.transaction import Transaction
from queueing.store.workloads import positions
from queueing.store.workloads.records import with_ids

MAX_WAITING = 500
"""The most workloads that are read ahead of it in its own line, and again of the group's other lines together."""
MAX_HOLDERS = 1000
"""The most holders that are read with a time limit, and again without one."""
MAX_CPU_SECONDS = 0.5
FRESH_FOR = timedelta(seconds=10)
_BEHIND = 100
"""This many workloads behind it are read too, since they may pass it."""
_CACHE_SIZE = 1000

Answer = Estimate | NoEstimate

NOT_ASKED = NoEstimate("NotAsked", "No estimate was asked for.")
_NEED_A_PERSON = frozenset({"ClusterQueueStopped", "LocalQueueStopped", "NamespaceNotSelected", "PassFailed"})
_AWAIT_A_PROGRAM = frozenset({"NoAgent", "NoBridge", "BridgeSilent"})
"""These rule out a flavor only until an agent or a bridge turns up."""

_cache: dict[Hashable, tuple[datetime, Answer]] = {}
_cache_lock = Lock()


def prepare(
    transaction: Transaction, workload: Workload, position: int | None, found: Explanation, snapshot: Snapshot | None
) -> Callable[[], Answer]:
    """Reads what the estimate needs. The function that it returns needs no database.

    `snapshot` is the one that `found` came from. Only a finished workload has none.
    """
    if plain := _without_simulating(transaction.catalog, workload, position, found):
        return lambda: plain
    key, now = (workload.uid, workload.version, position, transaction.catalog.revision), transaction.now
    if (cached := _cache.get(key)) and cached[0] <= now < cached[0] + FRESH_FOR:
        return lambda: cached[1]
    assert snapshot is not None
    given = _input(transaction, snapshot, workload, position)

    def simulate() -> Answer:
        deadline = time.thread_time() + MAX_CPU_SECONDS
        answer = estimate(given, workload.id, give_up=lambda: time.thread_time() > deadline)
        with _cache_lock:
            _cache.pop(key, None)
            _cache[key] = now, answer
            if len(_cache) > _CACHE_SIZE:
                del _cache[next(iter(_cache))]
        return answer

    return simulate


def _without_simulating(
    catalog: Catalog, workload: Workload, position: int | None, found: Explanation
) -> NoEstimate | None:
    if workload.state is State.QUOTA_RESERVED:
        return NoEstimate("WaitingForCheck", "It holds quota, and starts when its checks answer.")
    if workload.state is not State.PENDING:
        return NoEstimate("NotWaiting", f"It is {workload.state}.")
    if never_fits(catalog, found):
        return NoEstimate("NeverFits", "No wait will get it admitted.")
    if workload.run.awaits_dependencies:
        return NoEstimate("WaitingForDependency", "It is not queued until its dependencies are met.")
    if any(each.reason in _NEED_A_PERSON for each in found.blockers):
        return NoEstimate("NeedsAChange", "Its queue does not admit it at present.")
    if {each.reason for each in found.blockers} == {"NoAgent"}:
        return NoEstimate("NeedsAChange", "It starts once an agent can take it.")
    return TOO_FAR_AHEAD if position and position > MAX_WAITING else None


def never_fits(catalog: Catalog, found: Explanation) -> bool:
    """Whether no wait can help a pending workload. Pod sets that each fit a budget may exceed it together."""
    if any(each.reason in _AWAIT_A_PROGRAM for each in found.blockers):
        return False
    return found.hopeless or (bool(found.blockers) and all(_exceeds_any_period(catalog, it) for it in found.blockers))


def _exceeds_any_period(catalog: Catalog, blocker: Blocker) -> bool:
    if blocker.budget is None or blocker.requested_hours is None:
        return False
    limits = (each for each in catalog.budgets[blocker.budget].limits if each.resource == blocker.resource)
    return all(blocker.requested_hours > each.hours(each.cost) for each in limits)


def _input(transaction: Transaction, snapshot: Snapshot, workload: Workload, position: int | None) -> EstimateInput:
    catalog = transaction.catalog
    queues = [each.name for each in snapshot.queues]
    ending = snapshot.backlog.ending((datetime.min.replace(tzinfo=transaction.now.tzinfo), 0), MAX_HOLDERS)
    endless = estimates.oldest_without_an_end(transaction, queues, MAX_HOLDERS)
    shapes = [*snapshot.open_shapes, *snapshot.backlog.parked_shapes(queues, 1)] if len(queues) > 1 else []
    rivals = {each.cluster_queue for each in shapes} | {each.cluster_queue for each in snapshot.wakeups}
    rivals.discard(workload.cluster_queue)
    depths = dict.fromkeys(sorted(rivals)[:MAX_WAITING], max(1, MAX_WAITING // max(1, len(rivals))))
    depths[workload.cluster_queue] = (position or MAX_WAITING) + _BEHIND
    fronts = {
        queue: [each.id for each in positions.pending(transaction, queue, None, None, 0, depth + 1)]
        for queue, depth in depths.items()
    }
    cut = {queue: ids for queue, ids in fronts.items() if len(ids) > depths[queue]}
    for ids in cut.values():
        ids.pop()
    waiting = [id for ids in fronts.values() for id in ids]
    known = {each.id: each for each in (*snapshot.workloads, *(holder for holder, _ in ending))}
    workloads = [*known.values(), *with_ids(transaction, {workload.id, *waiting, *endless} - known.keys())]
    unlimited = {each.cluster_queue for each in workloads if each.terms.maximum_execution_time_seconds is None}
    budgets = {budget.name for each in workloads for budget in catalog.budgets_of(each.cluster_queue, each.namespace)}
    shared = [catalog.budgets[name] for name in sorted(budgets) if catalog.budgets[name].namespace]
    elsewhere = {queue for budget in shared for queue in catalog.queues_under(budget)}.difference(queues)
    to_come = estimates.charges_to_come(transaction, shared, elsewhere, MAX_HOLDERS) if elsewhere else []
    last = ending[-1][0].variant(ending[-1][1]) if len(ending) == MAX_HOLDERS else None
    return EstimateInput(
        catalog=catalog,
        group=snapshot.group,
        now=transaction.now,
        epoch=snapshot.epoch,
        queues=snapshot.queues,
        wakeups=snapshot.wakeups,
        workloads=[for_simulation(each) for each in workloads],
        node_usage=snapshot.backlog.node_usage() if catalog.places_pods(snapshot.group) else {},
        accounts=list(budget_accounts.read(transaction, budgets).values()) if budgets else [],
        charges_to_come=to_come,
        run_times=estimates.run_times(transaction, unlimited, LATEST_RUNS) if unlimited else {},
        lacks_holders=MAX_HOLDERS in (len(ending), len(endless), len(to_come)),
        horizon=max(last.ends_by, transaction.now) + timedelta.resolution if last and last.ends_by else None,
        cut_lines=cut,
    )
