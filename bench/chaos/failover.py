"""Failovers of Postgres to a synchronous standby. Each makes its standby anew, from the primary of the moment."""

import signal
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import psutil

from bench.chaos.cluster import STANDBY, Cluster
from bench.chaos.injection import FaultContext, Injection, postgres_processes, signal_all
from bench.chaos.targeting import IN_PASS, WAIT_SECONDS, FaultMissed, catch
from queueing.local.waiting import eventually


@contextmanager
def fail_over(context: FaultContext) -> Iterator[Injection]:
    with replacing_primary(context.cluster) as processes:
        at = time.monotonic()
        signal_all(processes, psutil.Process.kill)
    yield Injection(at, f"the primary was killed during a pass, and {promote(context.cluster)}")
    context.cluster.spare.kill()


@contextmanager
def fail_over_frozen(context: FaultContext) -> Iterator[Injection]:
    """The old primary's kernel keeps its connections open and accepts new ones, so nothing says that it is gone."""
    with ExitStack() as cleanup:
        with replacing_primary(context.cluster) as processes:
            at = time.monotonic()
            cleanup.callback(context.cluster.postgres.kill)
            signal_all(processes, psutil.Process.suspend)
        yield Injection(at, f"the primary froze for good during a pass, and {promote(context.cluster)}")


@contextmanager
def replacing_primary(cluster: Cluster) -> Iterator[list[psutil.Process]]:
    """Yields the primary's processes in the middle of a pass, once it has a standby and nothing would restart it."""
    add_standby(cluster)
    cluster.postgres_supervision.close()
    caught = catch(cluster, cluster.workers, IN_PASS)
    try:
        yield postgres_processes(cluster)
    finally:
        caught.child.send(signal.SIGCONT)


@contextmanager
def standby(cluster: Cluster) -> Iterator[None]:
    add_standby(cluster)
    try:
        yield
    finally:
        with cluster.sql() as sql:
            sql.execute("ALTER SYSTEM RESET synchronous_standby_names")
            sql.execute("SELECT pg_reload_conf()")
        cluster.spare.stop()


def add_standby(cluster: Cluster) -> None:
    cluster.spare.copy(cluster.postgres, cluster.address(STANDBY))
    cluster.spare.start()
    with cluster.sql() as sql:

        def follows(condition: str) -> bool:
            query = f"SELECT FROM pg_stat_replication WHERE state = 'streaming' AND {condition}"
            return eventually(lambda: sql.execute(query).rowcount, WAIT_SECONDS)

        # Every commit would wait for a standby that was made synchronous before it had caught up.
        if not follows("true"):
            raise FaultMissed("The standby did not catch up")
        sql.execute("ALTER SYSTEM SET synchronous_standby_names = '*'")
        sql.execute("SELECT pg_reload_conf()")
        if not follows("sync_state = 'sync'"):
            raise FaultMissed("The standby did not become synchronous")
        # Commits wait only once the checkpointer has read the setting. The standby must have all earlier ones too.
        sql.execute("CHECKPOINT")
        written = sql.execute("SELECT pg_current_wal_flush_lsn()::text").fetchall()[0][0]
        if not follows(f"flush_lsn >= '{written}'"):
            raise FaultMissed("The standby fell behind")


def promote(cluster: Cluster) -> str:
    cluster.postgres, cluster.spare = cluster.spare, cluster.postgres
    with cluster.sql() as sql:
        if sql.execute("SELECT pg_promote(wait_seconds => %s)", [WAIT_SECONDS]).fetchall() != [(True,)]:
            raise FaultMissed("The standby was not promoted")
    cluster.supervise_postgres()
    return f"host {cluster.servers.index(cluster.postgres) + 1} of the URL took over"
