"""Faults of the API, the workers, Redis and Postgres."""

import http.client
import json
import signal
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from urllib.parse import urlsplit

import psutil
import psycopg

from bench.chaos import disks
from bench.chaos.cluster import Cluster
from bench.chaos.injection import FaultContext, Injection, end, hold, new_log, postgres_processes, signal_all
from bench.chaos.targeting import (
    IN_APPLY,
    IN_PASS,
    IN_WORKLOAD_CHANGE,
    WAIT_SECONDS,
    FaultMissed,
    catch,
    confirm_transaction,
)
from bench.wire import ServiceError
from queueing.broker import ADMISSION_QUEUE
from queueing.local.waiting import eventually

_REDIS_FROZEN_SECONDS = 6
"""This is longer than any of Celery's socket timeouts."""
_DISK_FULL_SECONDS = 10
_DUPLICATES, _CUT_TRANSACTIONS = 20, 5


@contextmanager
def no_fault(context: FaultContext) -> Iterator[Injection]:
    yield Injection(time.monotonic(), "this is what the measuring itself takes")


@contextmanager
def kill_worker(context: FaultContext) -> Iterator[Injection]:
    caught = catch(context.cluster, context.cluster.workers, IN_PASS)
    end(context.cluster, caught.child, signal.SIGKILL)
    yield Injection(caught.at, f"{caught.child.name} died {IN_PASS.description}")
    confirm_transaction(context.cluster, caught, "aborted")


@contextmanager
def freeze_worker(context: FaultContext) -> Iterator[Injection]:
    caught = catch(context.cluster, context.cluster.workers, IN_PASS)
    try:
        yield Injection(
            caught.at, f"{caught.child.name} froze {IN_PASS.description}", stays_frozen=True, keeps_locks=True
        )
        confirm_transaction(context.cluster, caught, "aborted")
    finally:
        caught.child.send(signal.SIGCONT)


@contextmanager
def kill_api(context: FaultContext) -> Iterator[Injection]:
    activity = context.random.choice([IN_WORKLOAD_CHANGE, IN_APPLY])
    caught = catch(context.cluster, context.cluster.apis, activity)
    end(context.cluster, caught.child, signal.SIGKILL)
    yield Injection(caught.at, f"{caught.child.name} died {activity.description}")
    confirm_transaction(context.cluster, caught, "aborted")


@contextmanager
def freeze_api(context: FaultContext) -> Iterator[Injection]:
    activity = context.random.choice([IN_WORKLOAD_CHANGE, IN_APPLY])
    caught = catch(context.cluster, context.cluster.apis, activity)
    context.balancer.frozen = {index for index, api in enumerate(context.cluster.apis) if api is caught.child}
    try:
        yield Injection(
            caught.at, f"{caught.child.name} froze {activity.description}", stays_frozen=True, keeps_locks=True
        )
        confirm_transaction(context.cluster, caught, "aborted")
    finally:
        caught.child.send(signal.SIGCONT)
        context.balancer.frozen = set()


@contextmanager
def terminate(context: FaultContext) -> Iterator[Injection]:
    names = []
    for candidates, activity in ((context.cluster.workers, IN_PASS), (context.cluster.apis, IN_WORKLOAD_CHANGE)):
        caught = catch(context.cluster, candidates, activity)
        if not (how := end(context.cluster, caught.child, signal.SIGTERM, signal.SIGCONT)).endswith("status 0"):
            raise ServiceError(f"After SIGTERM, {how}")
        names.append(caught.child.name)
    yield Injection(caught.at, f"{' and '.join(names)} got SIGTERM in a transaction, and exited with status 0")
    # This is the request's transaction. A pass may be dropped as stale at any time.
    confirm_transaction(context.cluster, caught, "committed")


@contextmanager
def kill_redis(context: FaultContext) -> Iterator[Injection]:
    """Kills Redis. The workers are stopped until tasks have piled up, so that some are sure to be lost."""
    with _tasks_waiting(context.cluster) as tasks:
        at = time.monotonic()
        end(context.cluster, context.cluster.redis, signal.SIGKILL)
    yield Injection(at, f"Redis died with {tasks} tasks in it")


@contextmanager
def flush_redis(context: FaultContext) -> Iterator[Injection]:
    with _tasks_waiting(context.cluster) as tasks, context.cluster.broker() as broker:
        broker.flushall()
    yield Injection(time.monotonic(), f"FLUSHALL dropped {tasks} tasks")


@contextmanager
def _tasks_waiting(cluster: Cluster) -> Iterator[int]:
    try:
        for worker in cluster.workers:
            worker.send(signal.SIGSTOP)
        with cluster.broker() as broker:
            for _ in range(WAIT_SECONDS):
                if eventually(lambda: broker.llen(ADMISSION_QUEUE), 0.5):
                    break
                # A worker was stopped with a lock that all requests wait for.
                for number in (signal.SIGCONT, signal.SIGSTOP):
                    time.sleep(0.1)
                    for worker in cluster.workers:
                        worker.send(number)
            else:
                raise FaultMissed("No task came to wait in Redis")
            yield broker.llen(ADMISSION_QUEUE)
    finally:
        for worker in cluster.workers:
            worker.send(signal.SIGCONT)


@contextmanager
def freeze_redis(context: FaultContext) -> Iterator[Injection]:
    redis, at = context.cluster.redis, time.monotonic()
    redis.send(signal.SIGSTOP)
    try:
        if not eventually(lambda: psutil.Process(redis.pid).status() == psutil.STATUS_STOPPED, WAIT_SECONDS):
            raise FaultMissed("Redis did not stop")
        yield Injection(at, f"Redis was stopped for {_REDIS_FROZEN_SECONDS} s or more", stays_frozen=True)
        hold(at, _REDIS_FROZEN_SECONDS)
    finally:
        redis.send(signal.SIGCONT)


@contextmanager
def duplicate_tasks(context: FaultContext) -> Iterator[Injection]:
    copied: set[str] = set()
    deadline = time.monotonic() + WAIT_SECONDS
    with context.cluster.broker() as broker:
        with broker.monitor() as monitor:
            while len(copied) < _DUPLICATES:
                if time.monotonic() > deadline:
                    raise FaultMissed(f"Only {len(copied)} tasks were published in {WAIT_SECONDS} s")
                verb, _, message = monitor.next_command()["command"].partition(f" {ADMISSION_QUEUE} ")
                if verb == "LPUSH" and (task := json.loads(message)["headers"]["id"]) not in copied:
                    copied.add(task)
                    broker.lpush(ADMISSION_QUEUE, message)
        at = time.monotonic()
        if not eventually(lambda: not broker.llen(ADMISSION_QUEUE), WAIT_SECONDS):
            raise FaultMissed("The workers did not take the copies")
    yield Injection(at, f"{len(copied)} tasks were delivered twice")


@contextmanager
def cut_connections(context: FaultContext) -> Iterator[Injection]:
    """Cuts all connections to Postgres repeatedly, until enough were cut while writing."""
    cut_all = """
        SELECT backend_xid IS NOT NULL, pg_terminate_backend(pid) FROM pg_stat_activity
        WHERE starts_with(application_name, 'queueing') AND EXISTS (
            SELECT FROM pg_stat_activity WHERE starts_with(application_name, 'queueing') AND backend_xid IS NOT NULL
        )
    """
    cut: list[bool] = []
    deadline = time.monotonic() + WAIT_SECONDS
    with context.cluster.sql() as sql:
        while sum(cut) < _CUT_TRANSACTIONS:
            if time.monotonic() > deadline:
                raise FaultMissed(f"Only {sum(cut)} transactions were cut in {WAIT_SECONDS} s")
            time.sleep(0.1 if cut and context.random.random() < 0.1 else 0.003)
            cut += [was_writing for was_writing, ended in sql.execute(cut_all) if ended]
    yield Injection(time.monotonic(), f"{len(cut)} connections were cut, {sum(cut)} of them while writing")


@contextmanager
def crash_postgres(context: FaultContext) -> Iterator[Injection]:
    with _crashing(context.cluster) as (processes, _):
        signal_all(processes, psutil.Process.kill)
    yield Injection(time.monotonic(), f"all {len(processes)} processes of Postgres were killed during a pass")
    _confirm_recovery(context.cluster)


@contextmanager
def kill_postmaster(context: FaultContext) -> Iterator[Injection]:
    """Kills the postmaster and leaves one backend behind, as a long statement would. That blocks a new server."""
    with _crashing(context.cluster) as (processes, backend):
        backend.suspend()
        processes[0].kill()
    try:
        yield Injection(
            time.monotonic(), "the postmaster was killed during a pass, whose backend stayed behind, stopped"
        )
        _confirm_recovery(context.cluster)
    finally:
        signal_all([backend], psutil.Process.kill)


@contextmanager
def _crashing(cluster: Cluster) -> Iterator[tuple[list[psutil.Process], psutil.Process]]:
    """Yields Postgres's processes, and the one among them that runs a pass."""
    with cluster.sql() as sql:
        # A crash empties unlogged tables, and a clean restart does not.
        sql.execute("DROP TABLE IF EXISTS canary; CREATE UNLOGGED TABLE canary AS SELECT")
    caught = catch(cluster, cluster.workers, IN_PASS)
    try:
        processes = postgres_processes(cluster)
        yield processes, next(each for each in processes if each.pid == caught.backend)
    finally:
        caught.child.send(signal.SIGCONT)


def _confirm_recovery(cluster: Cluster) -> None:
    with cluster.sql() as sql:
        if sql.execute("SELECT FROM canary").rowcount:
            raise FaultMissed("Postgres did not go through crash recovery")


@contextmanager
def freeze_postgres(context: FaultContext) -> Iterator[Injection]:
    """Freezes Postgres until every API process has refused a request. Recovery is timed from when it resumes."""
    postmaster = psutil.Process(context.cluster.postgres.pid)
    postmaster.suspend()  # It is stopped first, so that it forks no more backends.
    processes = postgres_processes(context.cluster)
    try:
        signal_all(processes, psutil.Process.suspend)
        with ThreadPoolExecutor() as threads:
            seconds = max(
                threads.map(lambda api: _seconds_to_refuse(api.url, context.cluster.token), context.cluster.apis)
            )
    finally:
        signal_all(processes, psutil.Process.resume)
    yield Injection(time.monotonic(), f"every API process answered 503 with Retry-After within {seconds:.1f} s")


def _seconds_to_refuse(url: str, token: str) -> float:
    began = time.monotonic()
    with closing(http.client.HTTPConnection(urlsplit(url).netloc, timeout=WAIT_SECONDS)) as connection:
        connection.request("GET", "/v1/workloads?limit=1", headers={"Authorization": f"Bearer {token}"})
        try:
            response = connection.getresponse()
        except TimeoutError:
            raise ServiceError(f"With Postgres frozen, a request hung for {WAIT_SECONDS} s") from None
        if response.status != 503 or not response.getheader("Retry-After"):
            raise ServiceError(f"With Postgres frozen, a request got {response.status} {response.getheaders()}")
    return time.monotonic() - began


@contextmanager
def fill_postgres_disk(context: FaultContext) -> Iterator[Injection]:
    """First the tables cannot grow. Then the WAL cannot, and Postgres panics. It is timed from when there is room."""
    cluster = context.cluster
    logged = new_log(cluster.postgres)

    def has_panicked() -> bool:
        # Each switch uses up one of the segments that were made in advance.
        with suppress(psycopg.OperationalError):
            sql.execute("SELECT pg_logical_emit_message(true, 'chaos', ''), pg_switch_wal()")
        return "PANIC" in logged()

    # A new session may have to write a file, so this one begins while there is room.
    with cluster.sql() as sql, disks.filled(cluster.postgres_disk):
        if not eventually(lambda: "No space left" in logged(), WAIT_SECONDS):
            raise FaultMissed("Postgres never lacked room")
        time.sleep(_DISK_FULL_SECONDS)
        refusals = logged().count("No space left")
        if not eventually(has_panicked, WAIT_SECONDS):
            raise FaultMissed("Postgres never lacked room for its WAL")
    yield Injection(time.monotonic(), f"Postgres refused {refusals} writes for lack of room, and then panicked")
