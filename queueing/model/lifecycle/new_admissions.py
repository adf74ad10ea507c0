"""Takes back an admission that its own pass would evict, so that no grace period is spent on work that never began.

Nobody hears of an admission until its pass is stored. A runner that waits for Admitted would never see this one, and so
would never release it. Once taken back it is a reservation, which counts as no attempt and is released at once.
"""

from copy import copy

from msgspec.structs import replace

from queueing.model.events import EventType
from queueing.model.lifecycle.journal import Journal
from queueing.model.states import Reason, State
from queueing.model.workload import Variant, Workload


def note_admission(journal: Journal, workload: Workload, variant: Variant) -> None:
    """Call it before the workload is pinned or admitted. Without a grace period, an eviction is over at once anyway."""
    if journal.is_of_a_pass and (workload.terms.grace_period_seconds or workload.runs_on_agents):
        journal.new_admissions[workload.id] = replace(workload, run=copy(workload.run)), variant.flavors


def can_take_back(journal: Journal, workload: Workload, variant: Variant) -> bool:
    return variant.state is State.ADMITTED and workload.id in journal.new_admissions


def take_back(journal: Journal, workload: Workload, variant: Variant) -> bool:
    """If this pass has admitted the variant, undoes its pin and admission and returns True. The caller must release it.

    The variants that lost the race to it get no reservation back. They return to the line.
    """
    if not can_take_back(journal, workload, variant):
        return False
    before, variant.flavors = journal.new_admissions.pop(workload.id)
    variant.state = State.QUOTA_RESERVED  # This is no transition, since the admission was never stored.
    workload.attempt, workload.admitted_at = before.attempt, before.admitted_at
    workload.reason, workload.message = Reason.QUOTA_RESERVED, None
    workload.pinned_variant, workload.pinned_flavor = before.pinned_variant, before.pinned_flavor
    run, earlier = workload.run, before.run
    run.must_end_by = run.protected_until = run.ready_by = None
    run.pods, run.claimed, run.lost, run.exit_code = earlier.pods, earlier.claimed, earlier.lost, earlier.exit_code
    run.bridge, run.job_message, run.first_queued_at = earlier.bridge, earlier.job_message, earlier.first_queued_at
    journal.leases.pop(workload.id, None)
    _correct_events(journal, workload, variant)
    return True


def _correct_events(journal: Journal, workload: Workload, variant: Variant) -> None:
    for event in [each for each in journal.events if each.uid == workload.uid and each.attempt > workload.attempt]:
        event.attempt = workload.attempt
        if event.reason is Reason.LOST_RACE:
            event.message = f"{variant.name} was ready first"
        elif event.type is EventType.ADMITTED and variant.reservation in journal.grants_without_event:
            event.type, event.reason = EventType.QUOTA_RESERVED, Reason.QUOTA_RESERVED
            event.wait_seconds = event.max_parallel = None
        elif event.type is EventType.ADMITTED:
            journal.events.remove(event)
