"""`queueing apply`. Files go to the service as they are, and it does the parsing."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, BinaryIO

import typer

from queueing.cli.connection import connect
from queueing.cli.output import note, say
from queueing.model.errors import Invalid, TooLarge

_SUFFIXES = (".yaml", ".yml", ".json")
_MOST_BYTES = 16 * 1024 * 1024


def apply(
    filenames: Annotated[
        list[str],
        typer.Option("--filename", "-f", metavar="PATH", help="A file, a folder, or - for standard input. Repeatable."),
    ],
    recursive: Annotated[bool, typer.Option("--recursive", "-R", help="Read the folders within folders too.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check and report, but change nothing.")] = False,
) -> None:
    """Create or update objects from YAML or JSON manifests, all or nothing."""
    files: list[tuple[str, bytes]] = []
    room = _MOST_BYTES
    for name, stream in _streams(filenames, recursive):
        content = stream.read(room + 1)
        room -= len(content)
        if room < 0:
            raise TooLarge(f"With {name}, the manifests exceed the limit of 16 MiB. Apply fewer at a time.")
        files.append((name, content))
    with connect() as client:
        answer = client.apply(files, dry_run=dry_run)
    for warning in answer["warnings"]:
        note(f"warning: {warning}")
    for result in answer["results"]:
        name = "/".join(filter(None, (result["kind"].lower(), result.get("namespace"), result.get("name"))))
        say(f"{name} {result['action']}{' (dry run)' if dry_run else ''}")


def _streams(filenames: list[str], recursive: bool) -> Iterator[tuple[str, BinaryIO]]:
    for filename in dict.fromkeys(filenames):
        if filename == "-":
            yield "standard input", sys.stdin.buffer
            continue
        for path in _manifests_in(Path(filename), recursive) if Path(filename).is_dir() else [Path(filename)]:
            with path.open("rb") as stream:
                yield str(path), stream


def _manifests_in(folder: Path, recursive: bool) -> list[Path]:
    # Hidden files are editors' and operating systems' litter, such as macOS's ._queues.yaml.
    found = [
        path
        for path in (folder.rglob("*") if recursive else folder.iterdir())
        if path.suffix.lower() in _SUFFIXES
        and not path.is_dir()
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]
    if not found:
        remedy = "Name another folder" if recursive else "Name another folder, or add --recursive"
        raise Invalid(f"{folder} has no .yaml, .yml or .json file. {remedy}.")
    return sorted(found)
