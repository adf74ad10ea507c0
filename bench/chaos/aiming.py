"""Catching a process in the act. It is stopped first, and Postgres then says what it holds, so there is no race."""

import signal
import time
from collections.abc import Sequence
from typing import NamedTuple

from bench.chaos.cluster import Cluster, session_name
from queueing.local.child import Child
from queueing.local.waiting import eventually

AIM_SECONDS = 20


class Missed(Exception):
    """A fault did not land, so the run would prove less than it claims."""


class Act(NamedTuple):
    description: str
    condition: str
    """On a row `a` of pg_stat_activity."""


def _holds(lock: str) -> str:
    return f"EXISTS (SELECT FROM pg_locks WHERE pid = a.pid AND granted AND {lock})"


_GATE = "locktype = 'advisory' AND objid = 2"
PASSING = Act(
    "holding a domain, with its wake-ups consumed",
    "EXISTS (SELECT FROM domains WHERE xmax = a.backend_xid) "
    "AND EXISTS (SELECT FROM wakeups WHERE xmax = a.backend_xid)",
)
CHANGING = Act(
    "holding workloads and a share of the configuration gate",
    "EXISTS (SELECT FROM workloads WHERE xmax = a.backend_xid) AND " + _holds(f"{_GATE} AND mode = 'ShareLock'"),
)
APPLYING = Act("holding domains and the whole configuration gate", _holds(f"{_GATE} AND mode = 'ExclusiveLock'"))


class Caught(NamedTuple):
    child: Child
    backend: int
    """The pid of its session in Postgres."""
    transaction: str
    at: float


def catch(cluster: Cluster, suspects: Sequence[Child], act: Act) -> Caught:
    """Returns with the process stopped."""
    by_session = {session_name(child.name): child for child in suspects}
    in_the_act = f"""
        SELECT application_name, pid, backend_xid::text, state FROM pg_stat_activity a
        WHERE application_name = ANY(%s) AND backend_xid IS NOT NULL AND {act.condition}
    """
    deadline = time.monotonic() + AIM_SECONDS
    with cluster.sql() as sql:
        while time.monotonic() < deadline:
            if not (seen := sql.execute(in_the_act, [list(by_session)]).fetchone()):
                time.sleep(0.002)
                continue
            child, at, waiting = by_session[seen[0]], time.monotonic(), None
            child.send(signal.SIGSTOP)
            try:
                time.sleep(0.05)  # A commit that it had already sent would be over by now.
                rows = sql.execute(in_the_act, [[seen[0]]]).fetchall()
                waiting = next((row for row in rows if row[3] == "idle in transaction"), None)
            finally:
                if waiting is None:
                    child.send(signal.SIGCONT)
            if waiting is not None:
                return Caught(child, waiting[1], waiting[2], at)
    raise Missed(f"No process was caught {act.description} in {AIM_SECONDS} s")


def confirm_fate(cluster: Cluster, caught: Caught, expected: str) -> None:
    with cluster.sql() as sql:

        def fate() -> str:
            return str(sql.execute("SELECT pg_xact_status(%s::text::xid8)", [caught.transaction]).fetchall()[0][0])

        if not eventually(lambda: fate() != "in progress", AIM_SECONDS) or fate() != expected:
            raise Missed(f"The transaction that {caught.child.name} was caught in is {fate()}, not {expected}")
