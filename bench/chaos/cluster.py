"""Starts the service's processes on loopback for one run. The supervisor of `queueing up` restarts those that die."""

import os
import secrets
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import psycopg
import redis

from bench.chaos import namespaces
from bench.chaos.postgres import Server
from queueing import settings
from queueing.listening import Listening
from queueing.local.child import Child
from queueing.local.parts import Api, Worker
from queueing.local.ports import HOST, free_port
from queueing.local.postgres import OWNER
from queueing.local.redis import Redis
from queueing.local.supervisor import Supervisor
from queueing.store.operations.migrate import migrate

STANDBY = "standby"


class _Redis(Redis):
    def __init__(self, folder: Path, host: str) -> None:
        super().__init__(folder, free_port(), secrets.token_hex(16))
        self._host = host

    def _spawn(self, command: Sequence[str | Path], inherit: Sequence[int] = (), **options: Any) -> None:
        super()._spawn(command if self._host == HOST else [*command, "--bind", self._host], inherit, **options)


class Cluster:
    def __init__(self, folder: Path, apis: int, workers: int, has_links: bool) -> None:
        if has_links:
            namespaces.require()
        self.listen_on = "0.0.0.0" if has_links else HOST
        """In the run's own namespace, all addresses are loopback addresses."""
        self._addresses: dict[str, str] = {}
        self.token = secrets.token_hex(16)
        self._password = secrets.token_hex(16)
        self.servers = [Server(folder, number, self._password, self.listen_on) for number in (1, 2)]
        self.postgres, self.spare = self.servers
        """The primary, and the server that is down, or is its standby."""
        self.postgres_supervision = ExitStack()
        self.postgres_disk = folder / "postgres"
        self.redis = _Redis(folder, self.listen_on)
        self.api_ports = {name: free_port() for name in _names("api", apis)}
        self.apis = [
            Api(name, folder, port, self._environment(name), Listening(self.listen_on))
            for name, port in self.api_ports.items()
        ]
        self.workers = [Worker(name, folder, self._environment(name)) for name in _names("worker", workers)]
        self.parts: list[Child] = [*self.apis, *self.workers]
        self.reports: list[str] = []
        """The supervisor's messages about processes that ended."""

    def address(self, client: str) -> str:
        """Returns the address at which that client reaches every server. See `network`."""
        if self.listen_on == HOST:
            return HOST
        return self._addresses.setdefault(client, f"127.1.0.{len(self._addresses) + 1}")

    def supervise_postgres(self) -> None:
        self.postgres_supervision.enter_context(supervised([self.postgres], self.reports))

    def sql(self) -> psycopg.Connection[Any]:
        return psycopg.connect(self.postgres.url(), autocommit=True, application_name="chaos", connect_timeout=5)

    def broker(self) -> redis.Redis:
        return redis.Redis.from_url(self.redis.url(), socket_timeout=5, retry=None)

    def is_healthy(self, since: float) -> bool:
        """Returns whether each API is ready, and each worker listens to Redis and has reached Postgres since then."""
        with suppress(redis.RedisError, FileNotFoundError):
            if not all(child.is_running and child.is_ready() for child in (*self.parts, self.redis, self.postgres)):
                return False
            if any(worker.alive_file.stat().st_mtime < since for worker in self.workers):
                return False
            with self.broker() as broker:
                return sum(client["cmd"] == "brpop" for client in broker.client_list()) >= len(self.workers)
        return False

    def _environment(self, name: str) -> dict[str, str]:
        hosts = ",".join(f"{self.address(name)}:{server.port}" for server in self.servers)
        database = f"postgresql://{OWNER}:{self._password}@{hosts}/postgres"
        return inherited_environment() | {
            settings.DATABASE_URL: f"{database}?application_name={session_name(name)}",
            settings.REDIS_URL: self.redis.url().replace(HOST, self.address(name)),
            settings.ADMIN_TOKEN: self.token,
        }


def inherited_environment() -> dict[str, str]:
    """A process inherits no setting, so that it can never touch a real database, service or proxy."""
    inherited = {key: value for key, value in os.environ.items() if not key.startswith(("QUEUEING_", "PG"))}
    return {key: value for key, value in inherited.items() if not key.lower().endswith("_proxy")}


def session_name(process: str) -> str:
    """Returns the application_name that identifies a process's sessions in pg_stat_activity."""
    return f"queueing-{process}"


def _names(kind: str, count: int) -> list[str]:
    return [f"{kind}-{number + 1}" for number in range(count)]


@contextmanager
def running_cluster(folder: Path, apis: int, workers: int, has_links: bool) -> Iterator[Cluster]:
    cluster = Cluster(folder, apis, workers, has_links)
    with ExitStack() as cleanup:
        cleanup.callback(cluster.spare.stop)
        for server in (cluster.postgres, cluster.redis):
            cleanup.callback(server.stop)
            server.start()
        migrate(cluster.postgres.url())
        for part in cluster.parts:
            cleanup.callback(part.wait_stopped)
        for part in cluster.parts:
            cleanup.callback(part.ask_to_stop)
            part.launch()
        for part in cluster.parts:
            part.wait_ready()
        cleanup.enter_context(supervised([*cluster.parts, cluster.redis], cluster.reports))
        cleanup.enter_context(cluster.postgres_supervision)
        cluster.supervise_postgres()
        yield cluster


@contextmanager
def supervised(children: Sequence[Child], reports: list[str]) -> Iterator[None]:
    supervisor = Supervisor(children, reports.append, time.monotonic())
    stopping = threading.Event()
    thread = threading.Thread(target=supervisor.run, args=(stopping,), name="supervisor")
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()
