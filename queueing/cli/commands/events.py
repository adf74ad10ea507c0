"""`queueing events`."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from queueing.cli import targets
from queueing.cli.commands import completion
from queueing.cli.connection import connect, persistently
from queueing.cli.exits import Usage
from queueing.cli.options import AllNamespaces, DocumentFormat, DocumentOutput, Namespace
from queueing.cli.output import cells, node_cells
from queueing.cli.output.cells import Item
from queueing.cli.output.terminal import Format, Table, note, print_document
from queueing.cli.targets import Target

if TYPE_CHECKING:
    from queueing.client import Client

HEADINGS = ("EVENT", "VARIANT", "ACTOR", "DETAIL")
_PAGE = 1000


def events(
    words: Annotated[
        list[str] | None,
        typer.Argument(metavar="[NAME]", autocompletion=completion.workloads, help="One workload; otherwise all."),
    ] = None,
    namespace: Namespace = "default",
    all_namespaces: AllNamespaces = False,
    follow: Annotated[
        bool, typer.Option("--follow", "-f", "--watch", "-w", help="Then print new events, until Ctrl-C.")
    ] = False,
    after: Annotated[
        str | None, typer.Option(metavar="CURSOR", help="Start after an event's cursor, or at `now`.")
    ] = None,
    output: DocumentOutput = DocumentFormat.TABLE,
) -> None:
    """Show what happened to workloads, oldest first."""
    if words and all_namespaces:
        raise Usage("A name needs its --namespace, not --all-namespaces.")
    target = targets.one_workload(words, namespace) if words else None
    names = [] if target else ["namespace", "name"] if all_namespaces else ["name"]
    table = Table(["TIME", *map(str.upper, names), *HEADINGS], least={"EVENT": 13, "VARIANT": 9} if follow else None)
    count = 0
    with connect() as client:
        scope = None if all_namespaces else namespace
        for lot in _of_workload(client, target, after, follow) if target else lots_after(client, after, scope, follow):
            count += len(lot)
            if output is DocumentFormat.TABLE:
                table.add([cells.clock(each["time"]), *(each[name] for name in names), *row(each)] for each in lot)
            else:
                for each in lot:
                    print_document(each, Format(output), streamed=True)
    if not count and output is DocumentFormat.TABLE:
        note("No events found.")


def row(event: Item) -> Sequence[object]:
    kind, variant, preemptor = event["type"], event.get("variant"), event.get("preemptor")
    reason = None if event["reason"] == kind else event["reason"]
    if kind == "CheckReported":
        reason = f"{event['check']} answered {event['reason'].removeprefix('Check')}"
    elif kind == "Admitted":
        flavors = cells.flavors(event)
        reason = f"attempt {event['attempt']}{f' on {flavors}' if flavors not in ('', variant) else ''}"
        if nodes := node_cells.nodes(event):
            reason += f", placed on {nodes}"
    elif kind == "Replaced":
        reason = f"pods of node {event['node']}, now placed on {node_cells.nodes(event)}"
    elif event.get("node"):
        reason = f"{reason}: node {event['node']}"
    message = event.get("message") or (preemptor and f"by {'/'.join(cells.identity(preemptor))}")
    detail = ": ".join(filter(None, (event.get("outcome"), reason, message)))
    return [kind, None if variant == "default" else variant, event.get("actor"), detail]


def lots_after(client: "Client", cursor: str | None, namespace: str | None, follow: bool) -> Iterator[Sequence[Item]]:
    """Once the service has answered, following goes on through its restarts, and misses nothing."""
    items, cursor = client.event_page(after=cursor, namespace=namespace, limit=_PAGE)
    yield items
    while follow or len(items) == _PAGE:
        page = partial(client.event_page, after=cursor, namespace=namespace, limit=_PAGE)
        items, cursor = persistently(partial(page, wait=30)) if follow else page()
        yield items


def _of_workload(client: "Client", target: Target, after: str | None, follow: bool) -> Iterator[Sequence[Item]]:
    if after is None:
        history = client.history(target.name, namespace=target.namespace)
        yield history
        if not follow:
            return
        after = history[-1].cursor if history else None
    for lot in lots_after(client, after, target.namespace, follow):
        yield [event for event in lot if event["name"] == target.name]
