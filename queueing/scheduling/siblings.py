"""Free quota before victims: a workload does not preempt on one flavor when another would end its race for free."""

from queueing.model.lifecycle.needs import checks_for
from queueing.model.lifecycle.standing import could_replace
from queueing.scheduling.domain import Domain
from queueing.scheduling.planning import Plan


def plan_without_victims(domain: Domain, plan: Plan) -> Plan | None:
    """A sibling's plan that takes the place of this one, which has victims."""
    rules = plan.queue.queue
    if rules is None or rules.race is None:
        return None
    for sibling in domain.lines.siblings(plan.head):
        if could_replace(rules, plan.head.variant, sibling.variant):
            continue
        other = domain.plan(sibling, {})
        if other.viable and not other.victims and not checks_for(rules, other.assignment):
            return other
    return None
