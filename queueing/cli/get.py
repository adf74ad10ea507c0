"""`queueing get`."""

from typing import Annotated

import typer

from queueing.cli.connection import connect
from queueing.cli.options import Namespace, Output
from queueing.cli.output import Format, note
from queueing.cli.views import KINDS, WORKLOADS, kind_named, print_many, print_one


def get(
    kind_name: Annotated[str, typer.Argument(metavar="KIND", help=", ".join(kind.plural for kind in KINDS))],
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="One object; otherwise all.")] = None,
    namespace: Namespace = "default",
    all_namespaces: Annotated[bool, typer.Option("--all-namespaces", "-A", help="List in every namespace.")] = False,
    queue: Annotated[str | None, typer.Option("--queue", "-q", help="Only the workloads of this LocalQueue.")] = None,
    state: Annotated[str | None, typer.Option(help="Only the workloads in this state, such as Pending.")] = None,
    selector: Annotated[str | None, typer.Option("--selector", "-l", help="Only workloads with these labels.")] = None,
    output: Output = Format.TABLE,
) -> None:
    """Show workloads or configuration."""
    kind = kind_named(kind_name)
    if (queue or state or selector) and (name is not None or kind is not WORKLOADS):
        raise typer.BadParameter("--queue, --state and --selector only filter a list of workloads.")
    if all_namespaces and name is not None:
        raise typer.BadParameter("A name needs its --namespace, not --all-namespaces.")
    scope = namespace if kind.namespaced and not all_namespaces else None
    with connect() as client:
        if name is not None:
            print_one(kind, client.get_object(kind.plural, name, namespace=scope), output)
            return
        if kind is WORKLOADS:
            items = list(client.list_workloads(namespace=scope, queue=queue, state=state, label_selector=selector))
        else:
            items = client.list_objects(kind.plural, namespace=scope)
    if items or output is not Format.TABLE:
        print_many(kind, items, output, with_namespace=kind.namespaced and all_namespaces)
    else:
        note(f"No {kind.plural} found{f' in namespace {scope}' if scope else ''}.")
