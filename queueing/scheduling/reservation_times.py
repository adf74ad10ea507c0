"""Works out a group's Backfill reservations outside a pass, to tell whether a change to running work delays one."""

from datetime import datetime
from itertools import count
from typing import NamedTuple

from queueing.model.lifecycle.journal import Journal
from queueing.model.workload import Workload
from queueing.scheduling.constraints.backfill import Backfill
from queueing.scheduling.pass_state import PassState
from queueing.scheduling.snapshot import Snapshot


class ReservationTime(NamedTuple):
    workload: Workload
    at: datetime | None
    seconds_left: float
    """Unlike `at`, it is also known when the forecast could not look far enough."""


def reservation_times(snapshot: Snapshot, now: datetime) -> dict[str, ReservationTime]:
    """Returns the reservation of each queue that has one. It decides nothing."""
    if not any(each.booking for each in snapshot.queues):
        return {}
    state = PassState(snapshot, Journal(snapshot.catalog, now, count(-1, -1).__next__))
    state.refresh_constraints()
    return {
        queue: ReservationTime(forecast.head.workload, forecast.at, forecast.seconds_left)
        for constraint in state.constraints
        if isinstance(constraint, Backfill)
        for queue, forecast in constraint.forecasts.items()
    }


def first_delayed(before: dict[str, ReservationTime], after: dict[str, ReservationTime]) -> ReservationTime | None:
    """Returns a reservation, as it was before, that is now later or lost."""
    delayed = (
        old for queue, old in before.items() if queue not in after or after[queue].seconds_left > old.seconds_left
    )
    return next(delayed, None)
