"""Deep in a line of many shapes, most cannot fit. An outline is enough to see that, without reading their workloads."""

from collections import defaultdict
from itertools import chain, islice

from queueing.model.pairs import split
from queueing.model.workload import Workload
from queueing.scheduling.candidates import highest_victim
from queueing.scheduling.holders import Holders
from queueing.scheduling.snapshot import Outline
from queueing.scheduling.tree import Forest, Node
from queueing.scheduling.usage import Usage

Ceiling = dict[str, float]
"""By resource, more than any one pod set could be granted."""

_COUNTED = 256


def outline_of(workload: Workload, priority: int, first: int, local_queue: str | None = None) -> Outline:
    needs: dict[str, int] = {}
    for pod_set in workload.pod_sets:
        count = pod_set.count if pod_set.min_count is None else pod_set.min_count
        for resource, each in pod_set.requests.items():
            needs[resource] = max(needs.get(resource, 0), each * count)
    return Outline(priority, first, needs, any(each.affinity for each in workload.pod_sets), local_queue)


def exceeds(outline: Outline, ceiling: Ceiling) -> bool:
    return any(amount > ceiling.get(resource, 0) for resource, amount in outline.needs.items())


def ceiling_of(forest: Forest, usage: Usage, holders: Holders, queue: Node, priority: int) -> Ceiling:
    """For heads of this priority or less: what is available, plus all that they might preempt."""
    assert queue.queue is not None
    policy = queue.queue.preemption
    takeable: dict[str, float] = defaultdict(int)
    for other in forest.queues.values():
        rule = policy.within_queue if other is queue else policy.reclaim
        if rule == "Never" or other.root is not queue.root:
            continue
        if other is queue or usage.is_over(other, usage.of(other)):
            highest = highest_victim(rule, priority)
            found = list(islice(chain(holders.leaving.get(other, ()), holders.staying(other, highest)), _COUNTED))
            for amounts in [each.usage for each in found] if len(found) < _COUNTED else [usage.of(other)]:
                for pair, amount in amounts.items():
                    takeable[pair] += amount
    ceiling: Ceiling = {}
    for pair in queue.nominal:
        resource = split(pair)[1]
        ceiling[resource] = max(ceiling.get(resource, 0), usage.available(queue, pair) + takeable[pair])
    return ceiling
