"""Notes when a running attempt last saved its work. That orders victims, and lost work is counted from it."""

from datetime import datetime

from queueing.model.lifecycle.journal import Journal
from queueing.model.workload import Workload


def note_checkpoint(journal: Journal, workload: Workload, reported: datetime) -> None:
    """A time in the future counts as now. One before the attempt began, or before the known one, changes nothing.

    Neither is refused, because a wrong clock must not cost a runner its lease.
    """
    running, moment = workload.running, min(reported, journal.now)
    assert running is not None and workload.admitted_at is not None
    if moment >= workload.admitted_at and (running.checkpointed_at is None or moment > running.checkpointed_at):
        journal.touch(workload)
        running.checkpointed_at = moment
