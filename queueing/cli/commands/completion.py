"""`queueing completion` prints a shell's completion script, and the other functions here supply the suggestions.

If the service is slow or refuses, they suggest nothing, so that the user neither waits nor gets an error in the prompt.
"""

from enum import StrEnum
from itertools import islice
from typing import Annotated

import typer

from queueing.cli.connection import connect, default_namespace
from queueing.cli.kinds import (
    CLUSTER_QUEUES,
    LOCAL_QUEUES,
    NAMED_KINDS,
    NODES,
    SYSTEM_WORKLOADS,
    WORKLOADS,
    Kind,
    find_kind,
)
from queueing.cli.output import cells
from queueing.cli.targets import Selection
from queueing.model.errors import QueueingError

_MAX_NAMES = 1000


class Shell(StrEnum):
    BASH = "bash"
    ZSH = "zsh"
    FISH = "fish"
    POWERSHELL = "powershell"


def completion(shell: Annotated[Shell, typer.Argument(metavar="SHELL", help=f"{', '.join(Shell)}.")]) -> None:
    """Print a shell's completion script.

    In ~/.bashrc: eval "$(queueing completion bash)"
    """
    from typer.completion import get_completion_script  # type: ignore[attr-defined]

    print(get_completion_script(prog_name="queueing", complete_var="_QUEUEING_COMPLETE", shell=shell))


def objects(ctx: typer.Context, incomplete: str) -> list[str]:
    """Suggests a kind for the first word, and names of that kind after it."""
    before = _words(ctx)
    if "/" not in incomplete and not before:
        only_for_get = ["pending", "idle-gpus", "measurements"] if ctx.info_name == "get" else []
        return [kind.plural for kind in NAMED_KINDS] + only_for_get
    return _names_in_words(ctx, incomplete, find_kind(before[0]) if before else None)


def workloads(ctx: typer.Context, incomplete: str) -> list[str]:
    before = _words(ctx)
    return _names_in_words(ctx, incomplete, (find_kind(before[0]) if before else None) or WORKLOADS)


def local_queues(ctx: typer.Context) -> list[str]:
    return _names(ctx, LOCAL_QUEUES)


def cluster_queues(ctx: typer.Context) -> list[str]:
    return _names(ctx, CLUSTER_QUEUES)


def nodes(ctx: typer.Context, incomplete: str) -> list[str]:
    return _names_in_words(ctx, incomplete, NODES)


def system_workloads(ctx: typer.Context, incomplete: str) -> list[str]:
    return _names_in_words(ctx, incomplete, SYSTEM_WORKLOADS)


def levels(ctx: typer.Context) -> list[str]:
    try:
        with connect(fail_fast=True) as client:
            topologies = client.list_objects("topologies")
    except (QueueingError, OSError):
        return []
    return sorted({level["nodeLabel"] for each in topologies for level in each["spec"]["levels"]})


def checks(ctx: typer.Context) -> list[str]:
    return _names(ctx, find_kind("admissionchecks"))


def _words(ctx: typer.Context) -> list[str]:
    return list(ctx.params.get("words") or ())


def _namespace(ctx: typer.Context) -> str:
    """Returns the namespace that the command would use if it ran."""
    source = ctx.get_parameter_source("namespace")
    is_given = source is not None and source.name != "DEFAULT"
    return (is_given and ctx.params.get("namespace")) or default_namespace(fail_fast=True)


def _names_in_words(ctx: typer.Context, incomplete: str, kind: Kind | None) -> list[str]:
    prefix, slash, start = incomplete.partition("/")
    if slash:
        return [f"{prefix}/{name}" for name in _names(ctx, find_kind(prefix), start)]
    return _names(ctx, kind, incomplete)


def _names(ctx: typer.Context, kind: Kind | None, start: str = "") -> list[str]:
    if kind is None:
        return []
    try:
        with connect(fail_fast=True) as client:
            items = Selection(_namespace(ctx) if kind.namespaced else None).items(client, kind)
            # Workloads are paged, so only the first are read. Other kinds come in one response, so all are searched.
            names = (cells.identity(item)[1] for item in islice(items, _MAX_NAMES if kind is WORKLOADS else None))
            return [name for name in names if name.startswith(start)][:_MAX_NAMES]
    except (QueueingError, OSError):
        return []
