"""Stops a process in the middle of a chosen kind of transaction, so that a fault hits while it holds locks.

The process is stopped first and Postgres is then asked what it holds, so the answer cannot be out of date.
"""

import signal
import time
from collections.abc import Sequence
from typing import NamedTuple

from bench.chaos.cluster import Cluster, session_name
from queueing.local.child import Child
from queueing.local.waiting import eventually

WAIT_SECONDS = 20


class FaultMissed(Exception):
    """A fault did not take effect, so the run would prove less than it claims."""


class Activity(NamedTuple):
    description: str
    condition: str
    """An SQL condition on a row `a` of pg_stat_activity."""


def _holds(lock: str) -> str:
    return f"EXISTS (SELECT FROM pg_locks WHERE pid = a.pid AND granted AND {lock})"


_CONFIGURATION_LOCK = "locktype = 'advisory' AND objid = 2"
IN_PASS = Activity(
    "holding a domain, with its wake-ups consumed",
    "EXISTS (SELECT FROM domains WHERE xmax = a.backend_xid) "
    "AND EXISTS (SELECT FROM wakeups WHERE xmax = a.backend_xid)",
)
IN_WORKLOAD_CHANGE = Activity(
    "holding workloads and a share of the configuration gate",
    "EXISTS (SELECT FROM workloads WHERE xmax = a.backend_xid) AND "
    + _holds(f"{_CONFIGURATION_LOCK} AND mode = 'ShareLock'"),
)
IN_APPLY = Activity(
    "holding domains and the whole configuration gate", _holds(f"{_CONFIGURATION_LOCK} AND mode = 'ExclusiveLock'")
)


class Caught(NamedTuple):
    child: Child
    backend: int
    """The pid of its session in Postgres."""
    transaction: str
    at: float


def catch(cluster: Cluster, candidates: Sequence[Child], activity: Activity) -> Caught:
    """Waits for one of the candidates to be in the activity, and returns with that process stopped."""
    by_session = {session_name(child.name): child for child in candidates}
    query = f"""
        SELECT application_name, pid, backend_xid::text, state FROM pg_stat_activity a
        WHERE application_name = ANY(%s) AND backend_xid IS NOT NULL AND {activity.condition}
    """
    deadline = time.monotonic() + WAIT_SECONDS
    with cluster.sql() as sql:
        while time.monotonic() < deadline:
            if not (seen := sql.execute(query, [list(by_session)]).fetchone()):
                time.sleep(0.002)
                continue
            child, at, waiting = by_session[seen[0]], time.monotonic(), None
            child.send(signal.SIGSTOP)
            try:
                time.sleep(0.05)  # A commit that it had already sent would be over by now.
                rows = sql.execute(query, [[seen[0]]]).fetchall()
                waiting = next((row for row in rows if row[3] == "idle in transaction"), None)
            finally:
                if waiting is None:
                    child.send(signal.SIGCONT)
            if waiting is not None:
                return Caught(child, waiting[1], waiting[2], at)
    raise FaultMissed(f"No process was caught {activity.description} in {WAIT_SECONDS} s")


def confirm_transaction(cluster: Cluster, caught: Caught, *expected: str) -> None:
    with cluster.sql() as sql:

        def status() -> str:
            return str(sql.execute("SELECT pg_xact_status(%s::text::xid8)", [caught.transaction]).fetchall()[0][0])

        if not eventually(lambda: status() != "in progress", WAIT_SECONDS) or status() not in expected:
            raise FaultMissed(
                f"The transaction that {caught.child.name} was caught in is {status()}, not {expected[0]}"
            )
