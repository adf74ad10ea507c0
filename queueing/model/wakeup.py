"""A wake-up: a stored request to run the scheduler for a ClusterQueue, which says what has changed there."""

from msgspec import Struct

from queueing.model.amounts import Amounts
from queueing.model.states import PREEMPTIONS, Reason

_WAKE_NOTHING = frozenset({Reason.LINE_CHANGED, Reason.CONTINUED, Reason.LINE_UNFINISHED, Reason.READY})
_WAKE_AT_ONCE = frozenset(
    {Reason.CHECK_RETRY, Reason.CHECK_TIMEOUT, Reason.MIGRATED, Reason.LOST_RACE, Reason.SENT_BACK}
)
# The scheduler's own decisions must not reset the limit on preemptions, or a preemption cycle would never end.
_KEEP_EPOCH = (
    _WAKE_NOTHING | PREEMPTIONS | {Reason.MIGRATED, Reason.LOST_RACE, Reason.TIME_PASSED, Reason.BUDGET_SETTLED}
)


class Wakeup(Struct):
    cluster_queue: str
    causes: set[Reason] = set()
    shapes: set[int] = set()
    """The shapes in which a variant was queued."""
    released: Amounts = {}
    """The quota that was released. The next pass subtracts it from the usage counters."""
    released_by: dict[str, Amounts] = {}
    """The released quota by LocalQueue, as `namespace/name`. Set only under admission fair sharing."""
    nodes: set[str] = set()
    """The nodes whose pods may have to move."""
    left_shapes: set[int] = set()
    """The shapes that a variant left without getting quota. They may be empty now."""

    @property
    def wakes(self) -> bool:
        """Whether parked shapes, which did not fit before, must be tried again."""
        return not self.causes <= _WAKE_NOTHING

    @property
    def wakes_at_once(self) -> bool:
        return not self.causes.isdisjoint(_WAKE_AT_ONCE)

    @property
    def advances_epoch(self) -> bool:
        """Whether this is a change from outside the scheduler, which resets the limit on preemptions."""
        return not self.causes <= _KEEP_EPOCH
