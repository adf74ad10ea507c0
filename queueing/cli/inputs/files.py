"""Opens the files, folders or standard input that `-f` names."""

import sys
from collections.abc import Iterator
from io import BufferedReader
from pathlib import Path
from typing import cast

from queueing.model.errors import Invalid, TooLarge

STANDARD_INPUT = "standard input"
MOST_BYTES = 16 * 1024 * 1024
_SUFFIXES = (".yaml", ".yml", ".json")


def read_files(filenames: list[str], recursive: bool) -> list[tuple[str, bytes]]:
    files: list[tuple[str, bytes]] = []
    room = MOST_BYTES
    for name, stream in streams(filenames, recursive):
        content = stream.read(room + 1)
        room -= len(content)
        if room < 0:
            raise TooLarge(f"With {name}, the manifests exceed the limit of 16 MiB. Name fewer at a time.")
        files.append((name, content))
    return files


def streams(filenames: list[str], recursive: bool) -> Iterator[tuple[str, BufferedReader]]:
    for filename in dict.fromkeys(filenames):
        if filename == "-":
            yield STANDARD_INPUT, cast(BufferedReader, sys.stdin.buffer)
            continue
        # An unset shell variable must not stand for the current folder.
        if not filename:
            raise Invalid("The file name is empty. Name a file, a folder, or - for standard input.")
        for path in _manifests_in(Path(filename), recursive) if Path(filename).is_dir() else [Path(filename)]:
            with path.open("rb") as stream:
                yield str(path).encode(errors="backslashreplace").decode(), stream


def first_passed_over(filenames: list[str]) -> Path | None:
    """Returns a manifest that only `--recursive` would read."""
    paths = [Path(each) for each in filenames if each not in ("", "-")]
    folders = [each for each in paths if each.is_dir()]
    read = {each.resolve() for each in paths}
    read.update(each.resolve() for folder in folders for each in _manifests_in(folder, recursive=False))
    within = (each for folder in folders for each in _manifests_in(folder, recursive=True))
    return next((each for each in within if each.resolve() not in read), None)


def _manifests_in(folder: Path, recursive: bool) -> list[Path]:
    # Hidden files are skipped, because editors and operating systems leave them, such as macOS's ._queues.yaml.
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
