"""Skips shapes that cannot fit, by their stored summaries, without loading their workloads.

It must never skip a shape that flavor assignment would accept. So it goes by the most room that the shape could find
when its turn came.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain, islice
from math import inf

from queueing.model.amounts import Pair, add_amounts, split
from queueing.scheduling.constraints.base import Constraint
from queueing.scheduling.group_state import GroupState
from queueing.scheduling.holders import Holder
from queueing.scheduling.preemption.candidates import highest_victim
from queueing.scheduling.queues.shapes import Prefilter
from queueing.scheduling.quota.tree import QuotaNode
from queueing.scheduling.snapshot import Ceiling, ShapeSummary

_MAX_COUNTED = 256
_Offers = dict[str, tuple[int, Sequence[Prefilter]]]
"""By flavor, the room for one resource, and the constraints' prefilters."""


def prefilter_for(
    group: GroupState, constraints: Sequence[Constraint], name: str, first: ShapeSummary | None
) -> Prefilter:
    """Rules out the shapes that need more of some resource than any of their flavors has free or could preempt."""
    room, victims = room_for(group, name, first)
    ceiling = defaultdict(int, ceiling_of(room))
    offers: dict[str, _Offers] = defaultdict(dict)
    for pair, amount in room.items():
        flavor, resource = split(pair)
        others = [found for each in constraints if (found := each.prefilter_on(name, pair, victims))] if first else ()
        offers[resource][flavor] = amount, others

    def rules_out(summary: ShapeSummary) -> bool:
        for resource, amount in summary.needs.items():
            if amount > ceiling[resource]:
                return True
            # At a wake, only a shape that is bound to some flavors, as in a race, has more to ask.
            if amount and (first or summary.flavors) and not _has_a_flavor(summary, amount, offers[resource]):
                return True
        return False

    return rules_out


def room_for(group: GroupState, name: str, first: ShapeSummary | None) -> tuple[dict[Pair, int], list[Holder] | None]:
    """Returns the quota that is free, with all that the line could preempt from `first` on, and those victims."""
    rules, queue = group.catalog.queue(name), group.forest.queues[name]
    # Another LocalQueue's head of any priority may yet go first, and leave some of what its victims free.
    preemptible, victims = _preemptible(group, queue, inf if rules.by_usage else first.priority) if first else ({}, [])
    return {pair: group.held.available(queue, pair) + preemptible.get(pair, 0) for pair in queue.nominal}, victims


def _has_a_flavor(summary: ShapeSummary, amount: int, offers: _Offers) -> bool:
    for flavor in offers if summary.flavors is None else summary.flavors:
        room, others = offers.get(flavor, (0, ()))
        if amount <= room:
            for rules_out in others:
                if rules_out(summary):
                    break
            else:
                return True
    return False


def exceeds(summary: ShapeSummary, ceiling: Ceiling) -> bool:
    for resource, amount in summary.needs.items():  # noqa: SIM110 (it runs for every parked shape at every wake)
        if amount > ceiling.get(resource, 0):
            return True
    return False


def ceiling_of(room: Mapping[Pair, int]) -> Ceiling:
    """Returns, for each resource, the room on its roomiest flavor."""
    ceiling: Ceiling = {}
    for pair, amount in room.items():
        resource = split(pair)[1]
        ceiling[resource] = max(ceiling.get(resource, 0), amount)
    return ceiling


def _preemptible(group: GroupState, queue: QuotaNode, priority: float) -> tuple[dict[Pair, int], list[Holder] | None]:
    """Returns all the quota that heads of this priority or less might preempt, and its holders if it lists all."""
    assert queue.queue is not None
    policy, usage, holders = queue.queue.preemption, group.held, group.holders
    preemptible: dict[Pair, int] = defaultdict(int)
    victims: list[Holder] | None = []
    for other in group.forest.queues.values():
        rule = policy.within_queue if other is queue else policy.reclaim
        if rule == "Never" or other.root is not queue.root:
            continue
        if other is queue or usage.is_over(other, usage.of(other)):
            highest = highest_victim(rule, priority)
            most: int | None = _MAX_COUNTED
            if group.has_nodes:  # To list what a failed search has read costs less than another such search.
                most = None if holders.has_read(other, highest) else _MAX_COUNTED + holders.read_by_flavor(other)
            found = list(islice(chain(holders.leaving.get(other, ()), holders.staying(other, highest)), most))
            are_all = len(found) != most
            victims = victims + found if are_all and victims is not None else None
            for amounts in [each.usage for each in found] if are_all else [usage.of(other)]:
                add_amounts(preemptible, amounts)
    return preemptible, victims
