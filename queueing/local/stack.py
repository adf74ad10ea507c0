"""Starts Redis, Postgres, the API, the workers and perhaps an agent in that order, and stops them in reverse."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar
from urllib.parse import quote, urlsplit

from queueing import settings
from queueing.client.connection import CA_FILE
from queueing.listening import Listening
from queueing.local import agent as local_agent
from queueing.local.agent import Agent, AgentOptions
from queueing.local.child import Child
from queueing.local.errors import CannotRun
from queueing.local.folder import Addresses, Credentials, DataFolder
from queueing.local.parts import Api, Worker
from queueing.local.ports import free_port, why_unusable
from queueing.local.postgres import Postgres
from queueing.local.redis import Redis
from queueing.local.supervisor import pass_on_warnings
from queueing.store.operations.dashboard_login import can_log_in
from queueing.store.operations.migrate import DASHBOARD_ROLE, create_database, migrate, staged_database
from queueing.store.operations.restore import check_restored, move_on

_DATABASE = "queueing"

_Server = TypeVar("_Server", bound=Child)


@dataclass(frozen=True)
class Stack:
    addresses: Addresses
    children: Sequence[Child]


@contextmanager
def running_stack(
    folder: DataFolder,
    port: int,
    workers: int,
    given: Mapping[str, str],
    report: Callable[[str], None],
    dump: Path | None = None,
    *,
    listening: Listening | None = None,
    agent: AgentOptions | None = None,
) -> Iterator[Stack]:
    """Yields once the service is ready. `given` has the QUEUEING_* settings to honour; port 0 takes any free port."""
    listening = listening or Listening()
    if agent:
        agent.check()
    with folder.locked(), ExitStack() as cleanup:
        stop_orphans(folder, report)
        startup = _Startup(folder, given, report, cleanup)
        addresses = startup.start(listening, _usable(listening.host, port), workers, dump)
        if agent:
            startup.start_agent(agent, addresses)
        folder.publish(addresses)
        cleanup.callback(folder.unpublish)
        yield Stack(addresses, startup.children)


def stop_orphans(folder: DataFolder, report: Callable[[str], None]) -> None:
    """Stops the children that an earlier run left when it was killed. The caller must hold the folder's lock."""
    path = folder.path
    names = {pid_file.stem for pid_file in path.glob("run/*.pid")}
    agents = [Child(name, path) for name in names & {local_agent.NAME}]
    parts = [Child(name, path) for name in sorted(names - {"postgres", "redis", local_agent.NAME})]
    servers = [Child("redis", path), Child("postgres", path, Postgres.STOP_SIGNAL)]
    if left := [child.name for child in agents + parts + servers if child.has_processes]:
        report(f"Stopping what an earlier run left behind: {', '.join(left)}")
        _stop(agents)
        _stop(parts)
        _stop(servers)


class _Startup:
    def __init__(
        self, folder: DataFolder, given: Mapping[str, str], report: Callable[[str], None], cleanup: ExitStack
    ) -> None:
        self.children: list[Child] = []
        self._folder = folder
        self._given = {name: value.strip() for name, value in given.items()}
        self._report = report
        self._cleanup = cleanup

    def start(self, listening: Listening, port: int, workers: int, dump: Path | None) -> Addresses:
        credentials = self._folder.credentials()
        credentials.database_port = free_port(credentials.database_port)
        credentials.redis_port = free_port(credentials.redis_port)
        # This machine's commands must not depend on the certificate's names, or on how those resolve here.
        local_port = None
        if not listening.is_plain_on_loopback:
            local_port = credentials.local_port = free_port(credentials.local_port)
        self._folder.save_credentials(credentials)

        redis_url = self._external_url(settings.REDIS_URL, credentials.redis_password)
        if not redis_url:
            redis_url = self._start_server(
                Redis(self._folder.path, credentials.redis_port, credentials.redis_password)
            ).url()
        database_url, dashboard_url = self._database(credentials, credentials.database_port, dump)
        token = self._given.get(settings.ADMIN_TOKEN) or credentials.token

        environment = {name: value for name, value in os.environ.items() if not name.startswith("QUEUEING_")}
        environment |= self._given
        environment |= {settings.DATABASE_URL: database_url, settings.REDIS_URL: redis_url, settings.ADMIN_TOKEN: token}
        api = Api("api", self._folder.path, port, environment, listening, local_port)
        parts = [api, *(Worker(f"worker-{n + 1}", self._folder.path, environment) for n in range(workers))]
        self.children += parts
        self._cleanup.callback(_stop, parts)
        for part in parts:
            part.launch()
        for part in parts:
            part.wait_ready()
        addresses = Addresses(api.url, token, dashboard_url, database_url, redis_url)
        return addresses if listening == Listening() else self._with_public(addresses, listening, port)

    def _with_public(self, addresses: Addresses, listening: Listening, port: int) -> Addresses:
        addresses, certificate = replace(addresses, public_url=listening.url(port)), listening.certificate
        if certificate is None or certificate.is_trusted_by(None):
            return addresses
        files = [Path(given).expanduser().absolute()] if (given := self._given.get(CA_FILE)) else []
        # Users hand this file out, so it must not hold the key.
        files += [certificate.file] if b"PRIVATE KEY" not in certificate.file.read_bytes() else []
        ca_file = next((str(each) for each in files if certificate.is_trusted_by(each)), None)
        return replace(addresses, needs_ca_file=True, ca_file=ca_file)

    def start_agent(self, options: AgentOptions, addresses: Addresses) -> None:
        credentials = self._folder.credentials()
        token = local_agent.token_for(options, addresses.url, addresses.token, credentials.agent_token)
        self._folder.save_credentials(replace(credentials, agent_token=token))
        agent = Agent(self._folder.path, options, addresses.url, token)
        self.children.append(agent)
        with ExitStack() as if_it_fails:
            if_it_fails.callback(agent.stop)
            agent.start()
            if_it_fails.pop_all()
        # As it stops, it says how many pods run on.
        self._cleanup.callback(pass_on_warnings, agent, self._report)
        self._cleanup.callback(agent.stop)
        pass_on_warnings(agent, self._report)

    def _database(self, credentials: Credentials, port: int, dump: Path | None) -> tuple[str, str | None]:
        """Starts or finds the database and migrates it. Returns its URLs for the owner and for dashboards."""
        password = self._given.get(settings.DASHBOARD_PASSWORD) or credentials.dashboard_password
        if url := self._external_url(settings.DATABASE_URL, credentials.database_password):
            if dump:
                raise CannotRun(
                    "--restore is for the Postgres that `up` runs. For your own, see docs/how-to/back-up.md."
                )
            # The login belongs to the whole server, where others may be using it with a password of their own.
            was_set = migrate(url, password, replace_password=bool(self._given.get(settings.DASHBOARD_PASSWORD)))
            if not (was_set or can_log_in(login_url(url, DASHBOARD_ROLE, password))):
                self._report(
                    f"Going on without a dashboard URL. If the login {DASHBOARD_ROLE} exists, give its password in "
                    f"{settings.DASHBOARD_PASSWORD} to get one."
                )
                return url, None
        else:
            postgres = self._start_server(Postgres(self._folder.path, port, credentials.database_password))
            url = postgres.url(_DATABASE)
            if dump:
                with staged_database(postgres.url(), _DATABASE) as draft:
                    postgres.restore(dump, draft)
                    check_restored(postgres.url(draft))
                    migrate(postgres.url(draft))
                    move_on(postgres.url(draft))
                self._report(f"Restored {dump}.")
            create_database(postgres.url(), _DATABASE)
            migrate(url, password)
        return url, login_url(url, DASHBOARD_ROLE, password)

    def _external_url(self, name: str, own_password: str) -> str | None:
        # A shell that has evaluated `queueing env --server` passes in the embedded servers' own URLs.
        url = self._given.get(name)
        return url if url and own_password not in url else None

    def _start_server(self, server: _Server) -> _Server:
        self.children.append(server)
        self._cleanup.callback(server.stop)
        server.start()
        return server


def login_url(url: str, user: str, password: str) -> str:
    """Returns the URL of the same database for another login."""
    parts = urlsplit(url)
    kept = [pair for pair in parts.query.split("&") if pair and pair.partition("=")[0] not in ("user", "password")]
    # Without a name, libpq opens the database that is named after the user.
    path = parts.path.lstrip("/") or parts.username or ""
    query = "?" + "&".join(kept) if kept else ""
    return f"postgresql://{user}:{quote(password, safe='')}@{parts.netloc.rpartition('@')[2]}/{path}{query}"


def _usable(host: str, port: int) -> int:
    if cause := why_unusable(0, host):
        raise CannotRun(
            f"Cannot listen on {host}: {cause}. Give --host an address of this machine, or 0.0.0.0 for all."
        )
    if port and (cause := why_unusable(port, host)):
        raise CannotRun(f"Cannot listen on {host}:{port}: {cause}. Choose another port with --port.")
    return port or free_port()


def _stop(children: Sequence[Child]) -> None:
    for child in children:
        child.ask_to_stop()
    for child in children:
        child.wait_stopped()
