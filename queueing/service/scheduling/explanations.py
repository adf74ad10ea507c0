"""Why a workload waits, and who waits before it. Worked out when someone asks, and never stored."""

from collections.abc import Callable, Sequence

from queueing import schemas
from queueing.model.access import SERVICE, Caller
from queueing.model.config.manifest import Key
from queueing.model.states import State
from queueing.model.visibility import Visibility
from queueing.model.workload import Workload
from queueing.scheduling.explain import workload as explaining
from queueing.scheduling.explain.blockers import Blocker, Explanation
from queueing.service.config.apply import no_such_object
from queueing.service.context import Service
from queueing.service.scheduling import estimates as estimating
from queueing.service.workloads.changes import no_such_workload
from queueing.simulation.estimates import Estimate
from queueing.store.config import objects
from queueing.store.database import Transaction
from queueing.store.scheduling import snapshots
from queueing.store.workloads import positions as lines
from queueing.store.workloads import records

_CLOSE_A_FLAVOR = frozenset(
    {
        "NeverFits",
        "UntoleratedTaint",
        "NodeSelectorMismatch",
        "NodeAffinityMismatch",
        "Pinned",
        "Rejected",
        "NoTimeLimit",
        "NoTopology",
        "TopologyLevelNotFound",
        "BelowMinAvailability",
    }
)


def explain(
    service: Service, namespace: str, name: str, caller: Caller = SERVICE, estimates: bool = True
) -> schemas.Explanation:
    def read(transaction: Transaction) -> tuple[schemas.Explanation, Callable[[], estimating.Answer] | None]:
        if (record := records.find(transaction, [(namespace, name)]).get((namespace, name))) is None:
            raise no_such_workload(namespace, name)
        workload, found, snapshot = record.workload, Explanation([]), None
        if workload.state is not State.FINISHED:
            domain = transaction.catalog.scheduling_group_of(workload.cluster_queue)
            snapshot = snapshots.Pass(transaction, domain).preview()
            found = explaining.explain(snapshot, workload, transaction.now, Visibility(transaction.catalog, caller))
            if workload.state is State.PENDING and (failure := objects.failing_domains(transaction).get(domain)):
                message = f"The scheduler has failed on its queue {failure[0]} times in a row; tell an operator."
                found.blockers.insert(len(found.blockers) if found.hopeless else 0, Blocker("PassFailed", message))
        position = lines.position(transaction, workload)
        view = schemas.Explanation(
            namespace=namespace,
            name=name,
            state=workload.state,
            clusterQueue=workload.cluster_queue,
            position=position,
            summary=found.blockers[0].message if found.hopeless else _summary(workload, found.blockers),
            blockers=found.blockers,
            estimatedStart=None,
            noEstimate=None,
        )
        return view, estimating.prepare(transaction, workload, position, found, snapshot) if estimates else None

    view, play = service.database.transaction(read, snapshots.ISOLATION)
    answer = play() if play else estimating.NOT_ASKED
    if isinstance(answer, Estimate):
        view.estimated_start = schemas.Estimate(time=answer.time, basis=answer.basis)
    else:
        view.no_estimate = schemas.NoEstimate(reason=answer.reason, message=answer.message)
    return view


def _summary(workload: Workload, blockers: list[Blocker]) -> str:
    if workload.state is State.FINISHED:
        return f"It has finished: {workload.outcome}."
    if workload.state is State.ADMITTED:
        return "It is admitted, and still races for a better flavor." if blockers else "It is admitted."
    if not blockers:
        return "Nothing stands in its way; it waits for its turn in the next pass."
    # A flavor that it cannot use says least about when it will start.
    lasting = [each for each in blockers if each.reason in _CLOSE_A_FLAVOR or each.exceeds_every_node]
    closed = {(each.pod_set, each.flavor) for each in lasting}
    hopeful = [each for each in blockers if (each.pod_set, each.flavor) not in closed]
    passing = [each for each in blockers if each.reason in ("WaitingForCheck", "WaitingForVictims", "Reservation")]
    general = [each for each in blockers if each.flavor is None and each.variant is None]
    return (passing or general or hopeful or lasting)[0].message


def pending(
    service: Service, key: Key, offset: int, limit: int, caller: Caller = SERVICE
) -> list[schemas.PendingWorkload]:
    """Of a ClusterQueue or a LocalQueue. Other namespaces' workloads show only as gaps between positions."""

    def read(transaction: Transaction) -> list[schemas.PendingWorkload]:
        spec = transaction.catalog.spec(key.kind, key.name, key.namespace)
        if spec is None or not Visibility(transaction.catalog, caller).sees(key.kind, key.name, key.namespace):
            raise no_such_object(key)
        queue, local = (spec["clusterQueue"], key.name) if key.namespace else (key.name, None)
        found = lines.pending(transaction, queue, caller.narrowed(key.namespace or None), local, offset, limit)
        positions: Sequence[int] = range(offset + 1, offset + 1 + len(found))
        if local is None and caller.namespaces is not None:
            positions = lines.positions(transaction, queue, found)
        return [
            schemas.PendingWorkload(
                position=position,
                namespace=each.namespace,
                name=each.name,
                queue=each.queue,
                priority=each.priority,
                agedPriority=each.aged_priority if each.aged_priority != each.priority else None,
                createdAt=each.created_at,
            )
            for position, each in zip(positions, found, strict=True)
        ]

    return service.database.transaction(read, snapshots.ISOLATION)
