"""Which node each pod goes on. Pure, like the scheduler, which knows no rule of placement and imports only these.

`Site.place` is the call that decides. The rest serves victim searches, failed nodes and explanations.
"""

from queueing.placement.asks import in_order
from queueing.placement.clearing import Clearing
from queueing.placement.failures import tend
from queueing.placement.reasons import why_unplaced
from queueing.placement.site import Ration, Refusal, Site, Survey
from queueing.placement.sizes import Oversize

__all__ = ["Clearing", "Oversize", "Ration", "Refusal", "Site", "Survey", "in_order", "tend", "why_unplaced"]
