"""Which node each pod goes on. Pure, like the scheduler, which knows no rule of placement and imports only these.

`Site.place` is the call that decides. The rest serves victim searches, failed nodes and explanations.
"""

from queueing.placement.explain import Oversize, why_unplaced
from queueing.placement.node_failures import tend
from queueing.placement.preemption import Clearing
from queueing.placement.request import in_order
from queueing.placement.snapshot import Ration, Refusal, Site, Survey

__all__ = ["Clearing", "Oversize", "Ration", "Refusal", "Site", "Survey", "in_order", "tend", "why_unplaced"]
