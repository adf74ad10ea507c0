"""The commands that run the service: `up`, `migrate`, `api` and `worker`, and `env`, which finds a running `up`.

Each imports what it needs when it runs. That keeps other commands fast, and lets the client-only install load this.
"""

import os
import shlex
import sys
import time
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from queueing import settings
from queueing.cli import connection
from queueing.cli.exits import Usage
from queueing.cli.options import DATA_DIR, DataDir, not_blank
from queueing.cli.output.terminal import note, say
from queueing.local.errors import CannotRun
from queueing.model.errors import Unavailable

if TYPE_CHECKING:
    from queueing.local.folder import Addresses

_SHARED_ACCOUNT = "Whoever may submit a command can read the admin token, which is in the data folder."

Host = Annotated[str, typer.Option(callback=not_blank, help="The address to listen on; 0.0.0.0 for all.")]
TlsCert = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE", envvar=settings.TLS_CERT, readable=False, help="Serve TLS with this certificate, in PEM form."
    ),
]
TlsKey = Annotated[
    Path | None,
    typer.Option(metavar="FILE", envvar=settings.TLS_KEY, readable=False, help="The certificate's key, in PEM form."),
]


def are_installed() -> bool:
    """Returns whether the servers' code is installed. The package `queueing-client` leaves it out."""
    return find_spec("queueing.store") is not None


def require_servers() -> None:
    if not are_installed():
        raise CannotRun(
            "This command needs the whole service, and only the client is installed. "
            "In a checkout of queueing, run `pip uninstall queueing-client && pip install .`"
        )


def up(
    data_dir: DataDir = None,
    host: Host = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="The API's port; 0 for any.")] = 8080,
    tls_cert: TlsCert = None,
    tls_key: TlsKey = None,
    workers: Annotated[int, typer.Option(min=0, max=32, help="How many worker processes to run.")] = 2,
    restore: Annotated[
        Path | None,
        typer.Option(metavar="FILE", exists=True, dir_okay=False, help="Fill a new data folder from this pg_dump."),
    ] = None,
    agent: Annotated[
        bool, typer.Option("--agent", help="Also run an agent, which runs submitted commands here.")
    ] = False,
    name: Annotated[
        str | None, typer.Option(callback=not_blank, show_default="the host's name", help="The agent's Node.")
    ] = None,
    label: Annotated[list[str] | None, typer.Option(metavar="KEY=VALUE", help="As for `queueing agent`.")] = None,
    resource: Annotated[list[str] | None, typer.Option(metavar="NAME=AMOUNT", help="As for `queueing agent`.")] = None,
    namespace: Annotated[
        list[str] | None, typer.Option(metavar="NAMESPACE[=ACCOUNT]", help="As for `queueing agent`.")
    ] = None,
) -> None:
    """Run Postgres, Redis, the API and workers on this machine, until Ctrl-C."""
    require_servers()
    from queueing import tls
    from queueing.agent.machine import node_name
    from queueing.listening import Listening
    from queueing.local.agent import AgentOptions
    from queueing.local.folder import DataFolder
    from queueing.local.signals import interrupted_once
    from queueing.local.stack import running_stack
    from queueing.local.supervisor import Supervisor

    if not agent and (name or label or resource or namespace):
        raise Usage("--name, --label, --resource and --namespace describe the agent. Add --agent, or leave them out.")
    node = name or os.environ.get("QUEUEING_AGENT_NAME", "").strip() or node_name()
    options = AgentOptions(node, label or (), resource or (), namespace or ()) if agent else None
    listening = Listening(host, tls.Files(tls_cert, tls_key).load())
    folder = DataFolder(data_dir)
    given = {name: value for name, value in os.environ.items() if name.startswith("QUEUEING_")}
    with (
        interrupted_once(),
        suppress(KeyboardInterrupt),
        running_stack(folder, port, workers, given, _report, restore, listening=listening, agent=options) as stack,
    ):
        for caution in (*listening.cautions(), *([_SHARED_ACCOUNT] if agent and os.geteuid() != 0 else [])):
            _report(f"warning: {caution}")
        say(f"queueing is ready at {stack.addresses.url} (API reference: {stack.addresses.url}/docs)")
        if public_url := stack.addresses.public_url:
            say(f"Other machines reach it at {public_url}")
        if agent:
            say(f"Submitted commands run on this machine, as node {node}.")
        # Others may read a log file, so the token goes only to a terminal.
        if sys.stdout.isatty():
            say(f"Open the web page, signed in: {stack.addresses.sign_in_link}")
        else:
            say("The web page is at that address too. Sign in with the token.")
        say(f"Data and logs are in {folder.path}. Ctrl-C stops everything and keeps the data.")
        flag = f" --data-dir {shlex.quote(str(folder.path))}" if data_dir or DATA_DIR in given else ""
        say(f'For the URL and token in another shell: eval "$(queueing env{flag})"')
        Supervisor(stack.children, _report, time.monotonic()).run_forever()
    _report("Stopped.")


def _report(text: str) -> None:
    # The service must outlive a closed terminal or pipe.
    with suppress(OSError):
        note(text)


def env(
    data_dir: DataDir = None,
    server: Annotated[bool, typer.Option("--server", help="Add the database and Redis URLs.")] = False,
    public: Annotated[
        bool, typer.Option("--public", help="Print what another machine needs besides a token: the URL and the CA.")
    ] = False,
) -> None:
    """Print the variables of a running `queueing up`, for a shell to eval."""
    from queueing.local.folder import DataFolder
    from queueing.local.waiting import eventually

    if public and server:
        raise Usage("--server cannot go with --public, since Postgres and Redis listen on this machine only.")
    folder = DataFolder(data_dir)
    # A script may have started `up` in the background an instant ago.
    eventually(folder.is_in_use, 2)
    if not (found := folder.addresses()):
        raise Unavailable(f"No `queueing up` is running on {folder.path}. Start one, or name its --data-dir.")
    variables = {
        connection.URL: found.url,
        connection.TOKEN: found.token,
        connection.DASHBOARD_URL: found.dashboard_url,
    }
    if server:
        variables |= {settings.DATABASE_URL: found.database_url, settings.REDIS_URL: found.redis_url}
    for name, value in (_public_variables(found) if public else variables).items():
        if value:
            print(f"export {name}={shlex.quote(value)}")


def _public_variables(found: "Addresses") -> dict[str, str | None]:
    from queueing.client.connection import CA_FILE

    if not found.public_url:
        raise CannotRun(
            "This `queueing up` serves only its own machine. Start it with --host, --tls-cert and --tls-key."
        )
    if found.needs_ca_file and not found.ca_file:
        note(f"The system's CAs do not verify the certificate. Also set {CA_FILE} to the PEM file of its CA.")
    return {connection.URL: found.public_url, CA_FILE: found.ca_file}


def migrate(
    restored: Annotated[
        bool, typer.Option("--restored", help="It came from a backup: never reuse a number or cursor that was lost.")
    ] = False,
) -> None:
    """Bring the schema of QUEUEING_DATABASE_URL up to date."""
    require_servers()
    from queueing.store.operations import restore
    from queueing.store.operations.migrate import migrate as migrate_schema

    password = os.environ.get(settings.DASHBOARD_PASSWORD, "").strip()
    url = settings.required(settings.DATABASE_URL)
    if restored:
        restore.check_restored(url)
    migrate_schema(url, password or None)
    if restored:
        restore.move_on(url)
        say("Old event cursors are now refused, no reservation number will be used twice, and leases start afresh.")
    say("The database is up to date.")


def api(
    host: Host = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port to listen on.")] = 8080,
    tls_cert: TlsCert = None,
    tls_key: TlsKey = None,
    local_port: Annotated[
        int | None,
        typer.Option(min=1, max=65535, help="Also serve plain HTTP on this port of 127.0.0.1, as for health checks."),
    ] = None,
) -> None:
    """Run one API process."""
    require_servers()
    from queueing import tls
    from queueing.listening import Listening
    from queueing.local.parts import api_command

    if local_port == port:
        raise Usage("--local-port must differ from --port.")
    _exec(api_command(Listening(host, tls.Files(tls_cert, tls_key).load()), port, local_port))


def worker(
    queues: Annotated[
        str | None, typer.Option(show_default="admission,hooks", help="The Celery queues to serve, with commas.")
    ] = None,
    alive_file: Annotated[
        Path | None, typer.Option(help="A file to touch about once a second while the database answers.")
    ] = None,
) -> None:
    """Run one Celery worker process."""
    require_servers()
    from queueing.local.parts import worker_command

    _exec(worker_command(queues, alive_file))


def _exec(command: list[str]) -> None:
    """Replaces this process with the command, so that signals and the exit status need no relaying."""
    os.execv(command[0], command)
