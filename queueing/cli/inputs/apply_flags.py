"""The flags that `apply` and `diff` share."""

from typing import Annotated

import typer

from queueing.cli.exits import Usage
from queueing.cli.inputs.files import first_passed_over, read_files
from queueing.cli.options import not_blank
from queueing.model.errors import Invalid

Filenames = Annotated[
    list[str],
    typer.Option("--filename", "-f", metavar="PATH", help="A file, a folder, or - for standard input. Repeatable."),
]
InNamespace = Annotated[
    str | None,
    typer.Option("--namespace", "-n", callback=not_blank, help="The namespace, for objects that name none."),
]
Prune = Annotated[bool, typer.Option("--prune", help="Also delete what matches --selector, and is not in the files.")]
PruneSelector = Annotated[
    str | None,
    typer.Option("--selector", "-l", callback=not_blank, help="The labels of what --prune may delete, as source=git."),
]


def check_pruning(prune: bool, selector: str | None) -> None:
    if prune and selector is None:
        raise Usage("--prune needs a --selector that says which objects the files manage, as in -l source=git.")
    if selector is not None and not prune:
        raise Usage("--selector chooses what to prune. Add --prune, or leave it out.")


def read_input(filenames: list[str], recursive: bool, prune: bool) -> list[tuple[str, bytes]]:
    files = read_files(filenames, recursive)
    if prune and not recursive and (path := first_passed_over(filenames)):
        raise Invalid(
            f"{path} is in a folder that is not read, so its objects could be pruned. "
            "Add --recursive, or name the files one by one."
        )
    return files
