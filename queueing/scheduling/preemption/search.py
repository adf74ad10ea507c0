"""Runs a preemption policy's attempts until one finds victims."""

from collections.abc import Iterable

from queueing.scheduling.preemption.by_domain import DomainSearch
from queueing.scheduling.preemption.candidates import Candidates, Victim
from queueing.scheduling.preemption.removal import Attempt, Removal
from queueing.scheduling.quota.usage import Usage


def first_to_succeed(candidates: Candidates, usage: Usage, attempts: Iterable[Attempt]) -> list[Victim]:
    """Returns no victims if no attempt makes the head fit. It leaves the usage as it was."""
    head, room = candidates.queue, candidates.room
    found: list[Victim] = []
    lacked_room: list[Attempt] = []
    for attempt in attempts:
        with Removal(usage, room, attempt.has_quota) as removal:
            fits = removal.take_until_it_fits(attempt.in_order())
            if room.is_on_nodes and attempt.has_quota() and any(v.holder.queue is not head for v in removal.victims):
                lacked_room.append(attempt)
            if fits:
                found = removal.spare_needless()
                break
    if not lacked_room or (found and all(each.holder.queue is not head or each.holder.leaving for each in found)):
        return found
    # Another queue gives up only so much. A different choice of its holders may free the room that these did not.
    for attempt in lacked_room:
        if victims := DomainSearch(candidates, usage, attempt).victims():
            return victims
    return found
