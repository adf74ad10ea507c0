"""Keeps a workload from being preempted again and again just after it starts.

When higher priorities leave short gaps, what fills them would never finish. So a victim that was preempted at once the
last time gets a brief run. Unlike a minimum runtime, that changes nothing about the choice of victims.
"""

from collections.abc import Sequence
from datetime import datetime

from queueing.model.lifecycle.journal import Journal
from queueing.model.lifecycle.new_admissions import can_take_back
from queueing.model.states import State
from queueing.model.workload import BRIEF_RUN
from queueing.scheduling.preemption.candidates import Victim
from queueing.scheduling.preemption.claims import Claim


def end_of_wait(victims: Sequence[Victim], old: Claim | None, journal: Journal) -> datetime | None:
    """Returns None if the victims may be evicted now. A claim waits only once, so that it cannot starve."""
    if any(can_take_back(journal, holder.workload, holder.variant) for holder, _ in victims):
        return None  # A second from now, that victim would need its whole grace period.
    if old is not None:
        return old.evicts_at
    ends = [
        workload.admitted_at + BRIEF_RUN
        for holder, _ in victims
        if (workload := holder.workload).run.was_preempted_at_once
        and holder.variant.state is State.ADMITTED
        and workload.admitted_at
    ]
    return max((each for each in ends if each > journal.now), default=None)
