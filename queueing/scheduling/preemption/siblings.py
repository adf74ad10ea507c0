"""Free quota before victims: a workload does not preempt on one flavor when another would end its race for free."""

from queueing.model.lifecycle.required_checks import checks_for
from queueing.model.lifecycle.status import could_replace
from queueing.scheduling.flavors.assignment import Plan
from queueing.scheduling.pass_state import PassState


def plan_without_victims(domain: PassState, plan: Plan) -> Plan | None:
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
