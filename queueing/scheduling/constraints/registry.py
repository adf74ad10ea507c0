"""The list of all constraints. No other part of the scheduler names one."""

from queueing.scheduling.constraints.arrays import ArrayLimits
from queueing.scheduling.constraints.backfill import Backfill
from queueing.scheduling.constraints.base import Constraint
from queueing.scheduling.constraints.budgets import Budgets
from queueing.scheduling.constraints.maintenance import Maintenance
from queueing.scheduling.constraints.node_capacity import NodeCapacity
from queueing.scheduling.group_state import GroupState

CONSTRAINTS: list[type[Constraint]] = [ArrayLimits, Maintenance, NodeCapacity, Budgets, Backfill]
"""They are asked in this order. A rule that keeps something for a head obeys, in choosing what, the rules before it."""


def constraints_for(group: GroupState) -> list[Constraint]:
    """Creates the constraints that one pass over the group needs."""
    constraints: list[Constraint] = []
    for kind in CONSTRAINTS:
        if kind.is_needed(group):
            constraints.append(kind(group, tuple(constraints)))
    return constraints
