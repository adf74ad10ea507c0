"""Lets a workload into its queue once its dependencies are met, or cancels it once one of them cannot be."""

from queueing.model.dependencies import Dependency
from queueing.model.events import EventType
from queueing.model.lifecycle import commands
from queueing.model.lifecycle.concurrent_admission import reconcile
from queueing.model.lifecycle.journal import Journal
from queueing.model.lifecycle.status import note_eligible
from queueing.model.states import Outcome, Reason
from queueing.model.workload import Workload


def follow(journal: Journal, workload: Workload, unmet: Dependency | None) -> None:
    """`unmet` is a dependency that cannot be met if there is one, or else one that is not met yet."""
    if not workload.run.awaits_dependencies or workload.run.ending is not None:
        return
    if unmet is None:
        workload.run.awaits_dependencies = False
        note_eligible(journal, workload, journal.catalog.queue(workload.cluster_queue))
        journal.record(workload, EventType.UPDATED, Reason.DEPENDENCIES_MET)
        if workload.active:
            workload.reason, workload.message = Reason.DEPENDENCIES_MET, None
        reconcile(journal, workload)
    elif unmet.ended_as is not None:
        workload.run.cancelled_because = unmet.cause
        commands.finish(journal, workload, outcome=Outcome.CANCELLED)
