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


def take_back(journal: Journal, workload: Workload, variant: Variant) -> None:
    """If this pass has admitted the variant, undoes its pin and its admission. The caller must then evict it."""
    if variant.state is not State.ADMITTED or workload.id not in journal.new_admissions:
        return
    before, variant.flavors = journal.new_admissions.pop(workload.id)
    variant.state, run = State.QUOTA_RESERVED, workload.run
    workload.attempt, workload.admitted_at = before.attempt, before.admitted_at
    workload.pinned_variant, workload.pinned_flavor = before.pinned_variant, before.pinned_flavor
    run.must_end_by = run.protected_until = run.ready_by = None
    run.failing_nodes, run.first_queued_at = {}, before.run.first_queued_at
    run.pods, run.claimed, run.lost = before.run.pods, before.run.claimed, before.run.lost
    run.exit_code, run.bridge, run.job_message = before.run.exit_code, before.run.bridge, before.run.job_message
    journal.leases.pop(workload.id, None)
    for event in [each for each in journal.events if each.uid == workload.uid and each.attempt > workload.attempt]:
        event.attempt = workload.attempt
        if event.type is EventType.ADMITTED and variant.reservation in journal.grants_without_event:
            event.type, event.reason = EventType.QUOTA_RESERVED, Reason.QUOTA_RESERVED
            event.wait_seconds = event.max_parallel = None
        elif event.type is EventType.ADMITTED:
            journal.events.remove(event)
