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
from typing import Annotated

import typer

from queueing import settings
from queueing.cli import connection
from queueing.cli.options import DATA_DIR, DataDir
from queueing.cli.output.terminal import note, say
from queueing.local.errors import CannotRun
from queueing.model.errors import Unavailable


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
    port: Annotated[int, typer.Option(min=0, max=65535, help="The API's port on 127.0.0.1; 0 for any.")] = 8080,
    workers: Annotated[int, typer.Option(min=0, max=32, help="How many worker processes to run.")] = 2,
    restore: Annotated[
        Path | None,
        typer.Option(metavar="FILE", exists=True, dir_okay=False, help="Fill a new data folder from this pg_dump."),
    ] = None,
) -> None:
    """Run Postgres, Redis, the API and workers on this machine, until Ctrl-C."""
    require_servers()
    from queueing.local.folder import DataFolder
    from queueing.local.signals import interrupted_once
    from queueing.local.stack import running_stack
    from queueing.local.supervisor import Supervisor

    folder = DataFolder(data_dir)
    given = {name: value for name, value in os.environ.items() if name.startswith("QUEUEING_")}
    with (
        interrupted_once(),
        suppress(KeyboardInterrupt),
        running_stack(folder, port, workers, given, _report, restore) as stack,
    ):
        say(f"queueing is ready at {stack.addresses.url} (API reference: {stack.addresses.url}/docs)")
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
) -> None:
    """Print the variables of a running `queueing up`, for a shell to eval."""
    from queueing.local.folder import DataFolder
    from queueing.local.waiting import eventually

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
    for name, value in variables.items():
        if value:
            print(f"export {name}={shlex.quote(value)}")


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
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port to listen on.")] = 8080,
) -> None:
    """Run one API process."""
    require_servers()
    from queueing.local.parts import api_command

    _exec(api_command(host, port))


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
