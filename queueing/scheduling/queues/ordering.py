"""Orders the plans of a round: by borrowing and then priority, or by fair share."""

from collections.abc import Callable, Iterator, Mapping

from queueing.scheduling.plan import Plan
from queueing.scheduling.quota.fair_share import Share, share
from queueing.scheduling.quota.tree import QuotaNode
from queueing.scheduling.quota.usage import Usage

_SortKey = tuple[bool, Share, tuple[int, int, int]]


def classical_order(plans: list[Plan]) -> Iterator[Plan]:
    return iter(sorted(plans, key=lambda plan: (plan.height, plan.head.place)))


def fair_order(plans: list[Plan], usage: Callable[[], Usage]) -> Iterator[Plan]:
    """Holds a new tournament up the quota tree for each pick, since deciding a plan changes the shares."""
    # A queue's own usage changes only when its plan is handled.
    unhandled = {plan.queue: (_sort_key(usage(), plan.queue, plan), plan) for plan in plans}
    while unhandled:
        roots = {queue.root for queue in unhandled}
        winners = [plan for root in roots if (plan := _winner(usage(), root, unhandled))]
        yield unhandled.pop(min(winners, key=lambda plan: plan.head.place).queue)[1]


def _sort_key(usage: Usage, node: QuotaNode, plan: Plan) -> _SortKey:
    with usage.adding(plan.queue, plan.demand):
        demanded = [pair for pair, amount in plan.demand.items() if amount]
        return usage.is_over(node, demanded), share(usage, node), plan.head.place


def _winner(usage: Usage, node: QuotaNode, unhandled: Mapping[QuotaNode, tuple[_SortKey, Plan]]) -> Plan | None:
    if node.queue is not None:
        return unhandled[node][1] if node in unhandled else None
    entries = [
        unhandled[child] if child.queue else (_sort_key(usage, child, plan), plan)
        for child in node.children
        if (plan := _winner(usage, child, unhandled))
    ]
    return min(entries, key=lambda entry: entry[0])[1] if entries else None
