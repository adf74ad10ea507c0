"""`queueing diff` shows what an apply would change, and whom that would evict. Its exit codes are kubectl's."""

import json
from difflib import unified_diff
from typing import TYPE_CHECKING, Any

import typer

from queueing.cli.connection import connect
from queueing.cli.exits import Code, reported
from queueing.cli.inputs.apply_flags import Filenames, InNamespace, Prune, PruneSelector, check_pruning, read_input
from queueing.cli.options import DocumentFormat, DocumentOutput, Recursive
from queueing.cli.output.terminal import Format, as_yaml, print_document, print_section, say, warn
from queueing.model.errors import QueueingError

if TYPE_CHECKING:
    from queueing.schemas import ChangedObject

_DIFFERS = 1


def diff(
    filenames: Filenames,
    recursive: Recursive = False,
    namespace: InNamespace = None,
    prune: Prune = False,
    selector: PruneSelector = None,
    output: DocumentOutput = DocumentFormat.TABLE,
) -> None:
    """Show what an apply would change, and whom it would evict.

    It exits with 0 if nothing would change, with 1 if something would, and with more after an error.
    """
    check_pruning(prune, selector)
    try:
        files = read_input(filenames, recursive, prune)
        with connect() as client:
            answer = client.diff(files, prune=selector, namespace=namespace)
    except (QueueingError, OSError) as error:
        raise typer.Exit(max(reported(error), Code.USAGE)) from None
    warn(answer.warnings)
    if output is DocumentFormat.TABLE:
        for change in answer.changes:
            _print_change(change)
        rows = ((it.namespace, it.name, it.cluster_queue, it.state, it.reason, it.message) for it in answer.would_evict)
        print_section("Would evict", ("NAMESPACE", "NAME", "CLUSTERQUEUE", "STATE", "REASON", "DETAIL"), rows)
    else:
        print_document(answer, Format(output))
    if answer.changes:
        raise typer.Exit(_DIFFERS)


def _print_change(change: "ChangedObject") -> None:
    name = "/".join(filter(None, (change.kind.lower(), change.namespace, change.name)))
    before, after = _lines(change.before), _lines(change.after)
    for line in unified_diff(before, after, name, f"{name} ({change.action})", lineterm=""):
        say(line)


def _lines(manifest: dict[str, Any] | None) -> list[str]:
    """Fields are sorted, since their order is no change."""
    return as_yaml(json.loads(json.dumps(manifest, sort_keys=True))).splitlines() if manifest else []
