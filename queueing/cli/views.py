"""Objects, printed in the chosen format."""

from collections.abc import Sequence

from queueing.cli import cells
from queueing.cli.cells import Item
from queueing.cli.kinds import Columns, Kind
from queueing.cli.output import Format, print_document, print_table, say
from queueing.cli.targets import Target


def columns(kind: Kind, form: Format, *, with_namespace: bool = False, with_kind: bool = False) -> Columns:
    prefix = f"{kind.singular}/" if with_kind else ""
    namespace: Columns = {"NAMESPACE": lambda item: cells.identity(item)[0]}
    wide: Columns = {**kind.wide_columns, "LABELS": lambda item: cells.assignments(cells.labels(item))}
    return {
        **(namespace if with_namespace and kind.namespaced else {}),
        "NAME": lambda item: prefix + cells.identity(item)[1],
        **kind.columns,
        **(wide if form is Format.WIDE else {}),
    }


def print_one(kind: Kind, item: Item, form: Format) -> None:
    if form in (Format.JSON, Format.YAML):
        print_document(item, form)
    else:
        print_many({kind: [item]}, form)


def print_many(found: dict[Kind, list[Item]], form: Format, *, with_namespace: bool = False) -> None:
    if form in (Format.JSON, Format.YAML):
        items = [item for items in found.values() for item in items]
        print_document({"apiVersion": "v1", "kind": "List", "items": items}, form)
        return
    several = len(found) > 1
    for index, kind in enumerate(kind for kind in found if found[kind]):
        if form is Format.NAME:
            print_names(kind, found[kind])
            continue
        if index:
            say()
        shown = columns(kind, form, with_namespace=with_namespace, with_kind=several)
        print_table(list(shown), ([read(item) for read in shown.values()] for item in found[kind]))


def print_names(kind: Kind, items: Sequence[Item]) -> None:
    """In full, so that any other command takes them, whatever its kind and namespace."""
    for item in items:
        say(str(Target.of(kind, item)))
