"""Options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from queueing.cli import connection
from queueing.cli.commands import completion
from queueing.cli.output.terminal import Format
from queueing.model.states import StateOrOutcome

DATA_DIR = connection.DATA_DIR


class DocumentFormat(StrEnum):
    TABLE = "table"
    JSON = "json"
    YAML = "yaml"


def not_blank(text: str | None) -> str | None:
    # An unset shell variable must not turn a filter into "everything".
    if text is not None and not text.strip():
        raise typer.BadParameter("It is empty. Give a value, or leave the option out.")
    return text


def _named_or_own(context: typer.Context, namespace: str) -> str:
    source = context.get_parameter_source("namespace")
    if source is not None and source.name == "DEFAULT" and not context.resilient_parsing:
        return connection.default_namespace()
    not_blank(namespace)
    return namespace


DataDir = Annotated[
    Path | None,
    typer.Option(
        "--data-dir",
        envvar=DATA_DIR,
        show_default="~/.local/share/queueing",
        help="Where the database and logs are kept.",
    ),
]
Namespace = Annotated[
    str,
    typer.Option(
        "--namespace",
        "-n",
        envvar=connection.NAMESPACE,
        callback=_named_or_own,
        show_default="the token's only one, or default",
        help="The namespace.",
    ),
]
AllNamespaces = Annotated[bool, typer.Option("--all-namespaces", "-A", help="In every namespace.")]
Output = Annotated[
    Format,
    typer.Option("--output", "-o", case_sensitive=False, metavar="FORMAT", help="table, wide, json, yaml or name."),
]
DocumentOutput = Annotated[
    DocumentFormat, typer.Option("--output", "-o", case_sensitive=False, metavar="FORMAT", help="table, json or yaml.")
]
Recursive = Annotated[bool, typer.Option("--recursive", "-R", help="Read the folders within folders too.")]
Selector = Annotated[
    str | None,
    typer.Option("--selector", "-l", callback=not_blank, help="Only those with these labels, as in team=ml,!draft."),
]
InState = Annotated[
    list[StateOrOutcome] | None,
    typer.Option(
        "--state",
        case_sensitive=False,
        metavar="STATE",
        help=f"Only workloads that are {', '.join(StateOrOutcome)}. Repeatable.",
    ),
]
OfOwner = Annotated[
    str | None, typer.Option("--owner", metavar="NAME", callback=not_blank, help="Only workloads of this owner.")
]
Mine = Annotated[bool, typer.Option("--mine", help="Only workloads that this token owns.")]
AllOwners = Annotated[
    bool, typer.Option("--all-owners", help="Also others' workloads, which a submitter's command otherwise leaves out.")
]
Force = Annotated[
    bool, typer.Option("--force", help="For admins: free the quota now, even though the work may still run.")
]
InQueue = Annotated[
    str | None,
    typer.Option(
        "--queue",
        "-q",
        callback=not_blank,
        autocompletion=completion.local_queues,
        help="Only workloads of this LocalQueue.",
    ),
]
InClusterQueue = Annotated[
    str | None,
    typer.Option(
        "--cluster-queue",
        callback=not_blank,
        autocompletion=completion.cluster_queues,
        help="Only workloads of this ClusterQueue.",
    ),
]
Workloads = Annotated[
    list[str], typer.Argument(metavar="NAME...", autocompletion=completion.workloads, help="The workloads.")
]
