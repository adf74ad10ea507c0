"""Runs an ended workload again, under the same name and uid. Its attempts go on counting."""

from msgspec.structs import replace

from queueing.model.access import Caller
from queueing.model.config.catalog import Catalog
from queueing.model.errors import Conflict, Forbidden
from queueing.model.events import EventType
from queueing.model.lifecycle import submitter_limits
from queueing.model.lifecycle.concurrent_admission import reconcile
from queueing.model.lifecycle.journal import Journal
from queueing.model.lifecycle.status import note_eligible
from queueing.model.states import Reason, State
from queueing.model.workload import Run, Workload

_NO_LAYOUT = -1
"""No queue has it, so the variants are made to match the queue again."""


def check_queue(catalog: Catalog, workload: Workload, subject: str, caller: Caller) -> None:
    """Raises an error unless the caller could submit the workload to the same queue today."""
    local = catalog.local_queue(workload.namespace, workload.queue)
    if local is None or local.cluster_queue != workload.cluster_queue or not catalog.has_queue(local.cluster_queue):
        raise Conflict(
            f"{subject} cannot run again, since LocalQueue {workload.queue} no longer leads to ClusterQueue "
            f"{workload.cluster_queue}; submit it anew",
            field="queue",
        )
    queue, terms = catalog.queue(workload.cluster_queue), workload.terms
    submitter_limits.check_served(caller, catalog, queue, subject, workload.namespace)
    submitter_limits.check_priority(caller, queue, subject, workload.priority)
    submitter_limits.check_grace_period(caller, queue, subject, terms.grace_period_seconds or 0)
    if (most := queue.maximum_execution_seconds) and (terms.maximum_execution_time_seconds or most + 1) > most:
        raise Conflict(
            f"{subject} cannot run again, since ClusterQueue {queue.name} now allows at most {most} s; submit it anew",
            field="maximumExecutionTimeSeconds",
        )


def check(catalog: Catalog, workload: Workload, caller: Caller) -> None:
    if owner := workload.terms.system_workload:
        raise Conflict(f"{workload} is an instance of SystemWorkload {owner}, which starts its instances itself")
    if workload.terms.kubernetes and (job := workload.terms.kubernetes.job) and workload.outcome:
        raise Conflict(f"{workload} stands for {job.kind} {job.name} in a cluster; create that again instead")
    if workload.ended_as is None:
        remedy = "resume it" if workload.state is State.INACTIVE else "wait for it, or cancel it first"
        raise Conflict(f"{workload} is {workload.state}, and only one that has ended can run again; {remedy}")
    if (admin := workload.run.stopped_by) and not caller.is_admin:
        raise Forbidden(f"{workload} was stopped by the admin token {admin}; ask an admin to run it again")
    check_queue(catalog, workload, str(workload), caller)


def rerun(journal: Journal, workload: Workload) -> None:
    """It goes to the back of the line, with all its retries and its whole time limit. `check` must have passed."""
    before, number = workload.run, journal.draw()
    workload.pod_sets = tuple(
        replace(each, count=each.count + before.reclaimable_pods.get(each.name, 0)) for each in workload.pod_sets
    )
    workload.run = Run(
        labels=before.labels,
        pods=before.pods,
        queue_number=number,
        original_document=before.original_document,
        first_admitted_at=before.first_admitted_at or (workload.admitted_at if workload.attempt == 1 else None),
        first_queued_at=before.first_queued_at,
        awaits_dependencies=workload.terms.after is not None,
        not_before=before.not_before,
    )
    workload.outcome = workload.finished_at = workload.pinned_variant = workload.pinned_flavor = None
    # `reconcile` leaves a Finished workload alone, and tells dependants when one stops being Inactive.
    workload.active, workload.state, workload.layout = True, State.INACTIVE, _NO_LAYOUT
    workload.reason, workload.message = Reason.RERUN, None
    for variant in workload.variants:
        variant.state, variant.queue_number, variant.rejected = State.PENDING, number, False
        variant.receipt = variant.not_before = None
    note_eligible(journal, workload, journal.catalog.queue(workload.cluster_queue))
    journal.record(workload, EventType.ACTIVATED, Reason.RERUN)
    reconcile(journal, workload)
