"""The faults. Each deals its blow, proves that it landed, and yields while the service recovers.

They block, so they run on a thread beside the load. They signal only the cluster's processes.
"""

import http.client
import json
import signal
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from random import Random
from typing import NamedTuple
from urllib.parse import urlsplit

import psutil

from bench.chaos.aiming import AIM_SECONDS, APPLYING, CHANGING, PASSING, Missed, catch, confirm_fate
from bench.chaos.balancer import Balancer
from bench.chaos.cluster import Cluster
from bench.wire import ServiceError
from queueing.broker import ADMISSION_QUEUE
from queueing.local.child import Child
from queueing.local.waiting import eventually

_REDIS_FROZEN_SECONDS = 6
"""Longer than any of Celery's socket time-outs."""
_DUPLICATES, _CUT_TRANSACTIONS = 20, 5


class Stage(NamedTuple):
    cluster: Cluster
    balancer: Balancer
    random: Random


class Blow(NamedTuple):
    at: float
    """Recovery is timed from here."""
    proof: str
    thaws: bool = False
    """The cluster cannot be whole until the fault is lifted."""
    keeps_locks: bool = False


Fault = Callable[[Stage], AbstractContextManager[Blow]]


def _end(cluster: Cluster, child: Child, *numbers: signal.Signals) -> str:
    """Returns the supervisor's word on it."""
    earlier = len(cluster.reports)
    for number in numbers:
        child.send(number)

    def report() -> str:
        return next((each for each in cluster.reports[earlier:] if each.startswith(f"{child.name} ")), "")

    if not eventually(report, AIM_SECONDS):
        raise Missed(f"{child.name} outlived {numbers[0].name}")
    return report().partition(";")[0]


@contextmanager
def no_fault(stage: Stage) -> Iterator[Blow]:
    yield Blow(time.monotonic(), "this is what the measuring itself takes")


@contextmanager
def kill_worker(stage: Stage) -> Iterator[Blow]:
    caught = catch(stage.cluster, stage.cluster.workers, PASSING)
    _end(stage.cluster, caught.child, signal.SIGKILL)
    yield Blow(caught.at, f"{caught.child.name} died {PASSING.description}")
    confirm_fate(stage.cluster, caught, "aborted")


@contextmanager
def freeze_worker(stage: Stage) -> Iterator[Blow]:
    caught = catch(stage.cluster, stage.cluster.workers, PASSING)
    try:
        yield Blow(caught.at, f"{caught.child.name} froze {PASSING.description}", thaws=True, keeps_locks=True)
        confirm_fate(stage.cluster, caught, "aborted")
    finally:
        caught.child.send(signal.SIGCONT)


@contextmanager
def kill_api(stage: Stage) -> Iterator[Blow]:
    act = stage.random.choice([CHANGING, APPLYING])
    caught = catch(stage.cluster, stage.cluster.apis, act)
    _end(stage.cluster, caught.child, signal.SIGKILL)
    yield Blow(caught.at, f"{caught.child.name} died {act.description}")
    confirm_fate(stage.cluster, caught, "aborted")


@contextmanager
def freeze_api(stage: Stage) -> Iterator[Blow]:
    act = stage.random.choice([CHANGING, APPLYING])
    caught = catch(stage.cluster, stage.cluster.apis, act)
    stage.balancer.frozen = {index for index, api in enumerate(stage.cluster.apis) if api is caught.child}
    try:
        yield Blow(caught.at, f"{caught.child.name} froze {act.description}", thaws=True, keeps_locks=True)
        confirm_fate(stage.cluster, caught, "aborted")
    finally:
        caught.child.send(signal.SIGCONT)
        stage.balancer.frozen = set()


@contextmanager
def terminate(stage: Stage) -> Iterator[Blow]:
    names = []
    for suspects, act in ((stage.cluster.workers, PASSING), (stage.cluster.apis, CHANGING)):
        caught = catch(stage.cluster, suspects, act)
        if not (how := _end(stage.cluster, caught.child, signal.SIGTERM, signal.SIGCONT)).endswith("status 0"):
            raise ServiceError(f"After SIGTERM, {how}")
        names.append(caught.child.name)
    yield Blow(caught.at, f"{' and '.join(names)} got SIGTERM in a transaction, and exited with status 0")
    confirm_fate(stage.cluster, caught, "committed")  # The request's. A pass may be dropped as stale at any time.


@contextmanager
def kill_redis(stage: Stage) -> Iterator[Blow]:
    """The workers are held still until tasks have piled up, so that some are sure to be lost."""
    with _tasks_waiting(stage.cluster) as tasks:
        at = time.monotonic()
        _end(stage.cluster, stage.cluster.redis, signal.SIGKILL)
    yield Blow(at, f"Redis died with {tasks} tasks in it")


@contextmanager
def flush_redis(stage: Stage) -> Iterator[Blow]:
    with _tasks_waiting(stage.cluster) as tasks, stage.cluster.broker() as broker:
        broker.flushall()
    yield Blow(time.monotonic(), f"FLUSHALL dropped {tasks} tasks")


@contextmanager
def _tasks_waiting(cluster: Cluster) -> Iterator[int]:
    try:
        for worker in cluster.workers:
            worker.send(signal.SIGSTOP)
        with cluster.broker() as broker:
            for _ in range(AIM_SECONDS):
                if eventually(lambda: broker.llen(ADMISSION_QUEUE), 0.5):
                    break
                # A worker was stopped with a lock that all requests wait for.
                for number in (signal.SIGCONT, signal.SIGSTOP):
                    time.sleep(0.1)
                    for worker in cluster.workers:
                        worker.send(number)
            else:
                raise Missed("No task came to wait in Redis")
            yield broker.llen(ADMISSION_QUEUE)
    finally:
        for worker in cluster.workers:
            worker.send(signal.SIGCONT)


@contextmanager
def freeze_redis(stage: Stage) -> Iterator[Blow]:
    redis, at = stage.cluster.redis, time.monotonic()
    redis.send(signal.SIGSTOP)
    try:
        if not eventually(lambda: psutil.Process(redis.pid).status() == psutil.STATUS_STOPPED, AIM_SECONDS):
            raise Missed("Redis did not stop")
        yield Blow(at, f"Redis was stopped for {_REDIS_FROZEN_SECONDS} s or more", thaws=True)
        time.sleep(max(0, at + _REDIS_FROZEN_SECONDS - time.monotonic()))
    finally:
        redis.send(signal.SIGCONT)


@contextmanager
def duplicate_tasks(stage: Stage) -> Iterator[Blow]:
    copied: set[str] = set()
    deadline = time.monotonic() + AIM_SECONDS
    with stage.cluster.broker() as broker:
        with broker.monitor() as monitor:
            while len(copied) < _DUPLICATES:
                if time.monotonic() > deadline:
                    raise Missed(f"Only {len(copied)} tasks were published in {AIM_SECONDS} s")
                verb, _, message = monitor.next_command()["command"].partition(f" {ADMISSION_QUEUE} ")
                if verb == "LPUSH" and (task := json.loads(message)["headers"]["id"]) not in copied:
                    copied.add(task)
                    broker.lpush(ADMISSION_QUEUE, message)
        at = time.monotonic()
        if not eventually(lambda: not broker.llen(ADMISSION_QUEUE), AIM_SECONDS):
            raise Missed("The workers did not take the copies")
    yield Blow(at, f"{len(copied)} tasks were delivered twice")


@contextmanager
def cut_connections(stage: Stage) -> Iterator[Blow]:
    """All of them, again and again, until enough were writing."""
    cut_all = """
        SELECT backend_xid IS NOT NULL, pg_terminate_backend(pid) FROM pg_stat_activity
        WHERE starts_with(application_name, 'queueing') AND EXISTS (
            SELECT FROM pg_stat_activity WHERE starts_with(application_name, 'queueing') AND backend_xid IS NOT NULL
        )
    """
    cut: list[bool] = []
    deadline = time.monotonic() + AIM_SECONDS
    with stage.cluster.sql() as sql:
        while sum(cut) < _CUT_TRANSACTIONS:
            if time.monotonic() > deadline:
                raise Missed(f"Only {sum(cut)} transactions were cut in {AIM_SECONDS} s")
            time.sleep(0.1 if cut and stage.random.random() < 0.1 else 0.003)
            cut += [was_writing for was_writing, ended in sql.execute(cut_all) if ended]
    yield Blow(time.monotonic(), f"{len(cut)} connections were cut, {sum(cut)} of them while writing")


@contextmanager
def crash_postgres(stage: Stage) -> Iterator[Blow]:
    with _crashing(stage.cluster) as (processes, _):
        _signal(processes, psutil.Process.kill)
    yield Blow(time.monotonic(), f"all {len(processes)} processes of Postgres were killed during a pass")
    _confirm_recovery(stage.cluster)


@contextmanager
def kill_postmaster(stage: Stage) -> Iterator[Blow]:
    """A backend that does not notice, as one in a long statement would not, keeps a new server from starting."""
    with _crashing(stage.cluster) as (processes, backend):
        backend.suspend()
        processes[0].kill()
    try:
        yield Blow(time.monotonic(), "the postmaster was killed during a pass, whose backend stayed behind, stopped")
        _confirm_recovery(stage.cluster)
    finally:
        _signal([backend], psutil.Process.kill)


@contextmanager
def _crashing(cluster: Cluster) -> Iterator[tuple[list[psutil.Process], psutil.Process]]:
    """Gives Postgres's processes, and the one among them that runs a pass."""
    with cluster.sql() as sql:
        # A crash empties unlogged tables, and a clean restart does not.
        sql.execute("DROP TABLE IF EXISTS canary; CREATE UNLOGGED TABLE canary AS SELECT")
    caught = catch(cluster, cluster.workers, PASSING)
    try:
        processes = _postgres_processes(cluster)
        yield processes, next(each for each in processes if each.pid == caught.backend)
    finally:
        caught.child.send(signal.SIGCONT)


def _confirm_recovery(cluster: Cluster) -> None:
    with cluster.sql() as sql:
        if sql.execute("SELECT FROM canary").rowcount:
            raise Missed("Postgres did not go through crash recovery")


@contextmanager
def freeze_postgres(stage: Stage) -> Iterator[Blow]:
    """Until every API process has turned a request away. Recovery is timed from the thaw."""
    postmaster = psutil.Process(stage.cluster.postgres.pid)
    postmaster.suspend()  # First, so that it forks no more.
    processes = _postgres_processes(stage.cluster)
    try:
        _signal(processes, psutil.Process.suspend)
        with ThreadPoolExecutor() as threads:
            seconds = max(threads.map(lambda api: _seconds_to_refuse(api.url, stage.cluster.token), stage.cluster.apis))
    finally:
        _signal(processes, psutil.Process.resume)
    yield Blow(time.monotonic(), f"every API process answered 503 with Retry-After within {seconds:.1f} s")


def _seconds_to_refuse(url: str, token: str) -> float:
    began = time.monotonic()
    with closing(http.client.HTTPConnection(urlsplit(url).netloc, timeout=AIM_SECONDS)) as connection:
        connection.request("GET", "/v1/workloads?limit=1", headers={"Authorization": f"Bearer {token}"})
        try:
            response = connection.getresponse()
        except TimeoutError:
            raise ServiceError(f"With Postgres frozen, a request hung for {AIM_SECONDS} s") from None
        if response.status != 503 or not response.getheader("Retry-After"):
            raise ServiceError(f"With Postgres frozen, a request got {response.status} {response.getheaders()}")
    return time.monotonic() - began


def _postgres_processes(cluster: Cluster) -> list[psutil.Process]:
    postmaster = psutil.Process(cluster.postgres.pid)
    return [postmaster, *postmaster.children()]


def _signal(processes: list[psutil.Process], send: Callable[[psutil.Process], None]) -> None:
    """psutil refuses a pid that has passed to another process."""
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            send(process)


FAULTS: dict[str, Fault] = {
    fault.__name__.replace("_", "-"): fault
    for fault in (
        no_fault,
        kill_worker,
        freeze_worker,
        kill_api,
        freeze_api,
        terminate,
        kill_redis,
        flush_redis,
        freeze_redis,
        duplicate_tasks,
        cut_connections,
        crash_postgres,
        kill_postmaster,
        freeze_postgres,
    )
}
