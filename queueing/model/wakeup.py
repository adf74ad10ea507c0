"""A note to the next pass over a ClusterQueue's domain: what happened, and what it must take into account."""

from msgspec import Struct

from queueing.model.amounts import Amounts
from queueing.model.states import PREEMPTIONS, Reason

_WAKE_NOTHING = frozenset({Reason.LINE_CHANGED, Reason.CONTINUED, Reason.READY})
_WAKE_AT_ONCE = frozenset({Reason.CHECK_RETRY, Reason.CHECK_TIMEOUT, Reason.MIGRATED, Reason.LOST_RACE})
# What the scheduler's own decisions cause must not forgive strikes, or a preemption cycle would never end.
_KEEP_EPOCH = (
    _WAKE_NOTHING | PREEMPTIONS | {Reason.MIGRATED, Reason.LOST_RACE, Reason.TIME_PASSED, Reason.BUDGET_SETTLED}
)


class Wakeup(Struct):
    cluster_queue: str
    causes: set[Reason] = set()
    shapes: set[int] = set()
    """Those in which a variant started waiting."""
    released: Amounts = {}
    released_by: dict[str, Amounts] = {}
    """The same by LocalQueue, as `namespace/name`, if the queue orders those by their use."""
    nodes: set[str] = set()
    """Those whose pods may have to move."""
    left_shapes: set[int] = set()
    """Those in which a variant stopped waiting without a grant. They may be empty now."""

    @property
    def wakes(self) -> bool:
        return not self.causes <= _WAKE_NOTHING

    @property
    def wakes_at_once(self) -> bool:
        return not self.causes.isdisjoint(_WAKE_AT_ONCE)

    @property
    def advances_epoch(self) -> bool:
        return not self.causes <= _KEEP_EPOCH
