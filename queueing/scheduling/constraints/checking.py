"""Puts one head to all constraints together, in the group as it is or as it would be with nothing running."""

from collections.abc import Sequence, Set
from functools import partial

from queueing.model.amounts import Amounts, Pair
from queueing.model.config.catalog import Catalog
from queueing.model.workload import Assignment
from queueing.scheduling.constraints.base import Constraint, Promise
from queueing.scheduling.flavors.assignment import FlavorAssigner, FlavorRequest, successive_plans
from queueing.scheduling.flavors.fit import FitChecker
from queueing.scheduling.group_state import GroupState
from queueing.scheduling.plan import FlavorCursors, Plan, Refusal
from queueing.scheduling.queues.shapes import PendingVariant
from queueing.scheduling.quota.usage import Usage


class ConstraintCheck:
    """It gathers the promises that bind the head when it is created, so it is valid only until the next decision."""

    __slots__ = ("_constraints", "_head", "_promises", "_refusals")

    def __init__(self, constraints: Sequence[Constraint], head: PendingVariant) -> None:
        self._constraints = constraints
        self._head = head
        self._refusals: list[Refusal] = []
        self._promises: list[Promise] = []
        for constraint in constraints:
            self._promises += constraint.promises(head)

    def refusal(self, demand: Amounts, borrows: bool) -> Refusal | None:
        """Returns the first constraint's refusal of the demand."""
        promises = self._promises
        if promises and not borrows:
            promises = [each for each in promises if not each.only_borrowers]
        for constraint in self._constraints:
            if found := constraint.check(self._head, demand, promises):
                return found
        return None

    def plan(
        self,
        catalog: Catalog,
        checker: FitChecker,
        cursors: FlavorCursors,
        chosen: Assignment | None = None,
        held_back: Set[Pair] = frozenset(),
    ) -> Plan:
        """Assigns flavors, skipping those that a constraint refuses and those whose quota is held back."""
        allows = partial(self._allows, held_back) if self._constraints or held_back else None
        request = FlavorRequest(catalog, checker, self._head, cursors, chosen, allows)
        plan = self._assign(request)
        for constraint in self._constraints if plan.victims else ():
            plan = constraint.allow_for_victims(plan, partial(self._assign, request))
        plan.refusals = self._refusals
        return plan

    def confirm(self, plan: Plan) -> bool:
        for constraint in self._constraints:  # noqa: SIM110 (it runs for every grant, where a generator costs too much)
            if not constraint.confirm(plan, self._promises):
                return False
        return True

    def why_not(self, assignment: Assignment) -> list[Refusal]:
        return [found for each in self._constraints if (found := each.why_not(self._head, assignment, self._promises))]

    def _assign(self, request: FlavorRequest) -> Plan:
        for constraint in self._constraints:
            if plan := constraint.assign(request, self._promises):
                return plan
        return FlavorAssigner(request).plan()

    def _allows(self, held_back: Set[Pair], demand: Amounts, borrows: bool) -> bool:
        if held_back and any(map(demand.get, held_back)):
            return False
        if found := self.refusal(demand, borrows):
            self._refusals.append(found)
        return found is None


def plan_without_preemption(
    group: GroupState, constraints: Sequence[Constraint], head: PendingVariant, usage: Usage
) -> Plan | None:
    """Returns a confirmed plan with which the head could start at that usage, if there is one."""
    check, checker = ConstraintCheck(constraints, head), group.fit_checker(head, usage, (), may_preempt=False)
    for plan in successive_plans(partial(check.plan, group.catalog, checker)):
        if plan.viable:
            return plan if check.confirm(plan) else None
    return None


class IdleGroup:
    """Plans heads as if nothing were running. A head that has no plan here gains nothing by waiting for others."""

    def __init__(self, group: GroupState, constraints: Sequence[Constraint]) -> None:
        self._group = group
        self._constraints = [each.when_idle() for each in constraints]
        # A constraint that applies to an idle group as it is may change its answer during the pass.
        self._may_change = not set(constraints).isdisjoint(self._constraints)
        self._plans: dict[PendingVariant, Plan | None] = {}
        self.effort = 0

    def plan(self, head: PendingVariant) -> Plan | None:
        if head not in self._plans or self._may_change:
            self.effort += 1
            usage = Usage.empty(self._group.forest.nodes)
            self._plans[head] = plan_without_preemption(self._group, self._constraints, head, usage)
        return self._plans[head]
