"""The routes that report on the past. As in `operations`, each function is a method of both clients."""

from datetime import date

from queueing.client.calls import Call, Operation, given
from queueing.client.results import Usage


def usage(
    *,
    by: str = "namespace",
    since: date | str | None = None,
    until: date | str | None = None,
    namespace: str | None = None,
    cluster_queue: str | None = None,
) -> Operation[Usage]:
    """Resource-hours by namespace, owner, queue, cluster-queue or label=KEY; of this month by default.

    A date or a time without a zone is in UTC, and `until` is left out.
    """
    start, end = (each.isoformat() if isinstance(each, date) else each for each in (since, until))
    query = given(by=by, since=start, until=end, namespace=namespace, clusterQueue=cluster_queue)
    return Usage((yield Call("GET", "/v1/usage", query)).json)
