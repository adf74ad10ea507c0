"""`queueing describe` prints the details of workloads, queues, nodes and other objects."""

from typing import TYPE_CHECKING, Annotated

import typer

from queueing.cli import arrays
from queueing.cli.commands import completion
from queueing.cli.connection import connect
from queueing.cli.exits import for_each
from queueing.cli.kinds import ARRAYS, MAINTENANCE_WINDOWS, NODES, SYSTEM_WORKLOADS, WORKLOADS, Kind, find_kind
from queueing.cli.options import AllNamespaces, Namespace, Selector
from queueing.cli.output.cells import Item
from queueing.cli.output.describe_array import describe_array
from queueing.cli.output.describe_manifest import (
    describe_maintenance_window,
    describe_manifest,
    describe_node,
    describe_system_workload,
)
from queueing.cli.output.describe_workload import describe_workload
from queueing.cli.output.terminal import note, say
from queueing.cli.targets import Selection, Target, targets

if TYPE_CHECKING:
    from queueing.client import Client


def describe(
    words: Annotated[
        list[str],
        typer.Argument(
            metavar="KIND [NAME...]",
            autocompletion=completion.objects,
            help="Kinds are as for get. A NAME alone is a workload or an array.",
        ),
    ],
    namespace: Namespace = "default",
    all_namespaces: AllNamespaces = False,
    selector: Selector = None,
) -> None:
    """Show a workload, a queue or another object in full."""
    selection = Selection(None if all_namespaces else namespace, selector)
    kind = find_kind(words[0]) if len(words) == 1 else None
    named = [] if kind else targets(words, namespace, implied=WORKLOADS)
    selection.check([kind] if kind else [])
    with connect() as client:
        describer = _Describer(client)
        if kind:
            for item in selection.items(client, kind):
                describer.describe(kind, item)
            if not describer.has_printed:
                note(selection.nothing_found(kind))
        for_each(named, describer.describe_named)


class _Describer:
    def __init__(self, client: "Client") -> None:
        self._client = client
        self.has_printed = False

    def describe_named(self, target: Target) -> None:
        target, item = arrays.resolve(self._client, target)
        self.describe(target.kind, item)

    def describe(self, kind: Kind, item: Item) -> None:
        if self.has_printed:
            say()
            say()
        self.has_printed = True
        if kind is WORKLOADS:
            describe_workload(self._client, item)
        elif kind is ARRAYS:
            describe_array(self._client, item)
        elif kind is SYSTEM_WORKLOADS:
            describe_system_workload(self._client, item)
        elif kind is MAINTENANCE_WINDOWS:
            describe_maintenance_window(self._client, item)
        elif kind is NODES:
            describe_node(self._client, item)
        else:
            describe_manifest(self._client, kind, item)
