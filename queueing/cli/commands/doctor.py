"""`queueing doctor`: finds the servers, runs the service's checks on them, and prints the findings."""

import os
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from queueing import settings
from queueing.cli import connection
from queueing.cli.commands.servers import require_servers
from queueing.cli.exits import Code
from queueing.cli.options import DataDir, DocumentFormat, DocumentOutput
from queueing.cli.output.terminal import Format, print_document, say, say_wrapped
from queueing.model.errors import Forbidden, QueueingError, Unauthenticated, Unavailable

if TYPE_CHECKING:
    from pathlib import Path

    from queueing.service.operations.doctor import ApiCheck, FeedHead, Servers
    from queueing.service.operations.doctor.findings import Finding, Verdict

_INDENT = " " * 24


def doctor(
    context: typer.Context,
    data_dir: DataDir = None,
    timeout: Annotated[int, typer.Option(min=1, max=86400, metavar="SECONDS", help="The limit on each check.")] = 60,
    output: DocumentOutput = DocumentFormat.TABLE,
) -> None:
    """Check the servers, the workers and the stored data, and say what to mend."""
    require_servers()
    from queueing.service.operations.doctor import examine
    from queueing.service.operations.doctor.findings import Status

    given = context.get_parameter_source("data_dir")
    source, servers, api = _find_servers(data_dir, is_named=given is not None and given.name == "COMMANDLINE")
    is_table = output is DocumentFormat.TABLE
    if is_table:
        say(f"Checking {source}.")
    findings = []
    for finding in examine(servers, api, timeout):
        findings.append(finding)
        if is_table:
            _show(finding)
    counts = Counter(each.verdict.status for each in findings)
    if is_table:
        say(f"Failed: {counts[Status.FAILED]}. Warnings: {counts[Status.WARNING]}. Skipped: {counts[Status.SKIPPED]}.")
    else:
        items = [
            {"check": check, "status": verdict.status, "message": verdict.message, "remedy": verdict.remedy}
            for check, verdict in findings
        ]
        print_document({"healthy": not counts[Status.FAILED], "findings": items}, Format(output))
    if counts[Status.FAILED]:
        raise typer.Exit(Code.UNAVAILABLE if any(each.verdict.is_away for each in findings) else Code.REFUSED)


def _show(finding: "Finding") -> None:
    verdict = finding.verdict
    say_wrapped(verdict.message, f"{verdict.status:<9}{finding.check:<15}", _INDENT)
    if verdict.remedy:
        say_wrapped(verdict.remedy, _INDENT, _INDENT)


def _find_servers(data_dir: "Path | None", *, is_named: bool) -> "tuple[str, Servers, ApiCheck | None]":
    """Returns the source in words, the servers' addresses, and a check of the API if its address is known.

    All come from the environment or all from the data folder, so that two services are never checked as one.
    """
    from queueing.local.errors import CannotRun
    from queueing.local.folder import DataFolder
    from queueing.service.operations.doctor import Servers

    def variable(name: str) -> str | None:
        return os.environ.get(name, "").strip() or None

    url = (variable(connection.URL) or "").rstrip("/")
    if not is_named and (database_url := variable(settings.DATABASE_URL)):
        servers = Servers(database_url, variable(settings.REDIS_URL), settings.listen_url())
        api = partial(_check_api, url, variable(connection.TOKEN)) if url else None
        return "the servers that the environment names", servers, api
    folder = DataFolder(data_dir)
    remedy = f"Set {settings.DATABASE_URL} and {settings.REDIS_URL}, or name a running `queueing up` with --data-dir."
    if not (local := folder.addresses()):
        raise CannotRun(f"No `queueing up` is running on {folder.path}. {remedy}")
    if not is_named and url not in ("", local.url, local.public_url):
        raise CannotRun(f"{connection.URL} is not the address of the `queueing up` on {folder.path}. {remedy}")
    servers = Servers(local.database_url, local.redis_url, settings.listen_url())
    return f"the `queueing up` on {folder.path}", servers, partial(_check_api, local.url, local.token)


def _check_api(url: str, token: str | None, feed_head: "FeedHead | None") -> "Iterator[Verdict]":
    from queueing.client import Client
    from queueing.client.calls import Call
    from queueing.service.operations.doctor.findings import cause_of, failed, ok, warning

    class Probe(Client):
        def check_ready(self) -> None:
            self._send(Call("GET", "/readyz"))

    try:
        with Probe(url, token or "none", timeout=15, retry_seconds=0) as client:
            client.check_ready()
            yield ok("The API is ready.")
            if token and feed_head:
                before, cursor, after = feed_head(), int(client.cursor()), feed_head()
                if not before <= cursor <= after:
                    yield failed(
                        f"The API uses another database: its feed is at {cursor}, and this one's at {after}.",
                        f"Give the API and the doctor the same {settings.DATABASE_URL}.",
                    )
    except (Unauthenticated, Forbidden) as error:
        yield warning(f"The API refuses the token: {cause_of(error, url)}.", f"Set {connection.TOKEN} to an admin's.")
    except QueueingError as error:
        # The client quotes an unreadable URL whole, so any credentials in it are removed here.
        cause = cause_of(error, url).replace(url.rpartition("@")[0] + "@", "")
        remedy = f"Start `queueing api` and read its log, or correct {connection.URL}."
        yield failed(f"The API is not ready: {cause}.", remedy, is_away=isinstance(error, Unavailable))
