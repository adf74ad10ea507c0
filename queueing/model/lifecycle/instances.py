"""The transitions that a rollout applies to the instances of a SystemWorkload, each of which is a workload."""

from queueing.model.events import EventType
from queueing.model.lifecycle import commands
from queueing.model.lifecycle.concurrent_admission import erase, reconcile
from queueing.model.lifecycle.journal import Journal
from queueing.model.lifecycle.quota import evict_all
from queueing.model.states import Outcome, Reason, State
from queueing.model.submission import Submission
from queueing.model.workload import Eviction, Workload


def retire(journal: Journal, workload: Workload, message: str, *, at_once: bool = False) -> None:
    """Evicts the instance, and deletes it once it has stopped."""
    if workload.state is State.FINISHED:
        erase(journal, workload)
        return
    journal.touch(workload)
    workload.run.deleting = True
    workload.run.ending = workload.run.ending or Outcome.CANCELLED
    workload.run.finished_attempt = workload.attempt if workload.running else None
    evict_all(journal, workload, Eviction(Reason.DELETED, message), stopped_at=journal.now if at_once else None)
    reconcile(journal, workload)


def has_output_to_keep(workload: Workload) -> bool:
    """Whether an agent ran it, and it has finished. Deleting it would delete the output that says why."""
    return workload.state is State.FINISHED and workload.run.pods is not None


def is_held(workload: Workload) -> bool:
    """Whether it is a replacement that was created inactive, so as not to run beside the instance that is stopping."""
    return workload.state is State.INACTIVE and workload.reason is Reason.SUBMITTED


def activate_replacement(journal: Journal, workload: Workload) -> None:
    """Activates a held replacement."""
    if is_held(workload):
        commands.activate(journal, workload)


def revise(journal: Journal, workload: Workload, submission: Submission, priority: int, message: str) -> None:
    """Updates the instance in place. Its requests are unchanged, so it keeps its quota and its node."""
    journal.record(workload, EventType.UPDATED, Reason.UPDATED, workload.running, message)
    old, new = workload.pod_sets[0], submission.pod_sets[0]
    node_rules_changed = (old.tolerations, old.min_availability) != (new.tolerations, new.min_availability)
    workload.pod_sets, workload.terms, workload.priority = submission.pod_sets, submission.terms, priority
    workload.run.labels = submission.labels
    journal.tell_agents(workload)  # Its grace period or its lease may have changed.
    wakeup = journal.wake(workload.cluster_queue, Reason.UPDATED)
    if node_rules_changed and any(variant.is_placed for variant in workload.variants):
        wakeup.nodes.update(filter(None, [new.node_name]))  # Its node may now be unfit for it, or fit again.
    reconcile(journal, workload)
