"""Explains why a workload waits, and lists who waits before it. Both are worked out on request, and not stored."""

from collections.abc import Callable, Sequence

from queueing import schemas
from queueing.model.access import SERVICE, Caller
from queueing.model.config.manifest import Key
from queueing.model.config.rules import LocalQueue
from queueing.model.dependencies import Dependency, Wanted
from queueing.model.states import State
from queueing.model.visibility import Visibility
from queueing.model.workload import Workload
from queueing.scheduling.explain.blockers import Blocker, Explanation
from queueing.scheduling.explain.summary import leading
from queueing.scheduling.explain.workload import explain as find_blockers
from queueing.service.config.apply import no_such_object
from queueing.service.context import Service
from queueing.service.scheduling import estimates
from queueing.service.workloads.changes import no_such_workload
from queueing.simulation.estimates import Estimate
from queueing.store.config import objects
from queueing.store.pipelines import dependencies
from queueing.store.scheduling import snapshots
from queueing.store.transaction import Transaction
from queueing.store.workloads import positions, records


def explain(
    service: Service, namespace: str, name: str, caller: Caller = SERVICE, with_estimate: bool = True
) -> schemas.Explanation:
    def read(transaction: Transaction) -> tuple[schemas.Explanation, Callable[[], estimates.Answer] | None]:
        if (record := records.find(transaction, [(namespace, name)]).get((namespace, name))) is None:
            raise no_such_workload(namespace, name)
        workload, found, snapshot = record.workload, Explanation([]), None
        if workload.state is not State.FINISHED:
            group = transaction.catalog.scheduling_group_of(workload.cluster_queue)
            snapshot = snapshots.Pass(transaction, group).preview()
            found = find_blockers(snapshot, workload, transaction.now, Visibility(transaction.catalog, caller))
            if workload.state is State.PENDING and (failure := objects.failing_groups(transaction).get(group)):
                message = f"The scheduler has failed on its queue {failure[0]} times in a row; tell an operator."
                found.blockers.insert(len(found.blockers) if found.hopeless else 0, Blocker("PassFailed", message))
            for blocker in found.blockers:
                if blocker.reason == "WaitingForDependency":
                    blocker.message = _awaited(dependencies.of(transaction, workload)) or blocker.message
        position = positions.position(transaction, workload)
        view = schemas.Explanation(
            namespace=namespace,
            name=name,
            state=workload.state,
            clusterQueue=workload.cluster_queue,
            position=position,
            summary=found.blockers[0].message if found.hopeless else _summary(workload, found.blockers),
            blockers=found.blockers,
            neverFits=workload.state is State.PENDING and estimates.never_fits(transaction.catalog, found),
            estimatedStart=None,
            noEstimate=None,
        )
        return view, estimates.prepare(transaction, workload, position, found, snapshot) if with_estimate else None

    view, simulate = service.database.transaction(read, snapshots.ISOLATION)
    answer = simulate() if simulate else estimates.NOT_ASKED
    if isinstance(answer, Estimate):
        view.estimated_start = schemas.Estimate(time=answer.time, basis=answer.basis)
    else:
        view.no_estimate = schemas.NoEstimate(reason=answer.reason, message=answer.message)
    return view


def _awaited(found: list[Dependency]) -> str | None:
    if not (waiting := [each for each in found if each.ended_as is None]):
        return None
    verb = {Wanted.SUCCEEDED: "succeed", Wanted.FAILED: "fail", Wanted.ANY: "end"}[waiting[0].wanted]
    more = f", and for {len(waiting) - 1:,} more of its {len(found):,} dependencies" if len(waiting) > 1 else ""
    return f"It waits for {waiting[0].name} to {verb}{more}."


def _summary(workload: Workload, blockers: list[Blocker]) -> str:
    """Returns the one sentence that says most about when the workload will start."""
    if workload.state is State.FINISHED:
        because = f", since {cause}" if (cause := workload.run.cancelled_because) else ""
        return f"It has finished: {workload.outcome}{because}."
    if workload.state is State.ADMITTED:
        return "It is admitted, and still races for a better flavor." if blockers else "It is admitted."
    return leading(blockers, hopeless=False)[1].message


def pending(
    service: Service, key: Key, offset: int, limit: int, caller: Caller = SERVICE
) -> list[schemas.PendingWorkload]:
    """Lists a ClusterQueue's or a LocalQueue's line. Other namespaces' workloads show only as gaps in positions."""

    def read(transaction: Transaction) -> list[schemas.PendingWorkload]:
        stored = transaction.catalog.manifest(key)
        if stored is None or not Visibility(transaction.catalog, caller).sees(key.kind, key.name, key.namespace):
            raise no_such_object(key)
        queue, local = (
            (stored.rules.cluster_queue, key.name) if isinstance(stored.rules, LocalQueue) else (key.name, None)
        )
        found = positions.pending(transaction, queue, caller.narrowed(key.namespace or None), local, offset, limit)
        places: Sequence[int] = range(offset + 1, offset + 1 + len(found))
        if local is None and caller.namespaces is not None:
            places = positions.positions(transaction, queue, found)
        return [
            schemas.PendingWorkload(
                position=position,
                namespace=each.namespace,
                name=each.name,
                queue=each.queue,
                state=each.state,
                priority=each.priority,
                agedPriority=each.aged_priority if each.aged_priority != each.priority else None,
                createdAt=each.created_at,
            )
            for position, each in zip(places, found, strict=True)
        ]

    return service.database.transaction(read, snapshots.ISOLATION)
