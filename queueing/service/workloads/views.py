"""Builds the response that shows a workload. The busiest routes run this for every workload that they return."""

from dataclasses import InitVar

from queueing import schemas
from queueing.model.access import Caller, Role
from queueing.model.arrays import ARRAY_LABEL
from queueing.model.config.catalog import Catalog
from queueing.model.kubernetes import MANIFEST
from queueing.model.pods import Pods
from queueing.model.record import Record
from queueing.model.visibility import message_for
from queueing.model.workload import Assignment, Check, Eviction, PodSetAssignment, Variant, Workload
from queueing.schemas.base import positional


class _Workload(schemas.Workload):
    """Its constructor takes the short form, and then the status as keywords, which mypy checks."""

    short_form: InitVar[schemas.Json] = positional(kw_only=False)


class _WithEnv(_Workload):
    """It keeps the pod sets with their `env` outside its JSON, so that only `workload_for` can show them."""

    def hide_env(self) -> None:
        self.whole_pod_sets = self.pod_sets
        self.pod_sets = [{key: value for key, value in each.items() if key != "env"} for each in self.pod_sets]


class _WithManifest(_Workload):
    """It keeps its Job's manifest outside its JSON, so that only `workload_for` can show it."""

    def hide_manifest(self) -> None:
        self.hidden_manifest = self.pop(MANIFEST)


def workload_view(record: Record, catalog: Catalog) -> schemas.Workload:
    workload, run = record.workload, record.workload.run
    running = workload.running
    view = (_WithEnv if workload.runs_on_agents else _WithManifest if MANIFEST in record.document else _Workload)(
        {"namespace": workload.namespace, "name": workload.name, **record.document},
        priority=workload.priority,
        labels=record.labels,
        active=workload.active,
        uid=workload.uid,
        owner=workload.owner,
        clusterQueue=workload.cluster_queue,
        state=workload.state,
        reason=workload.reason,
        message=workload.message,
        outcome=workload.outcome,
        exitCode=run.exit_code,
        evictions=workload.evictions,
        createdAt=workload.created_at,
        admittedAt=workload.admitted_at,
        checkpointedAt=running.checkpointed_at if running else None,
        finishedAt=workload.finished_at,
        pinnedVariant=workload.pinned_variant,
        pinnedFlavor=workload.pinned_flavor,
        admission=admission_view(workload, running, catalog) if running else None,
        variants=[_variant(variant, workload.priority) for variant in workload.variants],
        runner=run.runner,
        ready=run.ready,
        leaseExpiresAt=record.lease_expires_at if running else None,
        graceEndsAt=run.eviction.grace_ends_at if run.eviction else None,
        eviction=_eviction(run.eviction) if run.eviction else None,
        stoppedBy=run.stopped_by,
        requeueAt=run.requeue_at,
        requeues=run.requeues,
        reclaimablePods=run.reclaimable_pods,
        executionSeconds=round(max(0, run.execution_seconds), 3),
    )
    if run.eviction and run.ending:
        view["eviction"]["outcome"] = run.ending
    if workload.array_index is not None:
        element = schemas.Element(array=record.labels[ARRAY_LABEL], index=workload.array_index)
        if workload.terms.max_parallel:
            element.max_parallel = workload.terms.max_parallel
        view.element = element
    if workload.terms.after:
        view.awaits_dependencies = run.awaits_dependencies and workload.outcome is None
    if workload.terms.retries:
        view.failures = run.failures
    if workload.runs_in_kubernetes:
        view.bridge, view.job = workload.bridge, job_view(workload)
        if run.eviction:
            view["eviction"]["awaitsBridge"] = True
    if isinstance(view, _WithManifest):
        view.hide_manifest()
    if isinstance(view, _WithEnv):
        view.hide_env()
        view.attempts = workload.attempt
        view.pods = _pods(run.pods, is_live=running is not None) if run.pods else []
    return view


def workload_for(caller: Caller, view: schemas.Workload) -> schemas.Workload:
    """Returns the view as the caller may see it: with secrets for its owner, and without another tenant's preemptor."""
    if isinstance(view, _WithEnv | _WithManifest) and (
        caller.is_admin or (caller.role is Role.SUBMITTER and caller.name == view.owner)
    ):
        whole = {"podSets": view.whole_pod_sets} if isinstance(view, _WithEnv) else {MANIFEST: view.hidden_manifest}
        view = schemas.Workload.of(view | whole)
    if caller.namespaces is None or (message := message_for(caller, view.reason, view.message)) is view.message:
        return view
    return schemas.Workload.of(view | {"message": message})


def job_view(workload: Workload) -> schemas.KubernetesJob | None:
    job = workload.job
    return schemas.KubernetesJob(kind=job.kind, namespace=job.namespace, name=job.name, uid=job.uid) if job else None


def _pods(pods: Pods, is_live: bool) -> list[schemas.Pod]:
    views = []
    for rank, place in enumerate(pods.places):
        end = pods.ended.get(rank)
        state = "Stopped" if not is_live else "Running" if rank in pods.started else "Starting"
        views.append(
            schemas.Pod(
                rank=rank,
                podSet=place.pod_set,
                node=place.node,
                state=end.ending if end else state,
                exitCode=end.exit_code if end else None,
                message=end.message if end else None,
            )
        )
    return views


def assignment_view(assignment: Assignment, catalog: Catalog) -> dict[str, schemas.AdmittedPodSet]:
    views = {}
    for name, pod_set in assignment.items():
        labels: dict[str, str] = {}
        for flavor in dict.fromkeys(pod_set.flavors.values()):
            labels |= catalog.flavor(flavor).node_labels
        views[name] = schemas.AdmittedPodSet(count=pod_set.count, flavors=pod_set.flavors, nodeLabels=labels)
        _add_placement(views[name], pod_set)
    return views


def _add_placement(view: schemas.PodSetAssignment, pod_set: PodSetAssignment) -> None:
    if pod_set.nodes:
        view.nodes = pod_set.nodes
    if pod_set.domain:
        view.domain = pod_set.domain


def admission_view(workload: Workload, variant: Variant, catalog: Catalog) -> schemas.Admission:
    return schemas.Admission(
        attempt=workload.attempt,
        variant=variant.name,
        outputs={name: check.output for name, check in variant.checks.items() if check.output is not None},
        podSets=assignment_view(variant.assignment, catalog),
        endsAt=workload.run.must_end_by,
        readyBy=workload.run.ready_by,
        protectedUntil=workload.run.protected_until,
        failingNodes={
            node: schemas.FailingNode(reason=each.reason, podSets=list(each.pod_sets), stopsAt=each.stops_at)
            for node, each in workload.run.failing_nodes.items()
        },
    )


def _eviction(eviction: Eviction) -> schemas.Eviction:
    assert eviction.quota_held_until is not None  # An eviction without a grace period is over at once.
    return schemas.Eviction(
        gracePeriodSeconds=eviction.grace_seconds,
        awaitsRunner=eviction.unheard_until is not None,
        quotaHeldUntil=eviction.quota_held_until,
    )


def _variant(variant: Variant, priority: int) -> schemas.Variant:
    pod_sets = {}
    for name, pod_set in variant.assignment.items():
        pod_sets[name] = schemas.PodSetAssignment(count=pod_set.count, flavors=pod_set.flavors)
        _add_placement(pod_sets[name], pod_set)
    view = schemas.Variant(
        name=variant.name,
        flavor=variant.flavor,
        state=variant.state,
        reservation=variant.reservation,
        checks=[_check(name, check) for name, check in variant.checks.items()] if variant.checks else [],
        podSets=pod_sets,
    )
    if variant.rejected:
        view.rejected = True
    if variant.priority > priority:
        view.aged_priority = variant.priority
    if variant.not_before:
        view.not_before = variant.not_before
    return view


def _check(name: str, check: Check) -> schemas.Check:
    view = schemas.Check(name=name, state=check.state)
    if check.message:
        view.message = check.message
    if check.deadline:
        view.deadline = check.deadline
    return view
