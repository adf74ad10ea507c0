"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from queueing.cli.output import Format

DATA_DIR = "QUEUEING_DATA_DIR"

DataDir = Annotated[
    Path | None,
    typer.Option(
        "--data-dir",
        envvar=DATA_DIR,
        show_default="~/.local/share/queueing",
        help="Where the database and logs are kept.",
    ),
]
Namespace = Annotated[str, typer.Option("--namespace", "-n", help="The namespace.")]
Output = Annotated[Format, typer.Option("--output", "-o", case_sensitive=False, help="How to print the result.")]
