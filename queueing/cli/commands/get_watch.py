"""`queueing get --watch` prints objects, and then prints them again whenever they change.

A workload is fetched again when an event names it. Other kinds have no events, so they are polled.
"""

import time
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from queueing.cli import arrays
from queueing.cli.commands.events import event_pages
from queueing.cli.connection import connect, retry_outages
from queueing.cli.exits import Usage
from queueing.cli.kinds import WORKLOADS, Kind
from queueing.cli.output.cells import Item
from queueing.cli.output.objects import columns, print_names
from queueing.cli.output.terminal import Format, Table, note, print_document
from queueing.cli.targets import Selection, Target
from queueing.model.errors import NotFound

if TYPE_CHECKING:
    from queueing.client import Client

Changes = dict[Target, Item | None]
"""The value is None for a deleted object."""

_POLL_SECONDS = 1


def watch(kinds: list[Kind], named: list[Target], selection: Selection, form: Format) -> None:
    _one_kind(kinds, named)
    with connect() as client:
        named = [arrays.resolve(client, target)[0] for target in named]
        kind = _one_kind(kinds, named)
        selection = selection.resolved(client)
        printer = _Printer(kind, selection, form)
        # The cursor is read before the list, so that no change falls between the two.
        cursor = client.cursor()
        items = [target.fetch(client) for target in named] or list(selection.items(client, kind))
        printer.show({Target.of(kind, item): item for item in items})
        if not items and form.is_table:
            note(selection.nothing_found(kind))
        while kind is not WORKLOADS:
            time.sleep(_POLL_SECONDS)
            printer.show(_fetch(client, named) if named else _list_again(client, kind, selection, printer))
        for changed in _changed_workloads(client, cursor, None if named else selection.namespace):
            printer.show(_fetch(client, [target for target in changed if not named or target in named]))


def _one_kind(kinds: list[Kind], named: list[Target]) -> Kind:
    kind, *others = {*kinds, *(target.kind for target in named)}
    if others:
        raise Usage("--watch takes one kind at a time.")
    return kind


def _changed_workloads(client: "Client", cursor: str, namespace: str | None) -> Iterator[list[Target]]:
    for events in event_pages(client, cursor, namespace, follow=True):
        yield list(dict.fromkeys(Target.of(WORKLOADS, event) for event in events))


def _list_again(client: "Client", kind: Kind, selection: Selection, printer: "_Printer") -> Changes:
    items = retry_outages(lambda: list(Selection(selection.namespace).items(client, kind)))
    return {**dict.fromkeys(printer.shown), **{Target.of(kind, item): item for item in items}}


def _fetch(client: "Client", chosen: list[Target]) -> Changes:
    changes: Changes = {}
    for target in chosen:
        try:
            changes[target] = retry_outages(partial(target.fetch, client))
        except NotFound:
            changes[target] = None
    return changes


class _Printer:
    """Prints the objects that have changed. One that stops matching the selection is printed a last time."""

    def __init__(self, kind: Kind, selection: Selection, form: Format) -> None:
        self._kind, self._selection, self._form = kind, selection, form
        self._columns = columns(kind, form, with_namespace=selection.namespace is None)
        self._table = Table(list(self._columns), least={"NAME": 12, "STATE": 18, "FLAVORS": 12, "PINNED": 9})
        self.shown: dict[Target, object] = {}

    def show(self, changes: Changes) -> None:
        changed = []
        for target, item in changes.items():
            before = self.shown.pop(target, None)
            if item is None:
                if before is not None:
                    note(f"{target} deleted")
                continue
            if matches := self._selection.matches(item):
                self.shown[target] = self._visible_values(item)
            if (matches or before is not None) and self._visible_values(item) != before:
                changed.append(item)
        if self._form.is_table:
            self._table.add([read(item) for read in self._columns.values()] for item in changed)
        elif self._form is Format.NAME:
            print_names(self._kind, changed)
        else:
            for item in changed:
                print_document(item, self._form, streamed=True)

    def _visible_values(self, item: Item) -> object:
        if not self._form.is_table:
            return item
        return [read(item) for heading, read in self._columns.items() if heading not in ("AGE", "RUNTIME")]
