"""In a line of many shapes, most cannot fit. Their outlines are enough to see that.

A sieve stands in for planning a shape and turning it down, so it must go by the room that the shape would find then.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping
from itertools import chain, islice
from math import inf
from typing import TYPE_CHECKING

from queueing.model.amounts import Pair, split
from queueing.model.workload import Workload
from queueing.scheduling.preemption.candidates import highest_victim
from queueing.scheduling.quota.tree import Node
from queueing.scheduling.snapshot import Outline

if TYPE_CHECKING:
    from queueing.scheduling.constraints.backfill_forecast import Forecast
    from queueing.scheduling.pass_state import PassState

Sieve = Callable[[Outline], bool]
"""True for a shape that is sure not to be granted."""
_Ceiling = dict[str, int]
"""By resource, the most that any one pod set could be granted."""

_COUNTED = 256


def sieve_for(domain: "PassState", name: str, first: Outline | None) -> Sieve | None:
    """For a queue's line from `first` on, once the line has reached it. With None for all of it, at a wake."""
    rules, queue = domain.catalog.queue(name), domain.forest.queues[name]
    # At a wake it is too early to tell in a queue that preempts: victims may free more than their preemptor takes.
    if rules.strict_fifo or (first is None and rules.preemption.is_on):
        return None
    if rules.backfills:
        # Among several LocalQueues' lines, an outline cannot tell who stands behind the booking.
        booked = None if rules.by_usage else domain.bookings.current(name)
        if booked is None or (first is not None and _place(first) <= booked.head.place[:2]):
            return None
        return _from_booking(booked, domain)
    # Another LocalQueue's head of any priority may yet go first, and leave some of what its victims free.
    takeable = _takeable(domain, queue, inf if rules.by_usage else first.priority) if first else {}
    ceiling = _ceiling({pair: domain.held.available(queue, pair) + takeable.get(pair, 0) for pair in queue.nominal})
    return lambda outline: _exceeds(outline, ceiling)


def _from_booking(booked: "Forecast", domain: "PassState") -> Sieve:
    """Nobody behind it may preempt, and who outlasts it gets only what it can spare."""
    free = {pair: domain.held.available(booked.queue, pair) for pair in booked.queue.nominal}
    brief, lasting = _ceiling(free), _ceiling({pair: min(each, booked.spare(pair)) for pair, each in free.items()})
    seconds_left, place = booked.seconds_left_for(booked.queue), booked.head.place[:2]

    def rules_out(outline: Outline) -> bool:
        if (own := _place(outline)) < place:
            return False  # It may take the booking over.
        is_brief = outline.hold_seconds is not None and outline.hold_seconds <= seconds_left
        # The booked workload's own shape is not held to what the booking can spare.
        return _exceeds(outline, brief if is_brief or own == place else lasting)

    return rules_out


def _place(outline: Outline) -> tuple[int, int]:
    return -outline.priority, outline.first


def _exceeds(outline: Outline, ceiling: _Ceiling) -> bool:
    for resource, amount in outline.needs.items():  # noqa: SIM110 (it runs for every parked shape at every wake)
        if amount > ceiling.get(resource, 0):
            return True
    return False


def _ceiling(room: Mapping[Pair, int]) -> _Ceiling:
    ceiling: _Ceiling = {}
    for pair, amount in room.items():
        resource = split(pair)[1]
        ceiling[resource] = max(ceiling.get(resource, 0), amount)
    return ceiling


def _takeable(domain: "PassState", queue: Node, priority: float) -> dict[Pair, int]:
    """All that heads of this priority or less might preempt."""
    assert queue.queue is not None
    policy, usage, holders = queue.queue.preemption, domain.held, domain.holders
    takeable: dict[Pair, int] = defaultdict(int)
    for other in domain.forest.queues.values():
        rule = policy.within_queue if other is queue else policy.reclaim
        if rule == "Never" or other.root is not queue.root:
            continue
        if other is queue or usage.is_over(other, usage.of(other)):
            highest = highest_victim(rule, priority)
            found = list(islice(chain(holders.leaving.get(other, ()), holders.staying(other, highest)), _COUNTED))
            for amounts in [each.usage for each in found] if len(found) < _COUNTED else [usage.of(other)]:
                for pair, amount in amounts.items():
                    takeable[pair] += amount
    return takeable


# MERGED: What a shape's row says of its workloads, so that a pass need not read them to see that they cannot fit.


def least_needs(workload: Workload) -> dict[str, int]:
    """By resource, the most that one of its pod sets cannot do without."""
    needs: dict[str, int] = {}
    for pod_set in workload.pod_sets:
        count = pod_set.count if pod_set.min_count is None else pod_set.min_count
        for resource, each in pod_set.requests.items():
            needs[resource] = max(needs.get(resource, 0), each * count)
    return needs


def outline_of(workload: Workload, priority: int, first: int, local_queue: str | None) -> Outline:
    is_attracted = any(each.affinity for each in workload.pod_sets)
    return Outline(priority, first, least_needs(workload), is_attracted, local_queue, workload.hold_seconds)
