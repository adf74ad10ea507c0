"""What a rollout does to the instances of a SystemWorkload."""

from queueing.model.events import EventType
from queueing.model.lifecycle import commands
from queueing.model.lifecycle.concurrent_admission import erase, reconcile
from queueing.model.lifecycle.journal import Journal
from queueing.model.lifecycle.quota import evict_all
from queueing.model.states import Outcome, Reason, State
from queueing.model.submission import Submission
from queueing.model.workload import Eviction, Workload


def retire(journal: Journal, workload: Workload, message: str, *, at_once: bool = False) -> None:
    """Delete it, once it has stopped."""
    if workload.state is State.FINISHED:
        erase(journal, workload)
        return
    journal.touch(workload)
    workload.run.deleting = True
    workload.run.ending = workload.run.ending or Outcome.CANCELLED
    workload.run.finished_attempt = workload.attempt if workload.running else None
    evict_all(journal, workload, Eviction(Reason.DELETED, message), stopped_at=journal.now if at_once else None)
    reconcile(journal, workload)


def is_held(workload: Workload) -> bool:
    """A replacement is made inactive, so that it cannot run beside the instance that is still stopping."""
    return workload.state is State.INACTIVE and workload.reason is Reason.SUBMITTED


def let_in(journal: Journal, workload: Workload) -> None:
    if is_held(workload):
        commands.activate(journal, workload)


def revise(journal: Journal, workload: Workload, submission: Submission, priority: int, message: str) -> None:
    """An edit in place. The requests are the same, so what it holds stays as it is."""
    journal.record(workload, EventType.UPDATED, Reason.UPDATED, workload.running, message)
    had, has = workload.pod_sets[0], submission.pod_sets[0]
    is_otherwise_picky = (had.tolerations, had.min_availability) != (has.tolerations, has.min_availability)
    workload.pod_sets, workload.terms, workload.priority = submission.pod_sets, submission.terms, priority
    workload.run.labels = submission.labels
    wakeup = journal.wake(workload.cluster_queue, Reason.UPDATED)
    if is_otherwise_picky and any(variant.is_placed for variant in workload.variants):
        wakeup.nodes.update(filter(None, [has.node_name]))  # Its node may have begun, or ceased, to fail it.
    reconcile(journal, workload)
