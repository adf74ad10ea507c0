"""Finds whom a change of configuration evicts, by running the passes that would follow it. No time goes by."""

from collections.abc import Callable, Iterator
from datetime import datetime
from typing import NamedTuple

from queueing.model.config.catalog import Catalog
from queueing.model.events import Event, EventType
from queueing.model.maintenance import next_eviction
from queueing.model.states import Reason, State
from queueing.model.workload import Workload
from queueing.scheduling.scheduler import run_pass
from queueing.simulation.memory import MemoryStore


class Victim(NamedTuple):
    workload: Workload
    state: State
    """The one that it has before the change."""
    reason: str
    message: str | None


class Victims(NamedTuple):
    found: list[Victim]
    is_complete: bool


def victims_of_change(
    memory: MemoryStore,
    before: Catalog,
    group: str,
    now: datetime,
    draw: Callable[[], int],
    give_up: Callable[[], bool],
) -> Victims:
    """`memory` has the new catalog, the group as it is, and the wake-ups that the change would store."""
    holding = (each for each in memory.workloads.values() if each.state in (State.ADMITTED, State.QUOTA_RESERVED))
    holders = {each.uid: (each, each.state) for each in holding}
    awaited_before = set(_awaited(memory))
    to_reconcile, found = list(memory.workloads.values()), dict[str, Victim]()
    while group in memory.wakeups and not give_up():
        snapshot = memory.take_snapshot(group)
        snapshot.to_reconcile, to_reconcile = to_reconcile, []
        snapshot.waits_for_brief_runs = False
        decisions = run_pass(snapshot, now, draw)
        memory.save_pass(group, decisions)
        memory.save(decisions.journal)
        for event in decisions.journal.events:
            if event.uid in holders and _is_loss(event, *holders[event.uid]):
                found[event.uid] = Victim(*holders[event.uid], event.reason, _message(event))
    for victim, preemptor in set(_awaited(memory)) - awaited_before:
        if (workload := memory.workloads.get(victim)) and workload.uid in holders and workload.state is State.ADMITTED:
            message = f"preempted by {memory.workloads[preemptor]}, once it has had its minimum runtime"
            found.setdefault(workload.uid, Victim(*holders[workload.uid], "AfterMinimumRuntime", message))
    for uid, (workload, state) in holders.items():
        if uid not in found and (when := _new_maintenance(before, memory.catalog, workload, now)):
            found[uid] = Victim(workload, state, Reason.MAINTENANCE, when)
    return Victims(list(found.values()), group not in memory.wakeups)


def _is_loss(event: Event, workload: Workload, state_before: State) -> bool:
    if event.type is EventType.QUOTA_RELEASED:  # A running workload, or a race that has been won, loses nothing by it.
        return state_before is State.QUOTA_RESERVED and event.reason is not Reason.LOST_RACE
    if event.type is EventType.NODE_FAILING:  # A NoSchedule taint stops nothing.
        failure = workload.run.failing_nodes.get(event.node or "")
        return failure is not None and (failure.stopped or failure.stops_at is not None)
    return event.type in (EventType.EVICTING, EventType.EVICTED)


def _message(event: Event) -> str | None:
    if event.type is EventType.NODE_FAILING:
        return f"its pods must leave node {event.node}, and it is evicted unless they find room elsewhere"
    return event.message


def _new_maintenance(before: Catalog, after: Catalog, workload: Workload, now: datetime) -> str | None:
    """Says when a window will evict running work, if that is sooner than any did before the change."""
    if not (running := workload.running) or not (new := next_eviction(after, workload, running, now)):
        return None
    if (old := next_eviction(before, workload, running, now)) and old[0] <= new[0]:
        return None
    return f"at {new[0]:%Y-%m-%dT%H:%M:%SZ}, for MaintenanceWindow {new[1].name}, unless it has ended by then"


def _awaited(memory: MemoryStore) -> Iterator[tuple[int, int]]:
    """Yields the ids of each holder that a claim awaits, and of its preemptor."""
    for queue in memory.queues.values():
        for claim in queue.preemptors:
            yield from ((victim, claim.workload_id) for victim, _ in claim.awaited)
