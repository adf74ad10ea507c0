"""The `queueing` command."""

import sys

import typer

from queueing.cli import apply, demo, get, servers, workloads
from queueing.cli.output import complain
from queueing.model.errors import QueueingError

app = typer.Typer(
    name="queueing",
    help="A batch admission queue service: Kueue's quota model without Kubernetes.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

_USE, _RUN = "Use the service", "Run the service"

app.command(rich_help_panel=_USE)(apply.apply)
app.command(rich_help_panel=_USE)(workloads.submit)
app.command(rich_help_panel=_USE)(get.get)
app.command(rich_help_panel=_USE)(workloads.finish)
app.command(rich_help_panel=_RUN)(servers.up)
app.command(rich_help_panel=_RUN)(servers.env)
app.command(rich_help_panel=_RUN)(servers.migrate)
app.command(rich_help_panel=_RUN)(servers.api)
app.command(rich_help_panel=_RUN)(servers.worker)
app.command(rich_help_panel=_RUN)(demo.demo)


def main() -> None:
    try:
        app(prog_name="queueing")
    except QueueingError as error:
        complain(error.detail)
        sys.exit(1)
    except OSError as error:
        complain(f"{error.filename}: {error.strerror}." if error.filename else str(error))
        sys.exit(1)
