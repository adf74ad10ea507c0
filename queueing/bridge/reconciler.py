"""Brings one Job and its workload into line. Each step follows from those two alone, so any can be repeated or lost.

Three rules keep a Job from running without quota, whichever of several bridges is killed or stalls:

1. A Job is read before its workload, and written only if it has not changed since.
2. It is unsuspended only after the service has accepted the claim of the attempt for it.
3. Quota is released only after a write that marks the attempt as over, and then a list that shows no pods.

So a bridge that has claimed an attempt and stalled finds the Job changed, once another has released that attempt.
"""

import logging
from contextlib import suppress

from msgspec.structs import replace

from queueing.bridge import starting
from queueing.bridge.cluster import Cluster, Refused
from queueing.bridge.connection import Connection, Key
from queueing.bridge.explanations import ExplanationTurns
from queueing.bridge.jobs import Job, annotate, set_finalizer
from queueing.bridge.kinds import KINDS
from queueing.bridge.kinds.base import condition
from queueing.bridge.paths import copy_of, set_at, value_at
from queueing.bridge.settings import Namespaces
from queueing.manifests.problems import Problem
from queueing.model.errors import Gone, NotFound, QueueingError
from queueing.model.kubernetes import STATE, STATUS, Action
from queueing.model.states import Outcome
from queueing.schemas import BridgeWorkload

log = logging.getLogger(__name__)

_REFUSED_SECONDS = 10
_LONGEST_MESSAGE = 1024


class NotYet(Exception):
    """It waits for something that no watch announces, such as the end of the pods."""


class Reconciler:
    def __init__(self, cluster: Cluster, service: Connection, namespaces: Namespaces) -> None:
        self._cluster, self._service, self._namespaces = cluster, service, namespaces
        self._turns = ExplanationTurns()

    async def reconcile(self, key: Key, job: Job | None) -> float | None:
        """Takes the Job from the cache. Returns the seconds after which to look again, even if nothing changes."""
        if job and not job.outcome:
            job = await self._without_the_service(job)
        workload = await self._service.look_up(key)
        if workload is None or workload.state == "Finished" or workload.attempt is not None:
            self._turns.forget(key)
        if job and not job.origin and workload and workload.digest is None:
            # A dispatched workload has taken the name, and its quota is not for this Job.
            await (self._drop_finalizer(job) if job.outcome or job.is_deleting else self._stop(job, None))
            job = None
        is_live = workload is not None and workload.state != "Finished"
        if workload and is_live and (ref := workload.job) and (job is None or job.uid != ref.uid):
            # The cache may be behind, so only the server can say that the Job is gone.
            job = await self._cluster.get(KINDS[ref.kind], ref.namespace, ref.name)
            if job is None or job.uid != ref.uid:
                return await self._end_without_job(workload)
            workload = await self._service.look_up(key)
        if job and job.origin and not _is_for(job, workload):
            await self._retire(job, is_in_the_way=workload is not None)
            job = None
        if job is None:
            return await self._create(workload) if workload and workload.manifest else None
        if job.outcome:
            await self._finish(job, workload)
            return None
        if job.is_deleting:
            await self._drop_finalizer(job)
            return await self._end_without_job(workload) if workload and workload.job else None
        if not _runs(job, workload):
            job = await self._cluster.with_runtime(job)
        if workload is None:
            return await self._submit(key, job)
        return await self._follow(key, job, workload)

    async def _without_the_service(self, job: Job) -> Job:
        """Does what is right whatever the workload's state, and so need not wait out an outage."""
        if job.is_deleting:
            return await self._drop_finalizer(job)
        return job if job.is_suspended or job.is_started else await self._suspend(job)

    async def _follow(self, key: Key, job: Job, workload: BridgeWorkload) -> float | None:
        if _has_changed(job, workload):
            # The write fails if the Job has changed again.
            annotate(body := copy_of(job.body), STATE, replace(job.state, edits=job.state.edits + 1))
            annotate(body, STATUS, "It has changed, so it is queued anew.")
            await self._cluster.update(job, body)
            await self._service.report(workload, Action.DELETE)  # It is submitted anew once this one is gone.
            return 0
        if workload.state == "Admitted":
            return await self._run(job, workload)
        job = await self._stop(job, workload)
        if workload.state == "Evicting":
            await self._require_no_pods(job.namespace, workload)
            await self._service.report(workload, Action.RELEASE)
            return 0
        if workload.state == "Finished":
            message = f"{_title(key)} has ended as {workload.ending}, so this stays suspended."
            await self._say(job, "WorkloadEnded", message, workload.digest)
            return None
        if seconds := self._turns.seconds_until(key, state := f"{workload.state} {workload.reason}"):
            return seconds
        with suppress(NotFound):
            await self._say(job, "Waiting", f"{_title(key)} waits. {await self._service.summary(key)}", workload.digest)
        return self._turns.taken(key, state)

    async def _submit(self, key: Key, job: Job) -> float | None:
        job = await self._stop(job, None)
        try:
            if job.state.digest and job.state.digest == _digest_of(job):
                return await self._say_deleted(key, job)
            refusal = await self._why_not_gated(job) or await self._service.submit(key, job)
        except Gone:
            return await self._say_deleted(key, job)
        except Problem as problem:
            refusal = problem.about(str(job)).detail
        if refusal is None or await self._service.look_up(key):  # Another bridge may have been faster.
            return None
        await self._say(job, "Refused", f"It cannot be queued: {refusal}", is_warning=True)
        return _REFUSED_SECONDS

    async def _why_not_gated(self, job: Job) -> str | None:
        if (ref := job.kind.runtime_ref(job.body)) and not job.runtime:
            return f"the cluster has no {ref[0]} {ref[1]}"
        if (change := job.kind.trial_change(job.body)) and not await self._cluster.would_keep(job, change):
            return f"this cluster's {job.kind.name} has no field {change[0][-1]} for its flavors; upgrade its operator"
        return job.kind.refusal(job.body)

    async def _say_deleted(self, key: Key, job: Job) -> float | None:
        await self._say(job, "WorkloadEnded", f"{_title(key)} was deleted, so this stays suspended.", job.digest)
        return None

    async def _create(self, workload: BridgeWorkload) -> float | None:
        if (namespace := self._namespaces.pairs.get(workload.namespace)) is None:
            await self._service.report(workload, Action.REQUEUE, message="its bridge no longer serves its namespace")
            return None
        body, kind = starting.dispatched(workload, namespace), KINDS["Job"]
        try:
            job = await self._cluster.create(kind, body)
        except Refused as error:
            if error.status in (403, 404):  # The cluster's admin can mend these, so the workload is not at fault.
                return await self._report_blocked(workload, error)
            if error.status == 409:
                other = await self._cluster.get(kind, namespace, body["metadata"]["name"])
                if other is None or other.origin or other.is_deleting:
                    raise NotYet from None
                why = f"the cluster has another {other}; delete that, or give this one another name"
            elif error.status in (400, 413, 422):
                why = f"Kubernetes refused its Job: {error.without_values}"
            else:
                raise
            await self._service.report(workload, Action.FINISH, outcome=Outcome.FAILED, message=why[:_LONGEST_MESSAGE])
            return None
        return await self._run(job, workload)

    async def _run(self, job: Job, workload: BridgeWorkload) -> float | None:
        if not _runs(job, workload):
            job = await self._stop(job, None)  # After an admin's force, an earlier attempt is still running.
            await self._service.report(workload, Action.CLAIM, job=job.ref)
            try:
                await self._cluster.update(job, starting.started(job, workload))
            except Refused as error:
                if error.status not in (400, 403, 422):
                    raise
                return await self._report_blocked(workload, error)
        elif job.is_suspended:
            await self._service.report(workload, Action.REQUEUE, message=f"somebody suspended its {job.kind.name}")
        else:
            await self._report_progress(job, workload)
        return None

    async def _report_progress(self, job: Job, workload: BridgeWorkload) -> None:
        spare = job.kind.reclaimable_pods(job.original)
        if any(count > workload.reclaimable_pods.get(name, 0) for name, count in spare.items()):
            await self._service.report(workload, Action.RECLAIM, reclaimablePods=spare)
        if workload.ready or (is_ready := job.kind.is_ready(job.body)) is False:
            return
        if is_ready is None:
            pods = await self._cluster.pods(job.namespace, workload.uid, with_ended=True)
            ready = [it for it in pods if condition(it, "Ready") or value_at(it, "status", "phase") == "Succeeded"]
            if len(ready) < sum(each.count for each in job.pod_sets if each.path is not None):
                raise NotYet
        await self._service.report(workload, Action.READY)

    async def _report_blocked(self, workload: BridgeWorkload, error: Refused) -> float:
        message = f"Kubernetes answered: {error.without_values}".rstrip(".")[:_LONGEST_MESSAGE]
        if message != workload.message:
            log.warning("%s cannot start. %s", _title(workload), message)
            await self._service.report(workload, Action.BLOCKED, message=message)
        return _REFUSED_SECONDS

    async def _stop(self, job: Job, workload: BridgeWorkload | None) -> Job:
        """Returns the Job suspended and restored. If the workload is Evicting, that attempt is marked as over."""
        kind = job.kind
        if not job.is_suspended:
            # Until its controller has seen it resumed, an old confirmation would pass for that of this suspension.
            if job.is_started and kind.confirms_suspension(job.body):
                raise NotYet
            job = await self._suspend(job, workload)
        status = kind.status_to_clear(job.body)
        if (job.is_started or status) and not kind.confirms_suspension(job.body):
            raise NotYet  # Its controller may still be making pods.
        if status:
            job = await self._cluster.patch_status(job, status)
        state = replace(job.state, original=None)
        if workload and workload.attempt is not None:
            state = replace(state, workload=workload.uid, digest=workload.digest, attempt=workload.attempt)
        if state == job.state:
            return job
        body = copy_of(job.original)
        annotate(body, STATE, state)
        set_finalizer(body, False)
        return await self._cluster.update(job, body)

    async def _suspend(self, job: Job, workload: BridgeWorkload | None = None) -> Job:
        body = copy_of(job.body)
        set_at(body, job.kind.suspend, True)
        why = (workload.ending or workload.message or workload.reason) if workload else "it holds no quota"
        annotate(body, STATUS, message := f"It was suspended: {why}.")
        job = await self._cluster.update(job, body)
        await self._record(job, "Stopped", message)
        return job

    async def _finish(self, job: Job, workload: BridgeWorkload | None) -> None:
        if workload and workload.state != "Finished":
            if workload.claimed and not job.kind.vouches_for_no_pods(job.body):
                await self._require_no_pods(job.namespace, workload)
            message = job.kind.failure(job.body)[:_LONGEST_MESSAGE] if job.outcome is Outcome.FAILED else None
            await self._service.report(workload, Action.FINISH, job=job.ref, outcome=job.outcome, message=message)
        await self._drop_finalizer(job)

    async def _end_without_job(self, workload: BridgeWorkload) -> float | None:
        assert workload.job is not None
        if not workload.ending:
            await self._service.report(workload, Action.CANCEL, message=f"its {workload.job.kind} was deleted")
            return 0
        if workload.state == "Evicting":
            await self._require_no_pods(workload.job.namespace, workload)
            await self._service.report(workload, Action.RELEASE)
        return None

    async def _retire(self, job: Job, is_in_the_way: bool) -> None:
        """Removes a dispatched Job whose attempt is over. A finished one stays until its name is needed."""
        job = await self._drop_finalizer(job)
        if (is_in_the_way or not job.outcome) and not job.is_deleting:
            try:
                await self._cluster.delete(job)
            except Refused as error:
                if not error.is_stale:
                    raise

    async def _require_no_pods(self, namespace: str, workload: BridgeWorkload) -> None:
        if await self._cluster.pods(namespace, workload.uid):
            raise NotYet

    async def _drop_finalizer(self, job: Job) -> Job:
        if not job.has_finalizer:
            return job
        set_finalizer(body := copy_of(job.body), False)
        return await self._cluster.update(job, body)

    async def _say(
        self, job: Job, reason: str, message: str, digest: str | None = None, *, is_warning: bool = False
    ) -> None:
        """Puts the message on the Job, where it outlasts the event. The digest notes that it has had a workload."""
        annotate(body := copy_of(job.body), STATUS, message)
        if digest:
            annotate(body, STATE, replace(job.state, digest=digest))
        await self._cluster.update(job, body)
        if job.annotations.get(STATUS) != message:
            await self._record(job, reason, message, is_warning)

    async def _record(self, job: Job, reason: str, message: str, is_warning: bool = False) -> None:
        log.info("%s: %s", job, message)
        try:
            await self._cluster.record_event(job, reason, message[:_LONGEST_MESSAGE], is_warning)
        except QueueingError as error:  # The annotation says the same, so this holds up no step.
            log.warning("%s gets no event. %s", job, error.detail)


def _is_for(job: Job, workload: BridgeWorkload | None) -> bool:
    assert job.origin is not None
    return workload is not None and (workload.uid, workload.attempt) == (job.origin.uid, job.origin.attempt)


def _runs(job: Job, workload: BridgeWorkload | None) -> bool:
    """Whether the Job was started for the live attempt."""
    attempt = (workload.uid, workload.attempt) if workload else None
    return job.is_started and (job.state.workload, job.state.attempt) == attempt


def _has_changed(job: Job, workload: BridgeWorkload) -> bool:
    if _runs(job, workload) and job.kind.runtime_ref(job.body):
        return False  # A change of its runtime does not reach pods that run.
    return bool(workload.digest) and not workload.ending and workload.digest != _digest_of(job)


def _digest_of(job: Job) -> str | None:
    try:
        return job.digest
    except Problem:
        return None


def _title(workload: Key | BridgeWorkload) -> str:
    return f"Workload {workload.namespace}/{workload.name}"
