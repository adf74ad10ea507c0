"""Placement decides which node each pod goes on. It is pure, and the scheduler imports only the names below.

`NodeSnapshot.place` makes the decision. The rest serves victim searches, failed nodes and explanations.
"""

from queueing.placement.explain import Diagnosis, Oversize, why_unplaced
from queueing.placement.maintenance import windows_in_the_way
from queueing.placement.node_failures import handle_node_failures
from queueing.placement.pools import pool_of
from queueing.placement.preemption import PreemptionTrial
from queueing.placement.request import in_order
from queueing.placement.snapshot import EffortLimit, NodeReader, NodeSnapshot, NoPlacement

__all__ = [
    "Diagnosis",
    "EffortLimit",
    "NoPlacement",
    "NodeReader",
    "NodeSnapshot",
    "Oversize",
    "PreemptionTrial",
    "handle_node_failures",
    "in_order",
    "pool_of",
    "why_unplaced",
    "windows_in_the_way",
]
