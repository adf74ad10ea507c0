"""The order in which a round handles its plans."""

from collections.abc import Callable, Iterator

from queueing.scheduling.planning import Plan
from queueing.scheduling.shares import Share, share
from queueing.scheduling.tree import Node
from queueing.scheduling.usage import Usage

_Standing = tuple[bool, Share, tuple[int, int, int]]


def classical_order(plans: list[Plan]) -> Iterator[Plan]:
    return iter(sorted(plans, key=lambda plan: (plan.height, plan.head.place)))


def fair_order(plans: list[Plan], usage: Callable[[], Usage]) -> Iterator[Plan]:
    """A fresh tournament for each pick, since handling a plan changes the shares."""
    unhandled = {plan.queue: plan for plan in plans}

    def standing(node: Node, plan: Plan) -> _Standing:
        current = usage()
        with current.adding(plan.queue, plan.demand):
            demanded = [pair for pair, amount in plan.demand.items() if amount]
            return current.is_over(node, demanded), share(current, node), plan.head.place

    # A queue's own usage changes only when its plan is handled.
    of_queues = {queue: standing(queue, plan) for queue, plan in unhandled.items()}

    def winner(node: Node) -> Plan | None:
        if node.queue is not None:
            return unhandled.get(node)
        entries = [
            (of_queues[child] if child.queue else standing(child, plan), plan)
            for child in node.children
            if (plan := winner(child))
        ]
        return min(entries, key=lambda entry: entry[0])[1] if entries else None

    while unhandled:
        winners = [plan for root in {queue.root for queue in unhandled} if (plan := winner(root))]
        yield unhandled.pop(min(winners, key=lambda plan: plan.head.place).queue)
