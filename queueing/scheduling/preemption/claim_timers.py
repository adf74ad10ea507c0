"""Gives timers to waiting preemptors, since time alone may let them evict, or start without victims."""

from queueing.scheduling.pass_state import PassState


def set_claim_timers(state: PassState) -> None:
    for claim in [each for each in state.preemptors if each.workload.id not in state.group.snapshot.locked]:
        workload = claim.workload
        moments = [found.retry_at for each in state.constraints if (found := each.wait_of(claim.head))]
        moment = min(filter(None, [*moments, claim.evicts_at]), default=None)
        if moment and (workload.run.wake_at is None or moment < workload.run.wake_at):
            state.group.journal.touch(workload)
            workload.run.wake_at = moment
            state.reconcile(workload)
