"""`queueing provisioner` makes machines for reservations. This module reads the flags for `queueing.provisioner`."""

from pathlib import Path
from typing import Annotated

import typer

from queueing.cli.connection import connect
from queueing.cli.options import not_blank, seconds


def _command(text: str) -> str:
    # An empty destroy would succeed at once, and every machine would be forgotten while it still runs.
    if not text.strip():
        raise typer.BadParameter("It is empty. Give a shell command.")
    return text


def provisioner(
    check: Annotated[
        str,
        typer.Option(
            metavar="NAME", callback=not_blank, help="An AdmissionCheck whose controllerName is queueing/provisioner."
        ),
    ],
    create: Annotated[
        str,
        typer.Option(
            metavar="COMMAND",
            callback=_command,
            help="A shell command that makes the machine $QUEUEING_MACHINE, and has `queueing agent` started on it.",
        ),
    ],
    destroy: Annotated[
        str,
        typer.Option(
            metavar="COMMAND",
            callback=_command,
            help="One that removes it. It is repeated until it exits with 0, as it must if there is no such machine.",
        ),
    ],
    parallel: Annotated[int, typer.Option(min=1, max=256, help="Run at most so many creates at once.")] = 16,
    destroy_again_after: Annotated[
        str,
        typer.Option(
            metavar="DURATION", help="If create failed or was stopped, run destroy once more after this. 0 for never."
        ),
    ] = "1m",
    data_dir: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            show_default="under ~/.local/state/queueing-provisioner",
            help="Where it keeps the locks and the output of its commands.",
        ),
    ] = None,
) -> None:
    """Create a machine for each pod that has reserved quota, and destroy it when the reservation ends.

    Machines run on when the provisioner stops, and it takes them up again when it starts.
    """
    from queueing import logs
    from queueing.provisioner import main
    from queueing.provisioner.settings import Settings

    logs.configure()
    again = seconds(destroy_again_after, "--destroy-again-after")
    with connect() as client:
        url, token = client.url, client.token
    folder = (data_dir or main.default_folder(url, check)).expanduser().resolve()
    main.run(Settings(url, check, create, destroy, parallel, again, folder), token)
