"""The client's calls for what work really uses. As in `operations`, each is a method of both clients."""

from datetime import date

from queueing.client.calls import Call, Operation, given, path
from queueing.model.access import OWN_NAMESPACE
from queueing.schemas import IdleGpus, MeasuredUsage, Measurements


def measurements(name: str, *, namespace: str = OWN_NAMESPACE, attempt: int | None = None) -> Operation[Measurements]:
    """What a workload asked for and really used: in all, and by the pods of one attempt, by default the latest."""
    where = path(namespace, "workloads", name, "measurements")
    return Measurements.of((yield Call("GET", where, given(attempt=attempt))).json)


def measured_usage(
    *,
    by: str = "namespace",
    since: date | str | None = None,
    until: date | str | None = None,
    namespace: str | None = None,
    owner: str | None = None,
    cluster_queue: str | None = None,
    sort: str | None = None,
    limit: int | None = None,
) -> Operation[MeasuredUsage]:
    """Hours asked for and really used, by namespace, owner, queue, cluster-queue or workload; of this month by default.

    By workload, it returns the `limit` that left most of the resource `sort` unused: gpu, cpu or memory.
    """
    start, end = (each.isoformat() if isinstance(each, date) else each for each in (since, until))
    query = given(by=by, since=start, until=end, sort=sort, limit=limit)
    query |= given(namespace=namespace, owner=owner, clusterQueue=cluster_queue)
    return MeasuredUsage.of((yield Call("GET", "/v1/usage/measured", query)).json)


def idle_gpus(
    *,
    idle_seconds: float | None = None,
    namespace: str | None = None,
    owner: str | None = None,
    cluster_queue: str | None = None,
) -> Operation[IdleGpus]:
    """The running workloads that have left a GPU idle for that long, by default ten minutes."""
    query = given(idleSeconds=idle_seconds, namespace=namespace, owner=owner, clusterQueue=cluster_queue)
    return IdleGpus.of((yield Call("GET", "/v1/usage/idle-gpus", query)).json)
