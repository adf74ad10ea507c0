"""Skips shapes that cannot fit, by their stored summaries, without loading their workloads.

It must never skip a shape that flavor assignment would accept. So it goes by the most room that the shape could find
when its turn came.
"""

from collections import defaultdict
from collections.abc import Mapping
from itertools import chain, islice
from math import inf

from queueing.model.amounts import Pair, split
from queueing.scheduling.group_state import GroupState
from queueing.scheduling.preemption.candidates import highest_victim
from queueing.scheduling.queues.shapes import Prefilter
from queueing.scheduling.quota.tree import QuotaNode
from queueing.scheduling.snapshot import ShapeSummary

_Ceiling = dict[str, int]
"""By resource, the most that any one pod set could be granted."""

_MAX_COUNTED = 256


def quota_prefilter(group: GroupState, name: str, first: ShapeSummary | None) -> Prefilter:
    """Rules out the shapes that need more than all that is free or could be preempted."""
    rules, queue = group.catalog.queue(name), group.forest.queues[name]
    # Another LocalQueue's head of any priority may yet go first, and leave some of what its victims free.
    preemptible = _preemptible(group, queue, inf if rules.by_usage else first.priority) if first else {}
    ceiling = ceiling_of({pair: group.held.available(queue, pair) + preemptible.get(pair, 0) for pair in queue.nominal})
    return lambda summary: exceeds(summary, ceiling)


def exceeds(summary: ShapeSummary, ceiling: _Ceiling) -> bool:
    for resource, amount in summary.needs.items():  # noqa: SIM110 (it runs for every parked shape at every wake)
        if amount > ceiling.get(resource, 0):
            return True
    return False


def ceiling_of(room: Mapping[Pair, int]) -> _Ceiling:
    """Returns, for each resource, the room on its roomiest flavor."""
    ceiling: _Ceiling = {}
    for pair, amount in room.items():
        resource = split(pair)[1]
        ceiling[resource] = max(ceiling.get(resource, 0), amount)
    return ceiling


def _preemptible(group: GroupState, queue: QuotaNode, priority: float) -> dict[Pair, int]:
    """Returns all the quota that heads of this priority or less might preempt."""
    assert queue.queue is not None
    policy, usage, holders = queue.queue.preemption, group.held, group.holders
    preemptible: dict[Pair, int] = defaultdict(int)
    for other in group.forest.queues.values():
        rule = policy.within_queue if other is queue else policy.reclaim
        if rule == "Never" or other.root is not queue.root:
            continue
        if other is queue or usage.is_over(other, usage.of(other)):
            highest = highest_victim(rule, priority)
            found = list(islice(chain(holders.leaving.get(other, ()), holders.staying(other, highest)), _MAX_COUNTED))
            for amounts in [each.usage for each in found] if len(found) < _MAX_COUNTED else [usage.of(other)]:
                for pair, amount in amounts.items():
                    preemptible[pair] += amount
    return preemptible
