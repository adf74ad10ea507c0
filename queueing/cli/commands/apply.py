"""`queueing apply` creates or updates objects from manifests.

It sends the files as they are, for the service to parse.
"""

from typing import Annotated

import typer

from queueing.cli.connection import connect
from queueing.cli.inputs.apply_flags import Filenames, InNamespace, Prune, PruneSelector, check_pruning, read_input
from queueing.cli.options import Recursive
from queueing.cli.output.terminal import note, say, warn


def apply(
    filenames: Filenames,
    recursive: Recursive = False,
    namespace: InNamespace = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check and report, but change nothing.")] = False,
    prune: Prune = False,
    selector: PruneSelector = None,
) -> None:
    """Create or update objects from manifests, all or nothing."""
    check_pruning(prune, selector)
    files = read_input(filenames, recursive, prune)
    with connect() as client:
        answer = client.apply(files, dry_run=dry_run, prune=selector, namespace=namespace)
    warn(answer["warnings"])
    for result in answer["results"]:
        name = "/".join(filter(None, (result["kind"].lower(), result.get("namespace"), result.get("name"))))
        say(f"{name} {result['action']}{' (dry run)' if dry_run else ''}")
    for notice in answer.notices:
        note(notice)
