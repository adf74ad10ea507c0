"""Options that several commands share, and parsers for option values such as durations and KEY=VALUE pairs."""

import math
import re
import time
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from queueing.cli import connection
from queueing.cli.commands import completion
from queueing.cli.exits import Usage
from queueing.cli.output.terminal import Format
from queueing.model.states import State, StateOrOutcome

DATA_DIR = connection.DATA_DIR
UNFINISHED = [str(state) for state in State if state is not State.FINISHED]
_UNITS = (86400, 3600, 60, 1)
_DURATION = re.compile(r"(?:{0}d)?(?:{0}h)?(?:{0}m)?(?:{0}s?)?".format(r"([0-9]{1,9}(?:\.[0-9]{1,9})?)"))
_CLOCK = re.compile(r"(?:([0-9]{1,9})-)?([0-9]{1,9}):([0-5][0-9]):([0-5][0-9])")


class DocumentFormat(StrEnum):
    TABLE = "table"
    JSON = "json"
    YAML = "yaml"


def not_blank(text: str | None) -> str | None:
    # An unset shell variable must not turn a filter into "everything".
    if text is not None and not text.strip():
        raise typer.BadParameter("It is empty. Give a value, or leave the option out.")
    return text


def seconds(text: str, option: str) -> float:
    """Parses a duration such as `90`, `1.5s`, `10m`, `1h30m` or `7d`, or in Slurm's way, `1:30:00` or `7-00:00:00`."""
    match = _DURATION.fullmatch(text.strip()) or _CLOCK.fullmatch(text.strip())
    if not match or not any(match.groups()):
        raise typer.BadParameter(f"{text!r} should look like 30s, 10m, 1h30m or 7d.", param_hint=option)
    return sum(float(amount or 0) * size for amount, size in zip(match.groups(), _UNITS, strict=True))


def whole_seconds(text: str, option: str, least: int) -> int:
    if not (amount := float(seconds(text, option))).is_integer() or amount < least:
        raise typer.BadParameter(f"{text!r} should be whole seconds, and at least {least}.", param_hint=option)
    return int(amount)


def pairs(texts: list[str], option: str, example: str) -> dict[str, str]:
    """Parses KEY=VALUE pairs. Each text may hold several, separated by commas."""
    found: dict[str, str] = {}
    for pair in ",".join(texts).split(","):
        key, equals, value = (part.strip() for part in pair.partition("="))
        if not (key and equals):
            raise typer.BadParameter(f"{pair!r} should look like {example}.", param_hint=option)
        if key in found:
            raise typer.BadParameter(f"{key!r} is given twice.", param_hint=option)
        found[key] = value
    return found


def comma_separated(texts: list[str] | None) -> list[str] | None:
    """Returns the values of a repeatable option, each of which may be a list such as `a,b`."""
    return [each.strip() for each in ",".join(texts).split(",")] if texts else None


def deadline_after(timeout: str | None, *, wait: bool = True) -> float:
    """Returns the monotonic time at which `--timeout` runs out."""
    if timeout is not None and not wait:
        raise Usage("--timeout is for waiting, so it cannot go with --no-wait.")
    return math.inf if timeout is None else time.monotonic() + seconds(timeout, "--timeout")


def _given_or_default_namespace(context: typer.Context, namespace: str) -> str:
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
        callback=_given_or_default_namespace,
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
    str | None, typer.Option("--owner", "-u", metavar="NAME", callback=not_blank, help="Only workloads of this owner.")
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
