"""Works out a group's Backfill reservations outside a pass, to tell whether a change to running work delays one."""

from datetime import datetime
from itertools import count

from queueing.model.lifecycle.journal import Journal
from queueing.scheduling.constraints.base import ReservationTime
from queueing.scheduling.pass_state import PassState
from queueing.scheduling.snapshot import Snapshot


def reservation_times(snapshot: Snapshot, now: datetime) -> dict[str, ReservationTime]:
    """Returns the reservation of each queue that has one. It decides nothing."""
    if not any(each.booking for each in snapshot.queues):
        return {}
    state = PassState(snapshot, Journal(snapshot.catalog, now, count(-1, -1).__next__))
    state.refresh_constraints()
    return {queue: time for each in state.constraints for queue, time in each.reservation_times().items()}


def first_delayed(before: dict[str, ReservationTime], after: dict[str, ReservationTime]) -> ReservationTime | None:
    """Returns a reservation, as it was before, that is now later or lost."""
    delayed = (
        old for queue, old in before.items() if queue not in after or after[queue].seconds_left > old.seconds_left
    )
    return next(delayed, None)
