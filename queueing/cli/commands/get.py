"""`queueing get` lists objects, or one queue's pending workloads in order, as a table, JSON, YAML or names."""

from typing import Annotated

import typer

from queueing.cli import arrays
from queueing.cli.commands import completion, get_measured, get_watch
from queueing.cli.connection import connect
from queueing.cli.exits import Code, Usage, try_each
from queueing.cli.kinds import NAMED_KINDS, WORKLOADS, Kind
from queueing.cli.options import (
    UNFINISHED,
    AllNamespaces,
    InClusterQueue,
    InQueue,
    InState,
    Mine,
    Namespace,
    OfOwner,
    Output,
    Selector,
)
from queueing.cli.output.cells import Item
from queueing.cli.output.objects import PENDING_HEADINGS, pending_row, print_many, print_names, print_one
from queueing.cli.output.terminal import Format, note, print_document, print_table
from queueing.cli.targets import Selection, Target, targets, whole_kinds

_PAGE = 1000
_KINDS = ", ".join(
    f"{kind.plural} ({kind.short_names[0]})" if kind.short_names else kind.plural for kind in NAMED_KINDS
)


def get(
    words: Annotated[
        list[str],
        typer.Argument(
            metavar="KIND [NAME...]",
            autocompletion=completion.objects,
            help=f"{_KINDS}; several with commas; all; pending, for one queue's line in order; idle-gpus; or "
            "measurements, for what the named workloads really use.",
        ),
    ],
    namespace: Namespace = "default",
    all_namespaces: AllNamespaces = False,
    selector: Selector = None,
    state: InState = None,
    unfinished: Annotated[bool, typer.Option("--unfinished", help="Only workloads that are not Finished.")] = False,
    queue: InQueue = None,
    cluster_queue: InClusterQueue = None,
    owner: OfOwner = None,
    mine: Mine = False,
    output: Output = Format.TABLE,
    watch: Annotated[bool, typer.Option("--watch", "-w", help="Then print each change, until Ctrl-C.")] = False,
    idle_for: Annotated[
        str | None,
        typer.Option("--for", metavar="DURATION", show_default="10m", help="With idle-gpus: idle at least this long."),
    ] = None,
) -> None:
    """List workloads, queues and other objects."""
    if words[0] in ("events", "event", "ev"):
        raise Usage("Events have a command of their own: `queueing events`.")
    if unfinished and state:
        raise Usage("Give --unfinished or --state, not both.")
    states = UNFINISHED if unfinished else state
    if idle_for is not None and words[0] != "idle-gpus":
        raise Usage("--for goes only with `get idle-gpus`.")
    if words[0] == "pending":
        other_filters = words[1:], selector, states, owner, mine, watch, all_namespaces
        if bool(queue) == bool(cluster_queue) or any(other_filters):
            raise Usage("`get pending` takes either --queue or --cluster-queue, and no other filter.")
        _print_pending(namespace, queue, cluster_queue, output)
        return
    selection = Selection(None if all_namespaces else namespace, selector, states, queue, cluster_queue, owner, mine)
    if words[0] == "idle-gpus":
        if any((words[1:], selector, states, queue, watch)):
            raise Usage(
                "`get idle-gpus` takes --for, -n, -A, --owner, --mine and --cluster-queue, and no other filter."
            )
        get_measured.print_idle_gpus(selection, idle_for, output)
        return
    if words[0] == "measurements":
        if not words[1:] or selection != Selection(namespace) or watch or output is Format.NAME:
            raise Usage("`get measurements` takes names of workloads. `usage --measured --by workload` lists them.")
        get_measured.print_measurements(words[1:], namespace, output)
        return
    kinds = whole_kinds(words)
    named = [] if kinds else targets(words, namespace)
    selection.check(kinds)
    if watch:
        get_watch.watch(kinds, named, selection, output)
    elif kinds:
        _list(kinds, selection, output)
    else:
        _show(named, output)


def _list(kinds: list[Kind], selection: Selection, form: Format) -> None:
    with connect() as client:
        selection = selection.resolved(client)
        found = {kind: selection.items(client, kind) for kind in kinds}
        printed = print_many(found, form, with_namespace=selection.namespace is None)
    for kind in kinds if form.is_table and not printed else ():
        note(selection.nothing_found(kind))


def _show(named: list[Target], form: Format) -> None:
    found: dict[Kind, list[Item]] = {target.kind: [] for target in named}
    with connect() as client:
        if len(named) == 1:
            target, item = arrays.resolve(client, named[0])
            print_one(target.kind, item, form)
            return

        def fetch(target: Target) -> None:
            target, item = arrays.resolve(client, target)
            found.setdefault(target.kind, []).append(item)

        succeeded = try_each(named, fetch)
    print_many(found, form, with_namespace=len({target.namespace for target in named}) > 1)
    if not succeeded:
        raise typer.Exit(Code.REFUSED)


def _print_pending(namespace: str, queue: str | None, cluster_queue: str | None, form: Format) -> None:
    pending: list[Item] = []
    with connect() as client:
        while True:
            page = client.pending(
                queue=queue, namespace=namespace, cluster_queue=cluster_queue, offset=len(pending), limit=_PAGE
            )
            pending += page
            if len(page) < _PAGE:
                break
    if form is Format.NAME:
        print_names(WORKLOADS, pending)
    elif not form.is_table:
        print_document({"items": pending}, form)
    elif pending:
        print_table(PENDING_HEADINGS, map(pending_row, pending))
    else:
        note(f"Nothing waits in {cluster_queue or queue}.")
